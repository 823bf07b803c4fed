"""The landmarks of video, computed once a clip and kept in the cache."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from keras_mltsf.data.entries import clip_digest, write_entry
from keras_mltsf.data.images import cut_box, with_square_pixels
from keras_mltsf.data.manifest import Box, Clip
from keras_mltsf.errors import InputError
from keras_mltsf.files import cache_folder
from keras_mltsf.tracking import model_files
from keras_mltsf.tracking.graphs import Graphs
from keras_mltsf.tracking.layout import POINTS
from keras_mltsf.tracking.tracker import VERSION, Tracker

FOLDER = "landmarks"


@functools.cache
def graphs(build: Path | None) -> Graphs:
    return Graphs(model_files.model_files(build))


def new_tracker(build: Path | None) -> Tracker:
    return Tracker(graphs(build))


def picture(frame: np.ndarray, crop: Box | None, pixel_aspect: float) -> np.ndarray:
    """What the tracker sees of a frame."""
    return with_square_pixels(cut_box(frame, crop), pixel_aspect)


def entry(clip: Clip, fps: float) -> Path | None:
    """Where a clip's landmarks are kept, unless there is no cache to be had or no such clip."""
    with contextlib.suppress(OSError, InputError):
        (folder := cache_folder() / FOLDER).mkdir(exist_ok=True)
        return folder / clip_digest(clip, fps, VERSION)
    return None


def through_cache(
    path: Path | None, compute: Callable[[], Iterator[np.ndarray]]
) -> Iterator[np.ndarray]:
    """The stored (75, 3) rows, or else the computed ones, which are stored once they are all in."""
    if path and path.is_file() and (content := path.read_bytes()):
        count, rows = int.from_bytes(content[:8], "little"), content[8:]
        if len(rows) == count * POINTS * 3 * 4:
            yield from np.frombuffer(rows, "<f4").reshape(count, POINTS, 3)
            return
    chunks = []
    for points in compute():
        chunks.append(points.astype("<f4").tobytes())
        yield points
    if path:
        with contextlib.suppress(OSError):  # a full disk only costs time
            write_entry(path, [len(chunks).to_bytes(8, "little"), *chunks])
