"""What every operation of the neutral network has in common.

Every value has the batch as its first axis; one that is the same for all rows has a batch of 1.
Axes and shapes in an operation's fields leave the batch out. Lists of varying length are padded with
`ABSENT` (integers), None (strings) or NaN (numbers), and a negative id selects no category.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Protocol, TypeAlias

import numpy as np

from tb_featimp.arrays import Array

ABSENT = np.iinfo(np.int64).min

DType = Literal["float", "int", "string"]
Word: TypeAlias = str | int
Shape: TypeAlias = tuple[int | None, ...]

NUMPY_TYPES: dict[DType, type] = {"float": np.float32, "int": np.int64, "string": object}


class WeightSource(Protocol):
    """The variables of one checkpoint, as float32."""

    def read(self, key: str) -> Array: ...

    def gather(self, key: str, rows: Array) -> Array: ...

    def shape(self, key: str) -> tuple[int, ...]: ...


class _NoWeights:
    def read(self, key: str) -> Array:
        raise KeyError(key)

    def gather(self, key: str, rows: Array) -> Array:
        raise KeyError(key)

    def shape(self, key: str) -> tuple[int, ...]:
        raise KeyError(key)


NO_WEIGHTS: WeightSource = _NoWeights()
"""Serves for running operations that use no variables."""


class Op(ABC):
    """A pure function of its inputs and the weights, applied to each row on its own."""

    elementwise: ClassVar[bool] = False
    """Each output value depends only on the input values in the same place."""
    rearranges: ClassVar[bool] = False
    """The output holds the input values themselves, in other places."""

    @abstractmethod
    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array: ...


def aligned(values: Sequence[Array]) -> list[Array]:
    """Gives the values one rank, so that they broadcast by their last axes while batches stay first."""
    rank = max(value.ndim for value in values)
    return [value.reshape(len(value), *[1] * (rank - value.ndim), *value.shape[1:]) for value in values]


def with_batch(axis: int) -> int:
    return axis + 1 if axis >= 0 else axis


def present(values: Array) -> Array:
    """Marks where a padded list holds a value."""
    if values.dtype == object:
        return np.asarray(np.not_equal(values, np.array(None)), bool)
    return np.asarray(~np.isnan(values) if values.dtype.kind == "f" else values != ABSENT)


def blanked(values: Array, kept: Array) -> Array:
    """Returns the values, with the mark for no value wherever `kept` is false."""
    mark = {"O": None, "f": np.float32("nan")}.get(values.dtype.kind, np.int64(ABSENT))
    return np.where(kept, values, np.array(mark))
