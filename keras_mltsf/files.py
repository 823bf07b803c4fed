"""Reading text, and writing files and folders so that a crash never leaves half of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from keras_mltsf.errors import InputError

T = TypeVar("T")
StrPath = str | os.PathLike[str]

MAX_TEXT_BYTES = 256 * 2**20

PARTIAL = ".partial-"
"""Starts the name of whatever is still being written."""


def cache_folder() -> Path:
    """Only its owner can look inside, as it holds frames and landmarks of people."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("MLTSF_CACHE") or home / "keras_mltsf")
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


def read_text(path: StrPath) -> str:
    """A UTF-8 file's text, with or without a byte-order mark."""
    try:
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8, in Excel 'CSV UTF-8'"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def write_record(path: Path, record: object) -> None:
    write_text(path, msgspec.json.format(msgspec.json.encode(record)).decode() + "\n")


def write_text(path: StrPath, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yields a name to write to, which replaces `path` only once the block has succeeded."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL + path.name)
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def named_or_fetched(
    variable: str, name: str, read: Callable[[Path], T], fetch: Callable[[Path], None]
) -> T:
    """Others' files: from the folder in an environment variable, or else from the cache.

    Args:
        read: raises `InputError` unless they are all there and whole.
    """
    if named := os.environ.get(variable):
        return read(Path(named).expanduser())
    folder = cache_folder() / name
    with suppress(InputError):
        return read(folder)
    import filelock

    with filelock.FileLock(folder.with_suffix(".lock")):
        with suppress(InputError):  # another thread or process may have fetched them meanwhile
            return read(folder)
        fetch(folder)
        return read(folder)
