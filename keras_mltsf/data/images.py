"""Checking, cropping and resizing one RGB frame."""

import cv2
import numpy as np

from keras_mltsf.data.frames import SourceFrame, check_size
from keras_mltsf.data.manifest import Box
from keras_mltsf.errors import InputError

WORTH_SHRINKING = 1.5


def is_rgb(frame: np.ndarray) -> bool:
    return frame.ndim == 3 and frame.shape[2] == 3 and frame.dtype == np.uint8 and frame.size > 0


def cut_box(frame: np.ndarray, box: Box | None) -> np.ndarray:
    check_size(frame.shape[1], frame.shape[0])
    if box is None:
        return frame
    check_box(frame.shape, box)
    left, top, width, height = box
    return frame[top : top + height, left : left + width]


def check_box(shape: tuple[int, ...], box: Box) -> None:
    left, top, width, height = box
    if min(left, top, width - 1, height - 1) < 0 or (
        left + width > shape[1] or top + height > shape[0]
    ):
        raise InputError(
            f"the crop box '{left} {top} {width} {height}' (left top width height) leaves the "
            f"{shape[1]}x{shape[0]} frame"
        )


def load_box(source: SourceFrame, box: Box | None, spare: float) -> np.ndarray:
    """A frame's box, up to `spare` times smaller if the source can make it so more quickly."""
    if source.shape is None or spare < WORTH_SHRINKING:
        return cut_box(source.load(), box)
    height, width = (max(1, round(side / spare)) for side in source.shape)
    if box is None:
        return source.load((height, width))
    check_box(source.shape, box)
    left, right = (round(x * width / source.shape[1]) for x in (box[0], box[0] + box[2]))
    top, bottom = (round(y * height / source.shape[0]) for y in (box[1], box[1] + box[3]))
    left = min(left, width - 1)
    return source.load((height, width))[top:bottom, left : max(right, left + 1)]


def resize(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    """Averages over areas when both axes shrink; otherwise interpolates linearly."""
    shrinks = frame.shape[0] >= height and frame.shape[1] >= width
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(frame, (width, height), interpolation=method)


def with_square_pixels(frame: np.ndarray, pixel_aspect: float) -> np.ndarray:
    if pixel_aspect == 1:
        return frame
    return cv2.resize(frame, (round(frame.shape[1] * pixel_aspect), frame.shape[0]))
