"""Prepared clips on disk, for corpora that do not fit in memory."""

import hashlib
import shutil
from pathlib import Path

import numpy as np

from keras_mltsf.data.entries import SPARE_BYTES, clip_digest, fingerprint, write_entry
from keras_mltsf.data.frontends.base import FrontEnd
from keras_mltsf.data.manifest import Clip
from keras_mltsf.errors import InputError

VERSION = 2
"""Of the layout, and of how frames are prepared."""


class CachedClip:
    """One file: the frame count, each frame's offset, a fingerprint, then the frames.

    They are in the front end's codec, which may be lossy. The fingerprint is from before that.
    """

    def __init__(self, clip: Clip, front_end: FrontEnd, folder: Path) -> None:
        self.path = folder / f"{clip_digest(clip, front_end.fps, front_end, VERSION)}.frames"
        self._front_end = front_end

    def write(self, frames: np.ndarray) -> None:
        encoded = [self._front_end.encode(frame) for frame in frames]
        mark = fingerprint(frames)
        offsets = 8 * (len(encoded) + 2) + len(mark) + np.cumsum([0, *map(len, encoded)])
        header = np.array([len(encoded), *offsets], "<i8").tobytes()
        write_entry(self.path, [header, mark, *encoded])

    def fingerprint(self) -> bytes:
        size = hashlib.sha256().digest_size
        return np.fromfile(self.path, np.uint8, size, offset=8 * (len(self) + 2)).tobytes()

    def is_whole(self) -> bool:
        try:
            end = np.fromfile(self.path, "<i8", 1, offset=8 * (len(self) + 1))[0]
            return bool(end == self.path.stat().st_size)
        except (OSError, IndexError, ValueError):
            return False

    def __len__(self) -> int:
        return int(np.fromfile(self.path, "<i8", 1)[0])

    def __getitem__(self, indices: np.ndarray) -> list[np.ndarray]:
        data = np.fromfile(self.path, np.uint8)
        offsets = data[8 : 8 * (int(data[:8].view("<i8")[0]) + 2)].view("<i8")
        decode = self._front_end.decode
        decoded = {i: decode(data[offsets[i] : offsets[i + 1]]) for i in set(indices.tolist())}
        return [decoded[index] for index in indices.tolist()]


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed and needed + SPARE_BYTES > free:
        raise InputError(
            f"the frame cache needs about {(needed + SPARE_BYTES) / 2**30:.1f} GiB in {folder}, "
            f"which has {free / 2**30:.1f} GiB free; make room or set MLTSF_CACHE to another folder"
        )
