"""Cutting sound at 16 kHz into the windows that Whisper hears."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keras_mltsf.lid.audio import audible_among, decibels
from keras_mltsf.lid.log_mel import HOP, log_mel
from keras_mltsf.lid.pipeline import BLOCK
from keras_mltsf.lid.speechlike import MIN_ARTICULATION_DB, movement

WINDOW_FRAMES, LEAD_FRAMES = 600, 50
"""A window starts with silence, as Whisper does worse on one that speech fills."""
LEVEL = 0.1
"""The deviation that each window's samples are scaled to."""


class Window(NamedTuple):
    spectrogram: np.ndarray
    articulation: float
    speechlike: float


def windows(samples: np.ndarray) -> Iterator[Window]:
    """Evenly spaced, from the first sound to the last, but for those of mere noise."""
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    if len(frames) < BLOCK or not (audible := audible_among(decibels(frames))).any():
        return
    first, last = np.flatnonzero(audible)[[0, -1]]
    length = min(last + 1 - first, WINDOW_FRAMES - LEAD_FRAMES)
    count = round((last + 1 - first) / length + 0.25)
    for start in np.linspace(first, last + 1 - length, count).astype(int):
        if audible[start : start + length].sum() >= BLOCK:
            sound = frames[start : start + length].ravel()
            sound = (sound - sound.mean()) * (LEVEL / sound.std())
            padding = (LEAD_FRAMES * HOP, (WINDOW_FRAMES - LEAD_FRAMES - length) * HOP)
            spectrogram = log_mel(np.pad(sound, padding))
            window = Window(spectrogram, *movement(spectrogram[LEAD_FRAMES:][:length]))
            if window.articulation >= MIN_ARTICULATION_DB:
                yield window


def likeliest_windows(samples: np.ndarray, most: int) -> list[Window]:
    """The most speechlike of each stretch, so that the whole recording has its say."""
    found = list(windows(samples))
    stretches = (found[n * len(found) // most : (n + 1) * len(found) // most] for n in range(most))
    return [max(own, key=lambda window: window.speechlike) for own in stretches if own]
