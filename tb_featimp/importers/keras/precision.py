"""Finds the layers whose results depend on a number type that the network lacks.

The network computes in float32 and int64. Such a layer keeps its place in the layout, but rows are not run.
"""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.importers.keras.call import LayerCall
from tb_featimp.importers.keras.config import type_name
from tb_featimp.network import ops
from tb_featimp.network.graph import Node

NARROW_INTEGERS = ("int8", "int16", "uint8", "uint16", "uint32", "uint64")
"""Arithmetic on these wraps around at values that data can reach: 0 - 1 is 255 in uint8."""

_HALVES = ("bfloat16", "float16")
# Float32 keeps seven digits, so four are left of a value that is this many times what matters of it.
_MAX_CANCELLATION = 1e3
_WRAPPING = {"add", "subtract", "multiply", "power", "negative", "square", "sum", "prod"}
_READ_LAST_DIGITS = {"modulo", "floor_divide", "sin", "cos", "tan", "floor", "ceil", "round"}


def check_precision(call: LayerCall, first_node: int) -> str | None:
    """Records in the context if a traced call is inexact, and returns its result's `exact_type`.

    The call's nodes are those from `first_node` on.
    """
    layer, nodes = call.layer, call.context.builder.nodes[first_node:]
    given = {tensor.exact_type for tensor in call.tensors}
    is_function = layer.is_operation or layer.kind.endswith("OpLambda")
    target = type_name(call.argument(1, "dtype") or layer.settings.get("dtype"))
    is_cast = layer.kind == "Cast" or str(layer.settings.get("function")).endswith("cast")
    computes_in = target if is_cast else "" if is_function else layer.policy.removeprefix("mixed_")
    gives_floats = any(node.dtype == "float" for node in nodes)
    narrow = next((name for name in NARROW_INTEGERS if name in given), None)
    # A layer first casts floats to its own type. A function takes them as they are.
    is_double = "float64" in given and computes_in in (
        "",
        "float64",
        *(["int32", "int64"] if is_cast else []),
    )

    problem = None
    if computes_in in _HALVES and gives_floats:
        problem = f"computes in {computes_in}"
    elif is_cast and target in NARROW_INTEGERS:
        problem = f"casts to {target}"
    elif narrow and any(node.dtype == "int" and _name(node) in _WRAPPING for node in nodes):
        problem = f"computes in {narrow}"
    elif is_double and any(_needs_last_digits(call, node) for node in nodes):
        problem = "needs all the digits of a float64 input"
    if problem:
        call.context.inexact.append(f"{layer.name} {problem}")

    if narrow and not gives_floats and not is_cast:
        return narrow
    return (
        "float64"
        if is_double and not any(isinstance(node.op, ops.Linear | ops.Standardize) for node in nodes)
        else None
    )


def _name(node: Node) -> str | None:
    if isinstance(node.op, ops.Combine):
        return node.op.operator
    if isinstance(node.op, ops.Reduce):
        return node.op.method
    return node.op.function if isinstance(node.op, ops.Apply) else None


def _needs_last_digits(call: LayerCall, node: Node) -> bool:
    """Returns whether rounding a large input, such as a Unix time, would change the node's value."""
    if isinstance(node.op, ops.Standardize):
        mean, variance = (_fixed(call, i) for i in node.inputs[1:])
        if mean is None or variance is None or mean.shape != variance.shape:
            return True
        return bool((np.abs(mean) > _MAX_CANCELLATION * np.sqrt(np.maximum(variance, 1))).any())
    if _name(node) in ("add", "subtract"):
        offsets = [value for i in node.inputs if (value := _fixed(call, i)) is not None]
        is_difference = not offsets and _name(node) == "subtract"
        return is_difference or any((np.abs(offset) > _MAX_CANCELLATION).any() for offset in offsets)
    return _name(node) in _READ_LAST_DIGITS or node.op == ops.Cast("int")


def _fixed(call: LayerCall, node: int) -> Array | None:
    op = call.context.builder.nodes[node].op
    if isinstance(op, ops.Constant) and op.value.dtype != object:
        return op.value
    is_number = isinstance(op, ops.Parameter) and call.context.reader.tensors[op.key].numeric
    return call.values(op.key) if isinstance(op, ops.Parameter) and is_number else None
