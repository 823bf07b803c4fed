"""Clips that come together with their manifest, as the browser app downloads them."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from keras_mltsf.errors import InputError
from keras_mltsf.files import PARTIAL, cache_folder
from keras_mltsf.outputs import digest

MANIFEST = "manifest.csv"
MAX_BYTES = 2**30
MAX_FILES = 100_000


def manifest_in(path: Path) -> Path:
    """The manifest of a ZIP file or a folder. Any other path is taken for one itself."""
    if path.suffix.lower() == ".zip" and path.is_file():
        found = list(_unpacked(path).rglob(MANIFEST))
        if len(found) != 1:
            raise InputError(f"{path}: expected one {MANIFEST} in it, found {len(found)}")
        return found[0]
    return path / MANIFEST if (path / MANIFEST).is_file() else path


def _unpacked(path: Path) -> Path:
    """A folder in the cache, named after the content."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES or sum(m.file_size for m in members) > MAX_BYTES:
                raise InputError(
                    f"{path} holds over {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB; unpack it, "
                    "and name its manifest"
                )
            folder = cache_folder() / "archives" / digest(path)[:32]
            if not folder.is_dir():
                _extract(archive, folder)
            return folder
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read as a ZIP file: {error}") from None


def _extract(archive: zipfile.ZipFile, folder: Path) -> None:
    folder.parent.mkdir(exist_ok=True)
    partial = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=folder.parent))
    try:
        archive.extractall(partial)
        if not folder.is_dir():  # unless another process was quicker
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
