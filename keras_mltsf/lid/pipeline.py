"""How a system's parts turn speech into scores. Fitted parts and their TFLite files share it."""

from collections.abc import Callable, Mapping
from typing import Literal, get_args

import numpy as np

from keras_mltsf.lid import rhythm
from keras_mltsf.lid.audio import Speech

System = Literal["cnn", "ivector", "rvector", "rvector-ivector"]
SYSTEMS: tuple[System, ...] = get_args(System)

BLOCK = 64
"""Frames in a CNN window or in one run of a frame-level part, and the least speech to judge."""

Parts = Mapping[str, Callable[[np.ndarray], np.ndarray]]
"""Any of these, each from one float32 array to another:

- cnn: a window (1, 64, 13) to log-probabilities (1, languages).
- detector: frames (64, 13) to their log-odds of being vowels (64,).
- statistics: frames with a column of ones (64, 14) to each background component's sums (128, 14).
- classifier: (1, the summed statistics and then the rhythm metrics) to scores (1, languages).
"""


def scores(parts: Parts, speech: Speech) -> np.ndarray | None:
    """A score for each language, or None if there is too little speech to tell."""
    if len(speech.spoken) < BLOCK:
        return None
    if "cnn" in parts:
        return np.mean([parts["cnn"](window[None])[0] for window in windows(speech.spoken)], 0)
    vector = clip_vector(parts, speech)
    return None if vector is None else parts["classifier"](vector[None])[0]


def windows(frames: np.ndarray) -> list[np.ndarray]:
    """Evenly spaced windows that cover the frames and overlap by about half."""
    count = round(2 * len(frames) / BLOCK) - 1
    return [frames[s : s + BLOCK] for s in np.linspace(0, len(frames) - BLOCK, count).astype(int)]


def clip_vector(parts: Parts, speech: Speech) -> np.ndarray | None:
    pieces = []
    if "statistics" in parts:
        counted = np.pad(speech.spoken, ((0, 0), (0, 1)), constant_values=1)
        pieces.append(np.sum([parts["statistics"](block) for block in _blocks(counted)], 0).ravel())
    if "detector" in parts:
        vowel_scores = np.concatenate([parts["detector"](block) for block in _blocks(speech.mfcc)])
        kinds = rhythm.label_frames(vowel_scores[: len(speech.mfcc)], speech.audible)
        if (found := rhythm.metrics(rhythm.intervals(kinds))) is None:
            return None
        pieces.append(np.array(list(found.values())))
    return np.concatenate(pieces, dtype=np.float32)


def _blocks(frames: np.ndarray) -> np.ndarray:
    return np.pad(frames, ((0, -len(frames) % BLOCK), (0, 0))).reshape(-1, BLOCK, frames.shape[1])
