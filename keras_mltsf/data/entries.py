"""Naming and writing the files of the cache."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from keras_mltsf.data.frames import list_arrays, list_frames
from keras_mltsf.data.manifest import Clip

SPARE_BYTES = 256 * 2**20
"""The cache leaves so much of the disk free."""
COMPARED_FRAMES = 8


def fingerprint(frames: np.ndarray) -> bytes:
    """The same for clips that show the same frames."""
    ticks = np.linspace(0, len(frames) - 1, COMPARED_FRAMES).astype(int)
    return hashlib.sha256(ticks.tobytes() + frames[ticks].tobytes()).digest()


def clip_digest(clip: Clip, fps: float, *more: object) -> str:
    """Changes with the clip's files, its span and crop, and whatever else is given."""
    if clip.path.is_dir():  # a span costs its own frames, not all of the folder's
        files = list_arrays(clip.path) or list_frames(clip.path)
        rate = clip.fps or fps
        first = max(0, int(clip.start * rate) - 1)
        files = files[first : None if clip.end is None else int(clip.end * rate) + 2]
    else:
        files = [clip.path]
    stamps = [(f.name, (s := f.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files]
    key = ascii((clip.path.resolve(), clip.start, clip.end, clip.fps, clip.crop, stamps))
    return hashlib.sha256(key.encode() + msgspec.json.encode([fps, *more])).hexdigest()[:32]


def write_entry(path: Path, chunks: Iterable[bytes]) -> None:
    # A name of its own, because several runs may fill one cache at once.
    handle, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines(chunks)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
