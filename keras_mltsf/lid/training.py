"""Fitting one of the paper's systems, and storing it as verified TFLite files."""

import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np
from scipy.special import softmax

from keras_mltsf.errors import InputError
from keras_mltsf.exporting import tflite
from keras_mltsf.files import write_record
from keras_mltsf.formats import VERSIONS
from keras_mltsf.lid import fitting, pipeline
from keras_mltsf.lid.audio import COEFFICIENTS, Speech
from keras_mltsf.lid.description import DESCRIPTION_FILE, INT8_CNN, Description, claim
from keras_mltsf.lid.detector import Detector
from keras_mltsf.lid.graphs import Part
from keras_mltsf.lid.held_out import Scorer, hold_out
from keras_mltsf.lid.identifier import open_parts
from keras_mltsf.lid.manifest import Recording
from keras_mltsf.lid.pipeline import BLOCK, System
from keras_mltsf.lid.voices import Voices
from keras_mltsf.runtime.description import Graph, write_graph

COUNTED_FRAMES = 300
VERIFIED_CLIPS = 50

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
    outputs = claim(out, overwrite, [recording.path for recording in recordings])
    usable = _usable(recordings, note)
    languages = sorted({recording.language for recording in usable})

    def fit(seen: Sequence[Recording]) -> dict[str, Part]:
        pairs = [(clip, languages.index(r.language)) for r in seen for clip in _versions(r)]
        clips, classes = zip(*pairs, strict=True)
        return fitting.fit(system, clips, classes, detector, seed)

    def fit_half(seen: Sequence[Recording]) -> Scorer:
        note(f"Training on {len(seen)} clips, to try the other speakers")
        fitted = _as_fitted(fit(seen))
        return lambda recording: pipeline.scores(fitted, recording.speech)

    held_out = hold_out(usable, fit_half, seed)
    note(f"Training on all {len(usable)} clips")
    parts, sample = fit(usable), [r.speech for r in usable[:: len(usable) // VERIFIED_CLIPS + 1]]
    with outputs.staged(out) as stage:
        written = _write(parts, system, languages, sample, stage)
        voices = None if held_out and held_out.beats_chance else _voices(usable)
        stored = msgspec.structs.replace(written, held_out=held_out, voices=voices)
        write_record(stage / DESCRIPTION_FILE, stored)
        _verify(parts, open_parts(stage, stored), sample, tolerance=0.01)
        if system == "cnn":
            _verify(parts, open_parts(stage, stored, int8=True), sample, tolerance=0.1)
    return stored


def _usable(recordings: Sequence[Recording], note: Note) -> list[Recording]:
    usable = []
    for recording in recordings:
        if len(recording.speech.spoken) < BLOCK:
            note(f"Skipping {recording.path}: less than {BLOCK / 100} s of speech")
        else:
            usable.append(recording)
    languages = {recording.language for recording in recordings}
    if len(languages) < 2 or {r.language for r in usable} != languages:
        raise InputError("training needs two languages or more, each with a clip of enough speech")
    return usable


def _versions(recording: Recording) -> list[Speech]:
    return [clip for clip in (recording.speech, *recording.disguised) if len(clip.spoken) >= BLOCK]


def _as_fitted(parts: dict[str, Part]) -> pipeline.Parts:
    return {name: part.fitted for name, part in parts.items()}


def _voices(recordings: Sequence[Recording]) -> Voices:
    by_voice: dict[tuple[str, str], list[Speech]] = {}
    for recording in recordings:
        by_voice.setdefault((recording.speaker, recording.language), []).append(recording.speech)
    return Voices.fit(list(by_voice.values()))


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
    return Description(
        VERSIONS["identifier"], system, languages, languages, parameters, macs, size, graphs
    )


def _convert(name: str, part: Part, windows: list[dict[str, np.ndarray]]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        source, inputs = Path(scratch), {"x": (part.shape, "float32")}
        tflite.save_function(lambda given: {"y": part.graph(given["x"])}, inputs, source)
        files = {name: tflite.convert(source, "float32")}
        if name == "cnn":
            files[INT8_CNN] = tflite.convert(source, "int8", lambda: windows)
    return files


def _verify(
    parts: dict[str, Part], stored: pipeline.Parts, clips: Sequence[Speech], tolerance: float
) -> None:
    fitted, drifts = _as_fitted(parts), [0.0]
    for clip in clips:
        wanted, got = pipeline.scores(fitted, clip), pipeline.scores(stored, clip)
        if wanted is not None:
            drifts.append(np.inf if got is None else np.abs(softmax(wanted) - softmax(got)).max())
    if not np.mean(drifts) <= tolerance:
        raise InputError(
            f"the TFLite files differ from the trained system by {np.mean(drifts):.3f}"
        )
