"""References and hypotheses as CSV, STM or CTM."""

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from keras_mltsf.data.columns import check_labels
from keras_mltsf.data.manifest import split_glosses
from keras_mltsf.data.table import Problem, normalise, read_table
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.files import StrPath, read_text

_UNSCORED = "IGNORE_TIME_SEGMENT_IN_SCORING"


@dataclass(frozen=True)
class Transcript:
    """The glosses of a clip.

    Attributes:
        channel, start, end: of one of an STM file's segments, or of a CTM file's glosses, for
            which `end` is the middle.
        parts: those segments or glosses, in time order.
    """

    id: str
    label: str
    row: int
    signer: str = ""
    channel: str = ""
    start: float = 0.0
    end: float = 0.0
    parts: tuple["Transcript", ...] = ()

    @property
    def glosses(self) -> tuple[str, ...]:
        return tuple(gloss for gloss in split_glosses(self.label) if gloss.upper() != _UNSCORED)


def read_transcripts(path: StrPath) -> dict[str, Transcript]:
    """By clip id. The suffix tells the format; any but `.stm` and `.ctm` is CSV with id,glosses."""
    reader = {".stm": _stm, ".ctm": _ctm}.get(Path(path).suffix.lower())
    transcripts: dict[str, Transcript] = {}
    problems = []
    for new in _joined(reader(path)) if reader else _csv(path):
        first = transcripts.setdefault(new.id, new)
        if not new.id:
            problems.append(Problem(str(path), new.row, "empty id"))
        elif first is not new:
            message = f"the id {new.id!r} is already used in row {first.row}"
            problems.append(Problem(str(path), new.row, message))
    refuse(problems)
    return transcripts


def paired(
    reference: Transcript, hypothesis: Transcript | None
) -> list[tuple[Transcript, tuple[str, ...]]]:
    """What is scored against what.

    As in sclite, a timed gloss belongs to the first segment that ends after its middle, or else to
    the last. Without times on both sides, the recording is scored as a whole.
    """
    segments = [part for part in reference.parts if part.signer]
    if not (segments and hypothesis and hypothesis.parts):
        return [(reference, hypothesis.glosses if hypothesis else ())]
    channels: dict[str, list[tuple[Transcript, list[str]]]] = {}
    for segment in segments:
        channels.setdefault(segment.channel, []).append((segment, []))
    for part in hypothesis.parts:
        own = channels.get(part.channel, channels[segments[0].channel])
        find = bisect.bisect_left if part.signer else bisect.bisect_right
        index = find(own, part.end, key=lambda pair: pair[0].end)
        own[min(index, len(own) - 1)][1].extend(part.glosses)
    pairs = (pair for own in channels.values() for pair in own)
    return [(s, tuple(heard)) for s, heard in pairs if s.label.upper() != _UNSCORED]


def _joined(parts: Iterable[Transcript]) -> Iterator[Transcript]:
    recordings: dict[str, list[Transcript]] = {}
    for part in parts:
        recordings.setdefault(part.id, []).append(part)
    for name, own in recordings.items():
        ordered = tuple(sorted(own, key=lambda part: part.start))
        label = " ".join(part.label for part in ordered)
        yield Transcript(name, label, own[0].row, own[0].signer, parts=ordered)


def _csv(path: StrPath) -> Iterator[Transcript]:
    table = read_table(path, ("id", "glosses"), ("signer",))
    refuse(table.problems)
    check_labels([cells["glosses"] for _, cells in table.rows], path)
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
    seen = set()
    for number, start, fields in _lines(path, 3, "id channel signer start end GLOSS..."):
        glosses = fields[5:]
        if glosses and glosses[0].startswith("<") and glosses[0].endswith(">"):
            del glosses[0]  # sclite's optional subset labels
        if (fields[0], fields[1], start) in seen:
            raise InputError(
                f"{path}, row {number}: the id {fields[0]!r} is already used at that time"
            )
        seen.add((fields[0], fields[1], start))
        yield Transcript(
            fields[0], " ".join(glosses), number, fields[2], fields[1], start, float(fields[4])
        )


def _ctm(path: StrPath) -> Iterator[Transcript]:
    for number, start, fields in _lines(path, 2, "id channel start duration GLOSS"):
        gloss = "" if fields[4] == "[EMPTY]" else fields[4]
        yield Transcript(
            fields[0], gloss, number, "", fields[1], start, start + float(fields[3]) / 2
        )
