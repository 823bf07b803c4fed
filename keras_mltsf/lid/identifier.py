"""Running an identifier, which is a folder of TFLite files. Needs no TensorFlow."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath
from keras_mltsf.lid import log_mel, pipeline, pretrained, whisper
from keras_mltsf.lid.answers import Answer, Reason, check_choices
from keras_mltsf.lid.audio import read_audio, read_speech
from keras_mltsf.lid.description import INT8_CNN, Description, read_description
from keras_mltsf.lid.speechlike import MONOTONE_DB, are_speech
from keras_mltsf.lid.windows import windows
from keras_mltsf.runtime.description import open_graph


class Identifier:
    """Names the language of a recording, or says why it cannot.

    Args:
        folder: by default, the pretrained identifier's.
        int8: use the CNN's int8 file.
        choices: the languages to name, in place of the folder's. Others get no answer.
    """

    def __init__(
        self,
        folder: StrPath | None = None,
        int8: bool = False,
        choices: Sequence[str] | None = None,
    ) -> None:
        if folder is None:
            check_choices(choices or (), whisper.LANGUAGES)  # before anything is fetched
            folder = pretrained.default_folder()
        self.description = stored = read_description(Path(folder))
        self.choices = check_choices(choices or stored.choices, stored.languages)
        self.parts = open_parts(Path(folder), stored, int8)
        self._listed = np.isin(stored.languages, self.choices)
        self._lock = threading.Lock()  # an interpreter has one set of buffers

    def identify(self, path: StrPath) -> Answer:
        if self.description.system == whisper.NAME:
            return self._by_whisper(Path(path))
        return self._by_trained_system(Path(path))

    def _by_whisper(self, path: Path) -> Answer:
        samples = read_audio(path, log_mel.RATE)[0]
        with self._lock:
            shares = whisper.probabilities(self.parts[whisper.GRAPH], samples, self._listed)
        return self._answer(shares, whisper.MIN_PROBABILITY)

    def _by_trained_system(self, path: Path) -> Answer:
        speech = read_speech(path)
        held_out, voices = self.description.held_out, self.description.voices
        with self._lock:
            scores = pipeline.scores(self.parts, speech)
        if scores is None or not (voices or _holds_speech(path)):  # music is no familiar voice
            return self._answer(None)
        shares = softmax(scores * (held_out.scale if held_out and held_out.beats_chance else 1))
        if voices and not voices.include(speech):
            return Answer(None, 0.0, "unfamiliar voice", self._scores(shares))
        return self._answer(shares)

    def _answer(self, shares: np.ndarray | None, min_probability: float = 0.0) -> Answer:
        if shares is None:
            return Answer(None, 0.0, "too little speech", {})
        best = int(shares.argmax())
        reason: Reason | None = None
        if not self._listed[best]:
            reason = "another language"
        elif shares[best] < min_probability:
            reason = "unsure"
        language = None if reason else self.description.languages[best]
        return Answer(language, float(shares[self._listed].max()), reason, self._scores(shares))

    def _scores(self, shares: np.ndarray) -> dict[str, float]:
        pairs = zip(self.description.languages, shares.tolist(), strict=True)
        return {language: share for language, share in pairs if language in self.choices}


def _holds_speech(path: Path) -> bool:
    """A monotone counts too, as a system may have been trained on artificial voices."""
    found = windows(read_audio(path, log_mel.RATE)[0])
    likenesses = [np.inf if w.articulation > MONOTONE_DB else w.speechlike for w in found]
    return any(are_speech(likenesses))


def open_parts(folder: Path, description: Description, int8: bool = False) -> pipeline.Parts:
    graphs = dict(description.graphs)
    if small := graphs.pop(INT8_CNN, None):
        graphs["cnn"] = small if int8 else graphs["cnn"]
    elif int8:
        raise InputError("only the cnn system has an int8 file to choose")
    return {name: _part(open_graph(folder, graph)) for name, graph in graphs.items()}


def _part(runner: Any) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: runner(x=x)["y"]
