"""From a clip of one sign to the poses that stand for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from keras_mltsf.data.vocabulary import BLANK, Vocabulary
from keras_mltsf.decoding.templates import POSE_TYPE, Templates
from keras_mltsf.runtime.description import open_signature
from keras_mltsf.runtime.stream import preceding
from keras_mltsf.tracking.layout import mirrored

FEATURE_GRAPH = Path(__file__).with_name("landmark_features.tflite")
"""Made by export/make_feature_graph.py."""
POSE_FEATURES = 188
"""Its outputs for a frame."""

RAISED_SHARE = 0.6
"""A sign lasts while a hand is raised at least this share as far as it ever is in the clip."""
TRIMMED_SHARE = 0.07
"""Left out at each end, as the hands are still on their way there."""
POSE_SPACING = 1.0
"""Frames within this distance of each other make one pose, so a hold may be of any length."""

OUTLINE_POSES = 8
ALIKE = 0.3
"""Two outlines nearer than this share of their length are as near as two takes of one sign."""


class Example(NamedTuple):
    """A sign's poses as it was signed, and mirrored. The gloss of what is no sign is empty."""

    gloss: str
    chains: tuple[np.ndarray, np.ndarray]


class ExampleMaker:
    def __init__(self) -> None:
        self._graph = open_signature(FEATURE_GRAPH.read_bytes())

    def __call__(self, gloss: str, frames: np.ndarray) -> Example | None:
        """None if no hand is ever raised."""
        features = self._features(frames)
        raised = features.reshape(len(frames), 2, -1)[:, :, 0].max(1)
        if not raised.any():
            return None
        first, last = np.flatnonzero(raised >= RAISED_SHARE * raised.max())[[0, -1]]
        trim = round(TRIMMED_SHARE * (last + 1 - first))
        span = slice(first + trim, last + 1 - trim)
        other = self._features(mirrored(frames))[span]
        starts = _pose_starts(features[span])
        counts = np.diff(starts, append=len(other))[:, None]
        own, other = (np.add.reduceat(x, starts) / counts for x in (features[span], other))
        return Example(gloss, (own, other))

    def _features(self, frames: np.ndarray) -> np.ndarray:
        return self._graph(frame=frames, previous=preceding(frames))["features"]


def _pose_starts(features: np.ndarray) -> list[int]:
    starts, total = [0], features[0]
    for index, frame in enumerate(features[1:], 1):
        if np.linalg.norm(frame - total / (index - starts[-1])) < POSE_SPACING:
            total = total + frame
        else:
            starts.append(index)
            total = frame
    return starts


def templates_of(
    examples: Sequence[Example], vocabulary: Vocabulary, costs: Templates
) -> Templates:
    chains = [chain for example in examples for chain in example.chains]
    labels = [vocabulary.encode([e.gloss])[0] if e.gloss else BLANK for e in examples]
    return msgspec.structs.replace(
        costs,
        labels=tuple(np.repeat(labels, 2).tolist()),
        lengths=tuple(map(len, chains)),
        poses=np.concatenate(chains).astype(POSE_TYPE).tobytes(),
    )


def examples_of(templates: Templates, glosses: Sequence[str]) -> list[Example]:
    chains = np.split(templates.pose_array(), np.cumsum(templates.lengths)[:-1])
    names = [("", *glosses)[label] for label in templates.labels[::2]]
    return list(map(Example, names, zip(chains[::2], chains[1::2], strict=True)))


def alike_signs(examples: Sequence[Example]) -> list[tuple[str, str]]:
    """Pairs of glosses whose examples can hardly be told apart, the nearest first."""
    examples = [example for example in examples if example.gloss]
    own, other = (np.stack([_outline(e.chains[side]) for e in examples]) for side in (0, 1))
    squares = np.square(own).sum(1)
    pairs: dict[tuple[str, str], float] = {}
    for start in range(0, len(own), 256):
        block = slice(start, start + 256)
        shared = np.maximum(own[block] @ own.T, own[block] @ other.T)
        apart = 2 - 4 * shared / (squares[block, None] + squares)
        for row, column in np.argwhere(apart < ALIKE**2):
            one, two = examples[start + row].gloss, examples[column].gloss
            if one < two:
                pairs[one, two] = min(pairs.get((one, two), np.inf), apart[row, column])
    return sorted(pairs, key=pairs.__getitem__)


def _outline(poses: np.ndarray) -> np.ndarray:
    """The mean poses of some overlapping parts of a sign, end to end."""
    parts, times = np.linspace(0, 1, OUTLINE_POSES), (np.arange(len(poses)) + 0.5) / len(poses)
    weights = np.exp(-np.square((parts[:, None] - times) * OUTLINE_POSES) / 2)
    return (weights / weights.sum(1, keepdims=True) @ poses).ravel().astype(np.float32)
