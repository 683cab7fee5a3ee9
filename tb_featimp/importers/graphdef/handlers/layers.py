"""Embedding tables and pooling."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.constants import (
    MAX_LISTED,
    integer,
    integers,
    known,
    scalar,
    wrapped,
)
from tb_featimp.importers.graphdef.graph import Operation
from tb_featimp.importers.graphdef.handlers.products import weights_key
from tb_featimp.importers.graphdef.handlers.shapes import indexed, whole_variable
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.values import GraphValue, Known, Positions, Shard, Traced, Unknown
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.limits import MAX_CONSTANT_VALUES
from tb_featimp.network import ops
from tb_featimp.network.builder import PlaceholderWeights
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.encodings import Combiner

# A prime, so that evenly spaced ids fall in all partitions of a table.
_PROBED_IDS = 257
_COMBINERS: dict[str, Combiner] = {"Sum": "sum", "Mean": "mean", "SqrtN": "sqrtn"}


def gather(
    t: Interpreter, op: Operation, table: GraphValue, ids: GraphValue, axis: GraphValue | None = None
) -> Result:
    along = integer(axis) if axis else 0
    if op.attr("batch_dims"):
        return None
    if isinstance(ids, Known):
        positions = integers(ids) if ids.value.ndim == 1 else integer(ids)
        return indexed(t, table, (*[slice(None)] * (wrapped(along, len(t.shape(table)))), positions))
    if along != 0:
        return None
    if isinstance(ids, Shard) and isinstance(table, Weight):
        return replace(ids, weight=table)
    if (
        isinstance(table, Known)
        and table.value.dtype.kind in "iu"
        and table.value.ndim
        and table.value.size == len(table.value) < MAX_CONSTANT_VALUES
    ):
        return t.elementwise(ops.Lookup(dict(enumerate(table.value.reshape(len(table.value)).tolist()))), ids)
    if isinstance(table, Traced) and table.lead:
        raise CrossesRowsError
    table, skipped = _without_zero_rows(t, table)
    key = weights_key(t, op.inputs[0], table)
    ids = t.elementwise(ops.Combine("add"), ids, Known(np.array(-skipped)))
    return _embedded(t, key, t.entries(ids)) if key else None


def partition(t: Interpreter, op: Operation, rows: GraphValue, partitions: GraphValue) -> Result:
    shard = (
        Shard(rows, partitions) if isinstance(rows, Traced) and isinstance(partitions, Traced) else Unknown()
    )
    return [shard] * min(op.required("num_partitions"), MAX_LISTED)


def stitch(t: Interpreter, op: Operation, *inputs: GraphValue) -> Result:
    """Ends a lookup in a partitioned table, which is one lookup in the whole table."""
    shards = [value for value in inputs[len(inputs) // 2 :] if isinstance(value, Shard)]
    table = whole_variable(t, [shard.weight or Unknown() for shard in shards])
    if table is None:
        return None
    places = op.input(0).op.input(0).op  # range(size(ids))
    ids = t.traced(t.value(places.input(1).op.input(0)))
    count, listed = t.shapes[table.key][0], t.entries(ids)
    probe = np.unique(np.linspace(0, count - 1, _PROBED_IDS).astype(np.int64))
    found = _rows_in_whole(t, shards, ids, probe)
    if np.array_equal(found, probe):
        return _embedded(t, table.key, listed)
    strategy = ops.ModPartition(len(shards), count)
    if np.array_equal(found, strategy.row_of(probe)):
        default = None if listed.default is None else int(strategy.row_of(np.array(listed.default)))
        return _embedded(t, table.key, replace(listed, node=t.emit(strategy, listed.node), default=default))
    return None


def one_hot(
    t: Interpreter, op: Operation, ids: GraphValue, depth: GraphValue, on: GraphValue, off: GraphValue
) -> Result:
    rows = t.entries(ids)
    if (scalar(on), scalar(off)) != (1, 0) or op.attr("axis", -1) not in (-1, len(t.shape(rows))):
        return None
    return Traced(t.emit(ops.OneHot(integer(depth)), rows.node), rows.lead)


def count_ids(
    t: Interpreter, op: Operation, ids: GraphValue, depth: GraphValue, weights: GraphValue
) -> Result:
    rows, limit = t.entries(ids), op.input(1).op
    if limit.type == "Minimum" and limit.input(1).op.type == "Maximum":
        # The batch's largest id, raised to a least length and cut to a greatest: here they are equal.
        depth, least = t.value(limit.input(0)), t.value(limit.input(1).op.input(0))
        if integers(depth) != integers(least):
            raise CrossesRowsError
    if rows.lead != 1 or len(t.shape(rows)) != 2 or known(weights).size:
        raise CrossesRowsError
    return Traced(
        t.emit(ops.OneHot(integer(depth), "any" if op.attr("binary_output") else "count"), rows.node)
    )


def pool(
    t: Interpreter, op: Operation, vectors: GraphValue, picks: GraphValue, segments: GraphValue
) -> Result:
    """Sums or averages a row's vectors. Newer releases hand over the table and the ids themselves."""
    if not isinstance(segments, Positions):
        raise CrossesRowsError
    if isinstance(vectors, Weight):
        vectors = _embedded(t, vectors.key, t.entries(picks)) if vectors.extent is None else Unknown()
    return _pooled(t, t.traced(vectors).node, _COMBINERS[op.type.removeprefix("SparseSegment")])


def weighted_sum(t: Interpreter, op: Operation, terms: GraphValue, segments: GraphValue) -> Result:
    if not isinstance(segments, Positions):
        raise CrossesRowsError
    rows = t.traced(terms)
    for vectors, weights in t.fuser.pairs(rows.node, ops.Combine("multiply")):
        if t.fuser.op_of(t.fuser.bare(vectors), ops.Embed):
            return _pooled(t, vectors, "sum", t.fuser.bare(weights))
    return _pooled(t, rows.node, "sum")


def weighted_mean(t: Interpreter, op: Operation, total: GraphValue, _: GraphValue) -> Result:
    """Matches a weighted sum divided by the sum of the weights, or by the root of their squares' sum."""
    embed = t.fuser.op_of(total.node, ops.Embed) if isinstance(total, Traced) else None
    divisor = op.input(1).op
    is_root = divisor.type == "Sqrt"
    if not embed or (divisor.input(0).op if is_root else divisor).type != "SegmentSum":
        return None
    return Traced(
        t.emit(replace(embed, combiner="sqrtn" if is_root else "mean"), *t.node(t.traced(total)).inputs)
    )


def _without_zero_rows(t: Interpreter, table: GraphValue) -> tuple[GraphValue, int]:
    """Returns a table less its rows of zeros, which ids outside it give too, and how many came first."""
    if not isinstance(table, Traced) or t.node(table).op != ops.Concat(0):
        return table, 0
    pieces = t.node(table).inputs
    real = [node for node in pieces if t.fuser.scalar(node) != 0]
    if len(real) != 1:
        return table, 0
    leading = (t.fuser.op_of(node, ops.Constant) for node in pieces[: pieces.index(real[0])])
    return Traced(real[0], 0), sum(len(zeros.value) for zeros in leading if zeros)


def _embedded(t: Interpreter, table: str, ids: Traced) -> Traced:
    return Traced(t.emit(ops.Embed(table, default=ids.default), ids.node), ids.lead)


def _pooled(t: Interpreter, vectors: int, combiner: Combiner, *weights: int) -> Traced:
    node = t.builder.nodes[t.fuser.bare(vectors)]
    if not isinstance(node.op, ops.Embed):
        raise CrossesRowsError
    return Traced(t.emit(replace(node.op, combiner=combiner), *node.inputs, *weights))


def _rows_in_whole(t: Interpreter, shards: list[Shard], ids: Traced, probe: np.ndarray) -> np.ndarray:
    """Tries the graph's own arithmetic on some ids, to see where in the saved table it finds them."""
    network = Network(tuple(t.builder.nodes), ())
    feed = probe.reshape(-1, *[1] * len(t.node(ids).shape or ()))
    targets = [shards[0].partitions.node, shards[0].rows.node]
    if any(
        isinstance(network.nodes[i].op, ops.Input)
        for i in set(network.upstream(targets, [ids.node])) - {ids.node}
    ):
        raise UnsupportedError
    partitions, rows = Evaluation(network, PlaceholderWeights({}), {ids.node: feed}, targets=targets).output.T
    starts = list(accumulate((t.shape(shard.weight or Unknown())[0] for shard in shards), initial=0))
    if partitions.dtype.kind != "i" or not np.isin(partitions, range(len(shards))).all():
        raise MalformedError("an id goes to a partition that there is not")
    return np.asarray(np.array(starts)[partitions] + rows)


HANDLERS = (
    (["Gather", "GatherV2", "ResourceGather"], gather),
    (["DynamicPartition"], partition),
    (["DynamicStitch", "ParallelDynamicStitch"], stitch),
    (["OneHot"], one_hot),
    (["DenseBincount"], count_ids),
    ([f"SparseSegment{name}" for name in _COMBINERS], pool),
    (["SegmentSum"], weighted_sum),
    (["Div", "RealDiv", "DivNoNan"], weighted_mean),
)
