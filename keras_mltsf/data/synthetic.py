"""A drawn signer and a small corpus of its sentences, for the demo and the tests.

The signs are invented. Each pairs one of three hand shapes with one of four movements, so neither
a still frame nor the path alone tells the gloss.
"""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from keras_mltsf.data.manifest import Clip, Row, write_manifest
from keras_mltsf.data.writing import write_video

Point = np.ndarray | tuple[float, float]

SIDE = 96
_FINE = 4  # bits of sub-pixel precision in drawing

# How far each of five fingers is stretched.
_SHAPES = {"FIST": (0, 0, 0, 0, 0), "POINT": (0, 0, 1.2, 0, 0), "OPEN": (1, 1, 1, 1, 1)}
# The hand's place, in shares of the frame, as the sign runs from 0 to 1.
_MOVES = {
    "RISE": lambda t: (0.68, 0.72 - 0.36 * t),
    "SWEEP": lambda t: (0.72 - 0.42 * t, 0.62),
    "CIRCLE": lambda t: (0.55 + 0.14 * np.cos(2 * np.pi * t), 0.58 + 0.14 * np.sin(2 * np.pi * t)),
    "WAVE": lambda t: (0.68 + 0.08 * np.sin(4 * np.pi * t), 0.4),
}
GLOSSES = tuple(f"{shape}-{move}" for shape, move in itertools.product(_SHAPES, _MOVES))
_REST = np.array([0.66, 0.9, 0, 0, 0, 0, 0])


def perform(glosses: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """A sentence as (frames, 7) poses, the hand's place and fingers, blended between signs."""
    poses = [np.tile(_REST, (int(rng.integers(2, 7)), 1))]
    for gloss in [*glosses, None]:
        if gloss is None:
            sign = np.tile(_REST, (int(rng.integers(2, 7)), 1))
        else:
            shape, move = gloss.split("-")
            times = np.linspace(0, 1, rng.integers(9, 17))
            sign = np.array([(*_MOVES[move](t), *_SHAPES[shape]) for t in times])
            sign[:, :2] += rng.normal(0, 0.015, 2)
        poses += [np.linspace(poses[-1][-1], sign[0], rng.integers(4, 7))[1:-1], sign]
    return np.concatenate(poses)


def draw(poses: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """RGB frames of a signer whose colours and place are random."""
    wall, shirt = rng.integers(70, 130, 3).tolist(), rng.integers(10, 70, 3).tolist()
    skin = (np.array([235, 195, 160]) * rng.uniform(0.8, 1.05)).tolist()
    offset = rng.normal(0, 0.015, 2)

    def stroke(frame: np.ndarray, start: Point, end: Point, width: float, colour: list) -> None:
        a, b = (np.round((offset + p) * SIDE * 2**_FINE).astype(int).tolist() for p in (start, end))
        cv2.line(frame, a, b, colour, round(width * SIDE), cv2.LINE_AA, _FINE)

    body = np.full((SIDE, SIDE, 3), wall, np.uint8)
    stroke(body, (0.45, 0.62), (0.45, 1.1), 0.5, shirt)
    stroke(body, (0.45, 0.18), (0.45, 0.22), 0.22, [0.75 * value for value in skin])
    frames = []
    for pose in poses:
        frame, hand = body.copy(), pose[:2]
        stroke(frame, (0.66, 0.52), hand, 0.09, shirt)
        stroke(frame, hand, hand, 0.15, skin)
        for angle, stretch in zip(np.radians([-70, -35, 0, 35, 70]), pose[2:], strict=True):
            tip = hand + (0.05 + 0.13 * stretch) * np.array([np.sin(angle), -np.cos(angle)])
            stroke(frame, hand, tip, 0.035, skin)
        frames.append(frame)
    return frames


def write_corpus(folder: Path, sizes: Mapping[str, int], seed: int = 0) -> None:
    """Writes `<split>.csv` and so many videos for each split. No sentence occurs twice."""
    rng = np.random.default_rng(seed)
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    seen: set[tuple[str, ...]] = set()
    for split, size in sizes.items():
        rows: list[Row] = []
        while len(rows) < size:
            sentence = tuple(rng.choice(GLOSSES, rng.integers(2, 5)).tolist())
            if sentence not in seen:
                seen.add(sentence)
                path = folder / "clips" / f"{split}-{len(rows):03}.mp4"
                write_video(path, draw(perform(sentence, rng), rng))
                rows.append(Row(path.stem, Clip(path), sentence))
        write_manifest(folder / f"{split}.csv", rows)
