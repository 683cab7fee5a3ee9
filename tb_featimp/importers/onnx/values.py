"""What the importer knows about each tensor of a graph.

A graph computes shapes from the size of its batch. So whatever is known beforehand is kept twice, for two
sizes of batch, and comparing the two shows which axis is the batch.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import LimitError
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.network import ops
from tb_featimp.network.builder import NetworkBuilder

_PROBED_BATCHES = (2, 3)  # Not 1, which broadcasts and is squeezed away.


@dataclass(frozen=True, eq=False)
class Batched:
    """A tensor whose first axis is the batch."""

    node: int
    dtype: str
    columns: Array | None = None
    """While it holds raw columns only, the `Input` node of each value in its flat row."""


@dataclass(frozen=True)
class Shared:
    """A tensor that is computed from weights alone. Its node's row holds all of it."""

    node: int
    dtype: str


@dataclass(frozen=True)
class OnnxWeight:
    """A variable of the checkpoint. It gets a node only when needed, since a table can be huge."""

    key: str
    dtype: str
    shape: tuple[int, ...]
    is_transposed: bool = False


@dataclass(frozen=True, eq=False)
class Static:
    """A tensor that depends on nothing but constants and shapes."""

    arrays: tuple[Array, ...]
    """One for each size of batch."""

    @property
    def dtype(self) -> str:
        return "string" if self.arrays[0].dtype == object else str(self.arrays[0].dtype.name)

    @property
    def array(self) -> Array:
        """Returns its one value, where that does not depend on the batch."""
        require(all(same(self.arrays[0], other) for other in self.arrays[1:]))
        return self.arrays[0]


OnnxValue: TypeAlias = Batched | Shared | OnnxWeight | Static


def require(condition: object) -> None:
    if not condition:
        raise UnsupportedError


def same(a: Array, b: Array) -> bool:
    return a is b or np.array_equal(a, b, equal_nan=a.dtype.kind == "f")


def kind_of(dtype: str) -> ops.DType:
    return "string" if dtype == "string" else "float" if "float" in dtype else "int"


class Context:
    """Builds one network, and turns any value into a node of it."""

    def __init__(self, builder: NetworkBuilder, fixed_batch: int | None, opset: int) -> None:
        self.builder, self.opset = builder, opset
        self.batches = (fixed_batch,) if fixed_batch else _PROBED_BATCHES
        self._computed = 0

    def known(self, array: Array) -> Static:
        return Static((array,) * len(self.batches))

    def shapes(self, value: OnnxValue) -> list[tuple[int, ...]]:
        """Returns a tensor's whole shape at each size of batch."""
        if isinstance(value, Static):
            return [array.shape for array in value.arrays]
        own = value.shape if isinstance(value, OnnxWeight) else self.builder.nodes[value.node].sizes()
        return [(batch, *own) if isinstance(value, Batched) else own for batch in self.batches]

    def rank(self, value: OnnxValue) -> int:
        return len(self.shapes(value)[0])

    def afford(self, shape: Sequence[int]) -> None:
        """Counts an array that is about to be computed, since a small graph can ask for any amount."""
        size = math.prod(max(int(size), 1) for size in shape)
        require(size <= limits.MAX_CONSTANT_VALUES)
        self._computed += size
        if self._computed > limits.MAX_NETWORK_VALUES:
            raise LimitError(f"its constants come to over {limits.MAX_NETWORK_VALUES:,} values")

    def whole(self, value: OnnxValue) -> int:
        """Returns a node whose row is all of a tensor that has no batch axis."""
        if isinstance(value, Static):
            return self.builder.constant(value.array)
        if isinstance(value, OnnxWeight):
            require(math.prod(value.shape) <= limits.MAX_CONSTANT_VALUES)
            node = self.builder.add(ops.Parameter(value.key))
            node = node if "float" in value.dtype else self.builder.add(ops.Cast("int"), node)
            return self.builder.add(ops.Transpose((1, 0)), node) if value.is_transposed else node
        require(isinstance(value, Shared))
        return value.node

    def row(self, value: OnnxValue, rank: int) -> int:
        """Returns a node for what a tensor gives to each row when it broadcasts to a batch of some rank."""
        require(self.rank(value) == rank if isinstance(value, Batched) else self.rank(value) <= rank)
        if isinstance(value, Batched):
            return value.node
        if self.rank(value) < rank:
            return self.whole(value)
        if isinstance(value, Static):
            return self.builder.constant(self.repeated_row(value.arrays))
        first, *others = self.shapes(value)[0]
        require(first == 1)
        return self.builder.add(ops.Reshape(tuple(others)), self.whole(value))

    def repeated_row(self, arrays: Sequence[Array]) -> Array:
        """Returns the row that arrays hold once, or once for each row of their batch."""
        for array, batch in zip(arrays, self.batches, strict=True):
            require(array.ndim and len(array) in (1, batch) and array.shape[1:] == arrays[0].shape[1:])
            require(same(array, np.broadcast_to(arrays[0][:1], array.shape)))
        return arrays[0][0, ...]


class Call:
    """One node of the graph, with the values of its inputs. An input that is left out is None."""

    def __init__(self, context: Context, node: Any, inputs: Sequence[OnnxValue | None]) -> None:
        self.context, self.node, self.inputs = context, node, inputs
        self.op_type: str = messages.text(node.op_type)
        self.add = context.builder.add

    @cached_property
    def attributes(self) -> Mapping[str, Any]:
        return messages.attributes_of(self.node)

    def get(self, name: str, default: Any) -> Any:
        """Returns an attribute, which must be of the type of its default."""
        value = self.attributes.get(name, default)
        require(isinstance(value, type(default)))
        return value

    def optional(self, position: int) -> OnnxValue | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def __getitem__(self, position: int) -> OnnxValue:
        if (value := self.optional(position)) is None:
            raise UnsupportedError
        return value

    def batched(self, position: int) -> Batched:
        if not isinstance(value := self[position], Batched):
            raise UnsupportedError
        return value

    def constant(self, position: int) -> Array:
        if not isinstance(value := self[position], Static):
            raise UnsupportedError
        return value.array

    def row_axis(self, axis: int, value: OnnxValue) -> int:
        """Returns an axis as operations count it: without the batch, which it must not be."""
        rank = self.context.rank(value)
        require(isinstance(axis, int) and -rank <= axis < rank and axis % rank)
        return axis % rank - 1
