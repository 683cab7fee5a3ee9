"""What the optimizer's state says about which weights meet.

Scaling one unit's incoming weights up and its outgoing weights down leaves a model unchanged, if nothing but
ReLU lies between them. So the sum of weight times gradient is the same on both sides in every batch, and
nearly so for momentum. The same holds for a table's column and the kernel row that it feeds.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.network.description import Slot, Variable

# Describing a model must stay quick, so a larger tensor gives no evidence.
_MAX_VALUES = 1 << 26
_VALUES_AT_ONCE = 1 << 20


class Gradients:
    def __init__(
        self, variables: Mapping[str, Variable], reader: Reader, trusts_penalty: bool = True
    ) -> None:
        """`trusts_penalty` says whether an uncertain weight decay counts as part of the gradient."""
        self._reader, self._trusts_penalty = reader, trusts_penalty
        self._slots = {
            (v.slot.weight, v.slot.kind): (key, v.slot)
            for key, v in variables.items()
            if v.slot and v.shape == variables[v.slot.weight].shape and reader.tensors[key].numeric
        }

    @property
    def is_penalty_uncertain(self) -> bool:
        return any(not slot.is_penalty_certain for _, slot in self._slots.values())

    def balance(self, key: str, axis: int) -> Array | None:
        """Returns the sums of weight times momentum, one for each position along the axis."""

        def products(weights: Array, momentum: Array, slot: Slot) -> Array:
            penalty = slot.penalty if slot.is_penalty_certain or self._trusts_penalty else 0
            return np.asarray(weights * (momentum - penalty * weights))

        return self._sums(key, ("momentum",), axis, products)

    def squares(self, key: str, axis: int) -> Array | None:
        """Returns the sums of squared gradients, one for each position along the axis."""
        return self._sums(
            key, ("mean_square", "sum_square"), axis, lambda _, v, slot: v - (slot.initial or 0)
        )

    def column_squares(self, table: str) -> Array | None:
        """Returns each column's mean square over the lookups, up to one factor."""

        def weighed(weights: Array, squares: Array, slot: Slot) -> Array:
            return np.asarray(np.square(weights) * (squares - (slot.initial or 0)).sum(1, keepdims=True))

        return self._sums(table, ("mean_square", "sum_square"), 1, weighed)

    def _sums(
        self, key: str, kinds: tuple[str, ...], axis: int, term: Callable[[Array, Array, Slot], Array]
    ) -> Array | None:
        found = next(
            (self._slots[pair] for pair in self._slots.keys() & {(key, kind) for kind in kinds}), None
        )
        info = self._reader.tensors[key]
        if found is None or not 0 < info.size <= _MAX_VALUES:
            return None
        sums = []
        for rows in np.array_split(np.arange(info.rows), math.ceil(info.size / _VALUES_AT_ONCE)):
            weights, state = (self._reader.gather(k, rows).astype(np.float64) for k in (key, found[0]))
            sums.append(term(weights, state, found[1]).sum(1 - axis))
        total = np.sum(sums, 0) if axis else np.concatenate(sums)
        return total if np.isfinite(total).all() and total.any() else None


def misfit(a: Array, b: Array) -> Array:
    """Returns 0 for equal vectors and about 1 for unrelated ones, along the last axis."""
    sizes = np.square(a).sum(-1) + np.square(b).sum(-1)
    return np.asarray(np.sqrt(np.square(a - b).sum(-1) / np.where(sizes > 0, sizes, 1)))
