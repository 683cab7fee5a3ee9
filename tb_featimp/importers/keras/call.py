"""One call of one layer: what a layer's rule is given, and the methods with which it builds nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.keras.config import REQUIRED, array_from, leaves, typed
from tb_featimp.importers.keras.layer import KerasLayer
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError, NetworkBuilder

UNKNOWN_MASK = -1

_T = TypeVar("_T")


@dataclass(frozen=True)
class KerasTensor:
    """Stands for a value that passes between layers."""

    node: int
    mask: int | None = None
    """The node that says which steps of a sequence count, or `UNKNOWN_MASK`."""
    exact_type: str | None = None
    """Keras's name for its type, such as "uint8", where the network's own types behave differently."""


@dataclass
class ColumnInputs:
    """Stands for the dict of raw columns that a model with no declared inputs is called with."""

    builder: NetworkBuilder
    shapes: Mapping[str, ops.Shape | None]
    dtypes: Mapping[str, ops.DType]
    """Both hold what the config records, which may be nothing."""
    made: dict[str, int] = field(default_factory=dict)

    def column(self, name: str, dtype: ops.DType, shape: ops.Shape) -> int:
        if name not in self.made:
            recorded = self.shapes.get(name)
            column = ops.Input(name, self.dtypes.get(name, dtype))
            self.made[name] = self.builder.column(column, shape if recorded is None else recorded)
        return self.made[name]


@dataclass
class TraceContext:
    """Holds what all calls in one model share."""

    builder: NetworkBuilder
    reader: Reader
    is_keras3: bool
    is_recent: bool
    """Whether the config has a setting that only the latest releases of Keras 3 write."""
    assumes_shapes: bool
    """Whether an unknown layer is taken to keep those sizes of its input that the config leaves open."""
    run: Callable[["LayerCall"], Any]
    """Traces a call of a layer within another."""
    calls: int = 0
    unmasked: dict[int, int] = field(default_factory=dict)
    """For each node whose mask a layer has taken off, that layer's result."""
    notes: list[str] = field(default_factory=list)
    inexact: list[str] = field(default_factory=list)
    """Says of each layer whose results the network would not reproduce what it does."""


@dataclass
class LayerCall:
    context: TraceContext
    layer: KerasLayer
    arguments: Sequence[Any]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    results: Mapping[int, tuple[ops.Shape | None, ops.DType | None]] = field(default_factory=dict)
    """What the config records about each result that later layers use."""

    @overload
    def setting(self, name: str, kind: type[_T], default: _T = ...) -> _T: ...
    @overload
    def setting(self, name: str, kind: object, default: Any = ...) -> Any: ...
    def setting(self, name: str, kind: Any, default: Any = REQUIRED) -> Any:
        """Returns a value of the layer's config, or raises `MalformedError` if it is not of this type."""
        return self.layer.setting(name, kind, default)

    def argument(self, position: int | None, *names: str) -> Any:
        """Returns an argument that is given by position or under one of these names, or else None."""
        if position is not None and position < len(self.arguments):
            return self.arguments[position]
        return next((self.keywords[name] for name in names if self.keywords.get(name) is not None), None)

    def tensor(self, value: Any) -> KerasTensor:
        """Returns an argument that the rule can handle only if it is one tensor."""
        if not isinstance(value, KerasTensor):
            raise UnsupportedError
        return value

    @property
    def given(self) -> Any:
        """Returns the first argument: a tensor, or a list or dict of them."""
        return next(iter([*self.arguments, *self.keywords.values()]), None)

    @property
    def tensors(self) -> list[KerasTensor]:
        every = leaves([*self.arguments, *self.keywords.values()])
        return [value for value in every if isinstance(value, KerasTensor)]

    @property
    def inputs(self) -> list[int]:
        return [self.tensor(value).node for value in list(leaves(self.given)) or [None]]

    @property
    def input(self) -> int:
        if len(self.inputs) > 1:
            raise UnsupportedError
        return self.inputs[0]

    def column(self, name: str, dtype: ops.DType, shape: ops.Shape = (1,)) -> int:
        """Returns one input of a layer that takes a dict. `dtype` and `shape` are what the layer expects."""
        if isinstance(self.given, ColumnInputs):
            return self.given.column(name, dtype, shape)
        return self.tensor(self.given.get(name) if isinstance(self.given, dict) else None).node

    def inner(self, layer: KerasLayer, given: Any) -> int:
        """Traces a layer within this one, and returns the node of its one result."""
        return self.tensor(self.context.run(LayerCall(self.context, layer, [given]))).node

    def add(self, op: ops.Op, *inputs: int) -> int:
        return self.context.builder.add(op, *inputs)

    def opaque(self, op: ops.Opaque, inputs: Sequence[int], dtype: ops.DType) -> int:
        """Adds an opaque node of the shape of its first input."""
        return self.context.builder.opaque(op, inputs, self.shape(inputs[0]), dtype)

    def combine(self, operator: str, *inputs: int) -> int:
        return self.add(ops.Combine(operator), *inputs)

    def constant(self, value: Any, dtype: type | None = None) -> int:
        array = array_from(value, dtype)
        if array.ndim > 1 and len(array) == 1:
            array = array[0]  # Its first axis stands for the batch.
        return self.context.builder.constant(array)

    def parameter(self, key: str) -> int:
        return self.add(ops.Parameter(key))

    def shape(self, node: int) -> ops.Shape:
        shape = self.context.builder.nodes[node].shape
        if shape is None:
            raise UnsupportedError
        return shape

    def dtype(self, node: int) -> ops.DType:
        return self.context.builder.nodes[node].dtype

    def cast(self, node: int, dtype: ops.DType) -> int:
        return node if self.dtype(node) == dtype else self.add(ops.Cast(dtype), node)

    def axes(self, axes: Any) -> tuple[int, ...]:
        """Returns Keras's axes, which count the batch, as a row's. None stands for all, as in Keras."""
        checked = typed(axes, int | list[int] | None, "an axis")
        listed = [checked] if isinstance(checked, int) else checked
        if listed is None or 0 in listed:
            raise CrossesRowsError
        if not listed:
            raise UnsupportedError
        return tuple(axis - 1 if axis > 0 else axis for axis in listed)

    def axis(self, axis: Any, rank: int | None = None) -> int:
        """Returns one of Keras's axes as a row's, counted from the front if the row's rank is given."""
        first, *others = self.axes(axis)
        if others:
            raise UnsupportedError
        if rank is None:
            return first
        if first == -rank - 1:
            raise CrossesRowsError
        if not -rank <= first < rank:
            raise MalformedError(f"layer {self.layer.name!r} has no axis {axis}")
        return first % rank

    def require_last_axis(self, axes: Any) -> None:
        if self.axes(axes) != (-1,) and self.axes(axes) != (len(self.shape(self.input)) - 1,):
            raise UnsupportedError

    def variables(self, *names: str) -> dict[str, str]:
        """Claims the layer's variables, which must be these and no others, and returns their keys."""
        keys = self.layer.state.variables(names)
        if self.setting("quantization_config", object, None) or "_from_" in str(self.layer.policy):
            raise UnsupportedError
        # A .keras file holds the kernel with its LoRA factors added in; other formats hold them apart.
        if self.setting("lora_rank", int, 0) and len(self.layer.state.all_variables()) != len(names):
            raise UnsupportedError
        if len(keys) != len(names):
            raise MismatchError(f"layer {self.layer.name!r} needs {len(names)} variables, not {len(keys)}")
        self.layer.variables = dict(zip(names, keys, strict=True))
        return self.layer.variables

    def values(self, key: str) -> np.ndarray:
        """Reads a small variable whose values decide what the layer does."""
        if not self.context.reader.tensors[key].numeric:
            raise MalformedError(f"{key} does not hold numbers")
        return self.context.reader.read(key)

    def expect(self, key: str, *sizes: int | None) -> None:
        """Checks a variable's shape against the config. None stands for any size."""
        shape = self.context.reader.tensors[key].shape
        if len(shape) != len(sizes) or any(
            want not in (None, have) for want, have in zip(sizes, shape, strict=True)
        ):
            raise MismatchError(f"layer {self.layer.name!r} does not fit {key}, of shape {list(shape)}")


Rule: TypeAlias = Callable[[LayerCall], Any]
"""Returns a node or a `KerasTensor`, or a list or dict of them."""
