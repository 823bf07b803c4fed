"""Taught examples, and how well a frame matches each of their poses."""

from collections import Counter

import msgspec
import numpy as np

from keras_mltsf.decoding.chains import Chains


class Templates(msgspec.Struct, frozen=True):
    """The examples of a taught build. Each is two chains: as it was signed, and mirrored.

    Attributes:
        labels, lengths: each chain's class and its number of poses.
        filler: a frame that belongs to no sign costs this share of its features' length, so a sign
            must come nearer than that. Less rejects more of what was never taught.
        crowding: distances grow with a sign's number of examples to this power, or signs with many
            would match anything.
        mirrored: the further cost of entering a mirrored chain, which settles ties.
        stay, skip: see `Chains`.
    """

    labels: tuple[int, ...]
    lengths: tuple[int, ...]
    filler: float = 0.84
    crowding: float = 0.04
    mirrored: float = 0.3
    stay: float = 0.12
    skip: float = 0.22

    def chains(self, entry_penalty: float) -> Chains:
        penalties = [entry_penalty, entry_penalty + self.mirrored] * (len(self.labels) // 2)
        return Chains(self.labels, self.lengths, penalties, self.stay, self.skip)


class Matcher:
    """From frame features to rows of scores for `Chains`. It holds nothing of a stream."""

    def __init__(self, templates: Templates, poses: np.ndarray) -> None:
        self._poses, self._filler = poses.astype(np.float32), templates.filler
        self._squares = np.square(self._poses).sum(1)
        chains = Counter(templates.labels)
        scales = [(chains[label] / 2) ** templates.crowding for label in templates.labels]
        self._scales = np.repeat(scales, templates.lengths).astype(np.float32)

    def push(self, features: np.ndarray) -> list[np.ndarray]:
        own = np.square(features).sum(1, keepdims=True)
        squares = own + self._squares - 2 * features @ self._poses.T
        distances = np.sqrt(np.maximum(squares, 0)) * self._scales
        return list(-np.concatenate([self._filler * np.sqrt(own), distances], 1))

    def flush(self) -> list[np.ndarray]:
        return []
