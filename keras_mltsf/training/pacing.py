"""Random changes to a training clip's timing and looks."""

from collections.abc import Sequence

import cv2
import numpy as np

from keras_mltsf.data.preprocessing import Preprocessing
from keras_mltsf.settings import Augmentation

DEGREES_PER_ZOOM = 40
"""A zoom of 0.1 comes with turns of up to 4 degrees."""


def scaled_length(frames: int, augment: Augmentation, draw: float) -> int:
    """A clip's length after time augmentation. `draw` runs from -1, fastest, to 1, slowest."""
    frames += int(frames * augment.repeat_and_drop)
    frames -= int(frames * augment.repeat_and_drop)
    return max(1, round(frames * (1 + draw * augment.speed)))


def frame_order(
    frames: int, length: int, augment: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """Which of a clip's frames to show, `length` of them in time order."""
    order = np.arange(frames)
    if augment.repeat_and_drop:
        repeated = rng.choice(frames, int(frames * augment.repeat_and_drop), replace=False)
        order = np.sort(np.concatenate([order, repeated]))
        dropped = rng.choice(len(order), int(len(order) * augment.repeat_and_drop), replace=False)
        order = np.delete(order, dropped)
    return order[((np.arange(length) + rng.random()) * len(order) / length).astype(int)]


def restyle(
    frames: Sequence[np.ndarray],
    out: np.ndarray,
    preprocessing: Preprocessing,
    augment: Augmentation,
    rng: np.random.Generator,
) -> None:
    """Writes the prepared frames to `out`, all changed in one random way."""
    if preprocessing.takes_tracks:
        track, features = np.asarray(frames), out.shape[1]
        centre = track.mean(0)
        gain = 1 + augment.zoom * rng.uniform(-1, 1, features)
        shift = rng.normal(size=features) + 0.1 * rng.normal(size=track.shape)
        out[:] = centre + gain * (track - centre) + augment.noise * shift * preprocessing.scale
        return
    size, margin = preprocessing.size, preprocessing.resize - preprocessing.size
    left, top = rng.integers(0, margin + 1, 2)
    flip = augment.flip and rng.random() < 0.5
    warp = _warp(size, (left, top), flip, augment.zoom, rng) if augment.zoom else None
    tint = _tint(augment.colour, rng) if augment.colour else None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for frame, target in zip(frames, out, strict=True):
        if warp is not None:
            cv2.warpAffine(frame, warp, (size, size), target, flags, cv2.BORDER_REPLICATE)
        elif flip:
            cv2.flip(frame[top : top + size, left : left + size], 1, target)
        else:
            target[:] = frame[top : top + size, left : left + size]
        if tint is not None:
            cv2.transform(target, tint, target)


def _tint(colour: float, rng: np.random.Generator) -> np.ndarray:
    """The affine map of a pixel's colour."""
    contrast, brightness = rng.uniform(-1, 1, 2) * colour
    cast = rng.uniform(-1, 1, 3) * colour / 4
    return np.c_[np.diag(1 + contrast + cast), np.full(3, 128 * (brightness - contrast))]


def _warp(
    size: int, corner: tuple[int, int], flip: bool, zoom: float, rng: np.random.Generator
) -> np.ndarray:
    """The matrix from a pixel of the crop to its place in the prepared frame."""
    scale = np.exp(zoom * (rng.uniform(-1, 1) + rng.uniform(-0.3, 0.3, 2)))
    angle = np.radians(rng.uniform(-1, 1) * zoom * DEGREES_PER_ZOOM)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * scale * (-1 if flip else 1, 1)
    middle = np.full(2, (size - 1) / 2)
    return np.c_[linear, corner + middle - linear @ middle]
