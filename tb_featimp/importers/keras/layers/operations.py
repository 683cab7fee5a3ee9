"""Functions applied to tensors between layers: `keras.ops` in Keras 3, TensorFlow's own in Keras 2."""

import math
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Literal

from tb_featimp.importers.errors import CrossesRowsError, UnsupportedError
from tb_featimp.importers.keras.call import KerasTensor, LayerCall
from tb_featimp.importers.keras.config import (
    PositiveInt,
    dtype_named,
    snake_case,
    typed,
)
from tb_featimp.importers.keras.layers.activations import activation_op
from tb_featimp.importers.keras.layers.merging import join
from tb_featimp.importers.keras.layers.normalization import unit_length
from tb_featimp.importers.keras.layers.pooling import pooled_embedding
from tb_featimp.network import ops
from tb_featimp.network.builder import row_size
from tb_featimp.network.ops.arithmetic import OPERATORS

_ALIASES = {
    "absolute": "abs",
    "clip_by_value": "clip",
    "concat": "concatenate",
    "eq": "equal",
    "floordiv": "floor_divide",
    "floormod": "modulo",
    "gather": "take",
    "getitem": "get_item",
    "isnan": "is_nan",
    "logical_and": "and",
    "logical_not": "not",
    "logical_or": "or",
    "mod": "modulo",
    "ne": "not_equal",
    "pow": "power",
    "true_divide": "divide",
    "truediv": "divide",
}


def operation(call: LayerCall) -> Any:
    function = call.setting("function", str, snake_case(call.layer.kind))
    name = function.rpartition(".")[2].removeprefix("reduce_")
    name = _ALIASES.get(name, name)
    if name in _RULES:
        return _RULES[name](call)
    if name in OPERATORS:
        return call.combine(name, _operand(call, 0, "x", "x1"), _operand(call, 1, "y", "x2", "other"))
    op = activation_op(name, call.context.is_keras3)
    settings = {**call.layer.settings, **call.keywords}
    is_plain = all(
        key in ("name", "dtype", "trainable", "function") for key in settings if settings[key] is not None
    )
    if op is None or not is_plain or len(call.arguments) != 1:
        raise UnsupportedError
    return call.add(op, call.input)


def _argument(call: LayerCall, position: int, *names: str, kind: Any = object, default: Any = None) -> Any:
    """Returns an argument of the call, wherever it was recorded.

    Keras 3 keeps some arguments in the config; Keras 2 passes all but the first by name.
    """
    recorded = (call.setting(name, object, None) for name in names)
    given = [value for value in (call.argument(position, *names), *recorded) if value is not None]
    return typed(given[0] if given else default, kind, f"an argument of {call.layer.name!r}")


def _operand(call: LayerCall, position: int, *names: str) -> int:
    value = _argument(call, position, *names)
    return value.node if isinstance(value, KerasTensor) else call.constant(value)


def _axis(call: LayerCall, position: int, extra: int = 0) -> int:
    """Returns the argument `axis` as an axis of a row. `extra` is 1 where the function adds that axis."""
    return call.axis(_argument(call, position, "axis"), len(call.shape(call.inputs[0])) + extra)


def _along(call: LayerCall, node: int, axis: int, index: Any) -> int:
    return call.add(ops.Index((*[slice(None)] * axis, index)), node)


def _get_item(call: LayerCall) -> int:
    index = [_index_part(part) for part in _listed(_argument(call, 1, "key", "slice_spec"))]
    if not index or index[0] not in (..., slice(None)):
        raise CrossesRowsError
    if sum(isinstance(part, list) for part in index) and sum(isinstance(i, list | int) for i in index) > 1:
        raise UnsupportedError  # NumPy would move the axes that these pick to the front.
    return call.add(ops.Index(tuple(index if index[0] is ... else index[1:])), call.input)


def _index_part(part: Any) -> Any:
    if isinstance(part, dict):
        part = slice(part.get("start"), part.get("stop"), part.get("step"))
    if isinstance(part, slice):
        return slice(*typed([part.start, part.stop, part.step], list[int | None], "a slice"))
    return part if part is ... else typed(part, int | list[int] | None, "an index")


def _take(call: LayerCall) -> int:
    positions = _argument(call, 1, "indices", kind=int | list[int])
    if call.keywords.get("batch_dims"):
        raise UnsupportedError
    return _along(call, call.input, _axis(call, 2), positions)


def _split(call: LayerCall) -> list[int]:
    axis = _axis(call, 2)
    length = call.shape(call.input)[axis]
    parts = _argument(call, 1, "indices_or_sections", "num_or_size_splits", kind=PositiveInt | list[int])
    if length is None or (isinstance(parts, int) and parts > length):
        raise UnsupportedError
    if isinstance(parts, int):
        cuts = list(range(length // parts, length, length // parts))
    elif call.layer.is_operation:
        cuts = parts
    else:
        cuts = list(accumulate(length - sum(parts) - 1 if size == -1 else size for size in parts))[:-1]
    return [_along(call, call.input, axis, slice(*bounds)) for bounds in pairwise([0, *cuts, length])]


def _unstack(call: LayerCall) -> list[int]:
    axis = _axis(call, 2)
    return [_along(call, call.input, axis, i) for i in range(call.shape(call.input)[axis] or 0)]


def _stack(call: LayerCall) -> int:
    axis = _axis(call, 1, extra=1)
    return join(call, [_along(call, node, axis, None) for node in call.inputs], axis)


def _squeeze(call: LayerCall) -> int:
    shape, axes = call.shape(call.input), _argument(call, 1, "axis")
    every = range(len(shape))
    ones = [i for i in every if shape[i] == 1]
    dropped = ones if axes is None else [call.axis(axis, len(shape)) for axis in _listed(axes)]
    return call.add(ops.Index(tuple(0 if i in dropped else slice(None) for i in every)), call.input)


def _reshape(call: LayerCall) -> int:
    batch, *sizes = _argument(call, 1, "newshape", "shape", kind=list) or [None]
    if (batch != -1 and not isinstance(batch, KerasTensor)) or not all(type(size) is int for size in sizes):
        raise UnsupportedError
    shape = call.context.builder.nodes[call.input].shape
    if batch == -1 and shape is not None and None not in shape and math.prod(sizes) != row_size(shape):
        raise CrossesRowsError
    return call.add(ops.Reshape(tuple(sizes)), call.input)


def _softmax(method: Literal["softmax", "log_softmax"], call: LayerCall) -> int:
    """Traces a softmax or its logarithm.

    To Keras 3, no axis means all of them, the batch included. To TensorFlow it means the last.
    """
    axis = _argument(call, 1, "axis", default=None if "axis" in call.layer.settings else -1)
    return call.add(ops.Rescale(method, (call.axis(axis),)), call.input)


def _transpose(call: LayerCall) -> int:
    order = _argument(call, 1, "axes", "perm", kind=list[int] | None)
    if not order or order[0] != 0:
        raise CrossesRowsError
    return call.add(ops.Transpose(call.axes(order[1:])), call.input)


def _reduce(method: Literal["sum", "mean", "max", "min", "prod"], call: LayerCall) -> int:
    axes, keep = call.axes(_argument(call, 1, "axis")), bool(_argument(call, 2, "keepdims"))
    if call.setting("initial", object, None) is not None:
        raise UnsupportedError
    if (method == "sum" or method == "mean") and axes in ((0,), (-2,)) and not keep:
        return pooled_embedding(call, call.input, method) or call.add(ops.Reduce(method, axes), call.input)
    return call.add(ops.Reduce(method, axes, keep), call.input)


def _clip(call: LayerCall) -> int:
    floored = call.combine("maximum", call.input, _operand(call, 1, "x_min", "clip_value_min"))
    return call.combine("minimum", floored, _operand(call, 2, "x_max", "clip_value_max"))


def _cast(call: LayerCall) -> int:
    dtype = _argument(call, 1, "dtype")
    if dtype == "bool":
        return call.combine("not_equal", call.input, call.constant(0))
    return call.add(ops.Cast(dtype_named(dtype)), call.input)


def _where(call: LayerCall) -> int:
    return call.add(
        ops.Select(), _operand(call, 0), _operand(call, 1, "x", "x1"), _operand(call, 2, "y", "x2")
    )


def _one_hot(call: LayerCall) -> int:
    others = (
        call.keywords.get("on_value"),
        call.keywords.get("off_value"),
        _argument(call, 2, "axis", default=-1),
    )
    if others != (None, None, -1):
        raise UnsupportedError
    return call.add(ops.OneHot(_argument(call, 1, "num_classes", "depth", kind=PositiveInt)), call.input)


def _gelu(call: LayerCall) -> int:
    return call.add(ops.Apply("gelu_tanh" if _argument(call, 1, "approximate") else "gelu"), call.input)


def _with_number(function: str, default: float, call: LayerCall) -> int:
    number = _argument(call, 1, "negative_slope", "alpha", kind=float, default=default)
    return call.add(ops.Apply(function, (number,)), call.input)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


_RULES: dict[str, Callable[[LayerCall], Any]] = {
    "cast": _cast,
    "clip": _clip,
    "concatenate": lambda call: join(call, call.inputs, call.axis(_argument(call, 1, "axis"))),
    "convert_to_tensor": lambda call: call.input,
    "elu": partial(_with_number, "elu", 1.0),
    "expand_dims": lambda call: _along(call, call.input, _axis(call, 1, extra=1), None),
    "gelu": _gelu,
    "get_item": _get_item,
    "identity": lambda call: call.input,
    "l2_normalize": lambda call: unit_length(call, call.input, call.axes(_argument(call, 1, "axis"))),
    "leaky_relu": partial(_with_number, "leaky_relu", 0.2),
    "log_softmax": partial(_softmax, "log_softmax"),
    "max": partial(_reduce, "max"),
    "mean": partial(_reduce, "mean"),
    "min": partial(_reduce, "min"),
    "one_hot": _one_hot,
    "prod": partial(_reduce, "prod"),
    "reshape": _reshape,
    "softmax": partial(_softmax, "softmax"),
    "split": _split,
    "squeeze": _squeeze,
    "stack": _stack,
    "stop_gradient": lambda call: call.input,
    "sum": partial(_reduce, "sum"),
    "take": _take,
    "transpose": _transpose,
    "unstack": _unstack,
    "where": _where,
}
