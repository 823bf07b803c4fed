"""The CTC trellis of a known label: its likelihood and its best path."""

from collections.abc import Sequence

import numpy as np

from keras_mltsf.data.vocabulary import BLANK


def log_likelihood(log_probs: np.ndarray, label: Sequence[int]) -> float:
    """The log-probability of all paths that spell the label; minus infinity if none fits."""
    scores, _, _ = _trellis(log_probs, label, np.logaddexp)
    return float(np.logaddexp.reduce(scores[-1, -2:]))


def best_path(log_probs: np.ndarray, label: Sequence[int]) -> list[int]:
    """The class of each step on the likeliest path that spells the label, which must fit."""
    scores, classes, may_skip = _trellis(log_probs, label, np.maximum)
    state = max(range(len(classes))[-2:], key=scores[-1].__getitem__)
    path = []
    for before in scores[-2::-1]:
        path.append(int(classes[state]))
        sources = range(state, max(-1, state - 2 - may_skip[state]), -1)
        state = max(sources, key=before.__getitem__)
    return path[::-1]


def _trellis(
    log_probs: np.ndarray, label: Sequence[int], combine: np.ufunc
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scores of shape (steps + 1, states), where states are blank, gloss, blank, ..., blank."""
    classes = np.full(2 * len(label) + 1, BLANK)
    classes[1::2] = label
    may_skip = np.zeros(len(classes), int)
    may_skip[2:] = classes[2:] != classes[:-2]
    skip_cost = np.where(may_skip, 0, -np.inf)
    scores = np.full((len(log_probs) + 1, len(classes) + 2), -np.inf)
    scores[0, 2] = 0
    for step, emitted in enumerate(log_probs[:, classes]):
        row = scores[step]
        scores[step + 1, 2:] = combine(combine(row[2:], row[1:-1]), row[:-2] + skip_cost) + emitted
    return scores[:, 2:], classes, may_skip
