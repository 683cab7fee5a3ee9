"""Builds the network that a mapping describes: its features side by side, then its layers in turn."""

from collections.abc import Sequence

from tb_featimp.errors import UsageError
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.layers.activations import activation_op
from tb_featimp.importers.mapping.encoding import Encoder, Variables, short_key
from tb_featimp.importers.mapping.schema import Entry, Layer
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError
from tb_featimp.network.description import Part
from tb_featimp.network.graph import Network, Output
from tb_featimp.network.ops.arithmetic import FUNCTIONS
from tb_featimp.phrases import nearest

_UNUSED_LISTED = 5


def build_network(
    layers: Sequence[Layer], placed: Sequence[tuple[Entry, Part]], variables: Variables
) -> tuple[Network, list[str]]:
    """The network, and some of the weights that it leaves out."""
    encoder = Encoder(variables)
    builder = encoder.builder
    deep, wide = [], []
    for entry, part in placed:
        if part.rows:
            deep.append((part.rows, _encoded(encoder, entry, part)))
        elif part.kind == "embedding":
            raise entry.error("`layers` needs its rows of the first kernel.")
        else:
            wide.append(_encoded(encoder, entry, part))
    if not deep or len({part.kernel for _, part in placed if part.rows}) > 1:
        raise UsageError("With `layers`, the features must enter through the first layer's kernel.")
    node = builder.add(ops.Concat(), *(node for _, node in sorted(deep)))
    for number, layer in enumerate(layers, 1):
        try:
            node = _weighted(encoder, layer, node, variables)
            if wide and number == len(layers):
                node = builder.add(ops.Combine("add"), node, *wide)
        except MismatchError as error:
            width = (builder.nodes[node].shape or (0,))[0]
            raise UsageError(f"Layer {number} does not fit the {width} values that it is given.") from error
        if activation := _activation(layer, number):
            node = builder.add(activation, node)
    network = builder.finish([Output("output", node)])
    used = {key for node in network.nodes for key in vars(node.op).values() if isinstance(key, str)}
    unused = [short_key(key) for key, v in variables.all.items() if v.role == "weight" and key not in used]
    return network, unused[:_UNUSED_LISTED]


def _encoded(encoder: Encoder, entry: Entry, part: Part) -> int:
    if part.categories is None:
        width = part.rows[1] - part.rows[0] if part.rows else 1
        values = encoder.number(entry, (width,))
        return encoder.builder.add(ops.Dense(part.table), values) if part.table else values
    op = ops.Embed(part.table, "sum") if part.table else ops.OneHot(part.categories, "any")
    return encoder.builder.add(op, encoder.ids(entry, part.categories, (1,)))


def _weighted(encoder: Encoder, layer: Layer, node: int, variables: Variables) -> int:
    if layer.kernel:
        bias = layer.bias and variables.find(layer.bias, "bias")
        return encoder.builder.add(ops.Dense(variables.find(layer.kernel, "kernel", rank=2), bias), node)
    moments = encoder.value(layer.mean or "", "mean"), encoder.value(layer.variance or "", "variance")
    node = encoder.builder.add(ops.Standardize(layer.epsilon), node, *moments)
    for given, what, operator in ((layer.scale, "scale", "multiply"), (layer.offset, "offset", "add")):
        if given:
            node = encoder.builder.add(ops.Combine(operator), node, encoder.value(given, what))
    return node


def _activation(layer: Layer, number: int) -> ops.Op | None:
    name = layer.activation or "linear"
    try:
        return activation_op("linear" if name == "none" else name)
    except UnsupportedError:
        hint = nearest(name, [*FUNCTIONS, "linear", "softmax"])
        raise UsageError(f"Layer {number}: there is no activation {name!r}.{hint}") from None
