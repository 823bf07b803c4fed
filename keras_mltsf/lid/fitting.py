"""Training the four systems."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from keras_mltsf.errors import InputError
from keras_mltsf.layers.common import Tensor
from keras_mltsf.lid import graphs, pipeline, total_variability
from keras_mltsf.lid.audio import COEFFICIENTS, Speech
from keras_mltsf.lid.detector import Detector
from keras_mltsf.lid.graphs import Part
from keras_mltsf.lid.pipeline import BLOCK, System

BACKGROUND_COMPONENTS = 128
BACKGROUND_FRAMES = 60_000
PIECE_FRAMES = 200
MAX_PIECES = 20_000
"""An SVM's training time grows with the square of its examples."""
CNN_BATCH, CNN_EPOCHS, CNN_MIN_STEPS = 32, 5, 200


def fit(
    system: System, clips: Sequence[Speech], classes: Sequence[int], detector: Detector, seed: int
) -> dict[str, Part]:
    """The parts of a system, from clips that each have at least `BLOCK` audible frames."""
    if system == "cnn":
        return {"cnn": _fit_cnn(clips, np.array(classes), seed)}
    parts, background = {}, None
    if "rvector" in system:
        graph = functools.partial(graphs.vowel_scores, detector)
        size = sum(array.size for array in vars(detector).values())
        parts["detector"] = Part(detector.vowel_scores, graph, (BLOCK, COEFFICIENTS), size)
    if "ivector" in system:
        background, parts["statistics"] = _fit_background(clips, seed)
    # Long clips are cut up, for more examples and ones nearer in length to those to be judged.
    fitted = {name: part.fitted for name, part in parts.items()}
    examples = [
        (vector, label)
        for piece, label in _pieces(clips, classes, seed)
        if (vector := pipeline.clip_vector(fitted, piece)) is not None
    ]
    if {label for _, label in examples} != set(classes):
        raise InputError("a language has no clip with enough vowels and consonants to measure")
    vectors, labels = map(np.array, zip(*examples, strict=True))
    return parts | {"classifier": _fit_classifier(vectors, labels, background, seed)}


def _pieces(clips: Sequence[Speech], classes: Sequence[int], seed: int) -> list[tuple[Speech, int]]:
    """Each language's, up to its share of `MAX_PIECES`."""
    by_class: dict[int, list[Speech]] = {}
    for clip, label in zip(clips, classes, strict=True):
        by_class.setdefault(label, []).extend(clip.pieces(PIECE_FRAMES))
    rng, most = np.random.default_rng(seed), MAX_PIECES // len(by_class)
    return [
        (own[n], label) for label, own in by_class.items() for n in rng.permutation(len(own))[:most]
    ]


def _fit_background(clips: Sequence[Speech], seed: int) -> tuple[GaussianMixture, Part]:
    frames = np.concatenate([clip.spoken for clip in clips]).astype(float)
    background = GaussianMixture(
        BACKGROUND_COMPONENTS, covariance_type="diag", reg_covar=1e-2, tol=5e-3, random_state=seed
    ).fit(frames[:: len(frames) // BACKGROUND_FRAMES + 1])

    def statistics(x: np.ndarray) -> np.ndarray:
        return background.predict_proba(x[:, :-1]).T @ x

    graph = functools.partial(graphs.statistics, background)
    size = BACKGROUND_COMPONENTS * (2 * COEFFICIENTS + 1)
    return background, Part(statistics, graph, (BLOCK, COEFFICIENTS + 1), size)


def _fit_classifier(vectors: np.ndarray, labels: np.ndarray, background: Any, seed: int) -> Part:
    """The i-vector and the rhythm metrics, whichever there are, standardised, into RBF SVMs."""
    shape = (BACKGROUND_COMPONENTS, COEFFICIENTS + 1)
    split = shape[0] * shape[1] if background else 0

    def centred(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = x[:, :split].reshape(-1, *shape).astype(float)
        sums = totals[..., :-1] - totals[..., -1:] * background.means_
        return totals[..., -1], sums * background.precisions_cholesky_

    def features(x: np.ndarray) -> np.ndarray:
        return (
            np.c_[total_variability.posterior(loadings, *centred(x))[0], x[:, split:]]
            if split
            else x
        )

    def fitted(x: np.ndarray) -> np.ndarray:
        return np.stack([m.decision_function(scaler.transform(features(x))) for m in machines], 1)

    def graph(x: Tensor) -> Tensor:
        if split:
            vector = graphs.ivector(background, loadings, ops.reshape(x[:, :split], shape))
            x = ops.concatenate([vector, x[:, split:]], 1) if x.shape[1] > split else vector
        return graphs.svm_scores(scaler, machines, x)

    loadings = total_variability.fit_loadings(*centred(vectors), seed)[0] if split else np.zeros(0)
    scaler = StandardScaler()
    standard = scaler.fit_transform(features(vectors))
    machines = [
        SVC(gamma=0.5 / standard.shape[1], class_weight="balanced").fit(standard, labels == label)
        for label in np.unique(labels)
    ]
    size = sum(m.support_vectors_.size + m.dual_coef_.size + 1 for m in machines)
    return Part(fitted, graph, (1, vectors.shape[1]), loadings.size + 2 * standard.shape[1] + size)


def build_cnn(languages: int) -> keras.Model:
    layers = [keras.Input((BLOCK, COEFFICIENTS)), keras.layers.Reshape((BLOCK, COEFFICIENTS, 1))]
    for width in (64, 128, 256):
        convolution = keras.layers.Conv2D(width, 2, padding="same", activation="relu")
        layers += [convolution, keras.layers.MaxPool2D(), keras.layers.Dropout(0.5)]
    layers += [keras.layers.Flatten(), *(keras.layers.Dense(256, "relu") for _ in range(3))]
    return keras.Sequential([*layers, keras.layers.Dense(languages, "log_softmax")])


def _fit_cnn(clips: Sequence[Speech], classes: np.ndarray, seed: int) -> Part:
    keras.utils.set_random_seed(seed)
    rng, spoken = np.random.default_rng(seed), [clip.spoken for clip in clips]
    lengths = np.array([len(frames) for frames in spoken])
    chances = lengths / np.bincount(classes, lengths)[classes]  # every language as often

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        while True:
            chosen = rng.choice(len(clips), CNN_BATCH, p=chances / chances.sum())
            starts = rng.integers(lengths[chosen] - BLOCK + 1)
            pairs = zip(chosen, starts, strict=True)
            yield (
                np.stack([spoken[i][start : start + BLOCK] for i, start in pairs]),
                classes[chosen],
            )

    steps = max(CNN_MIN_STEPS, CNN_EPOCHS * 2 * int(lengths.sum()) // (BLOCK * CNN_BATCH))
    model = build_cnn(int(classes.max()) + 1)
    rate = keras.optimizers.schedules.CosineDecay(1e-3, steps)
    model.compile(
        keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    )
    model.fit(batches(), steps_per_epoch=steps, shuffle=False, verbose=0)
    return Part(model.predict_on_batch, model, (1, BLOCK, COEFFICIENTS), model.count_params())
