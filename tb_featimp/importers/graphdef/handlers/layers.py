"""Kernels, embedding tables and pooling."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from tb_featimp.importers.graphdef.graph import Operation, Tensor
from tb_featimp.importers.graphdef.handlers.shapes import indexed, whole_variable
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result, integers, known
from tb_featimp.importers.graphdef.values import (
    CrossesRowsError,
    Known,
    Positions,
    Rows,
    Shard,
    Unknown,
    UnsupportedError,
    Value,
)
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.network import ops
from tb_featimp.network.builder import Blanks
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.encodings import Combiner

_COMBINERS: dict[str, Combiner] = {"Sum": "sum", "Mean": "mean", "SqrtN": "sqrtn"}


def matmul(t: Interpreter, op: Operation, a: Value, b: Value) -> Result:
    left = t.rows(a)
    flip_a, flip_b = (op.attr(f"transpose_{x}") or op.attr(f"adj_{y}") for x, y in ("ax", "by"))
    if not flip_a and not flip_b and (kernel := _kernel(t, op.inputs[1], b)):
        return Rows(t.emit(ops.Dense(kernel), left.node), left.lead)
    right = t.rows(b)
    ranks = [len(t.shape(rows)) for rows in (left, right)]
    outer = "abcdefgh"[: max(ranks) - 2]
    first, second = outer[len(outer) + 2 - ranks[0] :], outer[len(outer) + 2 - ranks[1] :]
    equation = f"{first}{'ki' if flip_a else 'ik'},{second}{'jk' if flip_b else 'kj'}->{outer}ij"
    return _contracted(t, equation, [left, right])


def einsum(t: Interpreter, op: Operation, *operands: Value) -> Result:
    return _contracted(t, op.attr("equation"), [t.rows(value) for value in operands])


def gather(t: Interpreter, op: Operation, table: Value, ids: Value, axis: Value | None = None) -> Result:
    place = integers(axis)[0] if axis else 0
    if op.attr("batch_dims"):
        return None
    if isinstance(ids, Known):
        positions = integers(ids) if ids.value.ndim == 1 else ids.value.item()
        return indexed(t, table, (*[slice(None)] * (place % len(t.shape(table))), positions))
    if place != 0:
        return None
    if isinstance(ids, Shard) and isinstance(table, Weight):
        return replace(ids, weight=table)
    if isinstance(table, Known) and table.value.dtype.kind in "iu" and table.value.shape < (1 << 22,):
        return t.elementwise(ops.Lookup(dict(enumerate(table.value.reshape(len(table.value)).tolist()))), ids)
    if isinstance(table, Rows) and table.lead:
        raise CrossesRowsError
    table, skipped = _without_zero_rows(t, table)
    key = _key(t, op.inputs[0], table)
    ids = t.elementwise(ops.Combine("add"), ids, Known(np.array(-skipped)))
    return _embedded(t, key, t.entries(ids)) if key else None


def partition(t: Interpreter, op: Operation, rows: Value, partitions: Value) -> Result:
    shard = Shard(rows, partitions) if isinstance(rows, Rows) and isinstance(partitions, Rows) else Unknown()
    return [shard] * min(op.attr("num_partitions"), 1 << 16)


def stitch(t: Interpreter, op: Operation, *inputs: Value) -> Result:
    """The end of a lookup in a partitioned table, which is one lookup in the whole table."""
    shards = [value for value in inputs[len(inputs) // 2 :] if isinstance(value, Shard)]
    table = whole_variable(t, [shard.weight or Unknown() for shard in shards])
    if table is None:
        return None
    places = op.inputs[0].op.inputs[0].op  # range(size(ids))
    ids = t.rows(t.value(places.inputs[1].op.inputs[0]))
    count, listed = t.shapes[table.key][0], t.entries(ids)
    probe = np.unique(np.linspace(0, count - 1, 257).astype(np.int64))
    found = _rows_in_whole(t, shards, ids, probe)
    if np.array_equal(found, probe):
        return _embedded(t, table.key, listed)
    deal = ops.Deal(len(shards), count)
    if np.array_equal(found, deal.row_of(probe)):
        default = None if listed.default is None else int(deal.row_of(np.array(listed.default)))
        return _embedded(t, table.key, replace(listed, node=t.emit(deal, listed.node), default=default))
    return None


def one_hot(t: Interpreter, op: Operation, ids: Value, depth: Value, on: Value, off: Value) -> Result:
    rows = t.entries(ids)
    if (known(on).item(), known(off).item()) != (1, 0) or op.attr("axis", -1) not in (-1, len(t.shape(rows))):
        return None
    return Rows(t.emit(ops.OneHot(integers(depth)[0]), rows.node), rows.lead)


def count_ids(t: Interpreter, op: Operation, ids: Value, depth: Value, weights: Value) -> Result:
    rows, limit = t.entries(ids), op.inputs[1].op
    if limit.type == "Minimum" and limit.inputs[1].op.type == "Maximum":
        # The batch's largest id, raised to a least length and cut to a greatest: here they are equal.
        depth, least = t.value(limit.inputs[0]), t.value(limit.inputs[1].op.inputs[0])
        if integers(depth) != integers(least):
            raise CrossesRowsError
    if rows.lead != 1 or len(t.shape(rows)) != 2 or known(weights).size:
        raise CrossesRowsError
    return Rows(
        t.emit(ops.OneHot(integers(depth)[0], "any" if op.attr("binary_output") else "count"), rows.node)
    )


def pool(t: Interpreter, op: Operation, vectors: Value, picks: Value, segments: Value) -> Result:
    """Sums or averages a row's vectors. Newer releases hand over the table and the ids themselves."""
    if not isinstance(segments, Positions):
        raise CrossesRowsError
    if isinstance(vectors, Weight):
        vectors = _embedded(t, vectors.key, t.entries(picks)) if vectors.extent is None else Unknown()
    return _pooled(t, t.rows(vectors).node, _COMBINERS[op.type.removeprefix("SparseSegment")])


def weighted_sum(t: Interpreter, op: Operation, terms: Value, segments: Value) -> Result:
    if not isinstance(segments, Positions):
        raise CrossesRowsError
    rows = t.rows(terms)
    for vectors, weights in t.fuser.pairs(rows.node, ops.Combine("multiply")):
        if t.fuser.op_of(t.fuser.bare(vectors), ops.Embed):
            return _pooled(t, vectors, "sum", t.fuser.bare(weights))
    return _pooled(t, rows.node, "sum")


def weighted_mean(t: Interpreter, op: Operation, total: Value, _: Value) -> Result:
    """A weighted sum divided by the sum of the weights, or by the root of the sum of their squares."""
    embed = t.fuser.op_of(total.node, ops.Embed) if isinstance(total, Rows) else None
    divisor = op.inputs[1].op
    is_root = divisor.type == "Sqrt"
    if not embed or (divisor.inputs[0].op if is_root else divisor).type != "SegmentSum":
        return None
    return Rows(
        t.emit(replace(embed, combiner="sqrtn" if is_root else "mean"), *t.node(t.rows(total)).inputs)
    )


def _key(t: Interpreter, tensor: Tensor, value: Value) -> str | None:
    """The key under which the network finds a table or kernel."""
    if isinstance(value, Weight):
        return None if value.extent else value.key
    if isinstance(value, Known) and value.value.dtype.kind == "f":
        name = tensor.origin.op.name
        return t.builder.constant_weights(f"{name} (constant)" if name in t.shapes else name, value.value)
    parameter = t.fuser.op_of(value.node, ops.Parameter) if isinstance(value, Rows) else None
    return parameter.key if parameter else None


def _without_zero_rows(t: Interpreter, table: Value) -> tuple[Value, int]:
    """A table less any rows of zeros for padding, which ids outside it give too; and how many came first."""
    if not isinstance(table, Rows) or t.node(table).op != ops.Concat(0):
        return table, 0
    pieces = t.node(table).inputs
    real = [node for node in pieces if t.fuser.scalar(node) != 0]
    if len(real) != 1:
        return table, 0
    leading = (t.fuser.op_of(node, ops.Constant) for node in pieces[: pieces.index(real[0])])
    return Rows(real[0], 0), sum(len(zeros.value) for zeros in leading if zeros)


def _kernel(t: Interpreter, tensor: Tensor, value: Value) -> str | None:
    is_matrix = not (isinstance(value, Rows) and value.lead) and len(t.shape(value)) == 2
    return _key(t, tensor, value) if is_matrix else None


def _embedded(t: Interpreter, table: str, ids: Rows) -> Rows:
    return Rows(t.emit(ops.Embed(table, default=ids.default), ids.node), ids.lead)


def _pooled(t: Interpreter, vectors: int, combiner: Combiner, *weights: int) -> Rows:
    node = t.builder.nodes[t.fuser.bare(vectors)]
    if not isinstance(node.op, ops.Embed):
        raise CrossesRowsError
    return Rows(t.emit(replace(node.op, combiner=combiner), *node.inputs, *weights))


def _contracted(t: Interpreter, equation: str, operands: list[Rows]) -> Rows:
    """An einsum, in which one letter must be the batch of every operand that has one and of the result."""
    given, result = equation.replace(" ", "").split("->")
    terms = given.split(",")
    leads = {rows.lead for rows in operands} - {0}
    if "." in equation or len(leads) > 1:
        raise UnsupportedError
    batch = result[:1] if leads else "?"
    for term, rows in zip(terms, operands, strict=True):
        if term.count(batch) != min(rows.lead, 1) or (rows.lead and term[0] != batch):
            raise CrossesRowsError
    ours = f"{given}->{result}" if leads == {2} else f"{given}->{result}".replace(batch, "")
    return Rows(t.emit(ops.Contract(ours), *(rows.node for rows in operands)), max(leads, default=0))


def _rows_in_whole(t: Interpreter, shards: list[Shard], ids: Rows, probe: np.ndarray) -> np.ndarray:
    """Tries the graph's own arithmetic on some ids, to see where in the saved table it finds them."""
    network = Network(tuple(t.builder.nodes), ())
    feed = probe.reshape(-1, *[1] * len(t.node(ids).shape or ()))
    targets = [shards[0].partitions.node, shards[0].rows.node]
    if any(
        isinstance(network.nodes[i].op, ops.Input)
        for i in set(network.upstream(targets, [ids.node])) - {ids.node}
    ):
        raise UnsupportedError
    partitions, rows = Evaluation(network, Blanks({}), {ids.node: feed}, targets=targets).output.T
    starts = list(accumulate((t.shape(shard.weight or Unknown())[0] for shard in shards), initial=0))
    return np.asarray(np.array(starts)[partitions] + rows)


HANDLERS = (
    (["MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"], matmul),
    (["Einsum"], einsum),
    (["Gather", "GatherV2", "ResourceGather"], gather),
    (["DynamicPartition"], partition),
    (["DynamicStitch", "ParallelDynamicStitch"], stitch),
    (["OneHot"], one_hot),
    (["DenseBincount"], count_ids),
    ([f"SparseSegment{name}" for name in _COMBINERS], pool),
    (["SegmentSum"], weighted_sum),
    (["Div", "RealDiv", "DivNoNan"], weighted_mean),
)
