"""Builds the network that a mapping describes: its features side by side, then its layers in turn."""

from collections.abc import Sequence

from msgspec.structs import replace

from tb_featimp.errors import UsageError
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.inferred.stack import add_activation, add_weights, is_number, join_inputs
from tb_featimp.importers.keras.layers.activations import activation_op
from tb_featimp.importers.mapping.encoding import Encoder, Variables, short_key
from tb_featimp.importers.mapping.schema import MappingEntry
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError
from tb_featimp.network.description import Layer, Part
from tb_featimp.network.graph import Network, Output
from tb_featimp.network.ops.arithmetic import FUNCTIONS
from tb_featimp.phrases import listed, nearest

_SLOPED = ("leaky_relu", "elu", "celu")
_UNUSED_LISTED = 5  # Keeps the note short.


def build_network(
    layers: Sequence[Layer], placed: Sequence[tuple[MappingEntry, Part]], variables: Variables
) -> tuple[Network, list[str]]:
    """Returns the network, and some of the weights that it leaves out."""
    encoder = Encoder(variables)
    builder = encoder.builder
    deep, wide = [], []
    for entry, part in placed:
        if part.rows:
            deep.append((part.rows, _encoded(encoder, entry, part), part.kind == "numeric"))
        elif part.kind == "embedding":
            raise entry.error("`layers` needs its rows of the first kernel.")
        else:
            wide.append(_encoded(encoder, entry, part))
    if not deep or len({part.kernel for _, part in placed if part.rows}) > 1:
        raise UsageError("With `layers`, the features must enter through the first layer's kernel.")
    found = [_with_keys(layer, number, variables) for number, layer in enumerate(layers, 1)]
    node, remaining = join_inputs(builder, [piece[1:] for piece in sorted(deep)], found, variables.all)
    for number, layer in enumerate(remaining, 1 + len(found) - len(remaining)):
        try:
            node = add_weights(builder, layer, node, variables.all)
            if wide and number == len(layers):
                node = builder.add(ops.Combine("add"), node, *wide)
        except MismatchError as error:
            width = (builder.nodes[node].shape or (0,))[0]
            raise UsageError(f"Layer {number} does not fit the {width} values that it is given.") from error
        node = add_activation(builder, layer, node)
    network = builder.finish([Output("output", node)])
    used = {key for node in network.nodes for key in vars(node.op).values() if isinstance(key, str)}
    unused = [short_key(key) for key, v in variables.all.items() if v.role == "weight" and key not in used]
    return network, unused[:_UNUSED_LISTED]


def _encoded(encoder: Encoder, entry: MappingEntry, part: Part) -> int:
    if part.categories is None:
        width = part.rows[1] - part.rows[0] if part.rows else 1
        values = encoder.number(entry, (width,))
        return encoder.builder.add(ops.Dense(part.table), values) if part.table else values
    if not part.table:
        return encoder.dummies(entry, part.rows[1] - part.rows[0] if part.rows else part.categories)
    return encoder.builder.add(ops.Embed(part.table, "sum"), encoder.ids(entry, part.categories, (1,)))


def _with_keys(layer: Layer, number: int, variables: Variables) -> Layer:
    """Returns the layer checked, with each variable that it names under its key."""
    op = checked_activation(layer.activation or "linear", f"Layer {number}")
    if layer.slope and not (isinstance(op, ops.Apply) and op.function in _SLOPED):
        raise UsageError(f"Layer {number}: `slope` goes with {listed(_SLOPED, str)} only.")
    keys = {
        field: given if field != "bias" and is_number(given) else variables.find(given, field)
        for field in ("bias", "mean", "variance", "scale", "offset", "slope")
        if (given := getattr(layer, field))
    }
    kernel = layer.kernel and variables.find(layer.kernel, "kernel", rank=2)
    if layer.activation == "leaky_relu":
        keys.setdefault("slope", repr(variables.usual_slope))
    epsilon = variables.usual_epsilon if layer.epsilon is None else layer.epsilon
    return replace(layer, epsilon=epsilon, kernel=kernel, activation=layer.activation if op else None, **keys)


def checked_activation(name: str, where: str) -> ops.Op | None:
    try:
        return activation_op("linear" if name == "none" else name)
    except UnsupportedError:
        hint = nearest(name, [*FUNCTIONS, "linear", "softmax"])
        raise UsageError(f"{where}: there is no activation {name!r}.{hint}") from None
