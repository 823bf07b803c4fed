"""Running a trained system, which is a folder of TFLite files. Needs no TensorFlow."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import scipy.special

from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath
from keras_mltsf.formats import read_record
from keras_mltsf.lid import pipeline
from keras_mltsf.lid.audio import Speech, read_speech
from keras_mltsf.lid.manifest import Recording
from keras_mltsf.runtime.description import Graph, open_graph

DESCRIPTION_FILE = "lid.json"
CANNOT_TELL = "cannot tell"
INT8_CNN = "cnn_int8"


class Description(msgspec.Struct, frozen=True):
    """What is stored about an identifier.

    Attributes:
        macs: multiply-adds for three seconds of speech, without the MFCCs.
        bytes: of the float32 files.
    """

    format_version: int
    system: pipeline.System
    languages: list[str]
    parameters: int
    macs: int
    bytes: int
    graphs: dict[str, Graph]


class Identifier:
    """Names the language of a recording, by a stored system.

    Args:
        int8: use the CNN's int8 file.
    """

    def __init__(self, folder: StrPath, int8: bool = False) -> None:
        self.description = read_record(Path(folder) / DESCRIPTION_FILE, "identifier", Description)
        self._lock = threading.Lock()  # an interpreter has one set of buffers
        graphs = dict(self.description.graphs)
        if small := graphs.pop(INT8_CNN, None):
            graphs["cnn"] = small if int8 else graphs["cnn"]
        elif int8:
            raise InputError("only the cnn system has an int8 file")
        self.parts = {
            name: _part(open_graph(Path(folder), graph)) for name, graph in graphs.items()
        }

    def identify(self, recording: StrPath | Speech) -> tuple[str | None, dict[str, float]]:
        """The language, or None if it cannot be told, and scores that add up to 1."""
        speech = recording if isinstance(recording, Speech) else read_speech(Path(recording))
        with self._lock:
            scores, languages = pipeline.scores(self.parts, speech), self.description.languages
        if scores is None:
            return None, {}
        shares = scipy.special.softmax(scores).tolist()
        return languages[scores.argmax()], dict(zip(languages, shares, strict=True))


def summarise(recordings: Sequence[Recording], answers: Sequence[str | None]) -> dict[str, Any]:
    """The error rate in percent, with "cannot tell" as an error, and counts by truth and answer."""
    truths = [recording.language for recording in recordings]
    columns = sorted({*truths, *filter(None, answers)}) + [CANNOT_TELL] * (None in answers)
    confusion = {truth: dict.fromkeys(columns, 0) for truth in sorted(set(truths))}
    for truth, answer in zip(truths, answers, strict=True):
        confusion[truth][answer or CANNOT_TELL] += 1
    right = sum(row[truth] for truth, row in confusion.items())
    return {
        "error_rate": 100 * (1 - right / len(truths)),
        "clips": len(truths),
        "confusion": confusion,
    }


def _part(runner: Any) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: runner(x=x)["y"]
