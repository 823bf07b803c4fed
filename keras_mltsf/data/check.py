"""Finding every problem in manifests, and what they share."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from keras_mltsf.data.choosing import choose_preset
from keras_mltsf.data.dataset import map_rows, read_training_clip, unlearnable
from keras_mltsf.data.frontends import FrontEnd, survey
from keras_mltsf.data.manifest import Row, parse_manifest
from keras_mltsf.data.table import Problem
from keras_mltsf.files import StrPath
from keras_mltsf.settings import AutoSettings, Settings


@dataclass(frozen=True)
class _Measured:
    row: Row
    frames: int
    digest: bytes
    fault: Problem | None


@dataclass(frozen=True)
class Findings:
    """What `check` found.

    Attributes:
        manifests: the counts of each.
        readable: the rows whose clips could be read.
    """

    preset: str
    manifests: list[dict[str, Any]]
    vocabulary: int
    problems: list[Problem]
    shared_signers: list[str]
    preprocessing: FrontEnd
    readable: list[Row]


def check(manifests: Sequence[StrPath], settings: Settings) -> Findings:
    """Reads every clip as training would. The first manifest is taken for the training set."""
    parsed = [parse_manifest(path) for path in manifests]
    if isinstance(settings, AutoSettings):
        settings = settings.as_preset(choose_preset(parsed[0][0], gpu=False)[0])
    preprocessing = survey(parsed[0][0], settings)
    known = {gloss for row in parsed[0][0] for gloss in row.glosses}

    def measure(row: Row) -> _Measured:
        frames = read_training_clip(row, preprocessing)
        fault = unlearnable(row, len(frames), settings.model.stride, preprocessing, lambda: frames)
        return _Measured(row, len(frames), hashlib.sha256(frames.data).digest(), fault)

    preprocessing.read_ahead([row.clip for rows, _ in parsed for row in rows])
    counts, problems, measured = [], [], []
    for path, (rows, faults) in zip(manifests, parsed, strict=True):
        clips, unreadable = map_rows(measure, rows, f"Checking {path}")
        useless = [clip.fault for clip in clips if clip.fault]
        problems += sorted([*faults, *unreadable, *useless], key=lambda p: p.row)
        measured.append(clips)
        glosses = [gloss for row in rows for gloss in row.glosses]
        lengths = [clip.frames for clip in clips] or [0]
        counts.append({
            "path": str(path),
            "clips": len(rows) + len({fault.row for fault in faults}),
            "glosses": len(glosses),
            "vocabulary": len(set(glosses)),
            "signers": len({row.signer for row in rows} - {""}),
            "frames": {"min": min(lengths), "median": median(lengths), "max": max(lengths)},
            "out_of_vocabulary": 100 * sum(g not in known for g in glosses) / max(len(glosses), 1),
        })  # fmt: skip
    signers = [{row.signer for row in rows} - {""} for rows, _ in parsed]
    return Findings(
        settings.preset,
        counts,
        len({gloss for rows, _ in parsed for row in rows for gloss in row.glosses}),
        problems + _shared_clips(measured),
        sorted(s for s in set().union(*signers) if sum(s in own for own in signers) > 1),
        preprocessing,
        [clip.row for clips in measured for clip in clips],
    )


def _shared_clips(manifests: Sequence[Sequence[_Measured]]) -> list[Problem]:
    """Clips that show the same frames as, or overlap, a clip of an earlier manifest."""
    problems = []
    by_digest: dict[bytes, Row] = {}
    by_file: dict[Path, list[Row]] = defaultdict(list)
    for clips in manifests:
        for clip in clips:
            row, twin = clip.row, by_digest.get(clip.digest)
            other = twin or next(
                (r for r in by_file[row.clip.path.resolve()] if _overlap(r, row)), None
            )
            if other:
                relation = "shows the same frames as" if twin else "overlaps"
                problems.append(
                    row.problem(f"{row.id} {relation} {other.file}, row {other.number}")
                )
        for clip in clips:
            by_digest[clip.digest] = clip.row
            by_file[clip.row.clip.path.resolve()].append(clip.row)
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
