"""Sentences composed from single signs, with the movement between them and each frame's label."""

from collections.abc import Callable

import cv2
import numpy as np

from keras_mltsf.settings import Augmentation
from keras_mltsf.tracking import layout
from keras_mltsf.tracking.layout import HANDS, INDEX_FINGERS, SHOULDERS, WRISTS

# Heights in shoulder widths below the shoulders.
SIGNING_ABOVE = 1.05
HANGING = 1.7
USUAL_FRAMES = (12, 48)
"""The shortest and longest that a sign is shown, before its pace is changed."""
USUAL_SHARE = 0.8
"""Of its recorded length, as signs are quicker in a sentence."""
# Multiples of `augment.noise`: for the size of a movement, each bone, and the whole hand's angle.
REACH, BEND, TURN = 1.5, 1.0, 2.5
PALM = 0.2
"""The palm's bones get this share of a bend. More would move a finger past its neighbour."""
MOST_TRIMMED = 0.25
"""In a sentence a sign loses up to this share at each end: the way from and to the resting pose."""
ALONE_SHARE = 0.35
"""Of signs, which are shown from rest to rest as they were recorded."""
LOST_SHARE = 0.1
"""Of hands, which the tracker is made to lose for a while."""

IDLE_SHARE = 0.3
"""Of packs, in whose one-handed signs the other hand is up but still, as if it held something."""
IDLE_STILL, IDLE_BELOW, IDLE_APART = 0.25, 0.3, 0.8
"""A real hand is idle if it stays so still, so far below the other and so far from it, in shoulder
widths. In a two-handed sign both hands move, or one comes near the other."""

_ARMS = [
    [WRISTS[side], INDEX_FINGERS[side], *range(hand.start, hand.stop)]
    for side, hand in enumerate(HANDS)
]


class Sign:
    """A clip of one sign, and what each new take of it needs to know."""

    def __init__(self, load: Callable[[], np.ndarray]) -> None:
        frames = load()
        first, end = _signing_span(_centred(frames))
        self.usual_length = int(np.clip(USUAL_SHARE * (end - first) + 5, *USUAL_FRAMES))
        self._load, self._idle_arm = load, _idle_arm(frames)
        self.span = _signing_span(self.points())

    def points(self) -> np.ndarray:
        """Centred, and without an idle hand. They are not kept, as a corpus may be large."""
        points = _centred(self._load())
        points[:, self._idle_arm] = np.nan
        return points


class Composer:
    """Makes one pack, piece by piece. Each piece starts where the one before ended."""

    def __init__(self, augment: Augmentation, rng: np.random.Generator) -> None:
        self._augment, self._rng = augment, rng
        self._last: np.ndarray | None = None
        # One pack has one habit: a hand that came and went between signs would mark their ends.
        self._idles = bool(augment.noise) and rng.random() < IDLE_SHARE
        self._idle_hand: np.ndarray | None = None

    def sign(self, sign: Sign, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Another take of a clip's one sign, so many frames long, and which of those show it."""
        rng, points = self._rng, sign.points()
        first, end = sign.span
        if rng.random() < ALONE_SHARE:
            start, stop = first - rng.uniform(0, 4), end - 1 + rng.uniform(0, 4)
        else:
            lead, tail = rng.uniform(0, MOST_TRIMMED, 2) * (end - 1 - first)
            start, stop = first + lead, end - 1 - tail
        way = 0 if self._last is None else min(int(rng.integers(2, 7)), length // 3)
        knots = np.exp(rng.normal(0, 0.4, 4))
        pace = np.cumsum(np.interp(np.linspace(0, 3, length - way), range(4), knots))
        times = start + (stop - start) * (pace - pace[0]) / max(pace[-1] - pace[0], 1e-6)
        times = times.clip(0, len(points) - 1)
        signing = np.r_[np.zeros(way, bool), (times > first - 0.5) & (times < end - 0.5)]
        return self._joined(
            self._varied(self._with_idle_hand(_sampled(points, times))), way
        ), signing

    def sentence(self, frames: np.ndarray) -> np.ndarray:
        """A clip that is kept whole."""
        return self._joined(self._varied(_centred(frames)), 0)

    def pause(self, sign: Sign, length: int) -> np.ndarray:
        """The signer of a clip at rest: hands hanging, out of sight, or idle before the belly."""
        rng, points = self._rng, sign.points()
        pose = points[rng.integers(len(points))]
        for side, arm in enumerate(_ARMS):
            top = np.fmin.reduce(pose[arm, 1])
            lowered = rng.uniform(0.85, HANGING) if rng.random() < 0.5 else HANGING
            pose[arm, 0] += rng.uniform(-0.2, 0.6) * (1 - 2 * side) - pose[arm[0], 0]
            pose[arm, 1] += lowered - top
            if rng.random() < 0.3:
                pose[arm] = np.nan
        way = 0 if self._last is None else min(int(rng.integers(1, 7)), length - 1)
        tremor = rng.normal(0, 0.004, (length - way, layout.POINTS, 3)).astype(np.float32)
        return self._joined(pose + tremor, way)

    def _with_idle_hand(self, points: np.ndarray) -> np.ndarray:
        """Puts a hand that is not raised before the chest or the belly, on its own side."""
        if not self._idles:
            return points
        rng, heights = self._rng, [np.fmin.reduce(points[:, arm, 1], None) for arm in _ARMS]
        down = [side for side in (0, 1) if not heights[side] < SIGNING_ABOVE]
        if len(down) != 1:
            return points
        if self._idle_hand is None:
            hand = (
                0.25 * layout.open_hand(rng.uniform(0, 1, 5).tolist()) @ turn(rng.normal(0, 1, 3))
            )
            self._idle_hand = hand + np.array([-rng.uniform(0.25, 0.9), rng.uniform(0.2, 1.1), 0])
        hand = self._idle_hand * np.array([2 * down[0] - 1, 1, 1])
        tremor = rng.normal(0, 0.004, (len(points), len(_ARMS[0]), 3))
        points[:, _ARMS[down[0]]] = hand[[0, 5, *range(layout.HAND_POINTS)]] + tremor
        return points

    def _joined(self, points: np.ndarray, way: int) -> np.ndarray:
        if way and self._last is not None:
            points = np.concatenate([self._between(self._last, points[0], way), points])
        self._last = points[-1]
        return points

    def _between(self, start: np.ndarray, end: np.ndarray, count: int) -> np.ndarray:
        """Hands travel in an arc and relax on the way, which alone parts a doubled letter."""
        rng, phase = self._rng, np.linspace(0, np.pi, count + 2, dtype=np.float32)[1:-1, None, None]
        start, end = _filled(start, end), _filled(end, start)
        points = start + (end - start) * (1 - np.cos(phase)) / 2
        for arm, hand in zip(_ARMS, HANDS, strict=True):
            stays = np.abs(start[hand] - end[hand])[:, :2].max() < 0.3
            swing = rng.uniform(0.12, 0.4) if stays else rng.uniform(0, 0.15)
            angle = rng.uniform(0, 2 * np.pi)
            points[:, arm] += np.sin(phase) * swing * np.array([np.cos(angle), np.sin(angle), 0])
            fingers = points[:, hand.start + 1 : hand.stop]
            roots = fingers[:, ::4].repeat(4, 1)
            fingers += np.sin(phase) * rng.uniform(0, 0.8) * rng.random() * (roots - fingers)
        return points

    def _varied(self, points: np.ndarray) -> np.ndarray:
        """As another signer might do it: a little elsewhere, turned, and with other fingers."""
        rng, noise = self._rng, self._augment.noise
        shared = rng.normal(0, noise, 2)
        reach = np.exp(rng.normal(0, REACH * noise, 2))
        for arm, hand in zip(_ARMS, HANDS, strict=True):
            wrist = points[:, arm[0], None, :2]
            usual = np.nan_to_num(wrist).sum(0) / max(np.isfinite(wrist[:, 0, 0]).sum(), 1)
            shift = (wrist - usual) * (reach - 1) + shared + rng.normal(0, noise / 2, 2)
            points[:, arm, :2] += np.nan_to_num(shift)
            root = points[:, hand.start, None]
            fingers = (points[:, hand.start + 1 : hand.stop] - root).reshape(-1, 5, 4, 3)
            bones = np.diff(fingers, axis=2, prepend=0)
            bends = rng.normal(0, BEND * noise, (5, 4, 3))
            bends[1:, 0] *= PALM
            bones += bends * np.linalg.norm(bones, axis=-1, keepdims=True)
            turned = bones.cumsum(2).reshape(-1, 20, 3) @ turn(rng.normal(0, TURN * noise, 3))
            points[:, hand.start + 1 : hand.stop] = root + turned
            if noise and rng.random() < LOST_SHARE:
                first = rng.integers(len(points))
                points[first : first + rng.integers(1, 2 + len(points) // 3), hand] = np.nan
        return points


def without_idle_hand(frames: np.ndarray) -> np.ndarray:
    """A clip of one sign without a hand that only holds something, as it would mark the signer."""
    frames = frames.copy()
    frames[:, _idle_arm(frames)] = np.nan
    return frames


def _idle_arm(frames: np.ndarray) -> list[int]:
    """Its points, if there is one."""
    places = _centred(frames)[:, [hand.start + layout.KNUCKLES[1] for hand in HANDS], :2]
    places = places[np.isfinite(places).all((1, 2))]
    if 2 * len(places) <= len(frames):
        return []
    usual = np.median(places, 0)
    side = int(usual[:, 1].argmax())
    moves = np.percentile(np.linalg.norm(places[:, side] - usual[side], axis=1), 90)
    apart = np.linalg.norm(places[:, 0] - places[:, 1], axis=1).min()
    if moves > IDLE_STILL or np.ptp(usual[:, 1]) < IDLE_BELOW or apart < IDLE_APART:
        return []
    return _ARMS[side]


def turn(axis: np.ndarray) -> np.ndarray:
    """The rotation round an axis by its length."""
    return cv2.Rodrigues(axis)[0]


def _centred(frames: np.ndarray) -> np.ndarray:
    """From between the shoulders and in their width, so that all signers' clips fit together."""
    trunk = frames[:, [*SHOULDERS, *layout.EYES], :2].mean(0)
    middle = trunk[:2].mean(0)
    neck = np.linalg.norm(trunk[2:].mean(0) - middle)
    width = (np.linalg.norm(trunk[0] - trunk[1]) + layout.BUILD * neck) / 2 + 1e-6
    return ((frames - np.r_[middle, 0]) / width).astype(np.float32)


def _signing_span(points: np.ndarray) -> tuple[int, int]:
    """From the first frame with a raised hand to just after the last."""
    places = points[:, [*WRISTS, *(hand.start + layout.KNUCKLES[1] for hand in HANDS)], 1]
    heights = np.nan_to_num(np.fmin.reduce(places, axis=1), nan=np.inf)
    raised = np.flatnonzero(heights <= max(SIGNING_ABOVE, heights.min() + 0.15))
    return int(raised[0]), int(raised[-1]) + 1


def _sampled(points: np.ndarray, times: np.ndarray) -> np.ndarray:
    before, after = points[times.astype(int)], points[np.ceil(times).astype(int)]
    blend = before + (after - before) * (times % 1).astype(np.float32)[:, None, None]
    return np.where(np.isnan(blend), before, blend)


def _filled(pose: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A missing hand borrows its shape from the other pose, and hangs if its wrist is unknown."""
    pose = pose.copy()
    for arm, hand in zip(_ARMS, HANDS, strict=True):
        if np.isnan(pose[hand.start, 0]):
            wrist = pose[arm[0]]
            if np.isnan(wrist[0]):
                wrist = np.array([other[arm[0], 0], HANGING, 0])
            pose[arm] = other[arm] - other[arm[0]] + wrist
    return np.where(np.isnan(pose), other, pose)
