"""The moments of a first layer's inputs from the batch normalization directly behind it.

That layer holds each unit's mean and variance, which are the inputs' own, mixed by the kernel.
"""

from collections.abc import Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.layer import FirstLayer
from tb_featimp.data.evidence.usage import Basis
from tb_featimp.data.simulation.numeric import ColumnMoments

_ROUNDS = 100
"""More would fit the noise that correlated inputs add."""
_MEAN_OVER_DEVIATION = 5.0  # The prior's width: raw columns often lie several deviations from zero.
_LAG = 0.05
"""How far a moving mean trails the weights, in the unit's deviations."""


def from_normalizer(
    layer: FirstLayer, rows: Array, mean: Array, variance: Array, others: Array
) -> Sequence[ColumnMoments] | None:
    """Fits the inputs' moments. `others` holds the units' simulated values with these inputs at zero."""
    kernel = layer.weights(rows)
    if (
        not all(np.isfinite(values).all() for values in (kernel, mean, variance, others))
        or variance.min() <= 0
    ):
        return None
    if np.allclose(variance, 1) and np.allclose(mean, 0):
        return None
    known = np.minimum(others.var(0), 0.95 * variance)
    # Normalization takes the inputs' means out of the gradient, so the slot shows their variances alone.
    squares = layer.squares(rows)
    shape = np.ones(len(rows)) if squares is None else squares.sum(1) + 1e-60
    variances = shape * np.median((variance - known) / (shape @ np.square(kernel)))
    if squares is None:
        variances = _fit_variances(variances, np.square(kernel), known, variance)
    means = _fit_means(kernel / np.sqrt(variance), (mean - others.mean(0)) / np.sqrt(variance), variances)
    basis = (
        Basis("rough scale from batch normalization", "low", is_rough=True)
        if squares is None
        else Basis(f"scale from batch normalization and {layer.state}", "high", is_rough=True)
    )
    return [
        ColumnMoments(m, d, basis) for m, d in zip(means.tolist(), np.sqrt(variances).tolist(), strict=True)
    ]


def _fit_variances(start: Array, mixing: Array, known: Array, observed: Array) -> Array:
    """Fits variances by multiplicative steps, which keep them positive and leave unseen ones alone."""
    variances = start.copy()
    for _ in range(_ROUNDS):
        predicted = known + variances @ mixing
        variances *= (mixing @ (observed / predicted**2)) / (mixing @ (1 / predicted) + 1e-60)
    return variances


def _fit_means(mixing: Array, observed: Array, variances: Array) -> Array:
    """Fits the means by ridge regression, since there may be more inputs than units."""
    prior = _MEAN_OVER_DEVIATION**2 * variances
    covariance = (mixing.T * prior) @ mixing + _LAG**2 * np.eye(len(observed))
    return np.asarray(prior * (mixing @ np.linalg.solve(covariance, observed)))
