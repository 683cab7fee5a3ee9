"""The fields that we read and write of ONNX's messages, with the numbers of onnx.proto.

Parsing drops all others, among them the documentation and node metadata that hold an author's local paths.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.damage import damaged, parsing
from tb_featimp.checkpoints.file_reader import checked_shape, numpy_dtype
from tb_featimp.checkpoints.schemas import Schema, message_classes
from tb_featimp.errors import UnreadableError

_SCHEMA: Schema = {
    "Entry": {"key": (1, "string"), "value": (2, "bytes")},
    "Tensor": {
        "dims": (1, ["int64"]),
        "data_type": (2, "int32"),
        "float_data": (4, ["float"]),
        "int32_data": (5, ["int32"]),
        "string_data": (6, ["bytes"]),
        "int64_data": (7, ["int64"]),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
        "double_data": (10, ["double"]),
        "uint64_data": (11, ["uint64"]),
        "external_data": (13, ["Entry"]),
        "data_location": (14, "int32"),
    },
    "Dimension": {"dim_value": (1, "int64"), "dim_param": (2, "string")},
    "Shape": {"dim": (1, ["Dimension"])},
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Type": {"tensor_type": (1, "TensorType")},
    "ValueInfo": {"name": (1, "string"), "type": (2, "Type")},
    "Attribute": {
        "name": (1, "string"),
        "f": (2, "float"),
        "i": (3, "int64"),
        "s": (4, "bytes"),
        "t": (5, "Tensor"),
        "g": (6, "Graph"),
        "floats": (7, ["float"]),
        "ints": (8, ["int64"]),
        "strings": (9, ["bytes"]),
        "type": (20, "int32"),
    },
    "Node": {
        "input": (1, ["string"]),
        "output": (2, ["string"]),
        "name": (3, "string"),
        "op_type": (4, "string"),
        "attribute": (5, ["Attribute"]),
        "domain": (7, "string"),
    },
    "Graph": {
        "node": (1, ["Node"]),
        "name": (2, "string"),
        "initializer": (5, ["Tensor"]),
        "input": (11, ["ValueInfo"]),
        "output": (12, ["ValueInfo"]),
    },
    "OperatorSet": {"domain": (1, "string"), "version": (2, "int64")},
    "Model": {
        "ir_version": (1, "int64"),
        "graph": (7, "Graph"),
        "opset_import": (8, ["OperatorSet"]),
        "metadata_props": (14, ["Entry"]),
    },
}
_CLASSES = message_classes(_SCHEMA)
Model, Node, Tensor, ValueInfo = (_CLASSES[name] for name in ("Model", "Node", "Tensor", "ValueInfo"))

TYPES = {
    **dict(enumerate(["float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool"], 1)),
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
}
"""The members of TensorProto.DataType that we read."""
TYPE_NUMBERS = {name: number for number, name in TYPES.items()}
_LISTS = {"float32": "float_data", "float64": "double_data", "int64": "int64_data"}
_LISTS |= dict.fromkeys(("uint32", "uint64"), "uint64_data")
_ATTRIBUTE_FIELDS = dict(enumerate(["f", "i", "s", "t", "g", "floats", "ints", "strings"], 1))


def parse(kind: Any, data: bytes, name: str) -> Any:
    """Returns a message of one of the classes above. `name` is the file's, for errors."""
    with parsing(name, DecodeError):
        message = kind.FromString(data)
    message.DiscardUnknownFields()
    return message


def text(value: str | bytes) -> str:
    """Returns a string field as text; the library gives bytes for one that is not UTF-8."""
    return value if isinstance(value, str) else value.decode("utf-8", "replace")


def is_external(tensor: Any) -> bool:
    return bool(tensor.data_location or tensor.external_data)


def values_of(tensor: Any, name: str = "The graph") -> Array:
    """Returns the values that a tensor's message holds itself."""
    key, dtype = text(tensor.name) or "a constant", TYPES.get(tensor.data_type)
    shape = checked_shape(name, key, tensor.dims)
    if dtype is None or is_external(tensor):
        raise UnreadableError(f"{key} is stored in a way that is not read")
    if dtype == "string":
        values = np.array([word.decode("utf-8", "surrogateescape") for word in tensor.string_data], object)
    elif tensor.HasField("raw_data"):
        size = numpy_dtype(dtype).itemsize
        values = np.frombuffer(tensor.raw_data, numpy_dtype(dtype), len(tensor.raw_data) // size)
    elif dtype in _LISTS or "float" not in dtype:
        values = np.array(getattr(tensor, _LISTS.get(dtype, "int32_data"))).astype(dtype)
    else:  # The short floats are listed by their bits.
        values = (
            np.array(tensor.int32_data).astype(f"u{numpy_dtype(dtype).itemsize}").view(numpy_dtype(dtype))
        )
    if values.size != math.prod(shape):
        raise damaged(name, f"the values of {key} do not fit its shape")
    return values.reshape(shape)


def tensor_of(values: Array, name: str = "") -> Any:
    number = TYPE_NUMBERS[values.dtype.name]
    return Tensor(name=name, dims=values.shape, data_type=number, raw_data=values.tobytes())


def value_info(name: str, dtype: str, shape: Sequence[int | None] | None) -> Any:
    """Declares an input or output. None stands for the batch's size, or for a shape that is left open."""
    info = ValueInfo(name=name)
    info.type.tensor_type.elem_type = TYPE_NUMBERS[dtype]
    if shape is not None:
        info.type.tensor_type.shape.SetInParent()
    for size in shape or ():
        info.type.tensor_type.shape.dim.add(**{"dim_param": "batch"} if size is None else {"dim_value": size})
    return info


def declared_shape(info: Any) -> tuple[int | None, ...] | None:
    if not info.type.tensor_type.HasField("shape"):
        return None
    return tuple(d.dim_value if d.dim_value > 0 else None for d in info.type.tensor_type.shape.dim)


def attributes_of(node: Any) -> dict[str, Any]:
    """Returns a node's attributes as numbers, text and lists. Tensors and graphs stay messages."""
    found = {}
    for attribute in node.attribute:
        field = _ATTRIBUTE_FIELDS.get(attribute.type)
        value = getattr(attribute, field) if field else None
        if field == "strings":
            value = [word.decode("utf-8", "surrogateescape") for word in attribute.strings]
        elif field in ("floats", "ints"):
            value = list(getattr(attribute, field))
        found[text(attribute.name)] = text(value) if isinstance(value, bytes) else value
    return found


def make_node(op_type: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: Any) -> Any:
    """Returns a node whose attributes are floats, integers, text, arrays or lists of integers."""
    node = Node(op_type=op_type, input=inputs, output=outputs)
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            node.attribute.add(name=name, type=4, t=tensor_of(value))
        elif isinstance(value, str):
            node.attribute.add(name=name, type=3, s=value.encode())
        elif isinstance(value, float):
            node.attribute.add(name=name, type=1, f=value)
        elif isinstance(value, int):
            node.attribute.add(name=name, type=2, i=int(value))
        else:
            node.attribute.add(name=name, type=7, ints=value)
    return node


def renamed(serialized: bytes, names: Mapping[str, str]) -> bytes:
    """Returns a model in which some inputs of the graph have other names. Several may become one."""
    model = parse(Model, serialized, "The exported graph")
    for info in model.graph.input:
        info.name = names.get(info.name, info.name)
    for node in with_nested(model.graph.node):
        node.input[:] = [names.get(name, name) for name in node.input]
    return bytes(model.SerializeToString())


def with_nested(nodes: Sequence[Any]) -> Iterator[Any]:
    """Yields some nodes, and those in their branches and loop bodies. Parsing has bounded the depth."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from with_nested(attribute.g.node)
