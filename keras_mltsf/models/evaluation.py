"""Running a model over labelled batches."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import keras
import numpy as np

from keras_mltsf.data.manifest import Row
from keras_mltsf.data.vocabulary import Vocabulary
from keras_mltsf.decoding.alignment import log_likelihood
from keras_mltsf.decoding.scoring import score_clip, wer


@runtime_checkable
class LabelledBatches(Protocol):
    """Batches that know each clip's glosses as text, unknown glosses included."""

    def whole_clips(self) -> Any:
        """Yields (inputs, rows): each clip once, unchanged, in a row of its own."""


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
        callbacks = keras.callbacks.CallbackList(callbacks, model=model, epochs=1, steps=steps)
    callbacks.on_test_begin()
    logs = loss_and_wer(model, outputs_of(model, batches, steps, callbacks))
    callbacks.on_test_end(logs)
    if verbose in (1, 2):
        print("loss: {loss:.4f} - wer: {wer:.4f}".format(**logs))
    return logs


def loss_and_wer(model: Any, outputs: Iterable[Output]) -> dict[str, float]:
    """WER counts every clip. The CTC loss is the mean over those whose label can be spelled."""
    card, vocabulary = model.card, Vocabulary(model.card.vocabulary)
    losses, scores = [], []
    for row, frames, log_probs in outputs:
        if not np.isfinite(log_probs).all():
            return {"loss": np.inf, "wer": np.inf}
        found = card.decode(model.search_scores(frames, log_probs))
        scores.append(score_clip(row.glosses, found, card.decoding.protocol))
        if all(gloss in vocabulary for gloss in row.glosses):
            losses.append(-log_likelihood(log_probs, vocabulary.encode(row.glosses)))
    losses = [loss for loss in losses if np.isfinite(loss)]
    return {"loss": float(np.mean(losses)) if losses else np.inf, "wer": wer(scores)}
