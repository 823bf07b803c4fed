"""Choosing whom to follow, and keeping their body in view."""

import math

import numpy as np

from keras_mltsf.tracking.graphs import Body, Graphs, Region
from keras_mltsf.tracking.layout import NOSE, SHOULDERS, WRISTS

RAISED_BELOW_SHOULDERS = 1.0
"""A wrist above this line, in shoulder widths, is taken to be signing."""
LOOKS_BETWEEN_SURVEYS = 12
RIVAL, USURPER = 0.75, 1.4
"""Someone this prominent beside the followed person takes over by signing first, or at any time."""
CLOSER_LOOKS = ((0.5, 0.5), (0.5, 0.28), (0.28, 0.45), (0.72, 0.45))
"""The detector misses small faces, so parts of the frame round these points are tried in turn."""


def whole(image: np.ndarray) -> Region:
    height, width = image.shape[:2]
    return Region(np.array([width, height]) / 2, max(width, height))


def shoulder_width(body: Body) -> float:
    """Or the width that the neck implies, for a signer who has turned aside."""
    left, right = body.points[SHOULDERS, :2]
    return max(math.dist(left, right), 1.2 * math.dist(body.points[NOSE, :2], (left + right) / 2))


def heights(body: Body, points: np.ndarray) -> np.ndarray:
    """How far points lie above the line of raised hands, in shoulder widths."""
    below = (points[..., 1] - body.points[SHOULDERS, 1].mean()) / shoulder_width(body)
    return RAISED_BELOW_SHOULDERS - below


def is_signing(body: Body) -> bool:
    return bool(((heights(body, body.points[WRISTS]) > 0) & (body.visible[WRISTS] > 0.5)).any())


class Signer:
    """Follows the largest, most central person, or of several alike the first who signs."""

    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._body: Body | None = None
        self._rivals: list[Region] = []
        self._has_signed = False
        self._looks = 0

    def look(self, image: np.ndarray) -> Body | None:
        if self._body:
            self._body = self._graphs.body(image, self._body.region)
        if not self._body:
            centre, side, _ = whole(image)
            shares = CLOSER_LOOKS[self._looks % len(CLOSER_LOOKS)]
            self._survey(image, [whole(image), Region(2 * centre * shares, 0.56 * side)])
        elif self._looks % LOOKS_BETWEEN_SURVEYS == 0:
            self._survey(image, [whole(image)])
        self._looks += 1
        if self._body and not self._has_signed:
            rivals = (self._graphs.body(image, region) for region in self._rivals)
            if not is_signing(self._body):
                self._body = next((b for b in rivals if b and is_signing(b)), self._body)
            self._has_signed = is_signing(self._body)
        return self._body

    def _survey(self, image: np.ndarray, regions: list[Region]) -> None:
        bodies = [self._body] if self._body else []
        for person in (p for region in regions for p in self._graphs.people(image, region)):
            if not any(_has_face_at(body, person.face) for body in bodies):
                # The detector's region is rough, and the body's own is good.
                rough = self._graphs.body(image, person.region)
                body = rough and (self._graphs.body(image, rough.region) or rough)
                if body and not any(_has_face_at(b, body.points[NOSE, :2]) for b in bodies):
                    bodies.append(body)

        def prominence(body: Body) -> float:
            return shoulder_width(body) * (1 - abs(body.points[NOSE, 0] / image.shape[1] - 0.5))

        best = max(bodies, key=prominence, default=None)
        if best and (not self._body or prominence(best) > USURPER * prominence(self._body)):
            self._body, self._has_signed = best, False
        least = RIVAL * prominence(self._body) if self._body else 0
        self._rivals = [b.region for b in bodies if b is not self._body and prominence(b) >= least]


def _has_face_at(body: Body, point: np.ndarray) -> bool:
    return math.dist(body.points[NOSE, :2], point) < 0.6 * shoulder_width(body)
