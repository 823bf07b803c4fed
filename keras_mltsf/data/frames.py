"""Frames as they are stored, and the readers of frame folders and tracks."""

import contextlib
import functools
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from keras_mltsf.data.manifest import Clip
from keras_mltsf.errors import InputError

MAX_SIDE = 8192
MAX_FEATURES = 8192
TUTORIAL_VALUES = 1662
"""Of one frame, as tutorials flatten the output of MediaPipe Holistic."""
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".wmv", ".ogv", ".flv", ".3gp", ".mxf",
}  # fmt: skip
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_TWO_SERIES = "the folder holds two series of images, such as {} and {}; keep one"
# NumPy parses a header with `ast`, which in Python 3.11 fails now and then if two threads use it.
_HEADER_LOCK = threading.Lock()
_RESTART = ", or number them 1, 2, 3 if they are one"


@dataclass(frozen=True)
class SourceFrame:
    """A frame that is only converted to an array if the model's frame rate needs it.

    Attributes:
        pixel_aspect: a pixel's width over its height.
        shape: its height and width, if `load` can also take a smaller one and save work so.
    """

    time: float
    end: float
    load: Callable[..., np.ndarray]
    pixel_aspect: float = 1.0
    shape: tuple[int, int] | None = None

    @classmethod
    def of(cls, frame: np.ndarray) -> "SourceFrame":
        """A frame that is already at hand, and whose time is kept elsewhere."""
        return cls(0.0, 0.0, lambda: frame)


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"frames of {width}x{height} are over the limit of {MAX_SIDE} px a side")


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def is_pose(path: Path) -> bool:
    return path.suffix.lower() == ".pose"


def is_clip_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES or is_array(path) or is_pose(path)


def open_array(path: Path) -> np.ndarray:
    try:
        with _HEADER_LOCK:
            return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"not a readable .npy array ({error})") from None


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order (2 before 10), without hidden ones."""

    def natural(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", path.name.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    hidden = (".", "__MACOSX")
    return sorted((p for p in folder.iterdir() if not p.name.startswith(hidden)), key=natural)


def stamp(path: Path) -> tuple[Path, int, int]:
    """Changes with a file, or with a folder's entries. What is learned of a path is kept by it."""
    status = path.stat()
    return path.absolute(), status.st_mtime_ns, status.st_size


def list_frames(folder: Path) -> list[Path]:
    """The numbered images of a folder. Others, such as `cover.jpg`, are not frames."""
    return _listed_frames(stamp(folder))


@functools.lru_cache(maxsize=16)
def _listed_frames(stamp: tuple[Path, int, int]) -> list[Path]:
    series: dict[str, list[Path]] = {}
    for path in _numbered_images(visible_entries(stamp[0])):
        series.setdefault(_NUMBER.sub("#", path.stem.casefold()), []).append(path)
    found = sorted(series.values(), key=len, reverse=True) or [[]]
    if len(found) > 1 and 2 * len(found[1]) > len(found[0]):
        raise InputError(_TWO_SERIES.format(found[0][0].name, found[1][0].name))
    if len({path.stem for path in found[0]}) < len(found[0]):
        raise InputError("the folder holds the same frames in two image formats; keep one")
    numbers = {path: tuple(map(float, _NUMBER.findall(path.stem))) for path in found[0]}
    files = sorted(numbers, key=numbers.__getitem__)
    if len(set(numbers.values())) < len(files):
        raise InputError("the order of the folder's images is unclear; number them 1, 2, 3")
    # Beside the frame's number only a time may change, and neither ever starts again.
    for column in zip(*(numbers[path] for path in files), strict=True):
        for index in range(1, len(column)):
            if column[index] < column[index - 1]:
                raise InputError(_TWO_SERIES.format(files[0].name, files[index].name) + _RESTART)
    if files and files[0].suffix.lower() not in (".jpg", ".jpeg"):
        _check_depth(files[len(files) // 2])
    return files


def _numbered_images(entries: list[Path]) -> list[Path]:
    return [p for p in entries if p.suffix.lower() in IMAGE_SUFFIXES and _NUMBER.search(p.stem)]


def _check_depth(path: Path) -> None:
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR) if data.size else None
    if image is not None and image.dtype == np.uint16 and image.max() < 2**14:
        raise InputError(
            f"{path.name} has 16 bits but no value above {image.max()}, as when a camera's 10 or "
            "12 bits are stored unscaled; save the frames with 8 bits or the full range"
        )


def list_arrays(folder: Path) -> list[Path]:
    """The numbered arrays of a folder, if each holds the landmarks of one frame."""
    return _listed_arrays(stamp(folder))


@functools.lru_cache(maxsize=16)
def _listed_arrays(stamp: tuple[Path, int, int]) -> list[Path]:
    files = [p for p in visible_entries(stamp[0]) if is_array(p) and _NUMBER.search(p.stem)]
    with contextlib.suppress(InputError):
        if files and open_array(files[0]).shape == (TUTORIAL_VALUES,):
            return files
    return []


def find_clips(folder: Path) -> list[Path]:
    """The videos, arrays, `.pose` files and frame folders at or below a folder."""
    if list_arrays(folder):
        return [folder]
    found, entries = [], visible_entries(folder)
    for entry in entries:
        if entry.is_dir():
            found += [] if (entry / "build.json").exists() else find_clips(entry)
        elif is_clip_file(entry):
            found.append(entry)
    # A few images beside each clip are its thumbnails.
    return [folder, *found] if len(_numbered_images(entries)) > 4 * len(found) else found


def read_folder(clip: Clip, fps: float) -> Iterator[SourceFrame]:
    files = list_frames(clip.path)
    if not files:
        raise InputError("the folder has no numbered images")
    for index in range(min(int(clip.start * fps), len(files) - 1), len(files)):
        yield SourceFrame(index / fps, (index + 1) / fps, functools.partial(_image, files[index]))


def read_track(clip: Clip, fps: float) -> Iterator[SourceFrame]:
    track = open_array(clip.path)
    if track.ndim != 2 or not track.size or track.dtype.kind not in "fiu":
        raise InputError(
            f"a track must be numbers of shape (frames, features), not {track.dtype} {track.shape}"
        )
    if track.shape[1] > MAX_FEATURES:
        raise InputError(f"{track.shape[1]} features are over the limit of {MAX_FEATURES}")
    for index in range(min(int(clip.start * fps), len(track) - 1), len(track)):
        row = functools.partial(np.array, track[index], np.float32)
        yield SourceFrame(index / fps, (index + 1) / fps, row)


def _image(path: Path) -> np.ndarray:
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if data.size else None
    if image is None:
        raise InputError(f"{path.name} is not a readable image")
    check_size(image.shape[1], image.shape[0])
    return image
