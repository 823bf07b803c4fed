"""Random changes to a training clip's timing."""

import numpy as np

from keras_mltsf.settings import Augmentation

LONGEST_STALL = 4
"""Frames that one stall hides, by showing the frame before them instead."""


def scaled_length(frames: int, augment: Augmentation, draw: float) -> int:
    """A clip's length after time augmentation. `draw` runs from -1, fastest, to 1, slowest."""
    frames += int(frames * augment.repeat_and_drop)
    frames -= int(frames * augment.repeat_and_drop)
    return max(1, round(frames * (1 + draw * augment.speed)))


def frame_order(
    frames: int, length: int, augment: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """Which of a clip's frames to show, `length` of them in time order."""
    order = np.arange(frames)
    if augment.repeat_and_drop:
        repeated = rng.choice(frames, int(frames * augment.repeat_and_drop), replace=False)
        order = np.sort(np.concatenate([order, repeated]))
        dropped = rng.choice(len(order), int(len(order) * augment.repeat_and_drop), replace=False)
        order = np.delete(order, dropped)
    order = order[((np.arange(length) + rng.random()) * len(order) / length).astype(int)]
    if augment.stall:
        stalls = rng.poisson(augment.stall * length / ((1 + LONGEST_STALL) / 2))
        for start in np.sort(rng.integers(length, size=stalls)):
            order[start : start + 1 + rng.integers(1, LONGEST_STALL + 1)] = order[start]
    return order
