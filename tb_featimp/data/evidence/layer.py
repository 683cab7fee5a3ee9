"""What the optimizer's state for a first layer says about that layer's inputs.

The gradient of kernel entry (i, j) is input i times the gradient of bias j, so the ratio of their
squared-gradient slots estimates the mean square of input i.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.data.evidence.split import ColumnEvidence, find_clues
from tb_featimp.network import ops
from tb_featimp.network.graph import Network
from tb_featimp.results.statistics import Block

_ROUNDING_STEPS = 32
"""A sum that has grown by fewer float32 steps than this has lost much of what was added."""
_UNDERFLOW = 1e-30  # Near the end of float32's range, a decayed slot no longer keeps its ratios.
_MOST_ADDITIONS = 16  # A bias is never further than this from its kernel, while a deep sum may be long.


@dataclass(eq=False)
class FirstLayer:
    op: ops.Dense
    """Its bias may be one that the network adds in a later step."""
    slots: Slots
    readers: Sequence[Reader]
    """Oldest first."""
    normalizer: int | None = None
    """The batch normalization directly behind the layer. It leaves the bias with no gradient."""
    bias_share: Array | None = None
    """How much of each bias's squared gradient a batch normalization behind the activation leaves."""

    @property
    def state(self) -> str:
        """Names the evidence for a sentence, as in "Adam's state"."""
        squares = self.slots.squares(self.op.kernel)
        return f"{squares.owner} state" if squares else "no optimizer state"

    def weights(self, rows: Array) -> Array:
        """Returns rows of the kernel, or NaN where it is a constant of the graph."""
        if self.op.kernel not in self.readers[-1].tensors:
            return np.full((len(rows), 1), np.nan)
        return self._rows(self.readers[-1], self.op.kernel, rows)

    def squares(self, rows: Array) -> Array | None:
        """Returns the recent squared gradients of the kernel, as [rows, units]."""
        return self._squares(Block(self.op.kernel, axis=self.op.axis), rows)

    @cached_property
    def bias_squares(self) -> Array | None:
        """Returns those of the bias, as [units], or None where there is nothing to divide by."""
        if (
            self.op.bias is None
            or self.normalizer is not None
            or self.op.bias not in self.readers[-1].tensors
        ):
            return None
        found = self._squares(Block(self.op.bias), np.arange(self.readers[-1].tensors[self.op.bias].rows))
        return None if found is None else found.ravel()

    @cached_property
    def inflation(self) -> float:
        """Returns the factor by which `bias_share` enlarges a column that varies. A constant is spared."""
        if self.bias_share is None or self.bias_squares is None:
            return 1.0
        return float(np.exp(-np.average(np.log(self.bias_share), weights=np.sqrt(self.bias_squares)) / 2))

    def mean_squares(self, rows: Array) -> Array | None:
        kernel, bias = self.squares(rows), self.bias_squares
        return None if kernel is None or bias is None else np.asarray(kernel.sum(1) / bias.sum())

    def clues(self, rows: Array) -> ColumnEvidence | None:
        kernel, bias = self.squares(rows), self.bias_squares
        return None if kernel is None or bias is None else find_clues(kernel, bias, self.weights(rows))

    def momenta(self, rows: Array) -> tuple[Array, Array] | None:
        """Returns the kernel's momenta as [checkpoints, rows, units], and the bias's without the rows."""
        keys = self.slots.momentum(self.op.kernel), self.slots.momentum(self.op.bias or "")
        readers = [reader for reader in self.readers if all(key in reader.tensors for key in keys)]
        if not (keys[0] and keys[1] and readers):
            return None
        kernel = np.stack([self._rows(reader, keys[0], rows) for reader in readers])
        bias = np.stack([reader.read(keys[1]).ravel() for reader in readers]).astype(np.float64)
        if penalty := self.slots.penalty(self.op.kernel):
            kernel -= penalty * np.stack([self._rows(reader, self.op.kernel, rows) for reader in readers])
        if self.op.bias and (penalty := self.slots.penalty(self.op.bias)):
            bias -= penalty * np.stack([reader.read(self.op.bias).ravel() for reader in readers])
        sound = np.isfinite(kernel).all((1, 2)) & np.isfinite(bias).all(1) & kernel.any((1, 2))
        return (kernel[sound], bias[sound]) if sound.any() else None

    def changes(self, rows: Array) -> tuple[Array, Array] | None:
        """Returns the weights' changes from each checkpoint to the next, shaped like `momenta`."""
        keys = self.op.kernel, self.op.bias or ""
        readers = [reader for reader in self.readers if all(key in reader.tensors for key in keys)]
        if len(readers) < 2:
            return None
        kernel = np.diff([self._rows(reader, keys[0], rows) for reader in readers], axis=0)
        bias = np.diff([reader.read(keys[1]).ravel().astype(np.float64) for reader in readers], axis=0)
        return (
            (kernel, bias) if np.isfinite(kernel).all() and np.isfinite(bias).all() and bias.any() else None
        )

    def first_and_last(self, rows: Array) -> tuple[Array, Array] | None:
        """Returns rows of the kernel at the oldest and at the newest checkpoint, if there are two."""
        readers = [reader for reader in self.readers if self.op.kernel in reader.tensors]
        if len(readers) < 2:
            return None
        return self._rows(readers[0], self.op.kernel, rows), self._rows(readers[-1], self.op.kernel, rows)

    def _rows(self, reader: Reader, key: str, rows: Array) -> Array:
        """Reads rows of the kernel, or of a slot that has its shape."""
        return BlockReader(reader, Block(key, axis=self.op.axis)).gather(rows, np.float64)

    def _squares(self, weight: Block, rows: Array) -> Array | None:
        if not (slot := self.slots.squares(weight.variable)):
            return None
        with np.errstate(all="ignore"):
            found = [
                BlockReader(r, replace(weight, variable=slot.key)).gather(rows, np.float64)
                for r in self.readers
                if slot.key in r.tensors
            ]
        # After training has diverged, an earlier checkpoint still tells.
        found = [values for values in found if np.isfinite(values).all()]
        if not found:
            return None
        if not slot.summed:
            usable = np.sum(found[-2:], axis=0)
            return usable if usable.max(initial=0) > _UNDERFLOW else None
        # The first steps' gradients are large and alike for all rows, which hides the inputs' spread.
        start = found[-2] if len(found) > 1 else slot.initial
        grown = np.maximum(found[-1] - start, 0)
        steps = grown / np.spacing(found[-1].astype(np.float32))
        return np.asarray(grown) if steps.max(initial=0) > _ROUNDING_STEPS else None


def layer_at(network: Network, node: int, slots: Slots, readers: Sequence[Reader]) -> FirstLayer:
    op = network.nodes[node].op
    assert isinstance(op, ops.Dense)
    sums = _sums(network, node)
    terms = (network.nodes[j].op for i in sums[1:] for j in network.nodes[i].inputs)
    bias = op.bias or next(filter(None, map(_bias_in, terms)), None)
    behind = (j for i in sums for j in network.consumers[i])
    normalizer = next((j for j in behind if isinstance(network.nodes[j].op, ops.Standardize)), None)
    return FirstLayer(replace(op, bias=bias), slots, readers, normalizer)


def normalized_activation(network: Network, node: int) -> tuple[ops.Apply, int] | None:
    """Returns a layer's activation and the batch norm behind it, if nothing else reads the first."""
    for i in (i for total in _sums(network, node) for i in network.consumers[total]):
        op, behind = network.nodes[i].op, network.consumers[i]
        is_normalized = len(behind) == 1 and isinstance(network.nodes[behind[0]].op, ops.Standardize)
        if isinstance(op, ops.Apply) and is_normalized and len(network.nodes[i].shape or ()) == 1:
            return op, behind[0]
    return None


def _sums(network: Network, node: int) -> list[int]:
    """Returns the layer and the additions after it, one of which may add its bias."""
    sums = [node]
    for i in islice(sums, _MOST_ADDITIONS):
        sums += [j for j in network.consumers[i] if _only_adds(network.nodes[j].op)]
    return sums


def _bias_in(term: ops.Op) -> str | None:
    return term.key if isinstance(term, ops.Parameter) else term.bias if isinstance(term, ops.Dense) else None


def _only_adds(op: ops.Op) -> bool:
    return isinstance(op, ops.Reshape) or op == ops.Combine("add")
