"""Finding every problem in manifests, and what they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from keras_mltsf.data.choosing import choose_preset
from keras_mltsf.data.dataset import Frames, all_of, fingerprint_of, loader, map_rows, unlearnable
from keras_mltsf.data.frontends import FrontEnd, survey
from keras_mltsf.data.manifest import Row, parse_manifest
from keras_mltsf.data.overlap import relabelled_clips, shared_clips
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

    def measure(load: Callable[[Row], Frames], row: Row) -> _Measured:
        frames, stride = load(row), settings.model.steps.stride
        fault = unlearnable(row, len(frames), stride, preprocessing, partial(all_of, frames))
        return _Measured(row, len(frames), fingerprint_of(frames), fault)

    preprocessing.read_ahead([row.clip for rows, _ in parsed for row in rows])
    counts, problems, measured = [], [], []
    for path, (rows, faults) in zip(manifests, parsed, strict=True):
        load = loader(rows, preprocessing, settings.training.memory_gib)
        clips, unreadable = map_rows(partial(measure, load), rows, f"Checking {path}")
        useless = [clip.fault for clip in clips if clip.fault]
        useless += relabelled_clips([(clip.row, clip.digest) for clip in clips if not clip.fault])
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
        problems + shared_clips([[(c.row, c.digest) for c in clips] for clips in measured]),
        sorted(s for s in set().union(*signers) if sum(s in own for own in signers) > 1),
        preprocessing,
        [clip.row for clips in measured for clip in clips],
    )
