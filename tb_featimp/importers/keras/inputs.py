"""A model's inputs: what they are called, and which of them are matrices of separate features."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import ColumnInputs, KerasTensor
from tb_featimp.importers.keras.config import (
    Json,
    ResultReference,
    checked_entry,
    decode,
    dtype_named,
    leaves,
    map_leaves,
    row_shape,
    typed,
)
from tb_featimp.importers.keras.layer import KerasLayer, kind_of
from tb_featimp.importers.keras.layers.premade import HALVES
from tb_featimp.importers.keras.precision import NARROW_INTEGERS
from tb_featimp.importers.keras.topology import Topology, built_for
from tb_featimp.network import ops
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS, NetworkBuilder, row_size
from tb_featimp.network.graph import Network

FeatureSplit = Literal["values", "variables"]
"""What the features of an input are: each of its values, or each variable of a series."""

_AUTOMATIC = re.compile(r"(input|input_layer|keras_tensor)(_\d+)?")
_SIZED_BY_INPUT = {
    "BatchNormalization": "moving_mean",
    "Dense": "kernel",
    "Normalization": "mean",
}


@dataclass(frozen=True)
class DeclaredInput:
    name: str
    dtype: ops.DType
    shape: ops.Shape
    is_named: bool
    exact_type: str | None = None


def declared_inputs(model: KerasLayer, shapes: dict[str, tuple[int, ...]], is_keras3: bool) -> Any:
    """Returns the inputs in the structure in which the model takes them, or None for an undeclared dict."""
    if "input_layers" not in model.settings:
        return _undeclared(model, shapes)
    topology = Topology(model, is_keras3)

    def declared(reference: ResultReference, name: str | None = None) -> DeclaredInput:
        layer = topology.layer(reference)
        return _input_layer(layer, name or layer.name, _shape_of(layer) or ())

    if isinstance(topology.inputs, dict) and all(
        isinstance(i, ResultReference) for i in topology.inputs.values()
    ):
        return {name: declared(reference, name) for name, reference in topology.inputs.items()}
    inputs = map_leaves(declared, topology.inputs)
    sole, *others = leaves(inputs)
    return inputs if others or sole.is_named else replace(sole, name="input")


def make_inputs(
    model: KerasLayer, declared: Any, matrices: Mapping[str, FeatureSplit], builder: NetworkBuilder
) -> Any:
    if declared is None:
        return _columns(model.entry, builder)

    def tensor(one: DeclaredInput) -> KerasTensor:
        if matrices.get(one.name) == "variables":
            node = builder.series(one.name, one.dtype, *(size or 1 for size in one.shape))
        elif one.name in matrices:
            node = builder.matrix(one.name, one.dtype, tuple(size or 1 for size in one.shape) or (1,))
        else:
            node = builder.column(ops.Input(one.name, one.dtype), one.shape)
        return KerasTensor(node, exact_type=one.exact_type)

    return map_leaves(tensor, declared)


def matrices_among(declared: Any, network: Network) -> dict[str, FeatureSplit]:
    """Returns the inputs that hold several features, given a network that takes each whole."""
    inputs = [] if declared is None else list(leaves(declared))
    matrices: dict[str, FeatureSplit] = {}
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
            matrices[one.name] = "values"
        elif is_sequence and one.dtype == "float" and len(one.shape) == 2 and (one.shape[1] or 1) > 1:
            matrices[one.name] = "variables"
    return matrices


def _first_uses(network: Network, source: int) -> set[int]:
    """Returns the first nodes after `source` that do more than change each value on its own."""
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
    """Returns true for pooling, and for what reads tokens, images and series."""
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


def _input_layer(layer: KerasLayer, name: str, shape: ops.Shape) -> DeclaredInput:
    exact_type = layer.policy if layer.policy in ("float64", *NARROW_INTEGERS) else None
    return DeclaredInput(name, dtype_named(layer.policy), shape, not _AUTOMATIC.fullmatch(name), exact_type)


def _shape_of(layer: KerasLayer) -> ops.Shape | None:
    return row_shape(layer.settings.get("batch_shape") or layer.settings.get("batch_input_shape"))


def _undeclared(model: KerasLayer, shapes: dict[str, tuple[int, ...]]) -> Any:
    """Returns the inputs of a model that is not functional."""
    if not model.members:
        return _premade_inputs(model)
    layers = [layer for layer in model.members if layer.kind != "InputLayer"]
    if not layers:
        raise UnsupportedError("the model has no layers")
    first = layers[0]
    if first.kind in ("DenseFeatures", "FeatureSpace"):
        return None
    head = model.members[0]
    recorded = (_shape_of(head), row_shape(model.settings.get("build_input_shape")), built_for(model))
    shape = next((shape for shape in recorded if shape is not None), (None,))
    if shape == (None,):
        shape = (_width(layers, shapes),)
    if head is first:
        return DeclaredInput("input", "string" if first.kind == "StringLookup" else "float", shape, False)
    # Keras 2 names a Sequential's input after its first layer.
    is_automatic = head.name == f"{first.name}_input" or _AUTOMATIC.fullmatch(head.name)
    return _input_layer(head, "input" if is_automatic else head.name, shape)


def _premade_inputs(model: KerasLayer) -> Any:
    built = _built_with(model.entry)
    halves = [checked_entry(model.entry["config"][half]) for half in HALVES if half in model.entry["config"]]
    inner = [typed(half["config"].get("layers", []), list, "a model's layers") for half in halves]
    if any(kind_of(checked_entry(layer)) == "DenseFeatures" for layers in inner for layer in layers):
        return None
    if built is None:
        shapes = [row_shape(_built_with(half)) for half in halves]
        if len(set(shapes) - {None}) < 2:
            raise UnsupportedError(f"the config of this {model.kind} does not say how many inputs it takes")
        built = [_built_with(half) for half in halves]
    if isinstance(built, dict):
        return {
            name: DeclaredInput(name, "float", row_shape(shape) or (), True) for name, shape in built.items()
        }
    if row_shape(built) is not None:
        return DeclaredInput("input", "float", row_shape(built) or (), False)
    return [
        DeclaredInput(f"input_{i}", "float", row_shape(shape) or (), False)
        for i, shape in enumerate(typed(built, list, "the shapes of the inputs"), 1)
    ]


def _built_with(entry: Json) -> Any:
    recorded = entry.get("build_input_shape") or entry["config"].get("build_input_shape")
    return decode(recorded or (entry.get("build_config") or {}).get("input_shape"))


def _width(layers: list[KerasLayer], shapes: dict[str, tuple[int, ...]]) -> int | None:
    """Returns the width of the input, from the first variable that depends on it."""
    for layer in layers:
        if layer.kind not in _SIZED_BY_INPUT:
            return None
        keys = layer.state.variables([_SIZED_BY_INPUT[layer.kind]])
        if keys and shapes[keys[0]]:
            return shapes[keys[0]][0]
    return None


def _columns(model: Json, builder: NetworkBuilder) -> ColumnInputs:
    built = _built_with(model)
    shapes = {name: row_shape(shape) for name, shape in built.items()} if isinstance(built, dict) else {}
    specs = model.get("save_spec")
    dtypes = {
        name: dtype_named(typed(spec.get("serialized"), tuple[Any, str, Any], "an input's type")[1])
        for name, spec in (specs.items() if isinstance(specs, dict) else ())
        if isinstance(spec, dict) and spec.get("type_spec") == "tf.TensorSpec"
    }
    return ColumnInputs(builder, shapes, dtypes)
