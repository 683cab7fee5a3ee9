"""The array type that every layer passes around."""

import math
from typing import Any, SupportsFloat, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def as_rows(values: Array, axis: int) -> Array:
    """Returns a tensor as a matrix of one of its axes by all the others."""
    moved = values.transpose(axis, *(i for i in range(values.ndim) if i != axis)) if axis else values
    return moved.reshape(len(moved), math.prod(moved.shape[1:]))


def finite_or_none(value: SupportsFloat) -> float | None:
    """Results hold None, never NaN or an infinity, so that they are valid JSON."""
    number = float(value)
    return number if math.isfinite(number) else None
