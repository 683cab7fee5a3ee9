"""Operators that move values without changing them, and those that work out shapes.

Each is written once, for NumPy arrays. Run on the positions of a tensor's values in place of the values, it
shows whether every row stays a row, and where each value of it goes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.onnx.values import (
    Batched,
    Call,
    Context,
    OnnxValue,
    OnnxWeight,
    Shared,
    Static,
    require,
    same,
)
from tb_featimp.network import ops

# Older operator sets give as attributes what newer ones give as inputs.
_ARGUMENTS = {
    "Expand": ("shape",),
    "Gather": ("indices",),
    "Reshape": ("shape",),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "Squeeze": ("axes",),
    "Tile": ("repeats",),
    "Unsqueeze": ("axes",),
}
Move: TypeAlias = Callable[..., Array | list[Array]]


def _reshape(call: Call, x: Array, shape: Array) -> Array:
    copies = not call.get("allowzero", 0)
    return x.reshape([x.shape[i] if copies and not size else size for i, size in enumerate(shape.tolist())])


def _slice(call: Call, x: Array, starts: Array, ends: Array, axes: Any = None, steps: Any = None) -> Array:
    index = [slice(None)] * x.ndim
    for i, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        index[i if axes is None else axes[i]] = slice(start, end, None if steps is None else int(steps[i]))
    return x[tuple(index)]


def _split(call: Call, x: Array, split: Array | None = None) -> list[Array]:
    axis, count = call.get("axis", 0), len(call.node.output)
    sizes = [math.ceil(x.shape[axis] / count)] * count if split is None else split
    return np.split(x, np.cumsum(sizes)[:-1], axis)


def _expand(call: Call, x: Array, shape: Array) -> Array:
    expanded = np.broadcast_shapes(x.shape, tuple(shape.tolist()))
    call.context.afford(expanded)
    return np.broadcast_to(x, expanded)


def _tile(call: Call, x: Array, repeats: Array) -> Array:
    call.context.afford([*x.shape, *repeats.tolist()])
    return np.tile(x, repeats.tolist())


def _gather(call: Call, x: Array, indices: Array) -> Array:
    axis = call.get("axis", 0)
    call.context.afford([x.size // x.shape[axis], indices.size])
    return np.asarray(x.take(indices, axis), x.dtype)


MOVES: dict[str, Move] = {
    "Expand": _expand,
    "Flatten": lambda call, x: x.reshape(math.prod(x.shape[: call.get("axis", 1)]), -1),
    "Gather": _gather,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda call, x, axes=None: x.squeeze(None if axes is None else tuple(axes.ravel().tolist())),
    "Tile": _tile,
    "Transpose": lambda call, x: x.transpose(call.get("perm", []) or None),
    "Unsqueeze": lambda call, x, axes: np.expand_dims(x, tuple(axes.ravel().tolist())),
}


def move(call: Call) -> Sequence[OnnxValue]:
    context, source = call.context, call[0]
    if call.op_type == "Transpose" and isinstance(source, OnnxWeight) and len(source.shape) == 2:
        flipped = replace(source, shape=source.shape[::-1], is_transposed=not source.is_transposed)
        return [source if call.get("perm", []) == [0, 1] else flipped]
    arrays = source.arrays if isinstance(source, Static) else _positions(context, source)
    results = [_moved(call, array, size) for size, array in enumerate(arrays)]
    if isinstance(source, Static):
        return [Static(own) for own in zip(*results, strict=True)]
    return [_taken(context, source, own) for own in zip(*results, strict=True)]


def _positions(context: Context, value: OnnxValue) -> list[Array]:
    for shape in context.shapes(value):
        context.afford(shape)
    return [np.arange(math.prod(shape)).reshape(shape) for shape in context.shapes(value)]


def _moved(call: Call, array: Array, size: int) -> list[Array]:
    """Returns the operator's outputs at one size of batch."""
    arguments = {}
    for position, name in enumerate(_ARGUMENTS.get(call.op_type, ()), 1):
        if isinstance(given := call.optional(position), Static):
            arguments[name] = given.arrays[size]
        elif given is not None:
            raise UnsupportedError
        elif name in call.attributes:
            arguments[name] = np.array(call.get(name, []))
    require(all(values.dtype.kind == "i" for values in arguments.values()))
    try:
        result = MOVES[call.op_type](call, array, **arguments)
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:  # NumPy refuses the arguments.
        raise UnsupportedError from error
    return result if isinstance(result, list) else [np.asarray(result, array.dtype)]


def _taken(context: Context, source: OnnxValue, positions: Sequence[Array]) -> OnnxValue:
    """Returns the tensor that holds the values from some positions of another."""
    if isinstance(source, Batched):
        width, within = context.builder.nodes[source.node].width, []
        for own, batch in zip(positions, context.batches, strict=True):
            require(own.shape[:1] == (batch,))
            within.append(own - width * np.arange(batch).reshape(-1, *[1] * (own.ndim - 1)))
        row = context.repeated_row(within)
        require(row.size and row.max() < width)
        if source.columns is None:
            return Batched(_picked(context, source.node, row), source.dtype)
        # Taking columns from their own inputs keeps them apart from the rest of the matrix.
        columns = source.columns[row.ravel()]
        joined = context.builder.add(ops.Concat(), *columns.tolist()) if row.size > 1 else int(columns[0])
        return Batched(_reshaped(context, joined, row.shape), source.dtype, columns)
    if all(same(positions[0], other) for other in positions[1:]):
        if isinstance(source, OnnxWeight) and positions[0].shape == source.shape and _is_run(positions[0]):
            return source
        return Shared(_picked(context, context.whole(source), positions[0]), source.dtype)
    return Batched(_picked(context, context.whole(source), context.repeated_row(positions)), source.dtype)


def _picked(context: Context, node: int, positions: Array) -> int:
    flat, width = positions.ravel(), context.builder.nodes[node].width
    require(flat.size)
    if flat.size != width or not _is_run(flat):
        index = slice(int(flat[0]), int(flat[-1]) + 1) if _is_run(flat) else flat.tolist()
        node = context.builder.add(ops.Index((index,)), _reshaped(context, node, (width,)))
    return _reshaped(context, node, positions.shape)


def _is_run(positions: Array) -> bool:
    return bool((np.diff(positions.ravel()) == 1).all())


def _reshaped(context: Context, node: int, shape: tuple[int, ...]) -> int:
    nodes = context.builder.nodes
    while isinstance(nodes[node].op, ops.Reshape):
        node = nodes[node].inputs[0]
    return node if nodes[node].shape == shape else context.builder.add(ops.Reshape(shape), node)


def concat(call: Call) -> OnnxValue:
    context, axis = call.context, call.get("axis", 0)
    values = [call[i] for i in range(len(call.inputs))]
    rank, dtype = context.rank(call[0]), call[0].dtype
    require(-rank <= axis < rank and all((context.rank(v), v.dtype) == (rank, dtype) for v in values))
    if all(isinstance(value, Static) for value in values):
        context.afford([sum(math.prod(context.shapes(value)[-1]) for value in values)])
        pieces = zip(*(value.arrays for value in values if isinstance(value, Static)), strict=True)
        try:
            return Static(tuple(np.concatenate(own, axis) for own in pieces))
        except ValueError as error:
            raise UnsupportedError from error
    values = [value for value in values if math.prod(context.shapes(value)[0])]
    if len(values) == 1:
        return values[0]
    if not any(isinstance(value, Batched) for value in values):
        return Shared(call.add(ops.Concat(axis), *map(context.whole, values)), dtype)
    rows = [context.row(value, rank) for value in values]
    return Batched(call.add(ops.Concat(call.row_axis(axis, values[0])), *rows), dtype)


def shape(call: Call) -> OnnxValue:
    wanted = slice(call.get("start", 0), call.get("end", call.context.rank(call[0])))
    return Static(tuple(np.array(own[wanted], np.int64) for own in call.context.shapes(call[0])))


def constant(call: Call) -> OnnxValue:
    require(len(call.attributes) == 1)
    ((name, value),) = call.attributes.items()
    if isinstance(value, messages.Tensor):
        require(not messages.is_external(value))
        return call.context.known(messages.values_of(value))
    require(isinstance(value, int | float | list) and np.asarray(value).dtype.kind in "if")
    return call.context.known(np.array(value, np.float32 if "float" in name else np.int64))


def constant_of_shape(call: Call) -> OnnxValue:
    shapes, given = call[0], call.get("value", messages.tensor_of(np.zeros(1, np.float32)))
    if not isinstance(shapes, Static) or messages.is_external(given):
        raise UnsupportedError
    filling = messages.values_of(given)
    for own in shapes.arrays:
        require(own.ndim == 1 and own.dtype.kind == "i" and (own >= 0).all() and len(own) < 32)
        call.context.afford(own.tolist())
    require(filling.size == 1)
    return Static(tuple(np.broadcast_to(filling.reshape(()), own.tolist()) for own in shapes.arrays))


def number_range(call: Call) -> OnnxValue:
    bounds = [call.constant(i) for i in range(3)]
    require(all(bound.size == 1 and bound.dtype.kind == "i" for bound in bounds) and bounds[2].item())
    start, stop, step = (bound.item() for bound in bounds)
    call.context.afford([(stop - start) // step])
    return call.context.known(np.arange(start, stop, step, dtype=bounds[0].dtype))
