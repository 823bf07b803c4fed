"""Placing the signer of a frame of another shape where the training clips had theirs."""

import sys
from collections.abc import Sequence

import cv2
import numpy as np

from keras_mltsf.data import tracked
from keras_mltsf.tracking.layout import SHOULDERS
from keras_mltsf.tracking.model_files import TrackerUnavailable
from keras_mltsf.tracking.signer import CLOSER_LOOKS, Signer, shoulder_width

Place = tuple[float, float, float]
"""The x and y of the point between the shoulders, and their width, all in frame heights."""

SMALLEST_SIDE = 160
"""In smaller pictures the tracker imagines bodies."""


def find_signer(image: np.ndarray) -> Place | None:
    """None unless both shoulders are in view."""
    if min(image.shape[:2]) < SMALLEST_SIDE:
        return None
    signer = Signer(tracked.graphs(None))
    body = next(filter(None, (signer.look(image) for _ in CLOSER_LOOKS)), None)
    if body is None or body.visible[SHOULDERS].min() < 0.5:
        return None
    x, y = body.points[SHOULDERS, :2].mean(0) / len(image)
    return (float(x), float(y), shoulder_width(body) / len(image)) if y < 1 else None


def usual_place(images: Sequence[np.ndarray]) -> Place | None:
    """The median, if most of the images have a signer."""
    try:
        places = list(filter(None, map(find_signer, images)))
    except TrackerUnavailable as error:
        print(f"The model will not frame signers by itself: {error}", file=sys.stderr)
        return None
    if 2 * len(places) <= len(images):
        return None
    x, y, width = np.median(places, axis=0).round(3).tolist()
    return x, y, width


def window(image: np.ndarray, found: Place, wanted: Place, aspect: float) -> np.ndarray:
    """The part of an image that has its signer in the wanted place. Beyond it, edges repeat."""
    height = len(image) * found[2] / wanted[2]
    left, top = (round(len(image) * found[axis] - height * wanted[axis]) for axis in (0, 1))
    right, bottom = left + round(height * aspect), top + round(height)
    beyond = np.maximum([-top, bottom - image.shape[0], -left, right - image.shape[1]], 0).tolist()
    inside = image[max(top, 0) : bottom, max(left, 0) : right]
    return cv2.copyMakeBorder(inside, *beyond, cv2.BORDER_REPLICATE)
