"""Filling what a tracker misses, frame by frame, so that landmark features always have a body."""

import numpy as np

from keras_mltsf.tracking import layout
from keras_mltsf.tracking.layout import EYES, HANDS, KNUCKLES, NOSE, SHOULDERS, WRISTS

HAND_HOLD_FRAMES = 4
BODY_HOLD_FRAMES = 30
# The stand-in body for hands that come alone. Its shoulders lie at this share of the frame's
# height, and are this wide in frame heights or in palm lengths, whichever is more.
STAND_IN_HEIGHT, STAND_IN_WIDTH, STAND_IN_PALMS = 0.55, 0.4, 2.5
STAND_IN_REACH = 0.35
"""How far to its own side a hand usually is, in shoulder widths."""
STAND_IN_DRIFT = 0.02
"""The share by which it moves towards the hands with each frame, once it has settled."""

_TRUNK = [*SHOULDERS, NOSE, *EYES]
# In shoulder widths from between the shoulders.
_UPRIGHT = np.array([(0.5, 0), (-0.5, 0), (0, -0.6), (0.1, 0), (-0.1, 0)])
_UPRIGHT[3:, 1] = -1 / layout.BUILD


class Completer:
    """Call it with each (75, 3) row of a stream. Hands that stay missing stay NaN."""

    def __init__(self) -> None:
        self._last = layout.nobody()
        self._hand_ages, self._body_age = [HAND_HOLD_FRAMES] * 2, BODY_HOLD_FRAMES
        self._stand_in, self._sightings = np.array([0.5, STAND_IN_WIDTH]), 0

    def __call__(self, row: np.ndarray) -> np.ndarray:
        points = row.astype(np.float32)
        for side, hand in enumerate(HANDS):
            if np.isfinite(points[hand].sum()):
                self._hand_ages[side], points[WRISTS[side]] = 0, points[hand.start]
            elif self._hand_ages[side] < HAND_HOLD_FRAMES:
                self._hand_ages[side] += 1
                points[hand] = self._last[hand]
                if np.isnan(points[WRISTS[side], 0]):
                    points[WRISTS[side]] = points[hand.start]
            else:
                points[hand] = np.nan
        if np.isfinite(points[SHOULDERS].sum()):
            self._body_age = 0
            if np.isnan(points[_TRUNK].sum()):  # some files leave the head out
                left, right = points[SHOULDERS, :2]
                head = _trunk((left + right) / 2, float(np.linalg.norm(left - right)))[2:]
                points[_TRUNK[2:]] = head
        elif self._body_age < BODY_HOLD_FRAMES:
            self._body_age += 1
            points[_TRUNK] = self._last[_TRUNK]
        else:
            points[_TRUNK] = self._body_for(layout.hands_of(points))
        self._last = points
        return points

    def _body_for(self, hands: np.ndarray) -> np.ndarray:
        seen = np.isfinite(hands[:, 0, 0])
        if seen.any():
            palm = np.linalg.norm(hands[seen][:, KNUCKLES] - hands[seen][:, :1], axis=-1).mean()
            width = max(STAND_IN_WIDTH, STAND_IN_PALMS * palm)
            middles = hands[:, KNUCKLES[1], 0] + np.array([-1, 1]) * STAND_IN_REACH * width
            self._sightings += 1
            share = max(STAND_IN_DRIFT, 1 / self._sightings)
            self._stand_in += share * (np.array([middles[seen].mean(), width]) - self._stand_in)
        return _trunk(np.array([self._stand_in[0], STAND_IN_HEIGHT]), self._stand_in[1])


def _trunk(middle: np.ndarray, width: float) -> np.ndarray:
    points = np.zeros((len(_TRUNK), 3))
    points[:, :2] = middle + width * _UPRIGHT
    return points
