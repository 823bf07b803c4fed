"""Choosing whom to follow, and keeping their body in view."""

import math

import numpy as np

from keras_mltsf.tracking.graphs import Body, Graphs, Person, Region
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
        if not self._body or self._looks % LOOKS_BETWEEN_SURVEYS == 0:
            self._survey(image, whole(image))
        if not self._body:
            centre, side, _ = whole(image)
            shares = CLOSER_LOOKS[self._looks % len(CLOSER_LOOKS)]
            self._survey(image, Region(2 * centre * shares, 0.56 * side))
        self._looks += 1
        if self._body and not self._has_signed:
            rivals = (self._graphs.body(image, region) for region in self._rivals)
            if not is_signing(self._body):
                self._body = next((b for b in rivals if b and is_signing(b)), self._body)
            self._has_signed = is_signing(self._body)
        return self._body

    def _survey(self, image: np.ndarray, region: Region) -> None:
        width = image.shape[1]

        def prominence(person: Person) -> float:
            return person.face_size * (1 - abs(person.face[0] / width - 0.5))

        people = sorted(self._graphs.people(image, region), key=prominence, reverse=True)
        own = None
        if self._body:
            nose = self._body.points[NOSE, :2]
            own = next((p for p in people if math.dist(p.face, nose) < p.face_size), None)
            if own is None:  # the face is hidden, as by a hand
                return
        for person in people:
            if own and prominence(person) < USURPER * prominence(own):
                break
            if body := self._graphs.body(image, person.region):
                # The detector's region is rough, and the body's own is good.
                self._body = self._graphs.body(image, body.region) or body
                own, self._has_signed = person, False
                break
        least = RIVAL * prominence(own) if own else math.inf
        self._rivals = [p.region for p in people if p is not own and prominence(p) >= least]
