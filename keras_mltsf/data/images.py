"""Checking, cropping and resizing one RGB frame."""

import cv2
import numpy as np

from keras_mltsf.data.frames import check_size
from keras_mltsf.data.manifest import Box
from keras_mltsf.errors import InputError


def is_rgb(frame: np.ndarray) -> bool:
    return frame.ndim == 3 and frame.shape[2] == 3 and frame.dtype == np.uint8 and frame.size > 0


def cut_box(frame: np.ndarray, box: Box | None) -> np.ndarray:
    check_size(frame.shape[1], frame.shape[0])
    if box is None:
        return frame
    left, top, width, height = box
    if min(left, top, width - 1, height - 1) < 0 or (
        left + width > frame.shape[1] or top + height > frame.shape[0]
    ):
        raise InputError(
            f"the crop box '{left} {top} {width} {height}' (left top width height) leaves the "
            f"{frame.shape[1]}x{frame.shape[0]} frame"
        )
    return frame[top : top + height, left : left + width]


def resize(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    """Averages over areas when both axes shrink; otherwise interpolates linearly."""
    shrinks = frame.shape[0] >= height and frame.shape[1] >= width
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(frame, (width, height), interpolation=method)


def with_square_pixels(frame: np.ndarray, pixel_aspect: float) -> np.ndarray:
    if pixel_aspect == 1:
        return frame
    return cv2.resize(frame, (round(frame.shape[1] * pixel_aspect), frame.shape[0]))
