"""One call of one layer: what a layer's rule is given, and the words in which it builds nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.keras.config import leaves
from tb_featimp.importers.keras.layer import Layer
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError, NetworkBuilder, dtype_of

UNKNOWN_MASK = -1


class UnsupportedError(Exception):
    """A rule cannot express this use of its layer, which then becomes an opaque node."""


@dataclass(frozen=True)
class Tensor:
    node: int
    mask: int | None = None
    """The node that says which steps of a sequence count, or `UNKNOWN_MASK`."""


@dataclass
class Columns:
    """The dict of raw columns that a model with no declared inputs is called with."""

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
class Workshop:
    """What all calls in one model share."""

    builder: NetworkBuilder
    reader: Reader
    is_keras3: bool
    run: Callable[["Call"], Any]
    """Traces a call of a layer within another."""
    calls: int = 0


@dataclass
class Call:
    shop: Workshop
    layer: Layer
    arguments: Sequence[Any]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    results: Mapping[int, tuple[ops.Shape | None, ops.DType | None]] = field(default_factory=dict)
    """What the config records about each result that later layers use."""

    def __getitem__(self, setting: str) -> Any:
        return self.layer.settings[setting]

    def get(self, setting: str, default: Any = None) -> Any:
        value = self.layer.settings.get(setting)
        return default if value is None else value

    @property
    def given(self) -> Any:
        """The first argument: a tensor, or a list or dict of them."""
        first, *_ = *self.arguments, *self.keywords.values()
        return first

    @property
    def tensors(self) -> list[Tensor]:
        every = leaves([*self.arguments, *self.keywords.values()])
        return [value for value in every if isinstance(value, Tensor)]

    @property
    def inputs(self) -> list[int]:
        return [tensor.node for tensor in leaves(self.given)]

    @property
    def input(self) -> int:
        (node,) = self.inputs
        return node

    def column(self, name: str, dtype: ops.DType, shape: ops.Shape = (1,)) -> int:
        """One of the named inputs of a layer that takes a dict; `dtype` and `shape` are what it expects."""
        if isinstance(self.given, Columns):
            return self.given.column(str(name), dtype, shape)
        return int(self.given[name].node)

    def inner(self, layer: Layer, given: Any) -> Any:
        return self.shop.run(Call(self.shop, layer, [given]))

    def add(self, op: ops.Op, *inputs: int) -> int:
        return self.shop.builder.add(op, *inputs)

    def opaque(self, op: ops.Opaque, inputs: Sequence[int], dtype: ops.DType) -> int:
        """An opaque node of the shape of its first input."""
        return self.shop.builder.opaque(op, inputs, self.shape(inputs[0]), dtype)

    def combine(self, operator: str, *inputs: int) -> int:
        return self.add(ops.Combine(operator), *inputs)

    def constant(self, value: Any) -> int:
        array = np.asarray(value)
        if array.dtype == object:
            raise UnsupportedError
        if array.ndim > 1 and len(array) == 1:
            array = array[0]  # Its first axis stands for the batch.
        return self.shop.builder.constant(array.astype(object) if dtype_of(array) == "string" else array)

    def parameter(self, key: str) -> int:
        return self.add(ops.Parameter(key))

    def shape(self, node: int) -> ops.Shape:
        shape = self.shop.builder.nodes[node].shape
        if shape is None:
            raise UnsupportedError
        return shape

    def dtype(self, node: int) -> ops.DType:
        return self.shop.builder.nodes[node].dtype

    def cast(self, node: int, dtype: ops.DType) -> int:
        return node if self.dtype(node) == dtype else self.add(ops.Cast(dtype), node)

    def axes(self, axes: int | Sequence[int] | None) -> tuple[int, ...]:
        """Keras's axes, which count the batch, as a row's."""
        listed = [axes] if isinstance(axes, int) else axes
        if listed is None or 0 in listed:
            raise UnsupportedError
        return tuple(axis - 1 if axis > 0 else axis for axis in listed)

    def require_last_axis(self, axes: int | Sequence[int] | None) -> None:
        if self.axes(axes) != (-1,) and self.axes(axes) != (len(self.shape(self.input)) - 1,):
            raise UnsupportedError

    def variables(self, *names: str) -> dict[str, str]:
        """Claims the layer's variables, which must be these and no others."""
        keys = self.layer.place.variables(names)
        if self.get("quantization_config") or self.get("lora_rank") or "_from_" in str(self.get("dtype")):
            raise UnsupportedError
        if len(keys) != len(names):
            raise MismatchError(f"layer {self.layer.name!r} needs {len(names)} variables, not {len(keys)}")
        self.layer.variables = dict(zip(names, keys, strict=True))
        return self.layer.variables

    def expect(self, key: str, *sizes: int | None) -> None:
        """Checks a variable's shape against the config; None stands for any size."""
        shape = self.shop.reader.tensors[key].shape
        if len(shape) != len(sizes) or any(
            want not in (None, have) for want, have in zip(sizes, shape, strict=True)
        ):
            raise MismatchError(f"layer {self.layer.name!r} does not fit {key}, of shape {list(shape)}")


Rule: TypeAlias = Callable[[Call], Any]
"""Returns a node or a `Tensor`, or a list or dict of them."""
