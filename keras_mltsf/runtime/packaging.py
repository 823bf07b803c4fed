"""Completing a build: its description, its schema, and vectors for checking a port."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.files import write_record
from keras_mltsf.formats import VERSIONS
from keras_mltsf.runtime.build import LiteRTNetwork
from keras_mltsf.runtime.description import (
    DESCRIPTION_FILE,
    POSES_FILE,
    SCHEMA_FILE,
    VECTOR_FILE,
    VECTOR_FRAMES,
    VECTORS,
    Description,
)
from keras_mltsf.runtime.recognizer import NetworkRecognizer
from keras_mltsf.runtime.stream import Stream


def complete_build(
    folder: Path, card: ModelCard, files: Mapping[str, bytes], **fields: Any
) -> Description:
    """Writes all but the graphs, which must be there.

    Args:
        files: further files, by relative path.
        fields: the rest of the `Description`.
    """
    if card.templates:
        poses, stored = card.templates.pose_array(), io.BytesIO()
        np.save(stored, poses)
        files, card = {**files, POSES_FILE: stored.getvalue()}, card.with_poses(b"")
        fields["macs_per_frame"] += poses.size
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    description = Description(
        format_version=VERSIONS["build"],
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        constants=card.constants(),
        card=card,
        **fields,
    )
    write_record(folder / DESCRIPTION_FILE, description)
    write_record(folder / SCHEMA_FILE, msgspec.json.schema(Description))
    _write_vectors(LiteRTNetwork(folder, threads=1), folder / VECTORS)
    return description


def _write_vectors(network: LiteRTNetwork, folder: Path) -> None:
    folder.mkdir()
    front_end, stream = network.card.preprocessing, Stream(network)
    raw, step = front_end.drawn_frames(VECTOR_FRAMES), front_end.step()
    inputs = front_end.centre(np.stack([step(SourceFrame.of(frame), None) for frame in raw]))
    scores = np.concatenate([stream.push(inputs), stream.flush()])
    recognizer = NetworkRecognizer(network)
    expected = front_end.write_vectors(raw, inputs, folder) | {
        "features": Stream(network).encode(inputs).tolist(),
        "log_probs": network.card.log_probs(scores).tolist(),
        "glosses": [g for frame in raw for g in recognizer.push(frame)] + recognizer.flush(),
    }
    (folder / VECTOR_FILE).write_bytes(msgspec.json.encode(expected))
