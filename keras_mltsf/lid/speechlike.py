"""How much a spectrogram moves as speech does, and not as music or noise."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from keras_mltsf.lid.log_mel import DECIBELS

TELEPHONE_BANDS = slice(3, 60)
MIN_ARTICULATION_DB = 1.4
"""Noise stays below this, however its loudness varies."""
NOTE_FRAMES, NOTE_WEIGHT = 30, 8.0
LIKELY, SURELY = 1.9, 3.2


def speechlike(spectrogram: np.ndarray) -> float | None:
    """About 4 for clear speech and mostly under 2 for music. None for what is surely no speech."""
    levels = DECIBELS * spectrogram[:, TELEPHONE_BANDS]
    total = 10 * np.log10((10 ** (levels / 10)).sum(1))
    loud, levels = total > np.percentile(total, 99) - 20, np.maximum(levels, levels.max() - 50)
    if (articulation := _articulation(levels, loud)) < MIN_ARTICULATION_DB:
        return None
    return articulation - NOTE_WEIGHT * _held_notes(levels, loud)


def are_speech(likenesses: Sequence[float]) -> list[bool]:
    """Of a recording's windows. In a long piece of music, a few are bound to seem like speech."""
    mostly = 2 * sum(likeness > LIKELY for likeness in likenesses) > len(likenesses)
    return [likeness > (LIKELY if mostly else SURELY) for likeness in likenesses]


def _articulation(levels: np.ndarray, loud: np.ndarray) -> float:
    """How many decibels the spectrum's broad shape changes by, at the pace of syllables."""
    change = uniform_filter1d(levels, 7, 0) - uniform_filter1d(levels, 40, 0)
    shape = uniform_filter1d(change - change.mean(1, keepdims=True), 5, 1)
    return float(np.sqrt(np.mean(shape[loud] ** 2)))


def _held_notes(levels: np.ndarray, loud: np.ndarray) -> float:
    """The correlation of the spectrum's fine peaks with those `NOTE_FRAMES` later."""
    peaks = levels - uniform_filter1d(levels, 7, 1)
    both = loud[:-NOTE_FRAMES] & loud[NOTE_FRAMES:]
    now, later = peaks[:-NOTE_FRAMES][both], peaks[NOTE_FRAMES:][both]
    return float((now * later).sum() / np.sqrt((now**2).sum() * (later**2).sum() + 1e-9))
