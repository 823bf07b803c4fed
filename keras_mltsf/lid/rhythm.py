"""Vocalic and consonantal intervals, and the seven rhythm metrics of their durations."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_mltsf.lid.audio import HOP_SECONDS

VOWEL, CONSONANT, PAUSE = "V", "C", ""
METRICS = ("percent_v", "delta_v", "delta_c", "varco_v", "varco_c", "rpvi_c", "npvi_v")
MIN_FRAMES = 3
MIN_PAUSE_FRAMES = 15
"""A shorter silence is taken for the closure of a stop consonant."""


class Interval(NamedTuple):
    start: float
    end: float
    kind: str


def label_frames(vowel_scores: np.ndarray, audible: np.ndarray) -> np.ndarray:
    """`VOWEL`, `CONSONANT` or `PAUSE` for each frame, in runs of at least `MIN_FRAMES`."""
    smooth = np.convolve(np.clip(vowel_scores, -4, 4), np.ones(3), "full")[1:-1]
    kinds = np.where(audible, np.where(smooth > 0, VOWEL, CONSONANT), PAUSE)
    for start, end, kind in _runs(kinds)[1:-1]:
        if kind == PAUSE and end - start < MIN_PAUSE_FRAMES:
            kinds[start:end] = CONSONANT
    for start, end, _ in _runs(kinds):
        if end - start < MIN_FRAMES:
            kinds[start:end] = kinds[start - 1] if start else PAUSE
    return kinds


def intervals(kinds: np.ndarray) -> list[Interval]:
    return [
        Interval(round(start * HOP_SECONDS, 2), round(end * HOP_SECONDS, 2), kind)
        for start, end, kind in _runs(kinds)
    ]


def metrics(found: Sequence[Interval]) -> dict[str, float] | None:
    """In seconds or percent, with pauses left out. None without two intervals of each kind."""
    v, c = (np.array([i.end - i.start for i in found if i.kind == k]) for k in (VOWEL, CONSONANT))
    if min(len(v), len(c)) < 2:
        return None
    values = (
        100 * v.sum() / (v.sum() + c.sum()),
        v.std(),
        c.std(),
        100 * v.std() / v.mean(),
        100 * c.std() / c.mean(),
        np.abs(np.diff(c)).mean(),
        100 * np.mean(np.abs(np.diff(v)) / ((v[1:] + v[:-1]) / 2)),
    )
    return dict(zip(METRICS, map(float, values), strict=True))


def _runs(kinds: np.ndarray) -> list[tuple[int, int, str]]:
    edges = [0, *(np.flatnonzero(kinds[1:] != kinds[:-1]) + 1).tolist(), len(kinds)]
    return [(a, b, str(kinds[a])) for a, b in itertools.pairwise(edges) if a < b]
