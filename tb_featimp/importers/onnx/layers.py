"""Operators that apply weights, look categories up, or work along an axis."""

import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.onnx import moves
from tb_featimp.importers.onnx.arithmetic import add, elementwise, number
from tb_featimp.importers.onnx.values import (
    Batched,
    Call,
    OnnxValue,
    OnnxWeight,
    Static,
    require,
)
from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.base import NO_WEIGHTS

REDUCTIONS: dict[str, Literal["sum", "mean", "max", "min", "prod"]] = {
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceSum": "sum",
}
_MOST_WRAPPING_STEPS = 12  # tf2onnx takes nine.
_AXIS_LAST_SINCE = 13  # Until this operator set, softmax took all the axes from the one given.


def gemm(call: Call) -> OnnxValue:
    require(not call.get("transA", 0) and call.get("alpha", 1.0) == call.get("beta", 1.0) == 1)
    product = _product(call, is_transposed=bool(call.get("transB", 0)))
    return add(call, product, bias) if (bias := call.optional(2)) else product


def matmul(call: Call) -> OnnxValue:
    return _product(call, is_transposed=False)


def _product(call: Call, is_transposed: bool) -> OnnxValue:
    context, left, right = call.context, call.batched(0), call[1]
    rank, right_rank = context.rank(left), context.rank(right)
    require(rank > 1 and "float" in left.dtype)
    if right_rank == 2 and isinstance(right, OnnxWeight | Static):
        kernel = _stored(call, 1)
        dense = ops.Dense(kernel.key, axis=int(is_transposed != kernel.is_transposed))
        return Batched(call.add(dense, left.node), left.dtype)
    if right_rank <= 2:
        own = "k" if right_rank == 1 else "jk" if is_transposed else "kj"
        outer = string.ascii_uppercase[: rank - 2]
        equation = f"{outer}k,{own}->{outer}{own.replace('k', '')}"
        return Batched(call.add(ops.Contract(equation), left.node, context.whole(right)), left.dtype)
    require(rank == right_rank)
    outer = string.ascii_uppercase[: rank - 3]
    contract = ops.Contract(f"{outer}ik,{outer}kj->{outer}ij")
    return Batched(call.add(contract, left.node, context.row(right, rank)), left.dtype)


def _stored(call: Call, position: int) -> OnnxWeight:
    """Returns a kernel or table, be it a variable or a constant of the graph."""
    if isinstance(value := call[position], OnnxWeight):
        return value
    values = call.constant(position)
    require(values.dtype.kind == "f")
    key = call.context.builder.constant_weights(
        f"constant {call.node.input[position]}", values.astype(np.float32)
    )
    return OnnxWeight(key, value.dtype, values.shape)


def gather(call: Call) -> Sequence[OnnxValue]:
    if not isinstance(ids := call[1], Batched):
        return moves.move(call)
    table = _stored(call, 0)
    require(call.get("axis", 0) == 0 and table.shape and not table.is_transposed and "float" in table.dtype)
    return [Batched(call.add(ops.Embed(table.key), _unwrapped(call, ids.node, table.shape[0])), table.dtype)]


def _unwrapped(call: Call, ids: int, rows: int) -> int:
    """Looks behind the arithmetic with which Keras counts negative ids from a table's end.

    Exporters spell it in several ways, so it is known by what it does.
    """
    nodes, steps, waiting = call.context.builder.nodes, set[int](), {ids}
    probes = np.array([-1, 0, 1, rows - 1, rows, 3 * rows])
    while len(steps) < _MOST_WRAPPING_STEPS and nodes[i := max(waiting)].op.elementwise:
        steps.add(i)
        waiting = {
            j for j in {*waiting, *nodes[i].inputs} - steps if not isinstance(nodes[j].op, ops.Constant)
        }
        if not waiting or any(nodes[j].dtype == "string" for j in waiting):
            break
        if len(waiting) == 1 and nodes[plain := max(waiting)].shape == nodes[ids].shape:
            feed = np.repeat(probes, nodes[plain].width).reshape(len(probes), *nodes[plain].sizes())
            found = Evaluation(Network(tuple(nodes), ()), NO_WEIGHTS, {plain: feed}, targets=[ids]).output
            if nodes[plain].dtype == "int" and (found == np.append(rows - 1, probes[1:])[:, None]).all():
                return plain
    return ids


def one_hot(call: Call) -> OnnxValue:
    ids, depth = call.batched(0), call.constant(1)
    require(call.get("axis", -1) in (-1, call.context.rank(ids)) and call.constant(2).tolist() == [0, 1])
    require(depth.size == 1 and depth.dtype.kind == "i")
    return Batched(call.add(ops.OneHot(int(depth.item())), ids.node), call[2].dtype)


def lookup(call: Call) -> OnnxValue:
    """Reads a `CategoryMapper` or a `LabelEncoder` that gives ids."""
    source = call.batched(0)
    if call.op_type == "CategoryMapper":
        require(source.dtype == "string")
        words, ids = call.get("cats_strings", []), call.get("cats_int64s", [])
    else:
        words = call.get("keys_strings" if source.dtype == "string" else "keys_int64s", [])
        ids = call.get("values_int64s", [])
    require(words and len(words) == len(ids) and all(isinstance(i, int) for i in ids))
    op = ops.Lookup(dict(zip(words, ids, strict=True)), default=call.get("default_int64", -1))
    return Batched(call.add(op, source.node), "int64")


def bucketize(call: Call) -> OnnxValue:
    edges = call.get("boundaries", [])
    require(all(isinstance(edge, float) for edge in edges))
    return Batched(call.add(ops.Bucketize(tuple(edges)), call.batched(0).node), "int32")


def hash_bucket(call: Call) -> OnnxValue:
    """Reads TensorFlow's hashing, which tf2onnx leaves under its own name."""
    require(call.get("num_buckets", 0) > 0)
    return Batched(call.add(ops.Hash(call.get("num_buckets", 0)), call.batched(0).node), "int64")


def batch_normalization(call: Call) -> OnnxValue:
    source = call.batched(0)
    require(not call.get("training_mode", 0) and len(call.node.output) == 1)
    # Its vectors run along the first axis of a row, and broadcasting goes by the last.
    along = ops.Reshape((-1, *[1] * (call.context.rank(source) - 2)))
    vectors = (call.context.whole(call[i]) for i in range(1, 5))
    scale, shift, mean, variance = (call.add(along, v) if len(along.shape) > 1 else v for v in vectors)
    node = call.add(ops.Standardize(call.get("epsilon", 1e-5)), source.node, mean, variance)
    return Batched(
        call.add(ops.Combine("add"), call.add(ops.Combine("multiply"), node, scale), shift), source.dtype
    )


def layer_normalization(call: Call) -> OnnxValue:
    source = call.batched(0)
    axes = range(call.row_axis(call.get("axis", -1), source), call.context.rank(source) - 1)
    rescale = ops.Rescale("layer_norm", tuple(axes), call.get("epsilon", 1e-5))
    normal = Batched(call.add(rescale, source.node), source.dtype)
    scaled = elementwise(call, ops.Combine("multiply"), normal, call[1])
    return elementwise(call, ops.Combine("add"), scaled, call.optional(2) or number(call, 0))


def softmax(call: Call) -> OnnxValue:
    source, is_recent = call.batched(0), call.context.opset >= _AXIS_LAST_SINCE
    axis = call.row_axis(call.get("axis", -1 if is_recent else 1), source)
    require(is_recent or axis == call.context.rank(source) - 2)
    rescale = ops.Rescale("softmax" if call.op_type == "Softmax" else "log_softmax", (axis,))
    return Batched(call.add(rescale, source.node), source.dtype)


def reduce(call: Call) -> OnnxValue:
    source = call[0]
    given = call.constant(1).ravel().tolist() if call.optional(1) else call.get("axes", [])
    method, keep = REDUCTIONS[call.op_type], bool(call.get("keepdims", 1))
    if isinstance(source, Static) and source.dtype in ("int32", "int64") and call.context.rank(source) == 1:
        require(given in ([0], [-1]) and source.arrays[0].size)  # Arithmetic on a shape.
        return Static(tuple(np.asarray(getattr(x, method)(keepdims=keep), x.dtype) for x in source.arrays))
    if not isinstance(source, Batched) or not given or (method == "mean" and "float" not in source.dtype):
        raise UnsupportedError
    op = ops.Reduce(method, tuple(call.row_axis(axis, source) for axis in given), keep)
    return replace(source, node=call.add(op, source.node), columns=None)
