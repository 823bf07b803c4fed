"""Delimited text as spreadsheets save it and people type it."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath, read_text, write_text

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 20
MAX_ROWS = 1_000_000
# NUL, the soft hyphen, marks of direction, spaces of no width. The two joiners shape Persian, Indic
# scripts and emoji, so they go only where they stand next to a space or plain ASCII.
_INVISIBLE = re.compile(
    "[\0\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]"
    "|[\u200c\u200d](?:(?<![^\0-\x7f].)|(?![^\0-\x7f]))"
)
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


@dataclass(frozen=True)
class Problem:
    """Something wrong with a file. Rows count from 1, as in a spreadsheet or an editor.

    A folder of clips has no rows, and gives 0.
    """

    file: str
    row: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}: {self.message}" if self.row else self.message


@dataclass(frozen=True)
class Table:
    rows: list[tuple[int, dict[str, str]]]
    problems: list[Problem]
    delimiter: str
    header: list[str]


def read_table(
    path: StrPath, required: Sequence[str], optional: Sequence[str] = (), quoted: bool = True
) -> Table:
    """The named columns of every row that is not blank, with lower-case keys and trimmed cells.

    Args:
        quoted: False takes quotation marks for ordinary text.
    """
    lines = read_text(path).split("\n")
    if len(lines) > MAX_ROWS + HEADER_WITHIN_LINES:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    start, delimiter, header = _find_header(path, lines, required)
    for name in (*required, *optional):
        if header.count(name) > 1:
            raise InputError(f"{path}, row {start + 1}: the column {name!r} appears twice")
    table = Table([], [], delimiter, header)
    for number, cells in _records(lines, start + 1, delimiter, quoted):
        if isinstance(cells, str):
            table.problems.append(Problem(str(path), number, cells))
        elif any(cells[len(header) :]):
            message = f"more cells than the header has; put quotes round text with {delimiter!r}"
            table.problems.append(Problem(str(path), number, message))
        elif any(cells) and [cell.lower() for cell in cells[: len(header)]] != header:
            found = dict(zip(header, map(_unescape, cells), strict=False))
            table.rows.append((number, {key: found.get(key, "") for key in (*required, *optional)}))
    return table


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes CSV. Text that a spreadsheet would run gets an apostrophe, which reading removes."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
            for cell in row
        )
    write_text(path, text.getvalue())


def normalise(text: str) -> str:
    """One spelling for text that looks the same: composed, and without invisible characters."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def resolve_path(cell: str, table: StrPath) -> Path:
    """A path in a table: relative to it, with either kind of slash and either Unicode form."""
    cell = cell.replace("\\", "/")
    cell = str(Path.home() / cell[2:]) if cell.startswith("~/") else cell
    spellings = (cell, unicodedata.normalize("NFC", cell), unicodedata.normalize("NFD", cell))
    paths = [Path(table).parent / text for text in dict.fromkeys(spellings)]
    return next((path for path in paths if len(paths) > 1 and path.exists()), paths[0])


def _unescape(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def _records(
    lines: list[str], start: int, delimiter: str, quoted: bool
) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's row number with its cells, or with the reason why it cannot be read."""
    source = (line + "\n" for line in lines[start:])
    quote = '"' if quoted else None
    reader = csv.reader(source, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    while True:
        number = start + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield number, f"{error}; is a quote left open?"
            continue
        # Notes may span lines, but a cell that holds whole rows comes from a stray quote.
        row_width = lines[start - 1].count(delimiter)
        swallowed = (line for cell in cells for line in cell.split("\n")[1:])
        if any(line.count(delimiter) >= row_width for line in swallowed):
            yield number, "a quote is opened here and swallows the next rows; close or remove it"
        else:
            yield number, [cell.strip() for cell in cells]


def _find_header(
    path: StrPath, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    closest = list(required)
    for (index, line), delimiter in itertools.product(
        enumerate(lines[:HEADER_WITHIN_LINES]), DELIMITERS
    ):
        cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
        header = [normalise(cell).strip().lower() for cell in cells]
        missing = [name for name in required if name not in header]
        if not missing:
            return index, delimiter, header
        closest = min(closest, missing, key=len)
    raise InputError(
        f"{path}: no header row with the columns {', '.join(required)} "
        f"(missing: {', '.join(closest)})"
    )
