"""Choosing a model's preprocessing from its training clips."""

import contextlib
from collections.abc import Sequence

import numpy as np

from keras_mltsf.data.frames import is_track
from keras_mltsf.data.manifest import Row
from keras_mltsf.data.preprocessing import Preprocessing, cut_box
from keras_mltsf.data.reading import resampled_frames, source_frames
from keras_mltsf.errors import InputError
from keras_mltsf.settings import Input

SURVEYED_VIDEOS = 16
SURVEYED_TRACKS = 500


def survey(rows: Sequence[Row], wanted: Input) -> Preprocessing:
    """Measures evenly spaced clips. Unreadable ones are left for the full check to report."""
    if 2 * sum(is_track(row.clip.path) for row in rows) > len(rows):
        return _survey_tracks(rows[:: len(rows) // SURVEYED_TRACKS + 1], wanted)
    shapes = []
    for row in rows[:: len(rows) // SURVEYED_VIDEOS + 1]:
        with contextlib.suppress(InputError, OSError):
            frame = next(source_frames(row.clip, wanted.fps))
            if (pixels := frame.load()).ndim == 3:
                height, width = cut_box(pixels, row.clip.crop).shape[:2]
                shapes.append((width * frame.pixel_aspect / height, max(width, height)))
    if not shapes:
        return Preprocessing(wanted.fps, wanted.resize, wanted.size)
    aspect, side = (sorted(values)[len(values) // 2] for values in zip(*shapes, strict=True))
    resize = wanted.resize if wanted.enlarge else min(wanted.resize, max(side, 40))
    size = wanted.size if resize == wanted.resize else resize * wanted.size // wanted.resize
    return Preprocessing(wanted.fps, resize, size, aspect)


def _survey_tracks(rows: Sequence[Row], wanted: Input) -> Preprocessing:
    sums: dict[int, np.ndarray] = {}  # by number of features: count, sum and sum of squares
    for row in rows:
        with contextlib.suppress(InputError, OSError):
            if is_track(row.clip.path):
                track = np.array([f.load() for f in resampled_frames(row.clip, wanted.fps)], float)
                known = np.isfinite(track)
                track[~known] = 0
                totals = np.stack([known.sum(0), track.sum(0), (track**2).sum(0)])
                sums[track.shape[1]] = sums.get(track.shape[1], 0) + totals
    count, total, squares = max(sums.values(), key=lambda s: s[0].max(), default=np.zeros((3, 1)))
    mean = total / np.maximum(count, 1)
    scale = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    scale[scale <= 1e-6 * np.maximum(np.abs(mean), 1)] = 1  # a constant feature
    return Preprocessing(wanted.fps, mean=tuple(mean.tolist()), scale=tuple(scale.tolist()))
