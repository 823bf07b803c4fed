"""The fitted mixtures, i-vector extractor and SVM as tensor functions that convert to TFLite."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.lid.detector import COMPONENTS, Detector
from keras_mltsf.lid.total_variability import RANK


@dataclass(frozen=True)
class Part:
    """A stage of a system that becomes a TFLite file.

    Attributes:
        fitted: the part as it was trained, on arrays.
        graph: the same function on tensors of the shape `shape`.
    """

    fitted: Callable[[np.ndarray], np.ndarray]
    graph: Callable[[Tensor], Tensor]
    shape: tuple[int, ...]
    parameters: int


def _f(array: Any) -> Tensor:
    return ops.convert_to_tensor(np.asarray(array, np.float32))


def vowel_scores(detector: Detector, x: Tensor) -> Tensor:
    whitened = ops.matmul(x, _f(detector.whitening.reshape(x.shape[1], -1))) - _f(
        detector.centres.ravel()
    )
    distances = ops.sum(ops.reshape(ops.square(whitened), (x.shape[0], 2 * COMPONENTS, -1)), -1)
    densities = ops.reshape(_f(detector.biases) - distances / 2, (-1, 2, COMPONENTS))
    peak = ops.max(densities, -1)
    kinds = peak + ops.log(ops.sum(ops.exp(densities - peak[:, :, None]), -1))
    return kinds[:, 0] - kinds[:, 1]


def statistics(background: Any, x: Tensor) -> Tensor:
    precisions, means = background.precisions_, background.means_
    bias = np.log(background.weights_) + (np.log(precisions) - means**2 * precisions).sum(1) / 2
    powers = ops.concatenate([x[:, :-1], ops.square(x[:, :-1])], 1)
    shares = ops.softmax(
        ops.matmul(powers, _f(np.c_[means * precisions, -precisions / 2].T)) + _f(bias)
    )
    return ops.matmul(ops.transpose(shares), x)


def ivector(background: Any, loadings: np.ndarray, totals: Tensor) -> Tensor:
    """From (components, 14) statistics to (1, rank)."""
    counts = totals[:, -1:]
    sums = (totals[:, :-1] - counts * _f(background.means_)) * _f(background.precisions_cholesky_)
    squares = (loadings.transpose(0, 2, 1) @ loadings).reshape(len(loadings), -1)
    precision = ops.reshape(ops.matmul(ops.transpose(counts), _f(squares)), (RANK, RANK)) + _f(
        np.eye(RANK)
    )
    projected = ops.matmul(ops.reshape(sums, (1, -1)), _f(loadings.reshape(-1, RANK)))
    # TFLite has no solver. Gauss-Jordan needs no pivoting, as the matrix is positive definite.
    system = ops.concatenate([precision, ops.transpose(projected)], 1)
    for n in range(RANK):
        pivot_row = system[n : n + 1] / system[n : n + 1, n : n + 1]
        system -= (system[:, n : n + 1] - _f(np.eye(RANK)[:, n : n + 1])) * pivot_row
    return ops.transpose(system[:, RANK:])


def svm_scores(scaler: Any, machines: list[Any], x: Tensor) -> Tensor:
    x, scores = (x - _f(scaler.mean_)) / _f(scaler.scale_), []
    for machine in machines:
        vectors = machine.support_vectors_
        products = ops.matmul(x, _f(2 * vectors.T)) - _f((vectors**2).sum(1))
        kernel = ops.exp(machine.gamma * (products - ops.sum(ops.square(x))))
        scores.append(ops.matmul(kernel, _f(machine.dual_coef_.T)) + _f(machine.intercept_))
    return ops.concatenate(scores, 1)
