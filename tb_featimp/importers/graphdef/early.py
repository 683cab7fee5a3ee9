"""Rewrites two idioms of the first TensorFlow releases into the operations that later ones have."""

from collections import Counter

from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from tb_featimp.importers.graphdef.flow import Flow
from tb_featimp.importers.graphdef.graph import Graph, Operation, Tensor
from tb_featimp.importers.graphdef.protos import shape_of

_FEWEST_ROWS = 10  # Shorter constants are mostly shapes and axes.


def fuse_fill_empty_rows(graph: Graph) -> None:
    """Joins the steps by which `sparse_fill_empty_rows` was spelled out before it was one operation.

    They list the empty rows, append an entry for each to the indices and the values, and sort the result.
    """
    fused: dict[Operation, Operation] = {}
    for op in graph.of_type("SparseReorder"):
        indices, values = (_pieces(tensor.op) for tensor in op.inputs[:2]) if op.inputs[2:] else ([], [])
        if len(indices) == len(values) == 2 and (added := values[1].op).type == "Fill":
            count = added.input(0).op
            if count.type == "Shape" and (empty := count.input(0).op).type == "ListDiff":
                op.type, op.inputs = (
                    "SparseFillEmptyRows",
                    [indices[0], values[0], op.input(2), added.input(1)],
                )
                fused[empty] = op
    for op in graph.of_type("SparseToDense"):
        if op.inputs and op.input(0).op in fused:
            op.type, op.inputs = "IdentityN", [Tensor(fused[op.input(0).op], 2)]


def rows_as_sources(flow: Flow) -> frozenset[int]:
    """Makes inputs of the constants that hold the training rows, and returns their number, if there are any.

    The first tutorials put a whole data frame into the graph, with one constant for each column.
    """
    read = flow.before(flow.weighted - flow.backward)
    shapes = {
        op: shape
        for op in flow.graph.of_type("Const")
        if op in read and flow.users(op) and "dtype" in op.attrs
        if not op.name.endswith("/indices")  # Those only place the values of a sparse column.
        if (shape := shape_of(op.required("value").tensor_shape)) and (shape[0] or 0) >= _FEWEST_ROWS
    }
    for rows, columns in Counter(shape[0] or 0 for shape in shapes.values()).most_common(1):
        if columns > 1:  # The label is one of them.
            for op in (op for op, shape in shapes.items() if shape[0] == rows):
                shape = AttrValue(shape=op.required("value").tensor_shape)
                shape.shape.dim[0].size = -1
                op.type, op.attrs = "_Source", {**op.attrs, "shape": shape}
            return frozenset([rows])
    return frozenset()


def _pieces(op: Operation) -> list[Tensor]:
    return op.inputs[1:] if op.type == "Concat" else op.inputs[:-1] if op.type == "ConcatV2" else []
