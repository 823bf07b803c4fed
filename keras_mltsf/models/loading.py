"""Opening stored models, and starting a new model from one."""

import sys
from contextlib import suppress

import keras
import msgspec

from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath
from keras_mltsf.formats import read_record
from keras_mltsf.models.network import MLTSFNet
from keras_mltsf.run_files import MODEL_FILE, RECORD_FILE, model_file


class _Run(msgspec.Struct):
    finished: bool


def load_model(path: StrPath, compile: bool = False) -> MLTSFNet:
    """Opens a `.keras` file or a run folder, in Keras's safe mode.

    Args:
        compile: also restore the optimiser, if one was saved.
    """
    path = model_file(path)
    if not path.is_file():
        raise InputError(f"{path}: no such model")
    if path.suffix != ".keras":
        raise InputError(f"{path}: a model must be a .keras file or a folder")
    try:
        model = keras.saving.load_model(path.resolve(), compile=compile, safe_mode=True)
    except Exception as error:  # Keras wraps what went wrong in errors of many kinds
        cause: BaseException = error
        while cause.__context__ is not None:
            cause = cause.__context__
        reason = str(cause).strip().split("\n")[0][:300]
        raise InputError(f"{path}: cannot be opened: {reason}") from None
    if not isinstance(model, MLTSFNet):
        raise InputError(f"{path}: holds a {type(model).__name__}, not an MLTSFNet")
    with suppress(InputError):  # not every model lies in a run
        record = path.with_name(RECORD_FILE)
        if path.name == MODEL_FILE and not read_record(record, "run", _Run).finished:
            print(
                f"The run in {path.parent} is unfinished: this is its best epoch so far. Repeat "
                "its `mltsf train` command to finish it.",
                file=sys.stderr,
            )
    return model


def transfer_weights(source: MLTSFNet, target: MLTSFNet) -> None:
    """Copies all weights. In the heads, the blank and the glosses that both know keep their own."""
    known = source.vocabulary
    shared = [gloss for gloss in target.vocabulary if gloss in known]
    old_classes, new_classes = [0, *known.encode(shared)], [0, *target.vocabulary.encode(shared)]
    heads = (target.classifier, target.auxiliary, target.enhancement)
    by_class = {id(weight) for head in heads if head is not None for weight in head.weights}
    misfit = (
        "the starting model has other layers than these settings; use those it was trained with"
    )
    olds, news = _network_weights(source), _network_weights(target)
    if len(olds) != len(news):
        raise InputError(misfit)
    for old, new in zip(olds, news, strict=True):
        kept = -1 if id(new) in by_class else None
        if tuple(old.shape)[:kept] != tuple(new.shape)[:kept]:
            raise InputError(f"{misfit} ({new.path} is {tuple(old.shape)} there)")
        value = old.numpy()
        if id(new) in by_class:
            value = new.numpy().copy()
            value[..., new_classes] = old.numpy()[..., old_classes]
        new.assign(value)


def _network_weights(model: MLTSFNet) -> list[keras.Variable]:
    """All but the mirror pairs, which are soon learned again."""
    pairs = {id(weight) for weight in model.mirror_pairs.weights} if model.mirror_pairs else set()
    return [weight for weight in model.weights if id(weight) not in pairs]
