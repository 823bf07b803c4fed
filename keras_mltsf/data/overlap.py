"""Clips that repeat or overlap others."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from keras_mltsf.data.manifest import Row
from keras_mltsf.data.table import Problem

Marked = Sequence[tuple[Row, bytes]]
"""A manifest's rows, each with the fingerprint of its frames."""


def relabelled_clips(clips: Marked) -> list[Problem]:
    """Clips that show the same frames as an earlier one, under another label."""
    first: dict[bytes, Row] = {}
    twins = [(row, first.setdefault(mark, row)) for row, mark in clips]
    return [
        row.problem(f"{row.id} shows the same frames as row {twin.number}, but has another label")
        for row, twin in twins if row.glosses != twin.glosses
    ]  # fmt: skip


def shared_clips(manifests: Sequence[Marked]) -> list[Problem]:
    """Clips that show the same frames as, or overlap, a clip of an earlier manifest."""
    problems = []
    by_mark: dict[bytes, Row] = {}
    by_file: dict[Path, list[Row]] = defaultdict(list)
    for clips in manifests:
        for row, mark in clips:
            twin, same_file = by_mark.get(mark), by_file[row.clip.path.resolve()]
            if other := twin or next((r for r in same_file if _overlap(r, row)), None):
                relation = "shows the same frames as" if twin else "overlaps"
                problems.append(
                    row.problem(f"{row.id} {relation} {other.file}, row {other.number}")
                )
        for row, mark in clips:
            by_mark[mark] = row
            by_file[row.clip.path.resolve()].append(row)
    return problems


def _overlap(a: Row, b: Row) -> bool:
    def meet(*spans: tuple[float, float]) -> bool:
        return max(start for start, _ in spans) < min(end for _, end in spans)

    one, two = a.clip.crop, b.clip.crop
    if (
        one
        and two
        and not all(meet(*((box[i], box[i] + box[i + 2]) for box in (one, two))) for i in (0, 1))
    ):
        return False  # two signers side by side in one recording
    return meet(*((row.clip.start, row.clip.end or float("inf")) for row in (a, b)))
