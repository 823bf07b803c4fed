"""A site's `build/`: a build in the present format, with the graphs and numbers that it needs."""

import hashlib
from pathlib import Path

import msgspec

from keras_mltsf.api import Recognizer, is_build, not_a_model
from keras_mltsf.data import frames, timing
from keras_mltsf.data.frontends import Landmarks
from keras_mltsf.data.frontends.base import numbers_of
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.decoding.templates import Templates
from keras_mltsf.errors import InputError
from keras_mltsf.formats import VERSIONS, read_record
from keras_mltsf.graph_edits import with_fixed_shapes
from keras_mltsf.runtime import recognizer
from keras_mltsf.runtime.description import (
    DESCRIPTION_FILE,
    ENCODER,
    POSES_FILE,
    Description,
    checked_bytes,
    describe_graph,
)
from keras_mltsf.settings import Decoding
from keras_mltsf.teaching import examples, teacher
from keras_mltsf.tracking.graphs import for_running
from keras_mltsf.tracking.model_files import LICENCE, model_files

TRACKING = "tracking"


def build_files(build: Path | None) -> tuple[dict[str, bytes], str]:
    """The files by their path in a site, and the tracker's licence if it is among them."""
    description, graphs, files = _blank() if build is None else _stored(build)
    card, licence = description.card, ""
    names = card.preprocessing.tracker_graphs()
    if names is None:
        raise InputError(f"{build} takes tracks, not video, so a page has nothing to give it")
    if names:
        tracker = model_files(build)
        licence = tracker[LICENCE].decode()
        files |= {f"{TRACKING}/{name}.tflite": for_running(name, tracker) for name in names}
    constants = card.constants() | numbers_of(examples, teacher, recognizer, timing, frames)
    graphs = {file: with_fixed_shapes(content) for file, content in graphs.items()}  # for LiteRT.js
    description = msgspec.structs.replace(
        description,
        graphs={
            name: describe_graph(graphs[graph.file], graph.file)
            for name, graph in description.graphs.items()
        },
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        constants=constants,
    )
    files |= graphs | {DESCRIPTION_FILE: msgspec.json.encode(description)}
    return {f"build/{name}": content for name, content in files.items()}, licence


def _stored(build: Path) -> tuple[Description, dict[str, bytes], dict[str, bytes]]:
    """Its description, its graphs and its poses."""
    if not is_build(build):
        raise not_a_model(build, "a build's folder from `mltsf teach` or `mltsf export`", "build")
    Recognizer(build, threads=1)  # whatever Python would refuse is refused here, not on a phone
    description = read_record(build / DESCRIPTION_FILE, "build", Description)
    graphs = {
        graph.file: checked_bytes(build, graph.file, graph.sha256)
        for graph in description.graphs.values()
    }
    poses = {POSES_FILE: (build / POSES_FILE).read_bytes()} if description.card.templates else {}
    return description, graphs, poses


def _blank() -> tuple[Description, dict[str, bytes], dict[str, bytes]]:
    """A taught build that knows no sign yet."""
    content = examples.FEATURE_GRAPH.read_bytes()
    graph = describe_graph(content, f"{ENCODER}.tflite")
    description = Description(
        format_version=VERSIONS["build"],
        graphs={ENCODER: graph},
        files={},
        constants={},
        card=ModelCard((), Landmarks.usual(), 1, Decoding(language_model=False), "", Templates()),
        **teacher.WITHOUT_A_NETWORK,
    )
    return description, {graph.file: content}, {}
