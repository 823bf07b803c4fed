"""The content of an identifier's `lid.json`; docs/language-id.md says how to use each field."""

from pathlib import Path
from typing import Literal

import msgspec

from keras_mltsf.formats import read_record
from keras_mltsf.lid.pipeline import System
from keras_mltsf.lid.voices import Voices
from keras_mltsf.outputs import Outputs
from keras_mltsf.runtime.description import Graph

DESCRIPTION_FILE = "lid.json"
INT8_CNN = "cnn_int8"


class HeldOut(msgspec.Struct, frozen=True):
    """How a system did on speakers that it was not trained on.

    Attributes:
        error_rate: in percent, with each language counting alike, and each of its speakers.
        chance: the error rate of guessing.
        scale: of the scores, at which their softmax fitted those speakers best.
    """

    speakers: int
    error_rate: float
    chance: float
    beats_chance: bool
    scale: float


class Description(msgspec.Struct, frozen=True):
    """What is stored about an identifier.

    Attributes:
        languages: in the order of its scores.
        choices: those of them that it names.
        macs: multiply-adds for three seconds of speech, without the features.
        bytes: of the files that run by default.
        voices: it names no language for a voice unlike these.
    """

    format_version: int
    system: Literal[System, "whisper-tiny"]
    languages: list[str]
    choices: list[str]
    parameters: int
    macs: int
    bytes: int
    graphs: dict[str, Graph]
    held_out: HeldOut | None = None
    voices: Voices | None = None


def read_description(folder: Path) -> Description:
    return read_record(folder / DESCRIPTION_FILE, "identifier", Description)


def claim(folder: Path, overwrite: bool, inputs: list[Path | None]) -> Outputs:
    """Refuses a folder that an identifier may not be written to."""
    outputs = Outputs("a language identifier", overwrite, inputs)
    outputs.claim_folder(folder, DESCRIPTION_FILE)
    if (folder / DESCRIPTION_FILE).exists():
        earlier = read_description(folder).graphs.values()
        outputs.adopt(folder, {DESCRIPTION_FILE: ""} | {g.file: g.sha256 for g in earlier})
    return outputs
