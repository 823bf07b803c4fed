"""Skeletons on frames."""

import cv2
import numpy as np

from keras_mltsf.tracking.layout import BODY_BONES, HAND_BONES, SHOULDERS, hands_of

BODY_COLOUR = (235, 235, 235)
HAND_COLOURS = ((86, 180, 233), (255, 170, 0))
"""The left hand is blue and the right orange, which the colour-blind can tell apart too."""
SIGNER_PIXELS = 192
_FINE = 4  # bits of sub-pixel precision


def draw_skeleton(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A copy of an RGB frame with its (75, 3) landmarks."""
    image = np.array(image, order="C")
    pixels, width = points * len(image), max(1, round(len(image) / 240))
    parts = [(pixels, BODY_BONES, BODY_COLOUR)]
    parts += zip(hands_of(pixels), [HAND_BONES] * 2, HAND_COLOURS, strict=True)
    for part, bones, colour in parts:
        ends = part[np.array(bones), :2]
        ends = ends[np.isfinite(ends).all((1, 2))].clip(-1e5, 1e5)
        lines = list((ends * 2**_FINE).astype(np.int32))
        cv2.polylines(image, lines, False, colour, width, cv2.LINE_AA, _FINE)
    return image


def draw_signer(clip: np.ndarray, tick: int, image: np.ndarray | None) -> np.ndarray:
    """A square round the signer of (frames, 75, 3) landmarks at one tick, on its frame if any."""
    left, right = np.median(clip[:, SHOULDERS, :2], axis=0)
    side = 3.4 * np.linalg.norm(left - right) + 1e-6
    corner = (left + right) / 2 - side * np.array([0.5, 0.45])
    square = np.full((SIGNER_PIXELS, SIGNER_PIXELS, 3), 40, np.uint8)
    if image is not None:
        matrix = np.c_[np.eye(2) / len(image), -corner] * SIGNER_PIXELS / side
        square = cv2.warpAffine(image, matrix, square.shape[:2], borderValue=(40, 40, 40))
    return draw_skeleton(square, (clip[tick] - np.r_[corner, 0]) / side)
