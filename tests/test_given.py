"""Whatever a user gives takes effect, or is refused by name."""

import json
import math
import shutil

import keras
import numpy as np
import pytest
import safetensors.numpy
import timm_features
from conftest import SMALL, STORED, mltsf
from drawn_signer import SIGNS, write_clips
from test_outputs import call, project  # noqa: F401

import keras_mltsf
from keras_mltsf import Batches, Dataset, InputError, MLTSFNet, Recognizer, load_settings
from keras_mltsf.data import read_manifest
from keras_mltsf.data.frontends import Tracks
from keras_mltsf.models import image_models
from keras_mltsf.models.optimiser import GuardedAdam
from keras_mltsf.models.pretrained import load_timm_weights
from keras_mltsf.settings import as_flat

BASE = SMALL | {"enhancement_weight": 0.1, "min_epoch_steps": 3}
OTHER = {
    "fps": 10, "resize": 48, "size": 32, "backbone": "resnet18", "backbone_widths": [6, 6],
    "features": 6, "gradient_share": 0.25, "region_sizes": [4, 2], "selector": "centre",
    "fuser": "attention", "pooling": "mean", "aggregation": "average", "gloss_widths": [8, 8, 10],
    "stride": 1, "padding": "zeros", "context_units": 4, "schedule": "halving", "beam": 3,
    "protocol": "phoenix2014", "lm_order": 2, "batch_size": 1, "pack_frames": 400, "seed": 1,
    "min_epoch_steps": 12, "enough_examples": 1, "epochs": 7, "entry_penalty": 3.0, "hold": 1.0,
    "stall": 0.5,
}  # fmt: skip
# These act on what the fingerprint below does not see; other tests cover them.
ELSEWHERE = {"weights", "memory_gib", "tensorboard", "enlarge", "frame_signer"}


def other_value(name, value):
    swaps = {"dot": "cosine", "cosine": "dot", "pool": "stride", "stride": "pool"}
    if name in OTHER:
        return OTHER[name]
    if isinstance(value, bool | str):
        return swaps.get(value, not value)
    return value / 2 if value else 0.5


@pytest.fixture(scope="module")
def manifests(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    labels = ["OPEN-RISE FIST-RISE", *SIGNS[:3]]
    rows, landmarks = (
        read_manifest(corpus / "dev.csv"),
        write_clips(folder / "landmarks.csv", labels),
    )
    for name in ("tiny", "tracks"):
        lines = ["id,path,glosses"]
        for number, (row, label) in enumerate(zip(rows, labels, strict=False)):
            np.save(folder / f"t{number}", np.random.default_rng(number).normal(size=(40, 3)))
            lines.append(
                f"{number},{row.clip.path if name == 'tiny' else f't{number}.npy'},{label}"
            )
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return {"tiny": folder / "tiny.csv", "tracks": folder / "tracks.csv", "landmarks": landmarks}


def model_for(settings, data):
    """Making one takes longest, so a model is shared by all settings that it does not depend on."""
    key = settings.model, settings.learning, settings.decoding, data.preprocessing
    if key not in MODELS:
        model = MLTSFNet.from_preset(settings, data.vocabulary)
        MODELS[key] = model, model.card
    model, model.card = MODELS[key]
    model.settings = settings
    return model


def outcome(manifest, preset, name, **changes):
    """What a setting of this name can change: the batches, the network, the optimiser, the card."""
    settings = load_settings(preset, **BASE | changes)
    data = Dataset(manifest, settings)
    model = model_for(settings, data)
    batches = Batches(data, model)
    arrays = [array.tobytes() for part in batches[0] for array in part.values()]
    optimiser = GuardedAdam(name="adam")
    optimiser.follow(settings.training)
    parts = (model.frame_encoder, model.fusion, model.gloss_encoder)
    configs = [{k: v for k, v in p.get_config().items() if k != "backbone"} for p in parts]
    shapes = [tuple(weight.shape) for weight in model.weights]
    backbone = getattr(model.frame_encoder.backbone, "downsample", None)
    read_later = READ_LATER.get(name) and getattr(getattr(model.settings, READ_LATER[name]), name)
    return (
        arrays,
        len(batches),
        optimiser.get_config(),
        shapes,
        configs,
        backbone,
        model.card,
        read_later,
    )


MODELS = {}
READ_LATER = dict.fromkeys([
    "context_start", "dropout", "auxiliary_weight", "enhancement_weight", "enhancement_start",
    "prior_weight", "prior_end", "l2",
], "learning") | {"epochs": "training"}  # fmt: skip


@pytest.mark.parametrize("preset", ["tiny", "tracks", "landmarks"])
def test_every_setting_changes_something_or_is_refused_by_name(preset, manifests):
    usual, refused = outcome(manifests[preset], preset, ""), set()
    for key, value in as_flat(load_settings(preset, **BASE)).items():
        name = key.rpartition(".")[2]
        if name in ELSEWHERE | {"preset"}:
            continue
        try:
            changed = outcome(manifests[preset], preset, name, **{name: other_value(name, value)})
        except InputError as error:
            assert name in str(error) or name == "backbone", error
            refused.add(name)
        else:
            assert changed[:-1] != usual[:-1] or changed[-1] == other_value(name, value), name
    expected = {
        "tiny": {"noise", "templates", "backbone"},
        "tracks": {
            "resize",
            "size",
            "colour",
            "flip",
            "downsample",
            "templates",
            "mirror_pairs",
            "backbone",
        },
        "landmarks": {"resize", "size", "colour", "downsample", "prior_end", "backbone"},
    }
    assert refused == expected[preset]


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("prepare folders flat --out o --tier gloss --pause 0", "--tier, --pause"),
        ("prepare elan flat --out o --signer-pattern x", "--signer-pattern"),
        ("prepare folders split --out o --seed 0", "--seed"),
        ("evaluate build m.csv --show a", "--show"),
        ("evaluate build m.csv --isolated --beam 1", "--beam"),
        ("evaluate run m.csv --threads 2", "threads"),
        ("transcribe build clip.mp4 --overwrite", "--overwrite"),
        ("transcribe build clip.mp4 --top 2 --format srt", "--top"),
        ("lid train lid.csv --system cnn --out o --detector d", "--detector"),
        ("lid identify 0.wav --int8", "--int8"),
        ("lid rhythm 0.wav --overwrite", "--overwrite"),
        ("train m.csv --out o --init run --set stride=2", "steps.stride is 2, but the starting"),
        ("train m.csv --out o --init run --set fps=10", "input.fps is 10"),
        ("train m.csv --out o --preset tiny --set doubles=0.5", "augment.doubles"),
        ("train m.csv --out o --preset tiny --dev m.csv", "every dev clip is also a training clip"),
        ("train signs.csv --out o --set prior_weight=0.5", "learning.prior_weight"),
        ("train signs.csv --out o --set lm_order=2", "decoding.lm_order"),
    ],
)
def test_an_option_without_effect_is_refused(line, option, project):  # noqa: F811
    shutil.copytree("flat", "split/train")
    with pytest.raises(InputError, match=option):
        call(line)
    assert not (project / "o").exists()


def test_fps_is_used_and_its_absence_is_said(taught, tmp_path):
    clip = read_manifest(write_clips(tmp_path / "m.csv", ["OPEN-CIRCLE"]))[0].clip.path
    assert "Assuming 15 frames a second" in mltsf("transcribe", taught, clip).stderr
    args = ["transcribe", STORED / "int8", STORED / "clip.mp4", "--format=json"]
    results = [json.loads(mltsf(*args, *fps).stdout) for fps in ([], ["--fps", 20])]
    ends = [result["glosses"][-1]["end"] for result in results]
    assert ends[1] == pytest.approx(1.25 * ends[0], abs=0.2)


def test_a_models_own_batch_settings_are_used_and_others_refused(manifests):
    data = Dataset(manifests["tracks"], "tracks")
    model = MLTSFNet.from_preset("tracks", data.vocabulary, batch_size=1, speed=0, hold=0)
    inputs, targets = Batches(data, model)[0]
    assert len(inputs["frames"]) == 1 and not (targets["spans"][..., 1] % 10).any()
    for name in ("memory_gib", "fps"):
        with pytest.raises(InputError, match=name):
            MLTSFNet.from_preset("tracks", data.vocabulary, **{name: 3})
    with pytest.raises(InputError, match="batch_size is 3 for the dataset, but 1"):
        Batches(Dataset(manifests["tracks"], load_settings("tracks", batch_size=3)), model)


def test_evaluate_uses_callbacks_and_steps_and_refuses_the_rest(corpus):
    model = keras_mltsf.load_model(STORED / "run")
    data = Dataset(corpus / "train.csv", preprocessing=model.card.preprocessing)
    data.keep([0] * 40 + [1])
    batches, seen = Batches(data, model, training=False), []
    callback = keras.callbacks.LambdaCallback(
        on_test_batch_end=lambda step, logs: seen.append(step), on_test_end=seen.append
    )
    logs = model.evaluate(batches, steps=1, callbacks=[callback], return_dict=True)
    assert seen == [0, logs] and logs != model.evaluate(batches, return_dict=True)
    with pytest.raises(InputError, match="batch_size"):
        model.evaluate(batches, batch_size=2)


def test_a_label_beyond_the_vocabulary_and_times_in_milliseconds_are_refused():
    model = MLTSFNet.from_preset("tracks", "AB", Tracks(), region_sizes=[], context_units=0)
    model.compile("adam")
    x, y = np.zeros((1, 12, 1), "float32"), np.int32([[1, 3]])
    with pytest.raises(InputError, match="labels run from 1 to 3"):
        model.fit(x, y)
    assert math.isnan(model.fit((pair for pair in [(x, y)]), verbose=0).history["loss"][0])
    recognizer = Recognizer(model)
    recognizer.push(x[0, 0], 1000)
    with pytest.raises(InputError, match="not milliseconds"):
        recognizer.push(x[0, 0], 1033)


def test_the_weights_of_a_deeper_network_are_refused(tmp_path):
    shapes = json.loads(timm_features.FIXTURE.read_text())["resnet18"]["shapes"]
    weights = timm_features.seeded_weights(shapes)
    weights["layer1.2.conv1.weight"] = weights["layer1.1.conv1.weight"]
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"it has no layer1\.2\.conv1"):
        load_timm_weights(image_models.resnet18(32), str(tmp_path))


def test_a_language_model_acts_where_it_is_named(tmp_path):
    model = keras_mltsf.load_model(STORED / "run")
    model.card = model.card.with_decoding(lm_weight=0, gloss_bonus=0)
    plain = Recognizer(model, beam=4)
    assert plain.card.method == "plain, beam 4, repeats kept"
    assert not plain.card.decoding.language_model
    lines = ["\\1-grams:", "-0.01 OPEN-RISE", "-0.5 </s>", "-99 <s>", "-99 <unk>", "\\end\\"]
    (tmp_path / "one.arpa").write_text("\n".join(lines))
    guided = Recognizer(model, lm=tmp_path / "one.arpa")
    assert "with a language model" in guided.card.method
    heard = [{g.gloss for g in own.transcribe(STORED / "clip.mp4")} for own in (plain, guided)]
    assert heard[0] > heard[1] == {"OPEN-RISE"}
    assert (
        "language model" not in MLTSFNet.from_preset("tracks", "AB", Tracks(), **SMALL).card.method
    )
