"""Sparse tensors. Their values become padded lists, so the work on their coordinates can be skipped."""

import math
from dataclasses import replace

import numpy as np

from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.constants import known, scalar, size_list
from tb_featimp.importers.graphdef.graph import Operation
from tb_featimp.importers.graphdef.handlers.folding import as_known
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.values import (
    BATCH,
    EMPTY_ROWS,
    LENGTH,
    GraphValue,
    Known,
    Positions,
    Size,
    Traced,
    Unknown,
    as_size,
    list_of,
)
from tb_featimp.network import ops

# Early releases compute flat positions from coordinates.
_SAME_ENTRIES = ("Add", "Cast", "Mul", "Reshape", "Squeeze", "StridedSlice", "Sum")
_OTHER_ENTRIES = ("ConcatV2", "ExpandDims", "Gather", "GatherV2", "Pack", "Slice", "Tile", "Transpose")


def where(t: Interpreter, op: Operation, condition: GraphValue) -> Result:
    return Positions(condition) if isinstance(condition, Traced) else None


def open_range(
    t: Interpreter, op: Operation, start: GraphValue, limit: GraphValue, step: GraphValue
) -> Result:
    """Traces a range whose limit is known only at run time.

    A range up to the batch size numbers the rows. One up to a list's length starts a sequence mask.
    """
    listed = list_of(limit)
    if isinstance(limit, Traced):
        longest = op.input(1).op.input(-1).op  # maximum(0, reduce_max(lengths))
        lengths = t.node(t.traced(t.value(longest.input(0))))
        listed = lengths.inputs[0] if longest.type == "Max" and lengths.op == ops.Length() else None
    if listed is not None and (scalar(start), scalar(step)) == (0, 1):
        return Traced(t.emit(ops.Places(), listed), 0)
    return Positions() if isinstance(limit, Known) and limit.is_symbolic else None


def plumbing(t: Interpreter, op: Operation, first: GraphValue, *others: GraphValue) -> Result:
    if first is EMPTY_ROWS:
        return first
    if not isinstance(first, Positions):
        return None
    if op.type in _SAME_ENTRIES:
        return None if any(isinstance(value, Traced) for value in others) else first
    joined = (
        [value for value in others if isinstance(value, Traced)] if op.type in ("ConcatV2", "Pack") else []
    )
    varying = [rows for rows in joined if not t.fuser.op_of(rows.node, ops.Constant)]
    return Positions(column=varying[-1] if varying else first.column)


def retain(t: Interpreter, op: Operation, x: GraphValue, positions: GraphValue, *_: GraphValue) -> Result:
    """Keeps the values that meet a condition: how dense becomes sparse, and how lookups prune."""
    if not isinstance(positions, Positions) or not isinstance(x, Traced):
        return None
    if positions.mask is None:  # Undoes a `Unique`, which we never did.
        return x if op.input(1).origin.op.type == "Unique" else None
    test = t.node(positions.mask)
    subject, bound = (test.inputs[0], t.fuser.scalar(test.inputs[1])) if len(test.inputs) == 2 else (-1, None)
    is_own = subject >= 0 and t.fuser.bare(subject) == t.fuser.bare(x.node)
    if test.op == ops.Combine("not_equal") and is_own and bound is not None:
        return _listed(t, t.emit(ops.Ignore(bound), t.entries(x).node), x.lead)
    if op.type == "GatherNd":
        raise UnsupportedError
    # Pooling gives no share to a negative id, nor to one whose weight is zero.
    if test.op == ops.Combine("greater_equal") and bound == 0 and t.builder.nodes[subject].dtype == "int":
        return x
    if test.op == ops.Combine("greater") and bound == 0 and t.builder.nodes[subject].dtype == "float":
        return t.elementwise(ops.Apply("relu"), x) if is_own else x
    raise UnsupportedError


def sparse_reshape(
    t: Interpreter, op: Operation, indices: GraphValue, shape: GraphValue, target: GraphValue
) -> Result:
    before, sizes = size_list(shape), size_list(target)
    if not before or not sizes:
        raise MalformedError("a sparse tensor has no axes")
    if before[0] == BATCH and t.is_batch(sizes[0]):
        sizes[0] = BATCH
    if -1 in sizes:
        sizes[sizes.index(-1)] = as_size(math.prod(before)) // math.prod(size for size in sizes if size != -1)
    if not t.is_batch(sizes[0]) and t.is_batch(before[0]):
        raise CrossesRowsError
    return [Positions() if isinstance(indices, Known) else indices, as_known(np.array(sizes, object))]


def fill_empty_rows(
    t: Interpreter, op: Operation, indices: GraphValue, values: GraphValue, _: GraphValue, default: GraphValue
) -> Result:
    rows, value = t.traced(values), scalar(default)
    return [indices, replace(rows, default=value) if isinstance(value, int) else rows, EMPTY_ROWS]


def zero_empty_rows(
    t: Interpreter, op: Operation, condition: GraphValue, zeros: GraphValue, pooled: GraphValue
) -> Result:
    if condition is not EMPTY_ROWS:
        return None
    rows = t.traced(pooled)
    embed = t.fuser.op_of(rows.node, ops.Embed)
    if embed is None:
        raise UnsupportedError
    return Traced(t.emit(replace(embed, default=None), *t.node(rows).inputs))


def unique(t: Interpreter, op: Operation, values: GraphValue) -> Result:
    return [t.traced(values), Positions()]


def reorder(
    t: Interpreter,
    op: Operation,
    indices: GraphValue,
    values: GraphValue,
    shape: GraphValue,
    *bounds: GraphValue,
) -> Result:
    """Passes a sparse tensor on unchanged.

    Sorting changes nothing here, and a weighted indicator's slice only drops its negative ids.
    """
    if op.type == "SparseSlice" and not (isinstance(indices, Positions) and indices.column):
        return None
    return [indices, values, shape]


def to_dense(
    t: Interpreter,
    op: Operation,
    indices: GraphValue,
    shape: GraphValue,
    values: GraphValue,
    default: GraphValue,
) -> Result:
    if not isinstance(indices, Positions) or indices.column or not isinstance(values, Traced):
        return None
    listed, padding = t.entries(values), scalar(default)
    varies = None in (t.node(listed).shape or ())
    node = t.emit(ops.Fill(padding), listed.node)
    dense = Traced(node, min(listed.lead, 1), listed.node if varies or padding == -1 else None)
    return t.reshape(dense, size_list(shape)) if isinstance(shape, Known) and not varies else dense


def weighted_counts(
    t: Interpreter, op: Operation, indices: GraphValue, weights: GraphValue, shape: GraphValue
) -> Result:
    if not isinstance(indices, Positions) or indices.column is None:
        return None
    sizes = size_list(shape)
    if len(sizes) != 2 or not t.is_batch(sizes[0]) or isinstance(depth := sizes[1], Size):
        raise CrossesRowsError
    return Traced(t.emit(ops.OneHot(depth, "count"), t.entries(indices.column).node, t.entries(weights).node))


def serialize(
    t: Interpreter, op: Operation, indices: GraphValue, values: GraphValue, shape: GraphValue
) -> Result:
    """Returns a sparse tensor as the one value that datasets and queues pass on."""
    return replace(t.entries(values), lead=min(t.traced(values).lead, 1))


def deserialize(t: Interpreter, op: Operation, packed: GraphValue) -> Result:
    rows = t.entries(packed)
    return _sparse(t, rows.node, rows.lead)


def split_strings(t: Interpreter, op: Operation, text: GraphValue, separator: GraphValue) -> Result:
    rows, cut = t.traced(text), scalar(separator, str)
    if op.type == "StringSplit" and cut:
        split = ops.Split(tuple(cut), not op.attr("skip_empty", True))
    elif op.type == "StringSplitV2" and op.attr("maxsplit", -1) < 0:
        split = ops.Split((cut,) if cut else (), bool(cut))
    else:
        raise UnsupportedError
    results = _sparse(t, t.emit(split, rows.node), rows.lead)
    return results if rows.lead else [*results[:2], Known(np.array([1, LENGTH], object))]


def ragged_to_sparse(t: Interpreter, op: Operation, splits: GraphValue, values: GraphValue) -> Result:
    rows = t.entries(values)
    return _sparse(t, rows.node, rows.lead) if rows.lead == 2 else None


def ragged_to_dense(
    t: Interpreter, op: Operation, shape: GraphValue, values: GraphValue, default: GraphValue, *_: GraphValue
) -> Result:
    is_open = known(shape).ndim == 0 or (known(shape) == -1).all()
    return (
        to_dense(t, op, Positions(), Unknown(), values, default)
        if is_open and t.traced(values).lead == 2
        else None
    )


def cross(t: Interpreter, op: Operation, *inputs: GraphValue) -> Result:
    if not op.attr("hashed_output"):
        return None
    count = op.attr("N", 0)
    columns = [t.entries(value) for value in (*inputs[count : 2 * count], *inputs[3 * count :])]
    if not columns:
        raise MalformedError("a cross has no columns")
    buckets = op.attr("num_buckets", 0) or np.iinfo(np.int64).max
    legacy = op.type == "SparseFeatureCross"
    crossed = (
        ops.Cross(buckets, legacy=True) if legacy else ops.Cross(buckets, op.required("hash_key") % (1 << 64))
    )
    return _sparse(t, t.emit(crossed, *(rows.node for rows in columns)), max(rows.lead for rows in columns))


def _listed(t: Interpreter, node: int, lead: int) -> Traced:
    """Returns all of a row's values, as a sparse tensor holds them."""
    shape = t.builder.nodes[node].shape
    length = -1 if shape is None or None in shape else math.prod(size or 0 for size in shape)
    flat = t.emit(ops.Reshape((length,)), node)
    return Traced(flat, 2 if lead else 0, flat)


def _sparse(t: Interpreter, node: int, lead: int) -> list[GraphValue]:
    values = _listed(t, node, lead)
    length = (t.node(values).shape or (None,))[0] or LENGTH
    return [Positions(), values, Known(np.array([BATCH, length] if lead else [length], object))]


HANDLERS = (
    (["Where"], where),
    (["Range"], open_range),
    (_SAME_ENTRIES + _OTHER_ENTRIES, plumbing),
    (["GatherNd", "Gather", "GatherV2"], retain),
    (["SparseReshape"], sparse_reshape),
    (["SparseFillEmptyRows"], fill_empty_rows),
    (["Select", "SelectV2"], zero_empty_rows),
    (["Unique"], unique),
    (["SparseReorder", "SparseSlice"], reorder),
    (["SparseToDense"], to_dense),
    (["ScatterNd"], weighted_counts),
    (
        ["SerializeSparse", "SerializeManySparse", "AddSparseToTensorsMap", "AddManySparseToTensorsMap"],
        serialize,
    ),
    (["DeserializeSparse", "DeserializeManySparse", "TakeManySparseFromTensorsMap"], deserialize),
    (["StringSplit", "StringSplitV2"], split_strings),
    (["RaggedTensorToSparse"], ragged_to_sparse),
    (["RaggedTensorToTensor"], ragged_to_dense),
    (["SparseCross", "SparseFeatureCross", "SparseFeatureCrossV2"], cross),
)
