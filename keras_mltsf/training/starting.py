"""What a run starts from: its settings, its first weights and its dev clips."""

import hashlib
import sys

import keras
import msgspec

from keras_mltsf.data.choosing import choose_preset
from keras_mltsf.data.dataset import Dataset, fingerprint_of
from keras_mltsf.data.manifest import read_manifest
from keras_mltsf.data.overlap import shared_clips
from keras_mltsf.errors import refuse
from keras_mltsf.files import StrPath
from keras_mltsf.models import MLTSFNet
from keras_mltsf.models.loading import transfer_weights
from keras_mltsf.run_files import RECORD_FILE, model_file
from keras_mltsf.settings import AutoSettings, Settings, as_flat, changed, differences, name_of
from keras_mltsf.training import distribution
from keras_mltsf.training.run_folder import RunFolder

_HEADS = ("auxiliary_weight", "enhancement_weight")


def picked(
    auto: AutoSettings,
    manifest: StrPath,
    folder: RunFolder,
    init: StrPath | None,
    source: MLTSFNet | None,
) -> Settings:
    earlier = RunFolder(model_file(init).parent) if init else None
    if earlier and (earlier.path / RECORD_FILE).is_file():
        preset, reason = earlier.record().settings.preset, "the starting model has it"
    elif source:
        preset, reason = source.card.preprocessing.preset, "it suits the starting model"
    elif (folder.path / RECORD_FILE).is_file():
        preset, reason = folder.record().settings.preset, f"the run in {folder.path} has it"
    else:
        folder.claim()
        preset, reason = choose_preset(read_manifest(manifest), bool(distribution.gpus()))
    _tell(f"Picked the preset {preset}, as {reason}.")
    return auto.as_preset(preset)


def with_architecture_of(source: MLTSFNet, settings: Settings) -> Settings:
    """A setting that was given and contradicts the starting model is refused."""
    own = as_flat(settings)
    fixed = {
        key: value
        for key, value in as_flat(source.settings).items()
        if (key.startswith("model.") and name_of(key) != "weights")
        or (name_of(key) in _HEADS and not (value and own[key]))  # a head is there or not
    }
    front_end = msgspec.structs.asdict(source.card.preprocessing)
    fixed |= {f"input.{n}": front_end[n] for n in ("fps", "resize", "size") if n in front_end}
    result, given = changed(settings, fixed), differences(settings)
    taken = differences(result, settings)
    shrinks = not settings.input.enlarge  # then the source's size may be what these settings gave
    refuse([
        f"the setting {key} is {given[key]}, but the starting model's is {value}; leave it out"
        for key, value in taken.items() if key in given and not (shrinks and "size" in key)
    ])  # fmt: skip
    if taken:
        _tell(f"Taking from the starting model: {', '.join(map(name_of, taken))}.")
    return result


def layout_of(backbone: keras.layers.Layer) -> str:
    """A digest of its weights' shapes, by which a run knows it again."""
    shapes = [(tuple(weight.shape), weight.trainable) for weight in backbone.weights]
    return hashlib.sha256(msgspec.json.encode(shapes)).hexdigest()[:16]


def new_model(
    settings: Settings,
    data: Dataset,
    source: MLTSFNet | None,
    pretrained: bool,
    backbone: keras.layers.Layer | None = None,
) -> MLTSFNet:
    if source or not pretrained:
        settings = changed(settings, {"weights": ""})
    if source:
        backbone = keras.saving.deserialize_keras_object(source.get_config()["backbone"])
    model = MLTSFNet.from_preset(settings, data.vocabulary, backbone=backbone)
    if backbone is not None and not source:  # the user's own must not get the run's weights
        original, model = model, MLTSFNet.from_config(model.get_config())
        model.set_weights(original.get_weights())
    if source:
        transfer_weights(source, model)
        if not source.frame_encoder.backbone.trainable:
            model.frame_encoder.backbone.trainable = False
        if dropped := sorted({*source.card.vocabulary} - {*model.card.vocabulary}):
            _tell(
                f"Dropping {len(dropped)} glosses of the starting model that these clips lack: "
                f"{' '.join(dropped[:50])}{' ...' if dropped[50:] else ''}"
            )
    return model


def drop_training_clips(dev: Dataset, train: Dataset) -> None:
    """A WER on clips that were trained on is no dev WER."""
    marked = [
        [(row, fingerprint_of(clip)) for row, clip in zip(own.rows, own.clips, strict=True)]
        for own in (train, dev)
    ]
    shared = shared_clips(marked)
    if len(shared) == len(dev):
        refuse(
            [
                "every dev clip is also a training clip; leave out --dev, or name other clips",
                *shared,
            ]
        )
    for problem in shared:
        _tell(f"Left out of dev: {problem}")
    numbers = {problem.row for problem in shared}
    dev.keep([index for index, row in enumerate(dev.rows) if row.number not in numbers])


def _tell(message: str) -> None:
    print(message, file=sys.stderr)
