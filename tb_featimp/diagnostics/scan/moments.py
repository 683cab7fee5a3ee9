"""Sums over a set of values, from which the statistics follow and which merge without loss."""

import math
from typing import NamedTuple

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.results.statistics import Statistics

MAX_CANCELLATION = 1e-3
"""A scatter that is a smaller share than this of the squares it came from is worked out again."""


class Moments(NamedTuple):
    """All but `size` are of the finite values."""

    size: int = 0
    finite: int = 0
    zeros: int = 0
    mean: float = 0.0
    scatter: float = 0.0
    """Sum of squared distances from the mean, which unlike a sum of squares survives a large mean."""
    low: float = math.inf
    high: float = -math.inf
    sum_abs: float = 0.0
    max_row_square: float = 0.0

    def merged(self, other: "Moments") -> "Moments":
        if not (self.finite and other.finite):
            return (self if self.finite else other)._replace(size=self.size + other.size)
        finite = self.finite + other.finite
        gap, share = other.mean - self.mean, other.finite / finite
        return Moments(
            self.size + other.size,
            finite,
            self.zeros + other.zeros,
            self.mean + gap * share,
            self.scatter + other.scatter + gap * gap * self.finite * share,
            min(self.low, other.low),
            max(self.high, other.high),
            self.sum_abs + other.sum_abs,
            max(self.max_row_square, other.max_row_square),
        )

    def statistics(self) -> Statistics:
        if not self.finite:
            return Statistics(self.size, self.size, None, None, None, None, None, None, None, None)
        return Statistics(
            count=self.size,
            non_finite=self.size - self.finite,
            mean=finite_or_none(self.mean),
            std=finite_or_none(math.sqrt(self.scatter / self.finite)),
            min=self.low,
            max=self.high,
            mean_abs=finite_or_none(self.sum_abs / self.finite),
            l2=finite_or_none(math.sqrt(self.scatter + self.finite * self.mean * self.mean)),
            max_row_norm=finite_or_none(math.sqrt(self.max_row_square)),
            zero_share=self.zeros / self.finite,
        )


@np.errstate(all="ignore")
def moments_of(stack: Array) -> list[Moments]:
    """Returns the moments of each matrix in a [matrices, rows, width] stack that is not empty, in float64."""
    flat = stack.reshape(len(stack), -1)
    size = flat.shape[1]
    low, high, zeros = flat.min(axis=1), flat.max(axis=1), _count(flat == 0)
    values = flat.astype(np.float64)
    finite, bad = np.full(len(flat), size), None
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        bad = ~np.isfinite(values)
        finite -= _count(bad)
        low, high = np.where(bad, np.inf, values).min(axis=1), np.where(bad, -np.inf, values).max(axis=1)
        values[bad] = 0

    # einsum rather than a matrix product, which would start BLAS threads inside each of ours.
    rows = values.reshape(stack.shape)
    row_squares = np.einsum("mrw,mrw->mr", rows, rows)
    squares, max_row_square = row_squares.sum(axis=1), row_squares.max(axis=1)
    mean = np.minimum(np.maximum(np.einsum("mv->m", values) / finite, low), high)
    # One buffer serves throughout: a second would be paged in afresh for every chunk.
    sum_abs = np.einsum("mv->m", np.abs(values, out=values))
    scatter = squares - finite * mean * mean
    if not (scatter >= squares * MAX_CANCELLATION).all():
        np.subtract(flat, mean[:, None], out=values, dtype=np.float64)
        if bad is not None:
            values[bad] = 0
        scatter = np.einsum("mv,mv->m", values, values)
    columns = (finite, zeros, mean, scatter, low, high, sum_abs, max_row_square)
    return [Moments(size, *row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _count(flags: Array) -> Array:
    # Counting along an axis is ten times slower than counting a whole array.
    return np.array([np.count_nonzero(row) for row in flags])


def working_type(dtype: "np.dtype[np.generic]") -> type[np.float32] | type[np.float64]:
    """Returns the narrower float that holds values of this type."""
    return np.float32 if dtype.itemsize <= 2 or dtype == np.float32 else np.float64
