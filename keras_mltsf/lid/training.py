"""Fitting a system and storing it as verified TFLite files; and comparing all four."""

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import StratifiedGroupKFold

from keras_mltsf.errors import InputError
from keras_mltsf.exporting import tflite
from keras_mltsf.files import write_record
from keras_mltsf.formats import VERSIONS, read_record
from keras_mltsf.lid import fitting, pipeline
from keras_mltsf.lid.audio import COEFFICIENTS, Speech
from keras_mltsf.lid.detector import Detector
from keras_mltsf.lid.graphs import Part
from keras_mltsf.lid.identifier import (
    DESCRIPTION_FILE,
    INT8_CNN,
    Description,
    Identifier,
    summarise,
)
from keras_mltsf.lid.manifest import Recording
from keras_mltsf.lid.pipeline import BLOCK, System
from keras_mltsf.outputs import Outputs
from keras_mltsf.runtime.description import Graph, write_graph

COUNTED_FRAMES = 300
VERIFIED_CLIPS = 50
FOLDS = 5

PAPER_COUNTS = {"cnn": (198_912, 512_512), "ivector": (39_936, 19_968), "rvector": (2_366, 345)}
"""Parameters and computations in the paper's Table 10."""

Note = Callable[[str], None]


def train(
    recordings: Sequence[Recording],
    system: System,
    out: Path,
    detector: Detector,
    note: Note,
    seed: int = 0,
    overwrite: bool = False,
) -> Description:
    outputs = Outputs("a language identifier", overwrite, (r.path for r in recordings))
    outputs.claim_folder(out, DESCRIPTION_FILE)
    if (out / DESCRIPTION_FILE).exists():
        earlier = read_record(out / DESCRIPTION_FILE, "identifier", Description).graphs.values()
        outputs.adopt(out, {DESCRIPTION_FILE: ""} | {graph.file: graph.sha256 for graph in earlier})
    usable = [r for r in recordings if len(r.speech.spoken) >= BLOCK]
    for recording in recordings:
        if len(recording.speech.spoken) < BLOCK:
            note(f"Skipping {recording.path}: less than {BLOCK / 100} s of speech")
    languages = sorted({recording.language for recording in recordings})
    if len(languages) < 2 or {r.language for r in usable} != set(languages):
        raise InputError("training needs two languages or more, each with a clip of enough speech")
    clips = [recording.speech for recording in usable]
    parts = fitting.fit(
        system, clips, [languages.index(r.language) for r in usable], detector, seed
    )
    sample = clips[:: len(clips) // VERIFIED_CLIPS + 1]
    with outputs.staged(out) as stage:
        description = _write(parts, system, languages, sample, stage)
        _verify(parts, Identifier(stage), sample, tolerance=0.01)
        if system == "cnn":
            _verify(parts, Identifier(stage, int8=True), sample, tolerance=0.1)
    return description


def _write(
    parts: dict[str, Part],
    system: System,
    languages: list[str],
    sample: Sequence[Speech],
    folder: Path,
) -> Description:
    windows = [{"x": w[None]} for clip in sample for w in pipeline.windows(clip.spoken)[:8]]
    runs = {"cnn": len(pipeline.windows(np.zeros((COUNTED_FRAMES, COEFFICIENTS)))), "classifier": 1}
    graphs: dict[str, Graph] = {}
    macs = size = 0
    for name, part in parts.items():
        files = _convert(name, part, windows)
        graphs |= {key: write_graph(file, folder / f"{key}.tflite") for key, file in files.items()}
        macs += tflite.count_macs(files[name]) * runs.get(name, math.ceil(COUNTED_FRAMES / BLOCK))
        size += len(files[name])
    parameters = int(sum(part.parameters for part in parts.values()))
    description = Description(
        VERSIONS["identifier"], system, languages, parameters, macs, size, graphs
    )
    write_record(folder / DESCRIPTION_FILE, description)
    return description


def _convert(name: str, part: Part, windows: list[dict[str, np.ndarray]]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        source, inputs = Path(scratch), {"x": (part.shape, "float32")}
        tflite.save_function(lambda given: {"y": part.graph(given["x"])}, inputs, source)
        files = {name: tflite.convert(source, "float32")}
        if name == "cnn":
            files[INT8_CNN] = tflite.convert(source, "int8", lambda: windows)
    return files


def _verify(
    parts: dict[str, Part], stored: Identifier, clips: Sequence[Speech], tolerance: float
) -> None:
    fitted, drifts = {name: part.fitted for name, part in parts.items()}, [0.0]
    for clip in clips:
        wanted, got = pipeline.scores(fitted, clip), pipeline.scores(stored.parts, clip)
        if wanted is not None:
            drifts.append(np.inf if got is None else np.abs(softmax(wanted) - softmax(got)).max())
    if not np.mean(drifts) <= tolerance:
        raise InputError(
            f"the TFLite files differ from the trained system by {np.mean(drifts):.3f}"
        )


def compare(
    recordings: Sequence[Recording], detector: Detector, note: Note, seed: int = 0
) -> dict[str, dict[str, Any]]:
    """Cross-validates every system through its TFLite files. Sizes are the last fold's."""
    folds = make_folds(recordings, note, seed)
    results: dict[str, dict[str, Any]] = {}
    for system in pipeline.SYSTEMS:
        answers: dict[int, str | None] = {}
        training = judging = 0.0
        for number, (seen, unseen) in enumerate(folds, 1):
            note(f"{system}: fold {number} of {len(folds)}")
            with tempfile.TemporaryDirectory() as scratch:
                start = time.perf_counter()
                stored = train(
                    [recordings[i] for i in seen],
                    system,
                    Path(scratch),
                    detector,
                    lambda _: None,
                    seed,
                )
                identifier, trained = Identifier(scratch), time.perf_counter()
                answers |= {i: identifier.identify(recordings[i].speech)[0] for i in unseen}
                training, judging = (
                    training + trained - start,
                    judging + time.perf_counter() - trained,
                )
        paper = PAPER_COUNTS.get(system, (None, None))
        results[system] = summarise(recordings, [answers[i] for i in range(len(recordings))]) | {
            "parameters": stored.parameters,
            "paper_parameters": paper[0],
            "macs": stored.macs,
            "paper_computations": paper[1],
            "bytes": stored.bytes,
            "train_seconds": training / len(folds),
            "ms_per_clip": 1000 * judging / len(recordings),
        }
    return results


def make_folds(
    recordings: Sequence[Recording], note: Note, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    languages = np.array([recording.language for recording in recordings])
    if min(np.unique(languages, return_counts=True)[1]) < FOLDS:
        raise InputError(f"{FOLDS}-fold cross-validation needs {FOLDS} clips of each language")
    by_clip = [str(recording.path) for recording in recordings]
    for groups in ([r.group or str(r.path) for r in recordings], by_clip):
        count = min(FOLDS, len(set(groups)))
        if count > 1:
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
            folds = [fold for fold in splitter.split(languages, languages, groups) if len(fold[1])]
            if all(set(languages[seen]) == set(languages) for seen, _ in folds):
                return folds
        note(
            "A language has too few speakers to hold any out, so the folds share speakers: "
            "expect flattering figures."
        )
    raise InputError("a language has too few distinct recordings for cross-validation")
