"""The i-vector model: a clip's component means are the background's plus T w, with w ~ N(0, I)."""

import numpy as np

RANK = 10
ITERATIONS = 15


def posterior(
    loadings: np.ndarray, counts: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each clip's i-vector and its covariance, and the log-likelihood up to a constant.

    Args:
        loadings: T, (components, 13, rank), in units of each component's deviation.
        counts: (clips, components) frames.
        sums: (clips, components, 13) of frames, standardised by their component.
    """
    precision = np.eye(RANK) + np.tensordot(counts, loadings.transpose(0, 2, 1) @ loadings, 1)
    covariance, projected = np.linalg.inv(precision), np.tensordot(sums, loadings, 2)
    means = np.einsum("uij,uj->ui", covariance, projected)
    return (
        means,
        covariance,
        float((means * projected).sum() - np.linalg.slogdet(precision)[1].sum()) / 2,
    )


def fit_loadings(counts: np.ndarray, sums: np.ndarray, seed: int) -> tuple[np.ndarray, list[float]]:
    """T by expectation-maximisation, and the log-likelihood before each iteration."""
    loadings = np.random.default_rng(seed).normal(0, 0.05, (*sums.shape[1:], RANK))
    objective = []
    for _ in range(ITERATIONS):
        means, covariance, likelihood = posterior(loadings, counts, sums)
        objective.append(likelihood)
        second = covariance + means[:, :, None] * means[:, None, :]
        weighted = np.tensordot(counts.T, second, 1) + 1e-9 * np.eye(RANK)  # for unused components
        loadings = np.tensordot(sums, means, (0, 0)) @ np.linalg.inv(weighted)
        # Folding the vectors' spread into T keeps their prior standard and speeds convergence.
        loadings = loadings @ np.linalg.cholesky(second.mean(0))
    return loadings, objective
