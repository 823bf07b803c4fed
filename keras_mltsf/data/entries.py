"""Naming and writing the files of the cache."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from keras_mltsf.data.manifest import Clip


def clip_digest(clip: Clip, *more: object) -> str:
    """Changes with the clip's files, its span and crop, and whatever else is given."""
    files = sorted(clip.path.iterdir()) if clip.path.is_dir() else [clip.path]
    stamps = [(f.name, (s := f.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files]
    key = ascii((clip.path.resolve(), clip.start, clip.end, clip.fps, clip.crop, stamps))
    return hashlib.sha256(key.encode() + msgspec.json.encode(more)).hexdigest()[:32]


def write_entry(path: Path, chunks: Iterable[bytes]) -> None:
    # A name of its own, because several runs may fill one cache at once.
    handle, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines(chunks)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
