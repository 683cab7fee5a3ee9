"""Computes operations on constants, among them shapes with a symbolic batch size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import LimitError
from tb_featimp.importers.errors import MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.constants import (
    MAX_LISTED,
)
from tb_featimp.importers.graphdef.graph import Operation
from tb_featimp.importers.graphdef.handlers.arithmetic import FUNCTIONS, OPERATORS, REDUCTIONS
from tb_featimp.importers.graphdef.handlers.shapes import block_index, strided_index
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.protos import BOOL, kind_of
from tb_featimp.importers.graphdef.values import GraphValue, Known, Traced, Unknown
from tb_featimp.limits import MAX_CONSTANT_VALUES, MAX_FOLDED_VALUES
from tb_featimp.network.ops import arithmetic


def _cast(op: Operation, x: Array) -> Array:
    kind = kind_of(op.attr("DstT"))
    if op.attr("DstT") == BOOL:
        return x.astype(bool)
    if kind not in ("float", "int"):
        raise MalformedError("a constant is cast to something other than a number")
    if x.dtype.kind in ("f" if kind == "float" else "iO"):
        return x
    return x.astype(np.float32 if kind == "float" else np.int64)


def _check_size(size: float) -> None:
    if float(size) > MAX_CONSTANT_VALUES:
        raise UnsupportedError


def _range(op: Operation, start: Array, limit: Array, step: Array) -> Array:
    _check_size(abs((limit.item() - start.item()) / step.item()))
    return np.arange(start.item(), limit.item(), step.item())


def _tile(op: Operation, x: Array, repeats: Array) -> Array:
    _check_size(x.size * math.prod(repeats.tolist()))
    return np.tile(x, repeats)


def _gather(op: Operation, x: Array, positions: Array, axis: Any = 0) -> Any:
    _check_size(x.size // max(x.shape[int(axis)], 1) * positions.size)
    return np.take(x, positions, int(axis))


def _joined(join: Callable[..., Array], pieces: tuple[Array, ...], axis: Any) -> Array:
    _check_size(sum(piece.size for piece in pieces))
    return join(pieces, int(axis))


def _broadcasting(function: Callable[..., Any]) -> Callable[..., Any]:
    def fold(op: Operation, *operands: Array) -> Any:
        _check_size(math.prod(np.broadcast_shapes(*(operand.shape for operand in operands))))
        return function(*operands)

    return fold


def _reducing(method: str) -> Callable[..., Any]:
    def fold(op: Operation, x: Array, axes: Array) -> Any:
        _check_size(x.size)
        return getattr(x, method)(tuple(axes.ravel().tolist()), keepdims=op.attr("keep_dims", False))

    return fold


_FOLDS: dict[str, Callable[..., Any]] = {
    **{name: _broadcasting(arithmetic.FUNCTIONS[ours]) for name, ours in FUNCTIONS.items()},
    **{name: _broadcasting(arithmetic.OPERATORS[ours]) for name, ours in OPERATORS.items()},
    **{name: _reducing(method) for name, method in (REDUCTIONS | {"All": "all", "Any": "any"}).items()},
    "BroadcastTo": lambda op, x, shape: np.broadcast_to(x, shape.tolist()),
    "Cast": _cast,
    "Concat": lambda op, axis, *pieces: _joined(np.concatenate, pieces, axis),
    "ConcatV2": lambda op, *inputs: _joined(np.concatenate, inputs[:-1], inputs[-1]),
    "ExpandDims": lambda op, x, axis: np.expand_dims(x, axis.item()),
    "Fill": lambda op, shape, x: np.broadcast_to(x, shape.tolist()),
    "Gather": _gather,
    "GatherV2": _gather,
    "OnesLike": lambda op, x: np.broadcast_to(np.ones((), int if x.dtype == object else x.dtype), x.shape),
    "Pack": lambda op, *pieces: _joined(np.stack, pieces, op.attr("axis", 0)),
    "Range": _range,
    "Reshape": lambda op, x, shape: x.reshape(shape.tolist()),
    "Select": _broadcasting(np.where),
    "SelectV2": _broadcasting(np.where),
    "Slice": lambda op, x, begin, size: x[block_index(Known(begin), Known(size))],
    "Squeeze": lambda op, x: x.squeeze(tuple(op.attr("squeeze_dims", ())) or None),
    "StridedSlice": lambda op, x, *bounds: x[strided_index(op, *map(Known, bounds))],
    "Tile": _tile,
    "Transpose": lambda op, x, order: x.transpose(order.tolist()),
    "Unpack": lambda op, x: [
        np.take(x, i, op.attr("axis", 0)) for i in range(min(op.required("num"), MAX_LISTED))
    ],
    "ZerosLike": lambda op, x: np.broadcast_to(np.zeros((), int if x.dtype == object else x.dtype), x.shape),
}


def fold(t: Interpreter, op: Operation, *inputs: GraphValue) -> Result:
    arrays = [value.value for value in inputs if isinstance(value, Known)]
    if len(arrays) < len(inputs):
        return None
    try:
        result = _FOLDS[op.type](op, *arrays)
    except TypeError:
        return None  # A symbolic size where NumPy wants a number: the result may have a batch axis.
    except (ValueError, IndexError, ArithmeticError) as error:  # Each fold is a call of NumPy, which checks.
        raise MalformedError(f"the constants do not fit {op.name!r}") from error
    results = [as_known(each) for each in (result if isinstance(result, list) else [result])]
    t.folded_values += sum(each.value.size for each in results if _is_new(each.value, arrays))
    if t.folded_values > MAX_FOLDED_VALUES:
        raise LimitError(f"the graph computes more than {MAX_FOLDED_VALUES:,} values from its constants")
    return list(results)


def _is_new(result: Array, inputs: list[Array]) -> bool:
    return all(result.strides) and not any(np.may_share_memory(result, array) for array in inputs)


def as_known(result: Any) -> Known:
    """Returns a folded result as a constant.

    Sizes that have all turned out to be plain numbers become an integer array again.
    """
    known = Known(np.asarray(result, object if isinstance(result, str) else None))
    if known.is_symbolic and all(isinstance(size, int | np.integer) for size in known.value.flat):
        return Known(known.value.astype(np.int64))
    return known


def measure(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    if isinstance(x, Traced) and t.node(x).shape is None:
        return Unknown()
    shape = t.shape(x)
    if op.type == "Rank":
        return as_known(len(shape))
    sizes = np.array(shape, object if shape else np.int64)
    return as_known(sizes.prod() if op.type == "Size" else sizes)


HANDLERS = (
    (_FOLDS, fold),
    (["Shape", "VariableShape", "Size", "Rank"], measure),
)
