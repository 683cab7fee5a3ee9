"""Pooling over the steps of a sequence."""

from typing import Literal

from tb_featimp.importers.keras.call import UNKNOWN_MASK, Call, Tensor, UnsupportedError
from tb_featimp.network import ops


def average(call: Call) -> int:
    _require_steps_first(call)
    given = call.keywords.get("mask")
    mask = call.given.mask
    if mask in (None, UNKNOWN_MASK) and isinstance(given, Tensor):
        mask = given.node
    if mask == UNKNOWN_MASK:
        raise UnsupportedError
    is_own = mask == call.given.mask
    if is_own and (pooled := pooled_embedding(call, call.input, "mean", padding=None if mask is None else 0)):
        return _kept(call, pooled)
    if mask is None:
        return _kept(call, call.add(ops.Reduce("mean", (0,)), call.input))
    counted = call.add(ops.Index((..., None)), call.add(ops.Cast("float"), mask))
    total = call.add(ops.Reduce("sum", (0,)), call.combine("multiply", call.input, counted))
    return _kept(call, call.combine("divide_no_nan", total, call.add(ops.Reduce("sum", (0,)), counted)))


def maximum(call: Call) -> int:
    _require_steps_first(call)
    return _kept(call, call.add(ops.Reduce("max", (0,)), call.input))


def pooled_embedding(
    call: Call, node: int, combiner: Literal["sum", "mean"], padding: int | None = None
) -> int | None:
    """One node for an embedding and its pooling, which then holds for lists of any length."""
    source = call.shop.builder.nodes[node]
    if not isinstance(source.op, ops.Embed) or source.op.combiner or len(call.shape(node)) != 2:
        return None
    return call.add(ops.Embed(source.op.table, combiner, padding), *source.inputs)


def _require_steps_first(call: Call) -> None:
    if call.get("data_format") == "channels_first":
        raise UnsupportedError


def _kept(call: Call, node: int) -> int:
    return call.add(ops.Index((None,)), node) if call.get("keepdims") else node
