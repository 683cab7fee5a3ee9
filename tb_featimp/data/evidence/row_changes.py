"""What lookups leave in a table's own weights: changes between checkpoints, and rows unlike fresh ones."""

import math
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array

_KERAS_BOUND = 0.05  # Keras draws a table uniformly within this by default.
_TRUNCATED_DEVIATION = 0.8796  # Of a standard normal cut off at ±2.
_FEWEST_FRESH_VALUES = 256  # With fewer, their deviation is too uncertain to name an initializer.


@dataclass(frozen=True)
class Shrinkage:
    """What weight decay does to a row that is never looked up."""

    factor: float = 1.0
    tolerance: float = 0.0
    """Relative to the row's norm: the rounding errors of many small steps."""

    def movement(self, before: Array, after: Array) -> Array:
        """Returns each row's squared change beyond that, which is zero for a row left alone."""
        change = squared_norms(after - np.float32(self.factor) * before)
        slack = self.tolerance**2 * squared_norms(before) if self.tolerance else 0
        # Keras's Ftrl sets a row that was never looked up to zero.
        return np.where((change > slack) & after.any(1), change, 0)


def find_shrinkage(before: Array, after: Array) -> Shrinkage:
    """Finds weight decay from rows at two checkpoints: those left alone shrink alike and keep course."""
    usable = np.isfinite(after).all(1) & (squared_norms(before) > 0)
    before, after = before[usable].astype(np.float64), after[usable].astype(np.float64)
    if not len(before) or (before == after).all(1).any():
        return Shrinkage()
    sizes = squared_norms(before)
    factors = np.einsum("rd,rd->r", before, after) / sizes
    slack = _rounding(factors)
    straight = squared_norms(after - factors[:, None] * before) < slack**2 * sizes
    if not straight.any():
        return Shrinkage()
    candidates = np.sort(factors[straight])
    reach = _rounding(candidates)
    company = candidates.searchsorted(candidates + reach) - candidates.searchsorted(candidates - reach)
    # A few trained rows keep their direction by chance, and in one or two dimensions many do.
    if company.max() < (max(3, 0.05 * len(before)) if before.shape[1] < 3 else 0.01 * len(before)):
        return Shrinkage()
    best = company.argmax()
    return Shrinkage(float(candidates[best]), float(2 * reach[best]))


def squared_norms(rows: Array) -> Array:
    return np.asarray(np.einsum("rd,rd->r", rows, rows))


def _rounding(factors: Array) -> Array:
    """Returns the error to allow, which is large as each step of decay is a few float32 steps wide."""
    return np.asarray(np.maximum(np.minimum(0.1 * (1 - factors), 3e-4 * factors), 0))


def is_penalised(weights: Array, squares: Array, *, summed: bool) -> bool:
    """Says whether a penalty on the weights gave gradients even to rows that nothing looked up.

    Such a row's squared gradients follow its squared weights, until an adaptive step drives it to zero.
    """
    weights, squares = weights.astype(np.float64), squares.astype(np.float64)
    if weights.shape[1] < 3:
        return False
    fit = np.einsum("rd,rd->r", weights**2, squares) / np.sqrt(
        squared_norms(weights**2) * squared_norms(squares)
    )
    norms = np.sqrt(squared_norms(weights))
    collapsed = (norms > 0) & ((norms < 0.02 * np.quantile(norms, 0.9)) | (norms < 1e-4))
    suspects = np.count_nonzero((fit > 0.9999) | (collapsed & (not summed)))
    return bool(suspects >= max(4, 0.05 * len(weights)))


def fresh_bound(rows: Array) -> float | None:
    """Returns the largest value that an initializer gives, if most of these rows are as it left them."""
    width = rows.shape[1]
    usual = [
        (0.0, 0.0),  # Linear weights.
        (_KERAS_BOUND, _KERAS_BOUND / math.sqrt(3)),
        (2 / math.sqrt(width), _TRUNCATED_DEVIATION / math.sqrt(width)),  # Feature columns.
    ]
    for bound, deviation in usual:
        fresh = rows[np.abs(rows).max(1) <= bound]
        enough = (
            len(fresh) >= len(rows) / 2 and fresh.size >= _FEWEST_FRESH_VALUES if bound else len(fresh) > 0
        )
        if enough and math.isclose(fresh.std(), deviation, rel_tol=0.07):
            return bound
    return None
