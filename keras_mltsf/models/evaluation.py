"""Running a model over labelled batches."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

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


def outputs_of(model: Any, batches: LabelledBatches) -> Iterator[Output]:
    """Each clip with its (steps, classes) log-probabilities."""
    for inputs, rows in batches.whole_clips():
        result = model.predict_on_batch(inputs)
        for i, row in enumerate(rows):
            frames = inputs["frames"][i, : inputs["lengths"][i]]
            yield Output(row, frames, result["log_probs"][i, : result["lengths"][i]])


def loss_and_wer(model: Any, batches: LabelledBatches) -> dict[str, float]:
    """WER counts every clip. The CTC loss is the mean over those whose label can be spelled."""
    card, vocabulary = model.card, Vocabulary(model.card.vocabulary)
    losses, scores = [], []
    for row, frames, log_probs in outputs_of(model, batches):
        if not np.isfinite(log_probs).all():
            return {"loss": np.inf, "wer": np.inf}
        found = card.decode(model.search_scores(frames, log_probs))
        scores.append(score_clip(row.glosses, found, card.decoding.protocol))
        if all(gloss in vocabulary for gloss in row.glosses):
            losses.append(-log_likelihood(log_probs, vocabulary.encode(row.glosses)))
    losses = [loss for loss in losses if np.isfinite(loss)]
    return {"loss": float(np.mean(losses)) if losses else np.inf, "wer": wer(scores)}
