"""What the optimizer's state says about which weights meet.

Scaling one unit's incoming weights up and its outgoing weights down leaves a model unchanged, if nothing but
ReLU lies between them. So the sum of weight times gradient is the same on both sides in every batch, and
nearly so for momentum. The same holds for a table's column and the kernel row that it feeds.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.roles.state import LEARNING_RATE
from tb_featimp.network.description import Slot, Variable

# Describing a model must stay quick, so a larger tensor gives no evidence.
_MAX_VALUES = 1 << 26
_VALUES_AT_ONCE = 1 << 20
_USUAL_DECAY, _USUAL_SQUARE_DECAY = 0.9, 0.999


class Gradients:
    def __init__(
        self, variables: Mapping[str, Variable], reader: Reader, trusts_penalty: bool = True
    ) -> None:
        """Finds the weights' slots.

        `trusts_penalty` says whether an uncertain weight decay counts as part of the gradient.
        """
        self._variables, self._reader, self._trusts_penalty = variables, reader, trusts_penalty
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
        if (found := self._slots.get((key, "momentum"))) is None:
            return None
        (state, slot), second = found, self._slots.get((key, "mean_square"))
        penalty = slot.penalty if slot.is_penalty_certain or self._trusts_penalty else 0

        def products(weights: Array, momentum: Array, *squares: Array) -> Array:
            drift = self._drift(slot, momentum, (second[1], squares[0]) if second else None)
            return np.asarray(weights * (momentum - penalty * weights) + drift)

        return self._sums([key, state, *([second[0]] if second else [])], axis, products)

    def squares(self, key: str, axis: int) -> Array | None:
        """Returns the sums of squared gradients, one for each position along the axis."""
        found = self._squares_of(key)
        return self._sums([found[0]], axis, lambda v: v - (found[1].initial or 0)) if found else None

    def column_squares(self, table: str) -> Array | None:
        """Returns each column's mean square over the lookups, up to one factor."""
        if (found := self._squares_of(table)) is None:
            return None
        initial = found[1].initial or 0
        return self._sums([table, found[0]], 1, lambda w, v: w**2 * (v - initial).sum(1, keepdims=True))

    def _squares_of(self, key: str) -> tuple[str, Slot] | None:
        return self._slots.get((key, "mean_square")) or self._slots.get((key, "sum_square"))

    def _drift(self, slot: Slot, momentum: Array, second: tuple[Slot, Array] | None) -> Array:
        """Returns what weight times momentum has lost since, as those same gradients moved the weight."""
        decay = min(slot.decay or _USUAL_DECAY, 0.99)
        if second is None:
            return np.asarray((slot.learning_rate or 0) * momentum**2 / (1 - decay))
        updates = self._scalar(lambda variable: variable.counts_updates) or math.inf
        size = np.sqrt(second[1] / max(1 - min(second[0].decay or _USUAL_SQUARE_DECAY, 1) ** updates, 1e-6))
        rate = slot.learning_rate or self._scalar(lambda variable: variable.explanation == LEARNING_RATE)
        # The recent momenta are unknown. They are taken as halfway between the last one and that of noise.
        return np.asarray(rate * (momentum**2 / (size + 1e-8) / (1 - decay) + size / (1 + decay)) / 2)

    def _scalar(self, is_wanted: Callable[[Variable], bool]) -> float:
        keys = (key for key, v in self._variables.items() if not v.shape and is_wanted(v))
        key = next((key for key in keys if self._reader.tensors[key].numeric), None)
        return max(0.0, float(self._reader.read(key))) if key else 0.0

    def _sums(self, keys: Sequence[str], axis: int, term: Callable[..., Array]) -> Array | None:
        info = self._reader.tensors[keys[0]]
        if not 0 < info.size <= _MAX_VALUES:
            return None
        sums = [
            term(*(self._reader.gather(key, rows).astype(np.float64) for key in keys)).sum(1 - axis)
            for rows in np.array_split(np.arange(info.rows), math.ceil(info.size / _VALUES_AT_ONCE))
        ]
        total = np.sum(sums, 0) if axis else np.concatenate(sums)
        return total if np.isfinite(total).all() and total.any() else None


def misfit(a: Array, b: Array) -> Array:
    """Returns 0 for equal vectors and about 1 for unrelated ones, along the last axis."""
    sizes = np.square(a).sum(-1) + np.square(b).sum(-1)
    return np.asarray(np.sqrt(np.square(a - b).sum(-1) / np.where(sizes > 0, sizes, 1)))
