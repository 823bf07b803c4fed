"""References and hypotheses as CSV, STM or CTM."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keras_mltsf.data.manifest import split_glosses
from keras_mltsf.data.table import Problem, normalise, read_table
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.files import StrPath, read_text


@dataclass(frozen=True)
class Transcript:
    id: str
    label: str
    row: int
    signer: str = ""

    @property
    def glosses(self) -> tuple[str, ...]:
        return split_glosses(self.label)


def read_transcripts(path: StrPath) -> dict[str, Transcript]:
    """By clip id. The suffix tells the format; any but `.stm` and `.ctm` is CSV with id,glosses."""
    reader = {".stm": _stm, ".ctm": _ctm}.get(Path(path).suffix.lower(), _csv)
    transcripts: dict[str, Transcript] = {}
    problems = []
    for new in reader(path):
        first = transcripts.setdefault(new.id, new)
        if not new.id:
            problems.append(Problem(str(path), new.row, "empty id"))
        elif first is not new:
            message = f"the id {new.id!r} is already used in row {first.row}"
            problems.append(Problem(str(path), new.row, message))
    refuse(problems)
    return transcripts


def _csv(path: StrPath) -> Iterator[Transcript]:
    table = read_table(path, ("id", "glosses"), ("signer",))
    refuse(table.problems)
    for number, cells in table.rows:
        yield Transcript(
            normalise(cells["id"]), cells["glosses"], number, normalise(cells["signer"])
        )


def _lines(path: StrPath, time_field: int, layout: str) -> Iterator[tuple[int, float, list[str]]]:
    for number, line in enumerate(normalise(read_text(path)).split("\n"), 1):
        fields = line.split()
        if fields and not fields[0].startswith(";;"):
            try:
                start, _, _ = float(fields[time_field]), float(fields[time_field + 1]), fields[4]
            except (ValueError, IndexError):
                raise InputError(f"{path}, row {number}: expected '{layout}'") from None
            yield number, start, fields


def _stm(path: StrPath) -> Iterator[Transcript]:
    for number, _, fields in _lines(path, 3, "id channel signer start end GLOSS..."):
        glosses = fields[5:]
        if glosses and glosses[0].startswith("<") and glosses[0].endswith(">"):
            del glosses[0]  # sclite's optional subset labels
        yield Transcript(fields[0], " ".join(glosses), number, fields[2])


def _ctm(path: StrPath) -> Iterator[Transcript]:
    clips: dict[str, list[tuple[float, int, str]]] = {}
    for number, start, fields in _lines(path, 2, "id channel start duration GLOSS"):
        clips.setdefault(fields[0], []).append((start, number, fields[4]))
    for name, entries in clips.items():
        glosses = (gloss for _, _, gloss in sorted(entries) if gloss != "[EMPTY]")
        yield Transcript(name, " ".join(glosses), entries[0][1])
