"""The optimizer's state in one checkpoint, as evidence about past gradients."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.network.description import Description, Slot
from tb_featimp.results.statistics import Block

BARELY_TRAINED_UPDATES = 50  # At usual learning rates, weights have then moved less than their initial size.

_USUAL_INITIAL = 0.1  # Of Adagrad's and Ftrl's accumulators, in every TensorFlow and Keras release.
_LONG_MEMORY = 0.99  # A lower decay forgets within a hundred batches, and so forgets rare rows.


@dataclass(frozen=True)
class Squares:
    """A slot that holds squared gradients."""

    key: str
    owner: str
    """Such as "Adam's", for use in a sentence."""
    summed: bool
    """True for a sum over all of training, False for a mean that forgets."""
    initial: float
    forgetful: bool
    """True for a mean over only the last few batches."""
    from_one: bool
    """TensorFlow 1's RMSProp starts at 1 and decays only looked-up rows, so rare ones stay high."""


class Slots:
    def __init__(self, description: Description, reader: Reader) -> None:
        self._reader = reader
        self._by_weight: dict[str, dict[str, tuple[str, Slot]]] = defaultdict(dict)
        for key, variable in description.variables.items():
            if variable.slot and self._fits(key, variable.slot.weight):
                self._by_weight[variable.slot.weight].setdefault(variable.slot.kind, (key, variable.slot))
        counted = any(variable.counts_updates for variable in description.variables.values())
        # State that is tied to no weight, as Adafactor's and Muon's, still shows an optimizer that adapts.
        has_state = any(v.role == "optimizer" and (v.slot or v.shape) for v in description.variables.values())
        self.plain_descent = counted and not has_state
        """The optimizer keeps nothing for any weight, so its steps follow the gradient's size."""
        updates = count_updates(description, reader)
        self.are_young = updates is not None and updates < BARELY_TRAINED_UPDATES
        """They hold so few batches that what those happened to share looks like a property of the data."""

    def squares(self, weight: str) -> Squares | None:
        kinds = self._by_weight.get(weight, {})
        if not (found := kinds.get("mean_square") or kinds.get("sum_square")):
            return None
        key, slot = found
        summed = slot.kind == "sum_square"
        initial = 0.0
        if summed:
            initial = self._initial_sums[slot.optimizer] if slot.initial is None else slot.initial
        usually_forgetful = (slot.optimizer or "").lower() in ("rmsprop", "adadelta")
        forgetful = usually_forgetful if slot.decay is None else slot.decay < _LONG_MEMORY
        from_one = not summed and slot.initial == 1
        if forgetful and slot.initial is None:
            from_one = bool((BlockReader(self._reader, Block(key)).probe() == 1).all(1).any())
        return Squares(key, _owner(slot), summed, float(np.float32(initial)), forgetful, from_one)

    def momentum(self, weight: str) -> str | None:
        found = self._by_weight.get(weight, {}).get("momentum")
        return found[0] if found else None

    def penalty(self, weight: str) -> float:
        """Returns the weight decay that the optimizer adds to this weight's gradient."""
        return max((_penalty(slot) for _, slot in self._by_weight.get(weight, {}).values()), default=0.0)

    def _fits(self, key: str, weight: str) -> bool:
        """Says whether a slot has its weight's shape. Factored ones say nothing about single weights."""
        tensors = self._reader.tensors
        return key in tensors and weight in tensors and tensors[key].shape == tensors[weight].shape

    @cached_property
    def _initial_sums(self) -> dict[str | None, float]:
        lowest: dict[str | None, float] = defaultdict(lambda: math.inf)
        for kinds in self._by_weight.values():
            if "sum_square" in kinds:
                key, slot = kinds["sum_square"]
                values = BlockReader(self._reader, Block(key)).probe().astype(np.float64)
                lowest[slot.optimizer] = np.fmin.reduce(values, None, initial=lowest[slot.optimizer])
        return {optimizer: _initial_below(value) for optimizer, value in lowest.items()}


def count_updates(description: Description, reader: Reader) -> int | None:
    """Returns how many training steps lie behind a checkpoint, where it counts them."""
    counters = (key for key, variable in description.variables.items() if variable.counts_updates)
    counts = [float(reader.read(key).max(initial=0)) for key in counters if key in reader.tensors]
    return max((int(count) for count in counts if math.isfinite(count)), default=None)


def _penalty(slot: Slot) -> float:
    return slot.penalty if slot.is_penalty_certain else 0.0


def _owner(slot: Slot) -> str:
    return f"{slot.optimizer or 'the optimizer'}'s"


def _initial_below(lowest: float) -> float:
    """Guesses the initial value: people choose round ones, and the lowest sum has barely left it."""
    if not 0 < lowest < math.inf:
        return 0.0
    if np.float32(f"{lowest:.2g}") == np.float32(lowest):
        return lowest
    if lowest >= _USUAL_INITIAL:
        return _USUAL_INITIAL
    power = 10.0 ** math.floor(math.log10(lowest))
    return power if lowest < 1.1 * power else 0.0
