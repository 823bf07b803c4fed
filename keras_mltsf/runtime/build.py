"""An exported build: its description, and the LiteRT adapter to the stream protocol."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.errors import InputError
from keras_mltsf.files import read_record
from keras_mltsf.runtime.stream import State, StepSequencer

DESCRIPTION_FILE = "build.json"
ENCODER_FILE = "frame_encoder.tflite"
STEP_FILE = "sequence_step.tflite"
NEXT = "next_"
"""Starts the name of the output that holds a state input's new value."""


class TensorSpec(msgspec.Struct, frozen=True):
    shape: tuple[int, ...]
    dtype: str


class Graph(msgspec.Struct, frozen=True):
    file: str
    sha256: str
    signature: str
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]


class Description(msgspec.Struct, frozen=True):
    """The content of `build.json`; docs/on-device.md defines each field."""

    format_version: int
    quantization: str
    lookahead_frames: int
    flush_steps: int
    parameters: int
    macs_per_frame: int
    frame_encoder: Graph
    sequence_step: Graph
    initial_state: dict[str, float]
    card: ModelCard


def open_signature(content: bytes, threads: int = 1) -> Any:
    """A callable for the only signature of a TFLite file."""
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_content=content, num_threads=threads).get_signature_runner()


def open_graph(folder: Path, graph: Graph, threads: int = 1) -> Any:
    path = folder / Path(graph.file).name
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != graph.sha256:
        raise InputError(f"{path} is missing, damaged or from another build")
    return open_signature(content, threads)


class LiteRTNetwork:
    def __init__(self, folder: Path, threads: int | None = None) -> None:
        self.description = read_record(folder / DESCRIPTION_FILE, Description)
        self.card = self.description.card
        self.lookahead_frames: int | None = self.description.lookahead_frames
        graphs = self.description.frame_encoder, self.description.sequence_step
        threads = threads or min(os.cpu_count() or 1, 4)
        self._encoder, self._sequence = (open_graph(folder, graph, threads) for graph in graphs)
        self._motion = "previous" in self.description.frame_encoder.inputs
        files = (DESCRIPTION_FILE, *(graph.file for graph in graphs))
        self.bytes = sum((folder / file).stat().st_size for file in files)

    def encode(self, frames: np.ndarray, previous: np.ndarray) -> np.ndarray:
        features = []
        for frame, before in zip(frames, previous, strict=True):
            motion = {"previous": before[None].astype(np.float32)} if self._motion else {}
            features.append(
                self._encoder(frame=frame[None].astype(np.float32), **motion)["features"]
            )
        return np.concatenate(features)

    def sequencer(self) -> StepSequencer:
        inputs, initial = self.description.sequence_step.inputs, self.description.initial_state
        state = {name: np.full(inputs[name].shape, initial[name], np.float32) for name in initial}
        return StepSequencer(self._step, state, [self.card.stride], self.description.flush_steps)

    def _step(
        self, features: np.ndarray, valid: np.ndarray, state: State
    ) -> tuple[np.ndarray, State]:
        outputs = self._sequence(features=features[None], valid=valid[None], **state)
        return outputs["log_probs"][0], {name: outputs[NEXT + name] for name in state}
