"""The one rule for writing: never replace or delete what we did not write, nor a command's input.

What we wrote is known from a record in the folder that it was written to. That has a line for each
file, with the kind of result and the digest of its content, so a file that someone has edited since
is theirs.
"""

import contextlib
import functools
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from keras_mltsf.errors import InputError
from keras_mltsf.files import PARTIAL

RECORD = ".mltsf-written"
_SYSTEM_FILES = (RECORD, ".DS_Store", "Thumbs.db", "desktop.ini")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_below(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


class Outputs:
    """The files that one command may write.

    Args:
        kind: of result. One kind never replaces another.
        overwrite: whether an earlier result of this kind may be replaced.
        inputs: the command's files and frame folders.
    """

    def __init__(self, kind: str, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
        self._kind, self._overwrite = kind, overwrite
        self._inputs = {identity for path in inputs if path and (identity := _identity(path))}
        self._written = functools.cache(self._read_record)

    def claim(self, *paths: Path | None) -> None:
        """Refuses files that may not be written. Call it before any long work."""
        for path in filter(None, paths):
            self._claim(path.parent, path.name)

    @contextlib.contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        """Write the file inside this block."""
        self.claim(path)
        yield
        self.vouch(path.parent, [path])

    def claim_folder(self, folder: Path, marker: str) -> None:
        """Refuses a folder that holds anything, unless it is a result that may be replaced.

        Args:
            marker: a file that only results of this kind have.
        """
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder")
        names = [entry.name for entry in folder.iterdir()] if folder.exists() else []
        if all(name.startswith(PARTIAL) or name in _SYSTEM_FILES for name in names):
            return
        if marker not in names:
            raise InputError(f"{folder} holds files that are not ours; name a new or empty folder")
        if not self._overwrite:
            raise InputError(f"{folder} holds a result; pass --overwrite or name a new folder")

    def adopt(self, folder: Path, described: Mapping[str, str]) -> None:
        """Takes a result's own description for its record, where it has none.

        Args:
            described: its files, each with its digest, or with "" to take it as it is.
        """
        written = self._written(folder)
        if not written:
            for name, content in described.items():
                if (folder / name).is_file():
                    written[name] = {content or digest(folder / name)}

    @contextlib.contextmanager
    def staged(self, folder: Path, replacing: Iterable[str] = ()) -> Iterator[Path]:
        """Yields an empty folder whose files move into `folder` once the block has succeeded.

        Args:
            replacing: subfolders whose other files are deleted then, as far as they are ours.
        """
        stage = folder / f"{PARTIAL}new"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir(parents=True)
        try:
            yield stage
            names = [path.relative_to(stage).as_posix() for path in files_below(stage)]
            for name in names:
                self._claim(folder, name)
            self._note(folder, {name: digest(stage / name) for name in names})
            for name in sorted(names, key=lambda name: -name.count("/")):  # descriptions last
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (stage / name).replace(folder / name)
            old = (path for part in replacing for path in files_below(folder / part))
            new = {folder / name for name in names}
            self.remove(folder, [path for path in old if path not in new])
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def claim_within(self, folder: Path, paths: Iterable[Path]) -> None:
        """As `claim`, for files that the record of a folder above them lists."""
        for path in paths:
            self._claim(folder, path.relative_to(folder).as_posix())

    def remove(self, folder: Path, paths: Iterable[Path]) -> None:
        """Deletes those files that are ours and no input, and the folders that this empties."""
        for path in paths:
            name = path.relative_to(folder).as_posix()
            if self._is_ours(folder, name) and _identity(path) not in self._inputs:
                path.unlink()
                with contextlib.suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (folder / parent).rmdir()

    def vouch(self, folder: Path, paths: Iterable[Path]) -> None:
        """Adds files that we have just written to the folder's record."""
        self._note(folder, {path.relative_to(folder).as_posix(): digest(path) for path in paths})

    def _claim(self, folder: Path, name: str) -> None:
        path = folder / name
        if _identity(path) in self._inputs or _identity(path.parent) in self._inputs:
            raise InputError(f"{path} is, or would join, this command's input; name another place")
        for parent in path.parents:
            if os.path.lexists(parent) and not parent.is_dir():
                raise InputError(f"{parent} is a file; name a folder")
        if not os.path.lexists(path):
            return
        if not self._is_ours(folder, name):
            raise InputError(
                f"{path} exists, and mltsf did not write it as {self._kind} or it has changed "
                "since; delete it yourself or name another file"
            )
        if not self._overwrite:
            raise InputError(f"{path} exists; pass --overwrite or name another place")

    def _is_ours(self, folder: Path, name: str) -> bool:
        path, digests = folder / name, self._written(folder).get(name)
        return bool(
            digests and path.is_file() and not path.is_symlink() and digest(path) in digests
        )

    def _read_record(self, folder: Path) -> dict[str, set[str]]:
        written: dict[str, set[str]] = {}
        record = folder / RECORD
        for line in record.read_bytes().splitlines() if record.is_file() else ():
            with contextlib.suppress(ValueError, TypeError):  # a line that a crash cut short
                kind, name, content = json.loads(line)
                if kind == self._kind:
                    written.setdefault(name, set()).add(content)
        return written

    def _note(self, folder: Path, digests: dict[str, str]) -> None:
        """Appends, so that commands may share a folder. Adopted files get their lines too."""
        written, record = self._written(folder), folder / RECORD
        lines = set(digests.items())
        if not record.exists():
            lines |= {(name, content) for name in written for content in written[name]}
        with record.open("a", encoding="ascii") as file:
            file.write("".join(f"\n{json.dumps([self._kind, *line])}" for line in sorted(lines)))
        for name, content in digests.items():
            written.setdefault(name, set()).add(content)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every link to a file, and every spelling of its name."""
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
