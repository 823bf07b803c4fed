"""The 75 landmarks: 33 of the body, then 21 of the signer's left hand and 21 of the right.

Each is x, y and depth in units of the frame's height, from its top left corner, or NaN.
"""

from collections.abc import Sequence

import numpy as np

POINTS, BODY_POINTS, HAND_POINTS = 75, 33, 21
BODY = slice(0, 33)
HANDS = (slice(33, 54), slice(54, 75))

# Of the body; pairs are left, right.
NOSE = 0
EYES, MOUTH, SHOULDERS, ELBOWS, WRISTS = [2, 5], [9, 10], [11, 12], [13, 14], [15, 16]
LITTLE_FINGERS, INDEX_FINGERS = [17, 18], [19, 20]

# Of a hand: the wrist is 0, then each finger from the thumb on has four, from its root to its tip.
KNUCKLES = [5, 9, 13, 17]
HAND_BONES = [(0 if point % 4 == 1 else point - 1, point) for point in range(1, HAND_POINTS)]
BODY_BONES = [(2, 5), (9, 10), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16), (11, 23), (12, 24)]

BUILD = 1.45
"""The usual width of the shoulders over the height from them to the eyes."""

MIRRORED = [0, 4, 5, 6, 1, 2, 3, *(point + 1 if point % 2 else point - 1 for point in range(7, 33))]
MIRRORED += [*range(54, 75), *range(33, 54)]
"""For each landmark, its twin on the other side."""


def nobody(*frames: int) -> np.ndarray:
    return np.full((*frames, POINTS, 3), np.nan, np.float32)


def hands_of(points: np.ndarray) -> np.ndarray:
    """(..., 75, 3) to (..., 2, 21, 3): the left hand and the right."""
    return points[..., BODY_POINTS:, :].reshape(*points.shape[:-2], 2, HAND_POINTS, 3)


def mirrored(points: np.ndarray) -> np.ndarray:
    """The same signing by a signer of the other hand."""
    return points[..., MIRRORED, :] * np.array([-1, 1, 1], np.float32)


def open_hand(stretch: Sequence[float]) -> np.ndarray:
    """A drawn right hand, upright and in palm lengths, whose fingers are stretched from 0 to 1."""
    points = [np.zeros(3)]
    for finger, spread in enumerate(np.radians([50, 15, 0, -15, -30])):
        along = np.array([np.sin(spread), -np.cos(spread), 0])
        points.append(along * (1 if finger else 0.4))
        for bend in np.arange(1, 4) * (1 - stretch[finger]):
            points.append(points[-1] + 0.3 * (along * np.cos(bend) - [0, 0, np.sin(bend)]))
    return np.array(points, np.float32)
