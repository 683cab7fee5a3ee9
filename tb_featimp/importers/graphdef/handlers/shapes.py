"""Operations that move values within a row."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.constants import (
    MAX_LISTED,
    integer,
    integers,
    size_list,
    wrapped,
)
from tb_featimp.importers.graphdef.graph import Operation, Tensor
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.values import BATCH, GraphValue, Known, Size, Traced
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.network import ops


def reshape(t: Interpreter, op: Operation, x: GraphValue, shape: GraphValue) -> Result:
    if isinstance(shape, Known):
        target = size_list(shape)
    elif recorded := Tensor(op).shape:
        target = [-1 if size is None else size for size in recorded]
    else:
        raise UnsupportedError
    if isinstance(x, Weight) and target == t.shape(x):
        return x
    if isinstance(x, Traced) and t.node(x).shape is None and target[:1] == [-1]:
        target[0] = BATCH  # What follows a convolution is flattened row by row.
    return t.reshape(x, target)


def expand_dims(t: Interpreter, op: Operation, x: GraphValue, axis: GraphValue) -> Result:
    return _expanded(t, x, integer(axis))


def squeeze(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    shape = t.shape(x)
    axes = {wrapped(axis, len(shape)) for axis in op.attr("squeeze_dims", ())}
    return t.reshape(x, [size for i, size in enumerate(shape) if (i not in axes if axes else size != 1)])


def concat(
    t: Interpreter, op: Operation, first: GraphValue, second: GraphValue, *others: GraphValue
) -> Result:
    inputs = first, second, *others
    axis, pieces = (inputs[0], inputs[1:]) if op.type == "Concat" else (inputs[-1], inputs[:-1])
    return whole_variable(t, pieces) or _joined(t, pieces, integer(axis))


def whole_variable(t: Interpreter, pieces: Sequence[GraphValue]) -> Weight | None:
    """Returns the variable of which these are all the partitions, in order."""
    keys = {piece.key if isinstance(piece, Weight) else None for piece in pieces}
    extents = [piece.extent for piece in pieces if isinstance(piece, Weight) and piece.extent]
    if len(keys) != 1 or len(extents) != len(pieces):
        return None
    key = keys.pop() or ""
    starts, stops = [start for _, start, _ in extents], [stop for *_, stop in extents]
    return Weight(key) if [*starts, t.shapes[key][extents[0][0]]] == [0, *stops] else None


def pack(t: Interpreter, op: Operation, first: GraphValue, *others: GraphValue) -> Result:
    axis, pieces = op.attr("axis", 0), (first, *others)
    if axis == 0 and (transposed := _stacked_for_transpose(t, op, pieces)):
        return transposed
    return _joined(t, [_expanded(t, piece, axis) for piece in pieces], axis)


def _stacked_for_transpose(t: Interpreter, op: Operation, pieces: Sequence[GraphValue]) -> GraphValue | None:
    """Returns the rows that `transpose(stack(columns))` makes, a step early, or None for another stack."""
    are_columns = all(isinstance(piece, Traced) and t.shape(piece) == [BATCH] for piece in pieces)
    users = {user.type for user in t.graph.consumers[op]} - {"Rank", "Shape"}
    if are_columns and users == {"Transpose"}:
        return _joined(t, [_expanded(t, piece, 1) for piece in pieces], 1)
    return None


def transpose(t: Interpreter, op: Operation, x: GraphValue, order: GraphValue) -> Result:
    axes, rows = integers(order), t.traced(x)
    if axes == sorted(axes):
        return x
    if axes == [1, 0] and rows.lead and op.input(0).op.type == "Pack" and not op.input(0).op.attr("axis"):
        return x
    if sorted(axes) != list(range(len(axes))):
        raise MalformedError("a transposition does not list each axis once")
    if rows.lead and axes[0] != 0:
        raise CrossesRowsError
    ours = [0] * (rows.lead == 2) + [t.axis(rows, axis) for axis in axes[min(rows.lead, 1) :]]
    return Traced(t.emit(ops.Transpose(tuple(ours)), rows.node), rows.lead)


def strided_slice(
    t: Interpreter, op: Operation, x: GraphValue, begin: GraphValue, end: GraphValue, strides: GraphValue
) -> Result:
    return indexed(t, x, strided_index(op, begin, end, strides))


def block(t: Interpreter, op: Operation, x: GraphValue, begin: GraphValue, size: GraphValue) -> Result:
    return indexed(t, x, block_index(begin, size))


def split(t: Interpreter, op: Operation, axis: GraphValue, x: GraphValue) -> Result:
    count = _fixed(op.required("num_split"))
    if count < 1:
        raise MalformedError("a tensor is split into no pieces")
    whole = _fixed(t.shape(x)[wrapped(integer(axis), len(t.shape(x)))])
    return split_by_sizes(t, op, x, Known(np.full(count, whole // count)), axis)


def split_by_sizes(
    t: Interpreter, op: Operation, x: GraphValue, given: GraphValue, axis: GraphValue
) -> Result:
    along = wrapped(integer(axis), len(t.shape(x)))
    rest = _fixed(t.shape(x)[along]) - sum(integers(given)) - 1
    sizes = [rest if size < 0 else size for size in integers(given)]
    ranges = pairwise(accumulate(sizes, initial=0))
    return [indexed(t, x, (*[slice(None)] * along, slice(start, stop))) for start, stop in ranges]


def unpack(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    along = wrapped(op.attr("axis", 0), len(t.shape(x)))
    return [indexed(t, x, (*[slice(None)] * along, i)) for i in range(_fixed(op.required("num")))]


def tile(t: Interpreter, op: Operation, x: GraphValue, multiples: GraphValue) -> Result:
    repeats = size_list(multiples)
    if not repeats or len(repeats) != len(t.shape(x)):
        raise MalformedError("a tensor is tiled along other axes than it has")
    first, *rest = repeats
    if isinstance(x, Known) and not x.is_symbolic and first == BATCH:
        if len(x.value) == 1:
            return _tiled(t, Traced(t.builder.constant(x.value[0])), [1, *rest])
        return _tiled(t, Traced(t.builder.constant(x.value), 2), [1, *rest])
    return _tiled(t, t.traced(x), repeats)


def indexed(t: Interpreter, x: GraphValue, index: tuple[Any, ...]) -> GraphValue:
    rows = t.traced(x)
    if rows.lead and index and index[0] is not Ellipsis:
        first = index[0]
        if not isinstance(first, slice) or first.start or first.step not in (None, 1):
            raise CrossesRowsError
        if first.stop not in (None, t.shape(rows)[0], *t.batch_sizes):
            raise CrossesRowsError
        index = (slice(None),) * (rows.lead - 1) + index[1:]
    if None in (t.node(rows).shape or ()) and rows.entries is not None:
        entries = t.emit(ops.Index(index), t.entries(rows).node)
        return Traced(t.emit(ops.Index(index), rows.node), rows.lead, entries)
    return Traced(t.emit(ops.Index(index), rows.node), rows.lead)


def strided_index(op: Operation, begin: GraphValue, end: GraphValue, strides: GraphValue) -> tuple[Any, ...]:
    masks = [op.attr(f"{name}_mask", 0) for name in ("ellipsis", "new_axis", "shrink_axis", "begin", "end")]
    index: list[Any] = []
    for i, (start, stop, step) in enumerate(_by_axis(begin, end, strides)):
        is_ellipsis, is_new, shrinks, open_start, open_stop = (mask >> i & 1 for mask in masks)
        span = slice(None if open_start else start, None if open_stop else stop, step)
        index.append(Ellipsis if is_ellipsis else None if is_new else start if shrinks else span)
    return tuple(index)


def block_index(begin: GraphValue, size: GraphValue) -> tuple[slice, ...]:
    pairs = _by_axis(begin, size)
    if any(a != 0 and n != -1 and (isinstance(a, Size) or isinstance(n, Size)) for a, n in pairs):
        raise CrossesRowsError
    return tuple(slice(a, None if n == -1 else a + n if a else n) for a, n in pairs)


def _by_axis(*bounds: GraphValue) -> list[tuple[Any, ...]]:
    lists = [size_list(each) for each in bounds]
    if len({len(each) for each in lists}) > 1:
        raise MalformedError("the bounds of a slice differ in length")
    return list(zip(*lists, strict=True))


def _expanded(t: Interpreter, x: GraphValue, axis: int) -> Traced:
    shape = t.shape(x)
    shape.insert(wrapped(axis, len(shape) + 1), 1)
    return t.reshape(x, shape)


def _joined(t: Interpreter, pieces: Sequence[GraphValue], axis: int) -> Traced:
    operands = t.alike([t.traced(piece) for piece in pieces])
    if len(operands) == 1:
        return operands[0]
    first = max(operands, key=lambda rows: rows.lead)
    join = ops.Concat(-1 if axis == -1 and t.node(first).shape != () else t.axis(first, axis))
    return Traced(t.emit(join, *(rows.node for rows in operands)), first.lead)


def _tiled(t: Interpreter, rows: Traced, repeats: Sequence[Size | int]) -> GraphValue:
    result: GraphValue = rows
    for axis, count in enumerate(repeats):
        if count != 1:
            size = _fixed(t.shape(rows)[axis])
            positions = np.tile(np.arange(size), max(_fixed(count * size), 0) // max(size, 1)).tolist()
            result = indexed(t, result, (*[slice(None)] * axis, positions))
    return result


def _fixed(size: Size | int) -> int:
    if isinstance(size, Size):
        raise CrossesRowsError if size.batch else UnsupportedError
    if size > MAX_LISTED:
        raise UnsupportedError
    return size


HANDLERS = (
    (["Reshape"], reshape),
    (["ExpandDims"], expand_dims),
    (["Squeeze"], squeeze),
    (["Concat", "ConcatV2"], concat),
    (["Pack"], pack),
    (["Transpose"], transpose),
    (["StridedSlice"], strided_slice),
    (["Slice"], block),
    (["Split"], split),
    (["SplitV"], split_by_sizes),
    (["Unpack"], unpack),
    (["Tile"], tile),
)
