"""Landmarks as users already have them, brought to the layout of `tracking.layout`."""

import functools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from keras_mltsf.data import frames
from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.data.manifest import Clip
from keras_mltsf.data.pose_files import read_pose
from keras_mltsf.data.sides import sort_hands
from keras_mltsf.errors import InputError
from keras_mltsf.tracking import layout
from keras_mltsf.tracking.layout import BODY_POINTS, EYES, HAND_POINTS, POINTS, SHOULDERS

MAX_FRAMES = 500_000
MAX_POSE_FPS = 240
_HOLISTIC_POINTS = (543, 553)  # with a face of 468 points, or 478 with the irises
_LARGEST_SHARE = 10
"""Coordinates beyond this are pixels."""
_USUAL_SHAPES = (9 / 16, 3 / 4, 4 / 3, 16 / 9)


def holds_landmarks(path: Path) -> bool:
    """Whether a clip is a `.pose` file, a landmark array, or a folder with an array a frame."""
    if path.is_dir():
        return bool(frames.list_arrays(path))
    if not frames.is_array(path):
        return frames.is_pose(path)
    shape = frames.open_array(path).shape
    return len(shape) > 2 or shape[1:] == (frames.TUTORIAL_VALUES,)


def read_landmarks(clip: Clip, default_fps: float) -> Iterator[SourceFrame]:
    points, stated = _whole(frames.stamp(clip.path)) if clip.end else _read(clip.path)
    if not clip.fps and stated is not None and not 0 < stated <= MAX_POSE_FPS:
        raise InputError(
            f"the file claims {stated:g} frames a second; give the true rate in the manifest's "
            "fps column or with --fps"
        )
    fps = clip.fps or stated or default_fps
    for index in range(min(int(clip.start * fps), len(points) - 1), len(points)):
        yield SourceFrame(index / fps, (index + 1) / fps, points[index].copy)


def _read(path: Path) -> tuple[np.ndarray, float | None]:
    """All frames, and the rate if the file states one."""
    if not frames.is_pose(path):
        return standardised(_load(path)), None
    points, fps, height, width = read_pose(path)
    return _from_pixels(_with_gaps(points), height, width), fps


@functools.lru_cache(maxsize=2)
def _whole(stamp: tuple[Path, int, int]) -> tuple[np.ndarray, float | None]:
    """Kept for the next span of the same recording."""
    return _read(stamp[0])


def standardised(array: np.ndarray) -> np.ndarray:
    """A clip in any layout that docs/data.md lists, as (frames, 75, 3)."""
    if array.shape[1:] == (frames.TUTORIAL_VALUES,):  # the body's points also have a visibility
        body = array[:, : 4 * BODY_POINTS].reshape(-1, BODY_POINTS, 4)[..., :3]
        array = np.concatenate([body, array[:, 4 * BODY_POINTS :].reshape(len(body), -1, 3)], 1)
    if array.shape[1:3] == (2, HAND_POINTS) and array.ndim == 4:
        array = array.reshape(len(array), 2 * HAND_POINTS, -1)
    counts = (HAND_POINTS, 2 * HAND_POINTS, POINTS, *_HOLISTIC_POINTS)
    if array.ndim != 3 or array.shape[1] not in counts or array.shape[2] not in (2, 3):
        raise InputError(
            f"landmarks must have the shape (frames, points, 2 or 3) with "
            f"{', '.join(map(str, counts))} points, not {array.shape}"
        )
    count, points = array.shape[1], layout.nobody(len(array))
    if count < POINTS:
        points[:, BODY_POINTS : BODY_POINTS + count] = _with_gaps(array)
    else:
        points = _with_gaps(array[:, _body_and_hands(array)])
    known = points[np.isfinite(points[..., 0])]
    if not len(known):
        return points
    if np.percentile(np.abs(known[:, :2]), 90) > _LARGEST_SHARE:
        points = _from_pixels(points, known[:, 1].max(), 2 * np.median(known[:, 0]))
    else:
        stretch = _lost_aspect(points, count)
        points *= np.array([stretch, 1, stretch], np.float32)
    return sort_hands(points) if count < POINTS else points


def _load(path: Path) -> np.ndarray:
    if path.is_dir():
        rows = [np.array(frames.open_array(file)) for file in frames.list_arrays(path)]
        if len({row.shape for row in rows}) > 1:
            raise InputError("the folder's arrays differ in shape; each must hold one frame")
        numbers = [int(re.findall("[0-9]+", file.stem)[-1]) for file in frames.list_arrays(path)]
        if len(set(numbers)) < len(numbers):
            raise InputError("the folder holds two series of frames; keep one")
        array = np.stack(rows)
    else:
        array = frames.open_array(path)
    if not array.size or array.dtype.kind not in "fiu":
        raise InputError(f"landmarks must be numbers, not {array.dtype} of shape {array.shape}")
    if len(array) > MAX_FRAMES:
        raise InputError(f"{len(array)} frames are over the limit of {MAX_FRAMES} for landmarks")
    return array


def _with_gaps(array: np.ndarray) -> np.ndarray:
    """With a depth, and NaN for every point that is marked as missing."""
    points = np.zeros((*array.shape[:-1], 3), np.float32)
    points[..., : array.shape[-1]] = array
    flat = points[..., :2]
    points[(flat == 0).all(-1) | (flat == -1).all(-1) | ~np.isfinite(flat).all(-1)] = np.nan
    points[np.isfinite(points[..., 0]) & ~np.isfinite(points[..., 2]), 2] = 0
    return points


def _body_and_hands(array: np.ndarray) -> np.ndarray:
    """Their places among all of Holistic's points, which come with the body or the face first."""
    count = array.shape[1]
    if count == POINTS:
        return np.arange(POINTS)
    face, sample = count - POINTS, _with_gaps(array[:: len(array) // 50 + 1])[..., 1]

    def height(part: np.ndarray) -> float:
        return float(np.nan_to_num(np.ptp(part, axis=1)).max())

    body = face + HAND_POINTS + np.arange(BODY_POINTS)
    face_first = height(sample[:, :BODY_POINTS]) <= 1.2 * height(sample[:, BODY_POINTS:face])
    if face_first and np.isfinite(sample[:, body[SHOULDERS]]).all(1).any():
        return np.r_[body, face : face + HAND_POINTS, count - HAND_POINTS : count]
    return np.r_[:BODY_POINTS, count - 2 * HAND_POINTS : count]


def _from_pixels(points: np.ndarray, height: float, width: float) -> np.ndarray:
    """Depth comes in pixels too, or still as MediaPipe's share of the width."""
    spans = np.nan_to_num(np.ptp(layout.hands_of(points), axis=2)).sum((0, 1))
    if spans[2] <= 0.02 * spans[1]:
        points[..., 2] *= width
    return points / np.float32(height or 1)


def _lost_aspect(points: np.ndarray, count: int) -> float:
    """The frame's width over its height if x is a share of the width, which squeezes the signer."""
    if count < POINTS:
        return 4 / 3  # there is no body to tell by, so a webcam's is taken
    width = np.abs(points[:, SHOULDERS[0], 0] - points[:, SHOULDERS[1], 0])
    neck = points[:, SHOULDERS, 1].mean(1) - points[:, EYES, 1].mean(1)
    builds = (width[neck > 0] / neck[neck > 0])[np.isfinite(width[neck > 0])]
    if not len(builds) or np.nanmax(points[:, SHOULDERS, 0]) > 1:
        return 1
    build = max(float(np.percentile(builds, 75)), 1e-3)
    # Adults have 1.2 to 2. Our own layout, which needs no mending, gets room for children too.
    if (1.0 if count == POINTS else 1.2) < build < 2.2:
        return 1
    return min(_USUAL_SHAPES, key=lambda shape: abs(math.log(shape * build / layout.BUILD)))
