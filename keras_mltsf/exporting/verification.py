"""Comparing exported files with the Keras model on real clips."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.decoding.scoring import TOLERATED_ERRORS, ClipScore, verdict, wer
from keras_mltsf.models import MLTSFNet
from keras_mltsf.models.evaluation import outputs_of
from keras_mltsf.runtime.evaluation import score_rows
from keras_mltsf.runtime.stream import Network, Stream
from keras_mltsf.training.evaluation_batches import EvaluationBatches

# The probability that may move to other classes, on average over all steps. A file that only ever
# says "blank" moves about 0.3. float32 gets room for the odd near-tie that CFS ranks otherwise.
MAX_DRIFT = {"saved_model": 0.002, "float32": 0.002, "float16": 0.02, "dynamic": 0.1, "int8": 0.1}
MAX_WER_RISE = 5.0

Run = Callable[[np.ndarray], np.ndarray]
"""From a clip's frames to the scores that its card decodes."""


def build_runner(network: Network) -> Run:
    def run(frames: np.ndarray) -> np.ndarray:
        stream = Stream(network)
        return np.concatenate([stream.push(frames), stream.flush()])

    return run


def saved_model_runner(folder: Path, model: MLTSFNet) -> Run:
    loaded = tf.saved_model.load(str(folder))

    def run(frames: np.ndarray) -> np.ndarray:
        outputs = loaded.serve(frames[None], np.full(1, len(frames), "int32"))
        return model.search_scores(frames, outputs["log_probs"][0].numpy())

    return run


class _Decoded(NamedTuple):
    log_probs: np.ndarray
    glosses: list[str]


class Verifier:
    def __init__(self, model: MLTSFNet, dev: Dataset) -> None:
        self._card, self._dev = model.card, dev
        outputs = outputs_of(model, EvaluationBatches(dev, model))
        by_id = {row.id: self._decoded(model.search_scores(*rest)) for row, *rest in outputs}
        self._expected = [by_id[row.id] for row in dev.rows]
        self._scores = self._score(self._expected)
        self.clips, self.keras_wer = len(dev), wer(self._scores)
        self.warning = verdict(self._scores)

    def _decoded(self, scores: np.ndarray) -> _Decoded:
        glosses = self._card.decode(scores) if np.isfinite(scores).all() else []
        return _Decoded(self._card.log_probs(scores), glosses)

    def _score(self, outputs: Sequence[_Decoded]) -> list[ClipScore]:
        found = [output.glosses for output in outputs]
        return score_rows(self._dev.rows, found, self._card.decoding.protocol)

    def check(self, name: str, run: Run) -> tuple[float, float, str]:
        """The WER, the drift, and what is wrong, if anything."""
        outputs = [self._decoded(run(self._dev.frames(index))) for index in range(len(self._dev))]
        pairs = [(a.log_probs, b.log_probs) for a, b in zip(outputs, self._expected, strict=True)]
        if any(got.shape != wanted.shape or not np.isfinite(got).all() for got, wanted in pairs):
            return np.nan, np.nan, "its output has the wrong shape or is not finite"
        moved = [np.abs(np.exp(got) - np.exp(wanted)).sum(-1) / 2 for got, wanted in pairs]
        drift, scores = float(np.concatenate(moved).mean()), self._score(outputs)
        added = sum(s.errors for s in scores) - sum(s.errors for s in self._scores)
        fault = ""
        if drift > MAX_DRIFT[name]:
            fault = f"its probabilities drift by {drift:.3f}, over the limit of {MAX_DRIFT[name]}"
        elif wer(scores) > self.keras_wer + MAX_WER_RISE and added > TOLERATED_ERRORS:
            fault = f"its WER is {wer(scores):.1f}, where the Keras model's is {self.keras_wer:.1f}"
        return wer(scores), drift, fault
