"""What a build says of itself in `build.json`, and opening the files that it lists."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.errors import InputError
from keras_mltsf.formats import read_record

DESCRIPTION_FILE = "build.json"
SCHEMA_FILE = "build.schema.json"
POSES_FILE = "poses.npy"
VECTORS, VECTOR_FILE, VECTOR_FRAMES = "vectors", "expected.json", 10
ENCODER, STEP = "frame_encoder", "sequence_step"
SIGNATURE = "serving_default"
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
    graphs: dict[str, Graph]
    files: dict[str, str]
    initial_state: dict[str, float]
    constants: dict[str, float]
    card: ModelCard


def described_files(folder: Path) -> dict[str, str]:
    """A build's files with their digests where it gives them, for `Outputs.adopt`."""
    if not (folder / DESCRIPTION_FILE).is_file():
        return {}
    description = read_record(folder / DESCRIPTION_FILE, "build", Description)
    pictures = [f"{name}_{n}.png" for name in ("raw", "input") for n in range(VECTOR_FRAMES)]
    names = [DESCRIPTION_FILE, SCHEMA_FILE, *(f"{VECTORS}/{n}" for n in (*pictures, VECTOR_FILE))]
    graphs = {graph.file: graph.sha256 for graph in description.graphs.values()}
    return dict.fromkeys(names, "") | graphs | description.files


def checked_bytes(folder: Path, name: str, sha256: str) -> bytes:
    path = folder / Path(name).name
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"{path} is missing, damaged or from another build")
    return content


def open_signature(content: bytes, threads: int = 1) -> Any:
    """A callable for the only signature of a TFLite file."""
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_content=content, num_threads=threads).get_signature_runner()


def open_graph(folder: Path, graph: Graph, threads: int = 1) -> Any:
    return open_signature(checked_bytes(folder, graph.file, graph.sha256), threads)


def write_graph(content: bytes, path: Path) -> Graph:
    path.write_bytes(content)
    return describe_graph(content, path.name)


def describe_graph(content: bytes, file: str) -> Graph:
    runner = open_signature(content)
    inputs, outputs = (
        {
            name: TensorSpec(tuple(tensor["shape"].tolist()), np.dtype(tensor["dtype"]).name)
            for name, tensor in sorted(details.items())
        }
        for details in (runner.get_input_details(), runner.get_output_details())
    )
    return Graph(file, hashlib.sha256(content).hexdigest(), SIGNATURE, inputs, outputs)
