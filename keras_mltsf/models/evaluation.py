"""Running a model over labelled batches."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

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


def outputs_of(model: Any, batches: LabelledBatches) -> tuple[list[Row], list[np.ndarray]]:
    """Each clip's row and its (steps, classes) log-probabilities."""
    rows, outputs = [], []
    for inputs, batch_rows in batches.whole_clips():
        result = model.predict_on_batch(inputs)
        rows += batch_rows
        outputs += [result["log_probs"][i, : result["lengths"][i]] for i in range(len(batch_rows))]
    return rows, outputs


def loss_and_wer(
    model: Any, rows: Sequence[Row], outputs: Sequence[np.ndarray]
) -> dict[str, float]:
    """WER counts every clip. The CTC loss is the mean over those whose label can be spelled."""
    card, vocabulary = model.card, Vocabulary(model.card.vocabulary)
    if not all(np.isfinite(output).all() for output in outputs):
        return {"loss": np.inf, "wer": np.inf}
    losses, scores = [], []
    for row, output in zip(rows, outputs, strict=True):
        scores.append(score_clip(row.glosses, card.decode(output), card.decoding.protocol))
        if all(gloss in vocabulary for gloss in row.glosses):
            losses.append(-log_likelihood(output, vocabulary.encode(row.glosses)))
    losses = [loss for loss in losses if np.isfinite(loss)]
    return {"loss": float(np.mean(losses)) if losses else np.inf, "wer": wer(scores)}
