"""Pooling over the steps of a sequence."""

from typing import Literal

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import UNKNOWN_MASK, KerasTensor, LayerCall
from tb_featimp.network import ops
from tb_featimp.network.graph import Network


def average(call: LayerCall) -> int:
    _require_steps_first(call)
    given = call.argument(1, "mask")
    mask = own = call.tensor(call.given).mask
    if isinstance(given, KerasTensor) and not _is_same_mask(call, given.node, own):
        mask = given.node
    if mask == UNKNOWN_MASK:
        raise UnsupportedError
    if mask == own and (
        pooled := pooled_embedding(call, call.input, "mean", padding=None if mask is None else 0)
    ):
        return _kept(call, pooled)
    if mask is None:
        return _kept(call, call.add(ops.Reduce("mean", (0,)), call.input))
    counted = call.add(ops.Index((..., None)), call.add(ops.Cast("float"), mask))
    total = call.add(ops.Reduce("sum", (0,)), call.combine("multiply", call.input, counted))
    return _kept(call, call.combine("divide_no_nan", total, call.add(ops.Reduce("sum", (0,)), counted)))


def maximum(call: LayerCall) -> int:
    _require_steps_first(call)
    return _kept(call, call.add(ops.Reduce("max", (0,)), call.input))


def pooled_embedding(
    call: LayerCall, node: int, combiner: Literal["sum", "mean"], padding: int | None = None
) -> int | None:
    """Adds one node for an embedding and its pooling, which then holds for lists of any length."""
    source = call.context.builder.nodes[node]
    if not isinstance(source.op, ops.Embed) or source.op.combiner or len(call.shape(node)) != 2:
        return None
    return call.add(ops.Embed(source.op.table, combiner, padding), *source.inputs)


def _is_same_mask(call: LayerCall, given: int, own: int | None) -> bool:
    """Returns whether the given mask is the input's own.

    Some releases of Keras 3 record an embedding's own mask as an argument, computed as `ids != 0`.
    """
    nodes = call.context.builder.nodes
    if own is None or own == UNKNOWN_MASK or nodes[given].op != ops.Combine("not_equal"):
        return False
    ids, padding = nodes[given].inputs
    zero = nodes[padding].op
    is_zero = isinstance(zero, ops.Constant) and not zero.value.any()
    return is_zero and ids in Network(tuple(nodes), ()).upstream([own])


def _require_steps_first(call: LayerCall) -> None:
    if call.setting("data_format", str, "") == "channels_first":
        raise UnsupportedError


def _kept(call: LayerCall, node: int) -> int:
    return call.add(ops.Index((None,)), node) if call.setting("keepdims", bool, False) else node
