"""Builds the network of a stack of layers, whether a file, a mapping or inference gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tb_featimp.importers.keras.layers.activations import activation_op
from tb_featimp.network import ops
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS, MismatchError, NetworkBuilder
from tb_featimp.network.description import Layer, Variable
from tb_featimp.network.graph import Network, Output

MATRIX = "input"


@dataclass(frozen=True)
class PlacedTable:
    column: str
    key: str
    start: int
    """Its first row of the first kernel."""


def stack_network(
    layers: Sequence[Layer], variables: Mapping[str, Variable], tables: Sequence[PlacedTable] = ()
) -> Network:
    """Builds the network of a chain of layers.

    The rows of the first kernel that no table takes are unnamed numbers.
    """
    builder = NetworkBuilder({key: variable.shape for key, variable in variables.items()})
    kernel = variables[next(layer.kernel for layer in layers if layer.kernel)]
    if (height := kernel.shape[kernel.axis]) > MAX_MATRIX_COLUMNS:
        raise MismatchError(f"its first layer takes over {MAX_MATRIX_COLUMNS:,} columns")
    free, pieces = dict.fromkeys(range(height)), []
    for table in tables:
        matrix = table.column.rpartition("[")[0] if table.column.endswith("]") else None
        ids = builder.column(ops.Input(table.column, "int", matrix), (1,))
        pieces.append((table.start, builder.add(ops.Embed(table.key, "sum"), ids), False))
        for row in range(table.start, table.start + variables[table.key].shape[1]):
            del free[row]
    for i, row in enumerate(free):
        pieces.append((row, builder.column(ops.Input(f"{MATRIX}[{i}]", "float", MATRIX), (1,)), True))
    node, layers = join_inputs(builder, [piece[1:] for piece in sorted(pieces)], layers, variables)
    for layer in layers:
        node = add_activation(builder, layer, add_weights(builder, layer, node, variables))
    return builder.finish([Output("output", node)])


def join_inputs(
    builder: NetworkBuilder,
    pieces: Sequence[tuple[int, bool]],
    layers: Sequence[Layer],
    variables: Mapping[str, Variable],
) -> tuple[int, Sequence[Layer]]:
    """Puts the nodes side by side, and returns that with the layers that are still to come.

    Each comes with whether it holds numbers. A normalization ahead of the first kernel that is only as wide
    as the numbers applies to them alone.
    """
    numbers = [node for node, is_number in pieces if is_number]
    first = variables.get(layers[0].mean or layers[0].scale or "")
    width = sum(builder.nodes[node].width for node in numbers)
    if not first or first.shape != (width,) or len(numbers) == len(pieces):
        return builder.add(ops.Concat(), *(node for node, _ in pieces)), layers
    scaled = add_weights(builder, layers[0], builder.add(ops.Concat(), *numbers), variables)
    scaled, start, nodes = add_activation(builder, layers[0], scaled), 0, []
    for node, is_number in pieces:
        stop = start + builder.nodes[node].width * is_number
        nodes.append(builder.add(ops.Index((slice(start, stop),)), scaled) if is_number else node)
        start = stop
    return builder.add(ops.Concat(), *nodes), layers[1:]


def add_weights(builder: NetworkBuilder, layer: Layer, node: int, variables: Mapping[str, Variable]) -> int:
    """Adds all of a layer but its activation."""
    if layer.kernel:
        return builder.add(ops.Dense(layer.kernel, layer.bias, variables[layer.kernel].axis), node)
    if layer.mean and layer.variance:
        moments = _value(builder, layer.mean), _value(builder, layer.variance)
        node = builder.add(ops.Standardize(layer.epsilon or 0.0), node, *moments)
    elif layer.normalize:
        op = ops.Rescale(
            "rms_norm" if layer.normalize == "rms" else "layer_norm", epsilon=layer.epsilon or 0.0
        )
        node = builder.add(op, node)
    for given, operator in ((layer.scale, "multiply"), (layer.offset, "add")):
        if given:
            node = builder.add(ops.Combine(operator), node, _value(builder, given))
    return node


def add_activation(builder: NetworkBuilder, layer: Layer, node: int) -> int:
    op = activation_op(layer.activation or "linear")
    if not (layer.slope and isinstance(op, ops.Apply)):
        return builder.add(op, node) if op else node
    if is_number(layer.slope):
        return builder.add(ops.Apply(op.function, (float(layer.slope),)), node)
    negative = builder.add(ops.Combine("minimum"), node, builder.constant(0.0))
    sloped = builder.add(ops.Combine("multiply"), negative, _value(builder, layer.slope))
    return builder.add(ops.Combine("add"), builder.add(ops.Apply("relu"), node), sloped)


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _value(builder: NetworkBuilder, given: str) -> int:
    return builder.constant(float(given)) if is_number(given) else builder.add(ops.Parameter(given))
