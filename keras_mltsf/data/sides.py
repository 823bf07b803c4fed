"""Telling left from right for hands that are stored in the order of their detection."""

import numpy as np

from keras_mltsf.tracking.layout import BODY_POINTS, KNUCKLES, hands_of

NEAR = 0.3
"""A hand this far from one in the frame before, in frame heights, is unrelated to it."""
CONTINUITY = 15
"""The weight of staying in place beside a hand's looks, for each frame height."""


def sort_hands(points: np.ndarray) -> np.ndarray:
    """Swaps the hands of a (frames, 75, 3) clip where their looks, places and paths say so."""
    hands = hands_of(points)
    rightness = _rightness(hands)
    in_order = rightness[:, 1] - rightness[:, 0]
    in_order += np.nan_to_num(np.sign(hands[:, 0, 0, 0] - hands[:, 1, 0, 0])) / 2
    centres = hands[:, :, KNUCKLES[1], :2]
    moved = np.linalg.norm(centres[1:, :, None] - centres[:-1, None], axis=-1)
    near = CONTINUITY * np.nan_to_num(NEAR - moved).clip(0)
    same, crossed = near[:, 0, 0] + near[:, 1, 1], near[:, 0, 1] + near[:, 1, 0]
    # Viterbi's search over two states: as stored, and swapped.
    scores, sources = np.array([in_order[0], 0]), []
    for kept, changed, evidence in zip(same, crossed, in_order[1:], strict=True):
        ways = scores[:, None] + [[kept, changed], [changed, kept]]
        sources.append(ways.argmax(0))
        scores = ways.max(0) + [evidence, 0]
    swapped = [int(scores.argmax())]
    for source in reversed(sources):
        swapped.append(source[swapped[-1]])
    ordered = np.where(np.array(swapped[::-1], bool)[:, None, None, None], hands[:, ::-1], hands)
    return np.concatenate([points[:, :BODY_POINTS], ordered.reshape(len(points), -1, 3)], 1)


def _rightness(hands: np.ndarray) -> np.ndarray:
    """From -1 for a left hand to 1 for a right, by the side to which its fingers bend."""
    hands = hands - hands[:, :, :1]
    normal = np.cross(hands[:, :, KNUCKLES[0]], hands[:, :, KNUCKLES[-1]])
    bend = (hands[:, :, [3, 4, 8, 12, 16, 20]] - hands[:, :, [0, 0, *KNUCKLES]]).mean(2)
    size = np.linalg.norm(normal, axis=-1) * np.linalg.norm(hands[:, :, KNUCKLES[1]], axis=-1)
    return np.nan_to_num(np.tanh(3 * (bend * normal).sum(-1) / (size + 1e-12)))
