"""Operations that multiply their input by a kernel."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array, as_rows
from tb_featimp.network.ops.base import Op, WeightSource

_LONG_ROW = 2048  # From about here on, a row's values cost more than starting the loop.


@dataclass(frozen=True)
class Linear(Op):
    """Multiplies its input by a kernel. A *row* of the kernel is one position along its input axis."""

    kernel: str

    @property
    @abstractmethod
    def axes(self) -> tuple[int, int]:
        """Returns the axis of the input and the axis of the kernel whose positions go together."""


@dataclass(frozen=True)
class Dense(Linear):
    """Contracts the input's last axis with one axis of the kernel, whose other axes are the units."""

    bias: str | None = None
    axis: int = 0
    """The kernel's input axis: 0 for [inputs, units], and 1 for [units, inputs]."""

    @property
    def axes(self) -> tuple[int, int]:
        return -1, self.axis

    def units(self, weights: WeightSource) -> int:
        return math.prod(size for i, size in enumerate(weights.shape(self.kernel)) if i != self.axis)

    def matrix(self, weights: WeightSource) -> Array:
        """Returns the kernel as [inputs, units]."""
        return as_rows(weights.read(self.kernel), self.axis)

    def rows(self, weights: WeightSource, rows: Array) -> Array:
        """Returns some rows of that matrix, without loading a large kernel where it can be helped."""
        return self.matrix(weights)[rows] if self.axis else weights.gather(self.kernel, rows)

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        values, matrix = inputs[0].astype(np.float32, copy=False), self.matrix(weights)
        # One product over all tokens is far faster than NumPy's loop of one for each row.
        result: Array = values.reshape(math.prod(values.shape[:-1]), values.shape[-1]) @ matrix
        if self.bias:
            _add_to_rows(result, weights.read(self.bias).ravel())
        return result.reshape(*values.shape[:-1], matrix.shape[1])


@dataclass(frozen=True)
class Einsum(Linear):
    """Applies any equation of a row and a kernel: "td,tdu->tu" gives each token a layer of its own."""

    equation: str

    @property
    def axes(self) -> tuple[int, int]:
        """Pairs the outermost axes that the two share, since that is where features are stacked."""
        row, kernel = self.equation.partition("->")[0].split(",")
        letter = next(letter for letter in row if letter in kernel)
        return row.index(letter), kernel.index(letter)

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        equation = f"...{self.equation.replace('->', '->...')}"
        values = inputs[0].astype(np.float32, copy=False)
        return np.asarray(np.einsum(equation, values, weights.read(self.kernel), optimize=True))


def _add_to_rows(matrix: Array, vector: Array) -> None:
    """Adds in place, many rows at a time, since NumPy's loop starts afresh for every short row."""
    together = _LONG_ROW // max(len(vector), 1)
    whole = len(matrix) - len(matrix) % together if 1 < together < len(matrix) // 4 else 0
    if whole:
        runs = matrix[:whole].reshape(-1, together * len(vector))
        runs += np.repeat(vector[None], together, axis=0).ravel()
    matrix[whole:] += vector
