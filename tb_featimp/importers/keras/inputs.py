"""A model's inputs: what they are called, and which of them are matrices of separate features."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from tb_featimp.importers.keras.call import Columns, Tensor, UnsupportedError
from tb_featimp.importers.keras.config import (
    Json,
    Reference,
    decode,
    dtype_named,
    leaves,
    map_leaves,
    row_shape,
)
from tb_featimp.importers.keras.layer import Layer, kind_of
from tb_featimp.importers.keras.layers.premade import HALVES
from tb_featimp.importers.keras.wiring import Wiring, built_for
from tb_featimp.network import ops
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS, NetworkBuilder, row_size
from tb_featimp.network.graph import Network

_AUTOMATIC = re.compile(r"(input|input_layer|keras_tensor)(_\d+)?")
_SIZED_BY_INPUT = {
    "BatchNormalization": "moving_mean",
    "Dense": "kernel",
    "Normalization": "mean",
}


@dataclass(frozen=True)
class Declared:
    name: str
    dtype: ops.DType
    shape: ops.Shape
    is_named: bool


def declared_inputs(model: Layer, shapes: dict[str, tuple[int, ...]], is_keras3: bool) -> Any:
    """In the structure in which the model takes them; None where it takes a dict that it does not declare."""
    if "input_layers" not in model.settings:
        return _undeclared(model, shapes)
    wiring = Wiring(model, is_keras3)

    def declared(reference: Reference, name: str | None = None) -> Declared:
        layer = wiring.layer(reference)
        return _input_layer(layer, name or layer.name, _shape_of(layer) or ())

    if isinstance(wiring.inputs, dict) and all(isinstance(i, Reference) for i in wiring.inputs.values()):
        return {name: declared(reference, name) for name, reference in wiring.inputs.items()}
    inputs = map_leaves(declared, wiring.inputs)
    sole, *others = leaves(inputs)
    return inputs if others or sole.is_named else Declared("input", sole.dtype, sole.shape, False)


def make_inputs(model: Layer, declared: Any, matrices: Collection[str], builder: NetworkBuilder) -> Any:
    if declared is None:
        return _columns(model.entry, builder)

    def tensor(one: Declared) -> Tensor:
        if one.name in matrices:
            return Tensor(builder.matrix(one.name, one.dtype, tuple(size or 1 for size in one.shape) or (1,)))
        return Tensor(builder.column(ops.Input(one.name, one.dtype), one.shape))

    return map_leaves(tensor, declared)


def matrices_among(declared: Any, network: Network) -> set[str]:
    """The inputs whose values are separate features, judged by a network that takes each input whole."""
    inputs = [] if declared is None else list(leaves(declared))
    matrices = set()
    for one in inputs:
        if one.name not in network.inputs or not one.shape or None in one.shape:
            continue
        width = row_size(one.shape)
        if (width == 1 and (one.is_named or len(inputs) > 1)) or width > MAX_MATRIX_COLUMNS:
            continue
        uses = _first_uses(network, network.inputs[one.name])
        is_sliced = any(_picks_columns(network, i) for i in uses)
        is_sequence = width > 1 and all(_takes_sequence(network, i) for i in uses)
        if is_sliced or ((len(inputs) == 1 or not one.is_named) and not is_sequence):
            matrices.add(one.name)
    return matrices


def _first_uses(network: Network, source: int) -> set[int]:
    """The first nodes after `source` that do more than change each value on its own."""
    uses, seen, waiting = set[int](), set[int](), [source]
    while waiting:
        for i in set(network.consumers[waiting.pop()]) - seen:
            seen.add(i)
            op = network.nodes[i].op
            if op.elementwise or isinstance(op, ops.Reshape):
                waiting.append(i)
            else:
                uses.add(i)
    return uses


def _picks_columns(network: Network, use: int) -> bool:
    node = network.nodes[use]
    source = network.nodes[node.inputs[0]]
    return isinstance(node.op, ops.Index) and row_size(node.shape) < row_size(source.shape)


def _takes_sequence(network: Network, use: int) -> bool:
    """True for pooling, and for what reads tokens, images and series."""
    node = network.nodes[use]
    if isinstance(node.op, ops.Embed) and not node.op.combiner:
        return all(
            isinstance(network.nodes[i].op, ops.Opaque | ops.Reduce) for i in _first_uses(network, use)
        )
    if isinstance(node.op, ops.Opaque):
        columns = [
            network.nodes[i] for i in network.upstream([use]) if isinstance(network.nodes[i].op, ops.Input)
        ]
        return any(len(column.shape or ()) > 1 for column in columns)
    return isinstance(node.op, ops.Embed | ops.Reduce) or (
        isinstance(node.op, ops.OneHot) and bool(node.op.combine)
    )


def _input_layer(layer: Layer, name: str, shape: ops.Shape) -> Declared:
    return Declared(name, dtype_named(layer.settings.get("dtype")), shape, not _AUTOMATIC.fullmatch(name))


def _shape_of(layer: Layer) -> ops.Shape | None:
    return row_shape(layer.settings.get("batch_shape") or layer.settings.get("batch_input_shape"))


def _undeclared(model: Layer, shapes: dict[str, tuple[int, ...]]) -> Any:
    """For a model that is not functional."""
    if not model.members:
        return _premade_inputs(model)
    first, *_ = layers = [layer for layer in model.members if layer.kind != "InputLayer"]
    if first.kind in ("DenseFeatures", "FeatureSpace"):
        return None
    head = model.members[0]
    recorded = (_shape_of(head), row_shape(model.settings.get("build_input_shape")), built_for(model))
    shape = next((shape for shape in recorded if shape is not None), (None,))
    if shape == (None,):
        shape = (_width(layers, shapes),)
    if head is first:
        return Declared("input", "string" if first.kind == "StringLookup" else "float", shape, False)
    # Keras 2 names a Sequential's input after its first layer.
    is_automatic = head.name == f"{first.name}_input" or _AUTOMATIC.fullmatch(head.name)
    return _input_layer(head, "input" if is_automatic else head.name, shape)


def _premade_inputs(model: Layer) -> Any:
    built = _built_with(model.entry)
    halves = [model.entry["config"][half] for half in HALVES if half in model.entry["config"]]
    if any(
        kind_of(layer) == "DenseFeatures" for half in halves for layer in half["config"].get("layers", ())
    ):
        return None
    if built is None:
        shapes = [row_shape(_built_with(half)) for half in halves]
        if len(set(shapes) - {None}) < 2:
            raise UnsupportedError(f"the config of this {model.kind} does not say how many inputs it takes")
        built = [_built_with(half) for half in halves]
    if isinstance(built, dict):
        return {name: Declared(name, "float", row_shape(shape) or (), True) for name, shape in built.items()}
    if row_shape(built) is not None:
        return Declared("input", "float", row_shape(built) or (), False)
    return [
        Declared(f"input_{i}", "float", row_shape(shape) or (), False) for i, shape in enumerate(built, 1)
    ]


def _built_with(entry: Json) -> Any:
    recorded = entry.get("build_input_shape") or entry["config"].get("build_input_shape")
    return decode(recorded or (entry.get("build_config") or {}).get("input_shape"))


def _width(layers: list[Layer], shapes: dict[str, tuple[int, ...]]) -> int | None:
    """The width of the input, from the first variable that depends on it."""
    for layer in layers:
        if layer.kind not in _SIZED_BY_INPUT:
            return None
        keys = layer.place.variables([_SIZED_BY_INPUT[layer.kind]])
        if keys and shapes[keys[0]]:
            return shapes[keys[0]][0]
    return None


def _columns(model: Json, builder: NetworkBuilder) -> Columns:
    built = _built_with(model)
    shapes = {name: row_shape(shape) for name, shape in built.items()} if isinstance(built, dict) else {}
    specs = model.get("save_spec") or {}
    dtypes = {
        name: dtype_named(spec["serialized"][1])
        for name, spec in specs.items()
        if isinstance(spec, dict) and spec.get("type_spec") == "tf.TensorSpec"
    }
    return Columns(builder, shapes, dtypes)
