"""Prepared clips on disk, for corpora that do not fit in memory."""

import shutil
from pathlib import Path

import numpy as np

from keras_mltsf.data.entries import clip_digest, write_entry
from keras_mltsf.data.frontends.base import FrontEnd
from keras_mltsf.data.manifest import Clip
from keras_mltsf.errors import InputError

SPARE_BYTES = 256 * 2**20


class CachedClip:
    """One file: the frame count, each frame's offset, then the frames in the front end's codec."""

    def __init__(self, clip: Clip, front_end: FrontEnd, folder: Path) -> None:
        self.path, self._front_end = (
            folder / f"{clip_digest(clip, front_end.fps, front_end)}.frames",
            front_end,
        )

    def write(self, frames: np.ndarray) -> None:
        encoded = [self._front_end.encode(frame) for frame in frames]
        offsets = 8 * (len(encoded) + 2) + np.cumsum([0, *map(len, encoded)])
        write_entry(self.path, [np.array([len(encoded), *offsets], "<i8").tobytes(), *encoded])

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
