"""The array type that every layer passes around."""

import math
from typing import Any, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def as_rows(values: Array, axis: int) -> Array:
    """Returns a tensor as a matrix of one of its axes by all the others."""
    moved = values.transpose(axis, *(i for i in range(values.ndim) if i != axis)) if axis else values
    return moved.reshape(len(moved), math.prod(moved.shape[1:]))


def row_means(values: Array) -> Array:
    # NumPy is slow to reduce a short last axis.
    return values[:, 0] if values.shape[1] == 1 else np.einsum("ij->i", values) / values.shape[1]


def finite_means(rows: Array) -> Array:
    """Returns the mean of the rows that are finite throughout, and NaN where none is."""
    finite = rows[np.isfinite(rows).all(axis=1)]
    return (
        np.asarray(finite.mean(axis=0, dtype=np.float64)) if len(finite) else np.full(rows.shape[1], np.nan)
    )


def finite_or_none(value: SupportsFloat) -> float | None:
    """Returns the value as a float, or None unless it is finite, so that results are valid JSON."""
    number = float(value)
    return number if math.isfinite(number) else None


def finite_tuple(values: Array) -> tuple[float | None, ...]:
    return tuple(map(finite_or_none, values.tolist()))
