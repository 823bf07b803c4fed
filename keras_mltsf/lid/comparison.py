"""Cross-validating the paper's four systems, beside the pretrained one."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_mltsf.errors import InputError
from keras_mltsf.lid import pipeline
from keras_mltsf.lid.answers import Answer, check_choices, summarise
from keras_mltsf.lid.detector import Detector
from keras_mltsf.lid.held_out import Folds, split
from keras_mltsf.lid.identifier import Identifier
from keras_mltsf.lid.manifest import Recording
from keras_mltsf.lid.training import Note, train
from keras_mltsf.lid.whisper import LANGUAGES, NAME

FOLDS = 5
PAPER_COUNTS = {"cnn": (198_912, 512_512), "ivector": (39_936, 19_968), "rvector": (2_366, 345)}
"""Parameters and computations in the paper's Table 10."""


def compare(
    recordings: Sequence[Recording], detector: Detector, note: Note, seed: int = 0
) -> dict[str, dict[str, Any]]:
    """Judges every system through its TFLite files. Sizes are the last fold's."""
    folds = make_folds(recordings, note, seed)
    results: dict[str, dict[str, Any]] = {}
    pretrained = _pretrained(sorted({recording.language for recording in recordings}), note)
    for system in pipeline.SYSTEMS:
        trials, start = [], time.perf_counter()
        for number, (seen, unseen) in enumerate(folds, 1):
            note(f"{system}: fold {number} of {len(folds)}")
            with tempfile.TemporaryDirectory() as scratch:
                rows = [recordings[row] for row in seen]
                train(rows, system, Path(scratch), detector, lambda _: None, seed)
                trials.append((Identifier(scratch), [recordings[row] for row in unseen]))
        results[system] = _result(trials, (time.perf_counter() - start) / len(folds))
    if pretrained:
        results[NAME] = _result([(pretrained, recordings)], train_seconds=0)
    return results


def _pretrained(languages: list[str], note: Note) -> Identifier | None:
    try:
        check_choices(languages, LANGUAGES)  # before anything is fetched
        return Identifier(choices=languages)
    except InputError as error:
        note(f"Leaving out {NAME}: {error}")
        return None


def _result(
    trials: Sequence[tuple[Identifier, Sequence[Recording]]], train_seconds: float
) -> dict[str, Any]:
    judged: list[tuple[str, Answer]] = []
    start = time.perf_counter()
    for identifier, recordings in trials:
        judged += [(r.language, identifier.identify(r.path)) for r in recordings]
    seconds, stored = time.perf_counter() - start, trials[-1][0].description
    paper = PAPER_COUNTS.get(stored.system, (None, None))
    return summarise(judged) | {
        "parameters": stored.parameters,
        "paper_parameters": paper[0],
        "macs": stored.macs,
        "paper_computations": paper[1],
        "bytes": stored.bytes,
        "train_seconds": train_seconds,
        "ms_per_clip": 1000 * seconds / len(judged),
    }


def make_folds(recordings: Sequence[Recording], note: Note, seed: int) -> Folds:
    if min(np.unique([r.language for r in recordings], return_counts=True)[1]) < FOLDS:
        raise InputError(f"{FOLDS}-fold cross-validation needs {FOLDS} clips of each language")
    if folds := split(recordings, [r.group or str(r.path) for r in recordings], FOLDS, seed):
        return folds
    note(
        "A language has too few speakers to hold any out, so the folds share speakers: "
        "expect flattering figures."
    )
    if folds := split(recordings, [str(r.path) for r in recordings], FOLDS, seed):
        return folds
    raise InputError("a language has too few distinct recordings for cross-validation")
