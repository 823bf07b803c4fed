"""Examples of signs, and how well a frame matches each of their poses."""

from collections import Counter

import msgspec
import numpy as np

from keras_mltsf.data.vocabulary import BLANK
from keras_mltsf.decoding.chains import Chains

POSE_TYPE = "<f2"


class Templates(msgspec.Struct, frozen=True):
    """The examples that a recogniser matches. Each is two chains: as signed, and mirrored.

    The costs were chosen on dev sets of three sign languages.

    Attributes:
        labels, lengths: each chain's class and its number of poses.
        poses: the landmark features of them all, as float16. A build keeps them in a file.
        entry, stay, skip: see `Chains`.
        mirrored: the further cost of entering a mirrored chain, which settles ties.
        filler: a frame that belongs to no sign costs this share of its features' length, so a sign
            must come nearer than that. Less rejects more of what was never taught.
        crowding: distances grow with a sign's number of examples to this power, or signs with many
            would match anything.
        gloss_weight, sign_weight, blank_weight: if there is a network too, the weights of its
            log-probabilities: of the gloss among all glosses, of there being a sign, and of none.
    """

    labels: tuple[int, ...] = ()
    lengths: tuple[int, ...] = ()
    poses: bytes = b""
    entry: float = 11.0
    stay: float = 0.12
    skip: float = 0.22
    mirrored: float = 0.3
    filler: float = 0.84
    crowding: float = 0.04
    gloss_weight: float = 0.0
    sign_weight: float = 0.0
    blank_weight: float = 0.0

    def pose_array(self) -> np.ndarray:
        """(poses, features)."""
        return np.frombuffer(self.poses, POSE_TYPE).reshape(sum(self.lengths), -1)

    def chains(self) -> Chains:
        penalties = [self.entry, self.entry + self.mirrored] * (len(self.labels) // 2)
        return Chains(self.labels, self.lengths, penalties, self.stay, self.skip)


class Matcher:
    """From frame features to rows of scores for `Chains`. It holds nothing of a stream."""

    def __init__(self, templates: Templates) -> None:
        self._templates, self._poses = templates, templates.pose_array().astype(np.float32)
        self._squares = np.square(self._poses).sum(1)
        chains = Counter(templates.labels)
        scales = [(chains[label] / 2) ** templates.crowding for label in templates.labels]
        self._scales = np.repeat(scales, templates.lengths).astype(np.float32)
        self._owners = np.repeat(templates.labels, templates.lengths)

    def __call__(self, features: np.ndarray, log_probs: np.ndarray | None = None) -> np.ndarray:
        """Takes frames whose last features are those of the poses, and a network's row for each."""
        features = features[:, -self._poses.shape[1] :]
        own = np.square(features).sum(1, keepdims=True)
        squares = own + self._squares - 2 * features @ self._poses.T
        distances = np.sqrt(np.maximum(squares, 0)) * self._scales
        rows = -np.concatenate([self._templates.filler * np.sqrt(own), distances], 1)
        if log_probs is not None:
            rows += self._weighted(log_probs)[:, np.r_[BLANK, self._owners]]
        return rows

    def _weighted(self, log_probs: np.ndarray) -> np.ndarray:
        templates, sign = self._templates, np.logaddexp.reduce(log_probs[:, 1:], 1, keepdims=True)
        weighted = templates.gloss_weight * (log_probs - sign) + templates.sign_weight * sign
        weighted[:, BLANK] = templates.blank_weight * log_probs[:, BLANK]
        return weighted
