"""The voices that a system was trained on, and whether a recording is like any of them."""

from collections.abc import Sequence

import msgspec
import numpy as np

from keras_mltsf.lid.audio import Speech

PIECE_FRAMES = 400
PRIOR_PIECES, PRIOR_DEVIATION = 10, 0.2
"""So many imagined pieces steady the covariance of a few real ones."""
FAMILIAR_SHARE = 0.98
RADII = (5.0, 8.0)
"""The least and the most, as a few clips say little of how far their voice strays."""
FOLDS = 5


class Voices(msgspec.Struct, frozen=True):
    """A voice is familiar if `|features @ whitening - centre| <= radius` for some centre."""

    whitening: list[list[float]]
    centres: list[list[float]]
    radius: float

    def include(self, speech: Speech) -> bool:
        found = _distances(features(speech)[None], np.array(self.whitening), np.array(self.centres))
        return bool(found[0] <= self.radius)

    @classmethod
    def fit(cls, voices: Sequence[Sequence[Speech]]) -> "Voices":
        """From each voice's clips. The radius takes in nearly all pieces, each when held out."""
        pieces = [
            np.array([features(piece) for clip in clips for piece in clip.pieces(PIECE_FRAMES)])
            for clips in voices
        ]
        distances = []
        for fold in range(FOLDS):
            unseen = [np.arange(len(own)) * FOLDS // len(own) == fold for own in pieces]
            unseen = [mask & (len(mask) > 1) for mask in unseen]
            pairs = list(zip(pieces, unseen, strict=True))
            fitted = _fit([own[~mask] for own, mask in pairs])
            distances += _distances(np.vstack([own[mask] for own, mask in pairs]), *fitted).tolist()
        whitening, centres = _fit(pieces)
        radius = np.clip(np.quantile(distances or [0], FAMILIAR_SHARE), *RADII)
        return cls(whitening.tolist(), centres.tolist(), float(radius))


def features(speech: Speech) -> np.ndarray:
    """What standardising hides: the MFCCs' means, but for loudness, and their log-deviations."""
    mfcc = speech.spoken * speech.spread + speech.mean
    return np.r_[mfcc.mean(0)[1:], np.log(mfcc.std(0) + 1e-3)]


def _fit(pieces: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The whitening of the spread within voices, and each voice's whitened mean."""
    offsets = np.vstack([own - own.mean(0) for own in pieces])
    prior = PRIOR_PIECES * PRIOR_DEVIATION**2 * np.eye(offsets.shape[1])
    covariance = (offsets.T @ offsets + prior) / (len(offsets) - len(pieces) + PRIOR_PIECES)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    return whitening, np.array([own.mean(0) for own in pieces]) @ whitening


def _distances(rows: np.ndarray, whitening: np.ndarray, centres: np.ndarray) -> np.ndarray:
    whitened = rows @ whitening
    return np.min([np.linalg.norm(whitened - centre, axis=1) for centre in centres], 0)
