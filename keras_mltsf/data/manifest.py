"""Manifests: one row a clip, with its glosses."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from keras_mltsf.data.archive import manifest_in
from keras_mltsf.data.columns import check_columns, check_labels
from keras_mltsf.data.table import Problem, normalise, read_table, resolve_path, write_table
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.files import StrPath

NO_SIGNS = "<none>"
"""The label of a clip in which nobody signs. An empty label is taken for a mistake."""

REQUIRED = ("id", "path", "glosses")
OPTIONAL = ("signer", "start", "end", "fps", "crop")

Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels of the upright frame."""


@dataclass(frozen=True)
class Clip:
    """A video, a folder of frames or a track, or a part of one.

    Attributes:
        start, end: seconds from the first frame.
        fps: the rate of a folder or track. For a video it replaces the file's own timestamps.
    """

    path: Path
    start: float = 0.0
    end: float | None = None
    fps: float | None = None
    crop: Box | None = None

    def __post_init__(self) -> None:
        if self.start < 0:
            raise InputError(f"start ({self.start:g}) cannot be negative")
        if self.end is not None and self.end <= self.start:
            raise InputError(f"end ({self.end:g}) must come after start ({self.start:g})")
        if self.fps is not None and not 0.1 <= self.fps <= 1000:
            raise InputError(f"fps must be between 0.1 and 1000, not {self.fps:g}")


@dataclass(frozen=True)
class Row:
    """A labelled clip, and where in which manifest it stands."""

    id: str
    clip: Clip
    glosses: tuple[str, ...]
    signer: str = ""
    file: str = ""
    number: int = 0

    def problem(self, message: object) -> Problem:
        return Problem(self.file, self.number, str(message))


def read_manifest(path: StrPath) -> list[Row]:
    """Every row of a manifest. Raises `InputError` listing the rows that are wrong."""
    rows, problems = parse_manifest(path)
    refuse(problems)
    return rows


def parse_manifest(path: StrPath) -> tuple[list[Row], list[Problem]]:
    """The good rows of a manifest, and what is wrong with the others. Opens no clip."""
    path = manifest_in(Path(path))
    table = read_table(path, REQUIRED, (*OPTIONAL, "split"))
    check_columns(table, path)
    check_labels([cells["glosses"] for _, cells in table.rows], path)
    rows, problems = [], list(table.problems)
    first_seen: dict[str, int] = {}
    for number, cells in table.rows:
        name = normalise(cells["id"])
        faults = [f"empty {key}" for key in ("id", "path") if not cells[key]]
        if name and first_seen.setdefault(name, number) != number:
            faults.append(f"the id {name!r} is already used in row {first_seen[name]}")
        if not normalise(cells["glosses"]).strip():
            faults.append(f"empty label; if nobody signs in this clip, write {NO_SIGNS}")
        try:
            start, end, fps = (
                _number(key, cells[key], table.delimiter) for key in ("start", "end", "fps")
            )
            crop = parse_box(cells["crop"]) if cells["crop"] else None
            clip = Clip(resolve_path(cells["path"], path), start or 0.0, end, fps, crop)
            glosses = split_glosses(cells["glosses"])
        except InputError as error:
            faults.append(str(error))
        problems += [Problem(str(path), number, fault) for fault in faults]
        if not faults:
            rows.append(Row(name, clip, glosses, normalise(cells["signer"]), str(path), number))
    if not rows and not problems:
        raise InputError(f"{path}: the manifest has no rows")
    return rows, sorted(problems, key=lambda problem: problem.row)


def write_manifest(path: StrPath, rows: Iterable[Row]) -> None:
    """Writes the columns in use. Clips inside the manifest's folder get relative paths."""
    folder = Path(path).parent.resolve()
    records = []
    for row in rows:
        clip, file = row.clip, Path(os.path.normpath(row.clip.path.absolute()))
        records.append({
            "id": row.id,
            "path": (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix(),
            "glosses": " ".join(row.glosses) or NO_SIGNS,
            "signer": row.signer,
            "start": round(clip.start, 3) if clip.start or clip.end else "",
            "end": round(clip.end, 3) if clip.end else "",
            "fps": clip.fps or "",
            "crop": " ".join(map(str, clip.crop or ())),
        })  # fmt: skip
    header = [*REQUIRED, *(key for key in OPTIONAL if any(r[key] != "" for r in records))]
    write_table(path, header, ([record[key] for key in header] for record in records))


def split_glosses(label: str) -> tuple[str, ...]:
    glosses = tuple(normalise(label).split())
    if NO_SIGNS not in (gloss.lower() for gloss in glosses):
        return glosses
    if len(glosses) > 1:
        raise InputError(f"{NO_SIGNS} must be the whole label")
    return ()


def as_gloss(text: str) -> str:
    """Text as one gloss. Spaces separate the glosses of a label, so they become underscores."""
    return "_".join(normalise(text).split())


def parse_box(text: str) -> Box:
    numbers = re.split(r"[\s,;:]+", text.strip(" ()[]"))
    if len(numbers) == 4 and all(re.fullmatch(r"[0-9]{1,6}", number) for number in numbers):
        left, top, width, height = map(int, numbers)
        if width and height:
            return left, top, width, height
    raise InputError(f"crop must be four whole numbers, 'left top width height', not {text!r}")


def _number(column: str, cell: str, delimiter: str) -> float | None:
    """Reads 1.5, 1,5 and, for times, 0:01.5 or 0:00:01.5."""
    if not cell:
        return None
    if delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise InputError(
            f"{column} {cell!r} could mean {cell.replace(',', '.')} or {cell.replace(',', '')}; "
            "write one of those"
        )
    clock = r"(\d{1,4}:){0,2}" if column != "fps" else ""
    if not re.fullmatch(rf"\+?{clock}(\d{{1,9}}[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", cell):
        raise InputError(f"{column} must be a number that is not negative, not {cell!r}")
    parts = reversed(cell.replace(",", ".").split(":"))
    return sum(float(part) * 60**place for place, part in enumerate(parts))
