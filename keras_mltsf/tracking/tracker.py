"""One stream's way from frames to the signer's landmarks.

The body moves slowly and costs most, so it is found on every other frame. A hand is followed from
frame to frame; a missing one is sought at the body's wrist, and by the palm detector.
"""

import math

import numpy as np

from keras_mltsf.tracking import layout
from keras_mltsf.tracking.graphs import Body, Graphs, Hand, Region, pointing
from keras_mltsf.tracking.layout import ELBOWS, INDEX_FINGERS, LITTLE_FINGERS, SHOULDERS, WRISTS
from keras_mltsf.tracking.signer import Signer, heights, shoulder_width, whole

VERSION = 1
"""Raise it with any change to the results, so that cached landmarks are computed anew."""

BODY_EVERY = 2
SURE = 0.5
MEMORY_FRAMES = 2
"""For so long, a lost hand is also sought where it last was."""
# In shoulder widths:
REACH = 0.9
"""A hand further than this from the signer's wrists is someone else's."""
SWAP_MARGIN = 0.25
HANGING = -0.35
"""Hands this far below the line of raised hands are not followed."""

_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


class Tracker:
    """Call it with each upright RGB frame of a stream, for (75, 3) landmarks; see `layout`."""

    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._start((0, 0, 0))

    def _start(self, shape: tuple[int, ...]) -> None:
        self._shape, self._signer = shape, Signer(self._graphs)
        self._body: Body | None = None
        self._hands: list[Hand | None] = [None, None]
        self._last: list[Region | None] = [None, None]
        self._missed = [0, 0]
        self._frame = 0

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if image.shape != self._shape:  # as when a phone is turned: all places are out of date
            self._start(image.shape)
        fresh = self._frame % BODY_EVERY == 0
        if fresh:
            self._body = self._signer.look(image)
        self._follow(image)
        if self._body and fresh:
            self._match_wrists(self._body)
        if not all(self._hands):
            self._seek(image, fresh)
        self._frame += 1
        return self._landmarks() / np.float32(image.shape[0])

    def _follow(self, image: np.ndarray) -> None:
        """Looks for each hand where it last was."""
        before, self._hands = self._hands, [None, None]
        for side, hand in enumerate(before):
            self._missed[side] = 0 if hand else self._missed[side] + 1
            if hand:
                self._last[side] = _region_of(hand)
            last = self._last[side]
            if not last or self._missed[side] >= MEMORY_FRAMES or self._hangs(last.centre):
                continue
            if not (hand and self._take(side, self._graphs.hand(image, last))):
                self._take_near(side, image, last._replace(side=1.5 * last.side))

    def _seek(self, image: np.ndarray, fresh: bool) -> None:
        body = self._body
        if body:
            sides = [s for s in (0, 1) if not (self._hands[s] or self._rests(body, s))]
            for side in sides:
                self._take_near(side, image, _region_at_wrist(body, side))
            if fresh or all(self._hands[side] for side in sides):
                return
        elif not fresh:
            return
        for region in self._graphs.palms(image, _signing_space(body) if body else whole(image)):
            known = [_region_of(hand).centre for hand in self._hands if hand]
            if all(self._hands) or any(
                math.dist(c, region.centre) < region.side / 4 for c in known
            ):
                continue
            if not self._hangs(region.centre):
                self._adopt(self._graphs.hand(image, region))

    def _rests(self, body: Body, side: int) -> bool:
        return bool(heights(body, body.points[[WRISTS[side], INDEX_FINGERS[side]]]).max() < HANGING)

    def _hangs(self, point: np.ndarray) -> bool:
        return bool(self._body and heights(self._body, point) < HANGING)

    def _take_near(self, side: int, image: np.ndarray, rough: Region) -> None:
        self._take(side, self._graphs.hand(image, self._graphs.recrop(image, rough)))

    def _take(self, side: int, hand: Hand) -> bool:
        """Keeps a hand if it is one, and is not the other hand again."""
        other = self._hands[1 - side]
        if hand.score < SURE:
            return False
        if other and _same(hand, other):
            if self._cost(hand, side) >= self._cost(other, 1 - side):
                return False
            self._hands[1 - side] = None
        self._hands[side] = hand
        return True

    def _adopt(self, hand: Hand) -> None:
        """Gives a newly found hand its side, which may show the other to be on the wrong one."""
        other, body = self._hands[0] or self._hands[1], self._body
        if hand.score < SURE or (other and _same(hand, other)):
            return
        if body and not _within_arms_length(body, hand):
            return
        self._hands = self._sorted([hand, other], margin=0)

    def _match_wrists(self, body: Body) -> None:
        wrists, reach = body.points[WRISTS, :2], REACH * shoulder_width(body)
        for side, hand in enumerate(self._hands):
            if hand and np.linalg.norm(wrists - hand.points[0, :2], axis=1).min() > reach:
                self._hands[side] = self._last[side] = None
        ordered = self._sorted(self._hands, SWAP_MARGIN)
        if ordered is not self._hands:
            self._hands, self._last = ordered, [None, None]

    def _sorted(self, hands: list[Hand | None], margin: float) -> list[Hand | None]:
        """The pair as left and right. It is swapped only if that fits better by the margin."""
        kept, swapped = (
            sum(self._cost(hand, side) for side, hand in enumerate(pair) if hand)
            for pair in (hands, hands[::-1])
        )
        return hands[::-1] if swapped + margin < kept else hands

    def _cost(self, hand: Hand, side: int) -> float:
        """How badly a hand fits a side: by its looks, and by how far it is from that wrist."""
        cost = 0.5 * abs(hand.right - side)
        if body := self._body:
            apart = math.dist(hand.points[0, :2], body.points[WRISTS[side], :2])
            cost += apart / shoulder_width(body)
        return cost

    def _landmarks(self) -> np.ndarray:
        points = layout.nobody()
        if self._body:
            points[layout.BODY] = self._body.points
        for side, hand in enumerate(self._hands):
            if hand:
                points[layout.HANDS[side]] = hand.points
                if self._body:
                    points[WRISTS[side], :2] = hand.points[0, :2]
        return points


def _region_of(hand: Hand) -> Region:
    """Twice the box of the palm and the fingers' roots, along the hand."""
    points = hand.points[:, :2]
    upright = Region(
        points[0], 1, pointing(points[0], (points[5] + 2 * points[9] + points[13]) / 4)
    )
    turned = (points[_PALM] - points[0]) @ upright.axes.T
    low, high = turned.min(0), turned.max(0)
    centre = upright.place((low + high) / 2 - [0, 0.1 * (high - low)[1]])
    return Region(centre, 2 * float((high - low).max()), upright.angle)


def _region_at_wrist(body: Body, side: int) -> Region:
    wrist, index, little = body.points[
        [WRISTS[side], INDEX_FINGERS[side], LITTLE_FINGERS[side]], :2
    ]
    knuckles = (2 * index + little) / 3
    # A hand that points at the camera has its knuckles on its wrist, but is no smaller.
    size = max(5.4 * math.dist(wrist, knuckles), 0.9 * shoulder_width(body))
    return Region(knuckles, size, pointing(wrist, knuckles)).raised(0.04)


def _signing_space(body: Body) -> Region:
    width = shoulder_width(body)
    return Region(body.points[SHOULDERS, :2].mean(0) + [0, 0.1 * width], 3.2 * width)


def _within_arms_length(body: Body, hand: Hand) -> bool:
    """Since the body was last found, a forearm may have swung anywhere round its elbow."""
    joints = body.points[ELBOWS + WRISTS, :2]
    return np.linalg.norm(joints - hand.points[0, :2], axis=1).min() < 1.1 * shoulder_width(body)


def _same(one: Hand, other: Hand) -> bool:
    apart = np.linalg.norm(one.points[:, :2] - other.points[:, :2], axis=1).mean()
    # Hands that are pressed together look like a left one and a right one.
    limit = 0.2 if abs(one.right - other.right) < 0.3 else 0.08
    return bool(apart < limit * np.ptp(one.points[:, :2], axis=0).max())
