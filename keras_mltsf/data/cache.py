"""Prepared clips on disk, for corpora that do not fit in memory."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

import cv2
import msgspec
import numpy as np

from keras_mltsf.data.manifest import Clip
from keras_mltsf.data.preprocessing import Preprocessing
from keras_mltsf.errors import InputError

_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)
SPARE_BYTES = 256 * 2**20


def default_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("MLTSF_CACHE") or home / "keras_mltsf")


def encode(frames: np.ndarray) -> list[bytes]:
    if frames.ndim == 2:
        return [row.tobytes() for row in frames]
    return [
        cv2.imencode(".jpg", cv2.cvtColor(f, cv2.COLOR_RGB2BGR), _JPEG)[1].tobytes() for f in frames
    ]


class CachedClip:
    """One file: the frame count, each frame's offset, then the frames (JPEG, or track rows).

    Its name digests the clip's files, span and preprocessing, so a changed clip is read anew.
    """

    def __init__(self, clip: Clip, preprocessing: Preprocessing, folder: Path) -> None:
        files = sorted(clip.path.iterdir()) if clip.path.is_dir() else [clip.path]
        stamps = [(f.name, (s := f.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files]
        key = ascii((clip.path.resolve(), clip.start, clip.end, clip.fps, clip.crop, stamps))
        digest = hashlib.sha256(key.encode() + msgspec.json.encode(preprocessing))
        self.path = folder / f"{digest.hexdigest()[:32]}.frames"
        self._tracks = preprocessing.takes_tracks

    def write(self, frames: np.ndarray) -> None:
        encoded = encode(frames)
        offsets = 8 * (len(encoded) + 2) + np.cumsum([0, *map(len, encoded)])
        # A name of its own, because several runs may fill one cache at once.
        handle, partial = tempfile.mkstemp(dir=self.path.parent, suffix=".partial")
        try:
            with os.fdopen(handle, "wb") as file:
                file.writelines([np.array([len(encoded), *offsets], "<i8").tobytes(), *encoded])
            Path(partial).replace(self.path)
        finally:
            Path(partial).unlink(missing_ok=True)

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
        decoded = {
            i: self._decode(data[offsets[i] : offsets[i + 1]]) for i in set(indices.tolist())
        }
        return [decoded[index] for index in indices.tolist()]

    def _decode(self, data: np.ndarray) -> np.ndarray:
        return data.view(np.float32) if self._tracks else cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def require_space(folder: Path, needed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    free = shutil.disk_usage(folder).free
    if needed and needed + SPARE_BYTES > free:
        raise InputError(
            f"the frame cache needs about {(needed + SPARE_BYTES) / 2**30:.1f} GiB in {folder}, "
            f"which has {free / 2**30:.1f} GiB free; make room or set MLTSF_CACHE to another folder"
        )
