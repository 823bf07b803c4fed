"""Prepared video frames in the cache, exactly as they were, so that a clip is decoded once."""

import contextlib
import io
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from keras_mltsf.data.entries import SPARE_BYTES, clip_digest, write_entry
from keras_mltsf.data.frames import open_array
from keras_mltsf.data.manifest import Clip
from keras_mltsf.errors import InputError
from keras_mltsf.files import cache_folder

FOLDER = "frames"
MOST_BYTES = 8 * 2**30
VERSION = 1
"""Of how frames are prepared."""


class KeptClip:
    """A clip's frames, which stay on disk. Should they be deleted, it is decoded at each use."""

    def __init__(self, path: Path, length: int, decode: Callable[[], Iterable[np.ndarray]]) -> None:
        self._path, self._length, self._decode = path, length, decode

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        try:
            return np.asarray(open_array(self._path)[indices])
        except (OSError, InputError):
            return np.stack(list(self._decode()))[indices]


def load(clip: Clip, front_end: Any) -> np.ndarray | None:
    with contextlib.suppress(OSError, InputError):
        path = _entry(clip, front_end)
        frames = np.array(open_array(path))
        os.utime(path)
        return frames
    return None


def save(clip: Clip, front_end: Any, frames: np.ndarray) -> KeptClip | None:
    """None if there is no room, which only costs time and memory."""
    with contextlib.suppress(OSError, InputError):
        path = _entry(clip, front_end)
        path.parent.mkdir(exist_ok=True)
        if not (path.exists() and path.stat().st_size > frames.nbytes):
            if shutil.disk_usage(path.parent).free < frames.nbytes + SPARE_BYTES:
                return None
            np.save(content := io.BytesIO(), frames)
            write_entry(path, [content.getvalue()])
        return KeptClip(path, len(frames), lambda: front_end.read(clip))
    return None


def prune() -> None:
    """Deletes the clips that were used longest ago, until the rest fit the limit."""
    with contextlib.suppress(OSError):  # another process may be at it too
        entries = [(path.stat(), path) for path in (cache_folder() / FOLDER).iterdir()]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total += status.st_size
            if total > MOST_BYTES:
                path.unlink()


def _entry(clip: Clip, front_end: Any) -> Path:
    return cache_folder() / FOLDER / f"{clip_digest(clip, front_end.fps, front_end, VERSION)}.npy"
