"""Telling vowels from consonants with one Gaussian mixture for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.special

from keras_mltsf.errors import InputError
from keras_mltsf.files import atomic_file
from keras_mltsf.formats import VERSIONS, check_version
from keras_mltsf.lid.audio import COEFFICIENTS, Speech
from keras_mltsf.lid.rhythm import CONSONANT, VOWEL

SHIPPED = Path(__file__).parent / "detector.safetensors"
COMPONENTS = 13
MAX_FRAMES = 100_000


@dataclass(frozen=True)
class Detector:
    """The components of the vowels' mixture, then the consonants'.

    A component's log-density is `bias - |x @ whitening - centre|^2 / 2`.

    Attributes:
        whitening: (13, components, 13).
        centres: (components, 13).
        biases: (components,), with the mixture weights and each kind's share of the frames.
    """

    whitening: np.ndarray
    centres: np.ndarray
    biases: np.ndarray

    def vowel_scores(self, mfcc: np.ndarray) -> np.ndarray:
        """Each frame's log-odds of being a vowel."""
        distances = ((np.tensordot(mfcc, self.whitening, 1) - self.centres) ** 2).sum(-1)
        kinds = scipy.special.logsumexp(
            (self.biases - distances / 2).reshape(-1, 2, COMPONENTS), -1
        )
        return kinds[:, 0] - kinds[:, 1]

    @classmethod
    def fit(cls, recordings: Iterable[tuple[Speech, np.ndarray]]) -> "Detector":
        """Learns from recordings, each with its frames' kinds."""
        from sklearn.mixture import GaussianMixture

        pairs = [(speech.spoken, kinds[speech.audible]) for speech, kinds in recordings]
        mfcc, kinds = (np.concatenate(values) for values in zip(*pairs, strict=True))
        whitening, centres, biases = [], [], []
        for kind, name in ((VOWEL, "vowels"), (CONSONANT, "consonants")):
            own = mfcc[kinds == kind].astype(float)
            if len(own) < COMPONENTS * COEFFICIENTS:
                raise InputError(
                    f"only {len(own)} frames are {name}; check --vowels, or add recordings"
                )
            mixture = GaussianMixture(COMPONENTS, reg_covar=1e-3, random_state=0)
            roots = mixture.fit(own[:: len(own) // MAX_FRAMES + 1]).precisions_cholesky_
            whitening.append(roots.transpose(1, 0, 2))
            centres.append(np.einsum("ki,kij->kj", mixture.means_, roots))
            biases.append(
                np.log(mixture.weights_ * len(own) / len(mfcc)) + np.linalg.slogdet(roots)[1]
            )
        arrays = np.concatenate(whitening, 1), np.concatenate(centres), np.concatenate(biases)
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def save(self, path: Path) -> None:
        with atomic_file(path) as partial:
            partial.write_bytes(
                safetensors.numpy.save(
                    vars(self) | {"format_version": np.array(VERSIONS["detector"])}
                )
            )

    @classmethod
    def load(cls, path: Path | None = None) -> "Detector":
        """By default the one that ships, trained on Russian read speech."""
        try:
            arrays = safetensors.numpy.load_file(path or SHIPPED)
            check_version("detector", int(arrays.pop("format_version")), path)
            return cls(**arrays)
        except (safetensors.SafetensorError, OSError, KeyError, TypeError):
            raise InputError(f"{path}: not a detector made by `mltsf lid detector`") from None
