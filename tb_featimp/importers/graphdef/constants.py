"""Reads the constant inputs of an operation as the types that it takes.

A value that is not a constant raises `UnsupportedError`, and a constant of another type `MalformedError`.
"""

from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.values import GraphValue, Known, Size

MAX_LISTED = 1 << 16
"""A longer list of axes, sizes or positions is data, which is cheaper to leave to TensorFlow."""


def known(value: GraphValue) -> Array:
    if not isinstance(value, Known):
        raise UnsupportedError
    return value.value


def scalar(value: GraphValue, kind: Any = str | int | float) -> Any:
    """Returns a constant that holds one value of this type."""
    array = known(value)
    if array.size != 1 or not isinstance(array.item(), kind):
        raise MalformedError("a constant is not one value of the type that its operation takes")
    return array.item()


def size_list(value: GraphValue) -> list[Size | int]:
    """Returns a constant shape or index, in which a size may be known only at run time."""
    array = known(value)
    if array.size > MAX_LISTED:
        raise UnsupportedError
    sizes: list[Size | int] = array.ravel().tolist()
    if not all(isinstance(size, Size) or type(size) is int for size in sizes):
        raise MalformedError("a shape or index holds something other than integers")
    return sizes


def integers(value: GraphValue) -> list[int]:
    """Returns a short constant, such as a list of axes."""
    sizes = size_list(value)
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) < len(sizes):
        raise CrossesRowsError
    return numbers


def integer(value: GraphValue) -> int:
    numbers = integers(value)
    if len(numbers) != 1:
        raise MalformedError("a constant is not one integer")
    return numbers[0]


def wrapped(axis: int, rank: int) -> int:
    """Returns an axis counted from the front."""
    if not -rank <= axis < rank:
        raise MalformedError(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def broadcast(value: GraphValue, shape: list[Size | int]) -> Array:
    """Returns a constant spread over a shape, in which a size that is not known counts as one."""
    array = known(value)
    if isinstance(value, Known) and value.is_symbolic:
        raise CrossesRowsError
    try:
        return np.broadcast_to(array, [1 if isinstance(size, Size) else size for size in shape])
    except ValueError as error:
        raise MalformedError("a constant does not fit the shape that it is to fill") from error
