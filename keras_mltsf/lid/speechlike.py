"""How much a spectrogram moves as speech does, and not as music or noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from keras_mltsf.lid.log_mel import DECIBELS

TELEPHONE_BANDS = slice(3, 60)
MIN_ARTICULATION_DB = 1.4
"""Noise stays below this, however its loudness varies."""
MONOTONE_DB = 4.5
"""Music of several instruments stays below this."""
NOTE_FRAMES, NOTE_WEIGHT = 30, 8.0
STEADY_FRAMES, MAX_STEADINESS = 4, 0.85
"""A voice's pitch wanders, and stays under 0.7. A ringtone's quick notes are over 0.9."""
LIKELY, SURELY = 1.9, 3.2


class Movement(NamedTuple):
    """Of a spectrogram.

    Attributes:
        articulation: decibels that its broad shape changes by, at the pace of syllables.
        speechlike: that, less its notes: about 4 for clear speech and mostly under 2 for music.
    """

    articulation: float
    speechlike: float


def movement(spectrogram: np.ndarray) -> Movement:
    levels = DECIBELS * spectrogram[:, TELEPHONE_BANDS]
    total = 10 * np.log10((10 ** (levels / 10)).sum(1))
    loud, levels = total > np.percentile(total, 99) - 20, np.maximum(levels, levels.max() - 50)
    articulation, peaks = _articulation(levels, loud), levels - uniform_filter1d(levels, 7, 1)
    if _is_steady(peaks, loud):
        return Movement(articulation, -np.inf)
    held_notes = _cosine(*_pairs(peaks, loud, NOTE_FRAMES))
    return Movement(articulation, articulation - NOTE_WEIGHT * float(held_notes))


def are_speech(likenesses: Sequence[float]) -> list[bool]:
    """Of a recording's windows. In a long piece of music, a few are bound to seem like speech."""
    mostly = 2 * sum(likeness > LIKELY for likeness in likenesses) > len(likenesses)
    return [likeness > (LIKELY if mostly else SURELY) for likeness in likenesses]


def _articulation(levels: np.ndarray, loud: np.ndarray) -> float:
    change = uniform_filter1d(levels, 7, 0) - uniform_filter1d(levels, 40, 0)
    shape = uniform_filter1d(change - change.mean(1, keepdims=True), 5, 1)
    return float(np.sqrt(np.mean(shape[loud] ** 2)))


def _is_steady(peaks: np.ndarray, loud: np.ndarray) -> bool:
    alike = _cosine(*_pairs(peaks, loud, STEADY_FRAMES), axis=1)
    return 2 * (alike > MAX_STEADINESS).sum() > len(alike)


def _pairs(peaks: np.ndarray, loud: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The fine peaks of loud frames, and of the loud frames so much later."""
    both = loud[:-lag] & loud[lag:]
    return peaks[:-lag][both], peaks[lag:][both]


def _cosine(a: np.ndarray, b: np.ndarray, axis: int | None = None) -> np.ndarray:
    return (a * b).sum(axis) / np.sqrt((a**2).sum(axis) * (b**2).sum(axis) + 1e-9)
