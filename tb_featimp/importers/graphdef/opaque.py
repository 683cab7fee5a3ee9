"""Stands in for an operation that the network has no counterpart for."""

from collections.abc import Sequence
from typing import Any

from tensorboard.compat.proto import graph_pb2

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.graphdef.emitter import Emitter
from tb_featimp.importers.graphdef.graph import Operation, Tensor
from tb_featimp.importers.graphdef.protos import BOOL, FLOAT, INT32, INT64, STRING, kind_of
from tb_featimp.importers.graphdef.values import GraphValue, Known, Positions, Traced, Unknown
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.network import ops

_RESULT_TYPES = {
    BOOL: "Equal NotEqual Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr LogicalNot IsNan IsInf "
    "IsFinite RegexFullMatch StaticRegexFullMatch All Any",
    STRING: "AsString ReduceJoin RegexReplace StaticRegexReplace StringJoin StringLower StringStrip "
    "StringUpper Substr",
    INT32: "Bucketize StringLength Rank",
    INT64: "Where StringToHashBucket StringToHashBucketFast StringToHashBucketStrong",
}
_RESULT_TYPE = {name: data_type for data_type, names in _RESULT_TYPES.items() for name in names.split()}
_VALUE_BY_VALUE = set(_RESULT_TYPE) - {"All", "Any", "Rank", "ReduceJoin", "Where"}
_TYPE_ATTRIBUTES = ("DstT", "out_type", "output_type", "Tout", "OUT_TYPE", "dtype", "Tparams", "T")
_DEFAULT_TYPES = {"ArgMax": INT64, "ArgMin": INT64, "Shape": INT32, "Size": INT32, "StringToNumber": FLOAT}
# A recipe travels to the worker with every batch.
_MAX_RECIPE_VALUES = 1 << 24
_NUMPY_KINDS = {"f": FLOAT, "O": STRING}


def opaque_result(
    emitter: Emitter, result: Tensor, inputs: Sequence[GraphValue], by_rows: bool
) -> GraphValue:
    """Returns the value of an operation that has no counterpart in the network.

    `by_rows` is false where the operation is known not to work on each row by itself.
    """
    op = result.op
    hidden = [rows for value in inputs if isinstance(value, Positions) for rows in (value.mask, value.column)]
    data = [value for value in (*inputs, *hidden) if isinstance(value, Traced)]
    if not data and not any(isinstance(value, Weight) for value in inputs):
        return Unknown()
    weights = [emitter.traced(Weight(value.key)) for value in inputs if isinstance(value, Weight)]
    lead = min(max((rows.lead for rows in data), default=0), 1)
    shape = result.shape
    if lead and shape is not None and (not shape or shape[0] not in {None, *emitter.batch_sizes}):
        by_rows, shape = False, None
    recipe = b""
    # An operation written for one example is right for a batch only if axes mean nothing to it.
    if by_rows and all(rows.lead < 2 for rows in data) and (not op.single or op.type in _VALUE_BY_VALUE):
        recipe = _recipe(result, inputs, lead)
    fed = (
        [emitter.traced(value) for value in inputs if not isinstance(value, Known)]
        if recipe
        else data + weights
    )
    layer = ops.Opaque("tensorflow", op.type.lstrip("_"), recipe)
    row = shape and shape[lead:]
    if row is None and op.type in _VALUE_BY_VALUE and len(fed) == 1:
        row = emitter.node(fed[0]).shape
    kind = kind_of(data_type(result)) or "float"
    node = emitter.builder.opaque(layer, [rows.node for rows in fed], row, kind)
    return Traced(node, lead)


def data_type(tensor: Tensor) -> int:
    """Returns the tensor's DataType. Operations state it in an attribute, or are known by name."""
    while tensor.op.type in ("_Component", "_Batch", "_Unbatch", "_Choose") and tensor.op.inputs:
        tensor = tensor.op.input(int(tensor.op.type == "_Choose"))
    op = tensor.op
    if op.type in _RESULT_TYPE:
        return _RESULT_TYPE[op.type]
    if op.type.startswith("Parse"):
        sparse = op.attr("sparse_types", [])
        stated = [INT64] * len(sparse) + sparse + [INT64] * len(sparse) + op.attr("Tdense", [])
    else:
        names = [name for name in _TYPE_ATTRIBUTES if name != "T" or op.type not in _DEFAULT_TYPES]
        stated = next(
            (_types(op.attrs[name]) for name in names if name in op.attrs), _DEFAULT_TYPES.get(op.type)
        )
    if isinstance(stated, list):
        stated = stated[tensor.port] if tensor.port < len(stated) else None
    return stated if isinstance(stated, int) else FLOAT


def _types(value: Any) -> int | list[int]:
    """Returns an attribute's type or types: one name holds either, depending on the operation."""
    return int(value.type) or list(value.list.type)


def _recipe(result: Tensor, inputs: Sequence[GraphValue], lead: int) -> bytes:
    """Returns a graph of this one operation, or nothing where it could not run by itself."""
    op, graph = result.op, graph_pb2.GraphDef()
    # Inside a function, the results of an operation unknown to us cannot be told apart.
    if op.type.startswith("_") or (op.depth and len(op.attr("_output_shapes", ())) > 1):
        return b""
    try:
        names = _add_inputs(graph, op, inputs)
    except UnsupportedError:
        return b""
    body = graph.node.add(name="operation", op=op.type, input=names)
    for key in sorted(key for key in op.attrs if not key.startswith("_")):
        if op.attrs[key].WhichOneof("value") == "func":
            return b""
        body.attr[key].CopyFrom(op.attrs[key])
    last = graph.node.add(name="output", op="Identity", input=[f"operation:{result.port}"])
    last.attr["T"].type = data_type(result)
    if not lead and not op.single:
        last.op = "Pack"
        last.attr["N"].i = 1
    return bytes(graph.SerializeToString(deterministic=True))


def _add_inputs(graph: Any, op: Operation, inputs: Sequence[GraphValue]) -> list[str]:
    names, fed = [], 0
    for i, (tensor, value) in enumerate(zip(op.inputs, inputs, strict=True)):
        stated = data_type(tensor)
        if isinstance(value, Known) and not value.is_symbolic:
            names.append(_add_constant(graph, f"constant_{i}", value, stated))
            continue
        if not isinstance(value, Traced) and not (isinstance(value, Weight) and value.extent is None):
            raise UnsupportedError
        graph.node.add(name=f"input_{fed}", op="Placeholder").attr["dtype"].type = stated
        names.append(f"input_{fed}")
        fed += 1
        if isinstance(value, Weight) or (value.lead == 0 and not op.single):
            squeeze = graph.node.add(name=f"shared_{i}", op="Squeeze", input=[names.pop()])
            squeeze.attr["T"].type = stated
            squeeze.attr["squeeze_dims"].list.i.append(0)
            names.append(squeeze.name)
    return names


def _add_constant(graph: Any, name: str, known: Known, stated: int) -> str:
    value = known.value
    if value.size > _MAX_RECIPE_VALUES:
        raise UnsupportedError
    stored = _NUMPY_KINDS.get(value.dtype.kind, INT64)
    node = graph.node.add(name=name, op="Const")
    tensor = node.attr["value"].tensor
    node.attr["dtype"].type = tensor.dtype = stored
    for size in value.shape:
        tensor.tensor_shape.dim.add(size=size)
    if stored == STRING:
        tensor.string_val.extend(word.encode("utf-8", "surrogateescape") for word in value.flat)
        return name
    tensor.tensor_content = value.astype("<f4" if stored == FLOAT else "<i8").tobytes()
    cast = graph.node.add(name=f"{name}_cast", op="Cast", input=[name])
    cast.attr["SrcT"].type, cast.attr["DstT"].type = stored, stated
    return f"{name}_cast"
