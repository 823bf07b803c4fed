"""Running a model over labelled batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import keras
import numpy as np

from keras_mltsf.data.manifest import Clip, Row
from keras_mltsf.data.vocabulary import Vocabulary
from keras_mltsf.decoding.alignment import log_likelihood
from keras_mltsf.decoding.scoring import score_clip, wer
from keras_mltsf.errors import InputError


@runtime_checkable
class LabelledBatches(Protocol):
    """Batches that know each clip's glosses as text, unknown glosses included."""

    def whole_clips(self) -> Any:
        """Yields (inputs, rows): each clip once, unchanged, in a row of its own."""


class _TensorBatches:
    """Pairs of inputs and labels, whose classes stand for the glosses."""

    def __init__(self, pairs: Callable[[], Iterable[Any]], glosses: Sequence[str]) -> None:
        self._pairs, self._glosses = pairs, glosses

    def whole_clips(self) -> Iterator[tuple[dict[str, np.ndarray], list[Row]]]:
        for inputs, labels in self._pairs():
            if not isinstance(inputs, dict):
                inputs = {"frames": inputs, "lengths": np.full(len(inputs), inputs.shape[1])}
            check_labels(labels, len(self._glosses))
            texts = (tuple(self._glosses[int(c) - 1] for c in label if c) for label in labels)
            yield inputs, [Row("", Clip(Path()), glosses) for glosses in texts]


def labelled(x: Any, glosses: Sequence[str]) -> LabelledBatches | None:
    """The data as batches whose WER can be counted, if they are such."""
    if isinstance(x, LabelledBatches):
        return x
    spec = getattr(x, "element_spec", None)
    is_pair = hasattr(x, "as_numpy_iterator") and isinstance(spec, tuple) and len(spec) == 2
    if is_pair and not isinstance(x.element_spec[1], dict):
        return _TensorBatches(x.as_numpy_iterator, glosses)
    return None


def of_arrays(x: Any, y: Any, batch_size: int | None, glosses: Sequence[str]) -> LabelledBatches:
    if y is None:
        raise InputError("metrics need arrays, `Batches`, or a tf.data.Dataset of (inputs, labels)")
    size, arrays = batch_size or 32, keras.tree.map_structure(np.asarray, (x, np.asarray(y)))

    def batch(start: int) -> Any:
        return keras.tree.map_structure(lambda array: array[start : start + size], arrays)

    return _TensorBatches(lambda: map(batch, range(0, len(y), size)), glosses)


def check_labels(y: Any, classes: int) -> None:
    if isinstance(y, np.ndarray) and y.size and not 0 <= y.min() <= y.max() <= classes:
        raise InputError(
            f"labels run from {y.min()} to {y.max()}, but the vocabulary's classes from 1 to "
            f"{classes}, with 0 for padding"
        )


def as_list(callbacks: Any) -> list[Any]:
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return list(callbacks.callbacks)
    return [] if callbacks is None else keras.tree.flatten(callbacks)


class Output(NamedTuple):
    row: Row
    frames: np.ndarray
    log_probs: np.ndarray


def outputs_of(
    model: Any,
    batches: LabelledBatches,
    steps: int | None = None,
    callbacks: keras.callbacks.CallbackList | None = None,
) -> Iterator[Output]:
    """Each clip of so many batches, or of all, with its (steps, classes) log-probabilities."""
    for step, (inputs, rows) in enumerate(itertools.islice(batches.whole_clips(), steps)):
        if callbacks is not None:
            callbacks.on_test_batch_begin(step)
        result = model.predict_on_batch(inputs)
        if callbacks is not None:
            callbacks.on_test_batch_end(step, {})
        for i, row in enumerate(rows):
            frames = inputs["frames"][i, : inputs["lengths"][i]]
            yield Output(row, frames, result["log_probs"][i, : result["lengths"][i]])


def evaluate_batches(
    model: Any, batches: LabelledBatches, steps: int | None, callbacks: Any, verbose: Any
) -> dict[str, float]:
    if not isinstance(callbacks, keras.callbacks.CallbackList):
        callbacks = keras.callbacks.CallbackList(
            as_list(callbacks), model=model, epochs=1, steps=steps
        )
    callbacks.on_test_begin()
    logs = scores_of(model, outputs_of(model, batches, steps, callbacks))
    callbacks.on_test_end(logs)
    if verbose in (1, 2):
        print(" - ".join(f"{name}: {value:.4f}" for name, value in logs.items()))
    return logs


def scores_of(model: Any, outputs: Iterable[Output]) -> dict[str, float]:
    """WER counts every clip. The CTC loss is the mean over those whose label can be spelled."""
    card, vocabulary = model.card, Vocabulary(model.card.vocabulary)
    losses, scores = [], []
    model.clip_metrics.reset()
    for row, frames, log_probs in outputs:
        if not np.isfinite(log_probs).all():
            return {"loss": np.inf, "wer": np.inf}
        found = card.decode(model.search_scores(frames, log_probs))
        scores.append(score_clip(row.glosses, found, card.decoding.protocol))
        label = vocabulary.encode(gloss for gloss in row.glosses if gloss in vocabulary)
        model.clip_metrics.update(label, log_probs)
        if len(label) == len(row.glosses):
            losses.append(-log_likelihood(log_probs, label))
    losses = [loss for loss in losses if np.isfinite(loss)]
    loss = float(np.mean(losses)) if losses else np.inf
    return {"loss": loss, "wer": wer(scores)} | model.clip_metrics.results()
