"""Operations that move values without changing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.ops.base import Op, WeightSource, with_batch


@dataclass(frozen=True)
class Concat(Op):
    axis: int = -1
    rearranges = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        rows = max(len(value) for value in inputs)
        pieces = [v if len(v) == rows else np.broadcast_to(v, (rows, *v.shape[1:])) for v in inputs]
        return np.concatenate(pieces, with_batch(self.axis))


@dataclass(frozen=True)
class Reshape(Op):
    shape: tuple[int, ...]
    """May hold one -1."""
    rearranges = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return inputs[0].reshape(len(inputs[0]), *self.shape)


@dataclass(frozen=True, eq=False)
class Index(Op):
    """NumPy indexing within each row: slices, positions, new axes, or one list of positions."""

    index: tuple[slice | int | list[int] | EllipsisType | None, ...]
    rearranges = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return np.asarray(inputs[0][(slice(None), *self.index)])


@dataclass(frozen=True)
class Transpose(Op):
    order: tuple[int, ...]
    rearranges = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return inputs[0].transpose(0, *map(with_batch, self.order))
