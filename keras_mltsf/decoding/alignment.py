"""The CTC trellis of a known label: its likelihood and its best path.

Its states are blank, gloss, blank, ..., blank.
"""

from collections.abc import Sequence

import numpy as np

from keras_mltsf.data.vocabulary import BLANK

BAND = 1024
"""States round the best that are searched, so time and memory grow only with the steps. The path of
a label of up to 511 glosses is exact."""

Steps = np.ndarray | Sequence[np.ndarray]


def log_likelihood(log_probs: Steps, label: Sequence[int]) -> float:
    """The log-probability of all paths that spell the label; minus infinity if none fits."""
    classes, skip_costs = _states(label)
    scores = _start(len(classes))
    for row in log_probs:
        scores[2:] = np.logaddexp.reduce(_ways_in(scores, skip_costs)) + row[classes]
    return float(np.logaddexp.reduce(scores[-2:]))


def best_path(log_probs: Steps, label: Sequence[int]) -> list[int]:
    """The class of each step on the likeliest path that spells the label, which must fit."""
    classes, skip_costs = _states(label)
    count, width = len(classes), min(len(classes), BAND)
    # The steps that must still follow each state: one a gloss, and a blank between repeats.
    needed = (classes != BLANK).astype(int)
    needed[2:-1:2] = classes[1:-2:2] == classes[3::2]
    needed = needed[::-1].cumsum()[::-1] - needed
    scores, low, lows = _start(count), 0, []
    moves = np.zeros((len(log_probs), width), np.int8)
    for step, row in enumerate(log_probs):
        band, own = slice(low, low + width), scores[low : low + width + 2]
        ways = _ways_in(own, skip_costs[band])
        moves[step] = ways.argmax(0)
        own[2:] = ways.max(0) + row[classes[band]]
        own[2:][needed[band] >= len(log_probs) - step] = own[:2] = -np.inf
        lows.append(low)
        low = min(max(low, low + int(own.argmax()) - width // 2), count - width)
    state, path = max(range(count)[-2:], key=lambda state: scores[state + 2]), []
    for move, low in zip(moves[::-1], lows[::-1], strict=True):
        path.append(int(classes[state]))
        state -= int(move[state - low])
    return path[::-1]


def _states(label: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each state's class, and the cost of reaching it over a blank."""
    classes = np.full(2 * len(label) + 1, BLANK)
    classes[1::2] = label
    skip_costs = np.full(len(classes), -np.inf)
    skip_costs[2:][classes[2:] != classes[:-2]] = 0
    return classes, skip_costs


def _start(states: int) -> np.ndarray:
    """Scores before the first step, with two unreachable states in front."""
    scores = np.full(states + 2, -np.inf)
    scores[2] = 0
    return scores


def _ways_in(scores: np.ndarray, skip_costs: np.ndarray) -> np.ndarray:
    """From the same state, the one before, and the one before that."""
    return np.array([scores[2:], scores[1:-1], scores[:-2] + skip_costs])
