"""Plain Python values from TensorFlow's protocol buffers."""

import math
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.importers.errors import MalformedError
from tb_featimp.network.ops import DType, Shape

# Members of the DataType enumeration.
FLOAT, INT32, STRING, INT64, BOOL, BFLOAT16, RESOURCE = 1, 3, 7, 9, 10, 14, 20

_STORAGE: dict[int, tuple[Any, str]] = {
    FLOAT: (np.float32, "float_val"),
    2: (np.float64, "double_val"),
    INT32: (np.int32, "int_val"),
    4: (np.uint8, "int_val"),
    5: (np.int16, "int_val"),
    6: (np.int8, "int_val"),
    STRING: (object, "string_val"),
    INT64: (np.int64, "int64_val"),
    BOOL: (np.bool_, "bool_val"),
    BFLOAT16: (np.uint16, "half_val"),
    17: (np.uint16, "int_val"),
    19: (np.float16, "half_val"),
    22: (np.uint32, "uint32_val"),
    23: (np.uint64, "uint64_val"),
}


# What each attribute that we read holds: a field of AttrValue, or of its list.
_ATTRIBUTES_BY_FIELD = {
    "b": "adj_x adj_y binary_output hashed_output is_training keep_dims skip_empty transpose_a transpose_b",
    "f": "alpha epsilon",
    "func": "dataset_factory else_branch f then_branch",
    "i": "N Ndense Nsparse axis batch_dims begin_mask ellipsis_mask end_mask hash_key index key_index "
    "maxsplit new_axis_mask num num_buckets num_partitions num_split offset shrink_axis_mask value_index "
    "vocab_size width",
    "s": "_user_specified_name data_format delimiter equation frame_name shared_name",
    "shape": "shape",
    "tensor": "value",
    "type": "DstT SrcT T dtype key_dtype out_type value_dtype",
    "list.f": "boundaries",
    "list.i": "squeeze_dims",
    "list.s": "dense_keys sparse_keys",
    "list.shape": "_output_shapes dense_shapes output_shapes",
    "list.type": "OUT_TYPE Targuments Tdense Tout Toutput_types output_types ragged_value_types sparse_types",
}
_FIELDS = {name: field for field, names in _ATTRIBUTES_BY_FIELD.items() for name in names.split()}
# Padding a short list of values out to its shape takes memory that the file does not.
_MAX_PADDED_VALUES = 1 << 24


def text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def kind_of(data_type: int | None) -> DType | None:
    """Returns None for resources, variants and the like."""
    if data_type not in _STORAGE:
        return None
    field = _STORAGE[data_type][1]
    return "string" if data_type == STRING else "int" if "int" in field or "bool" in field else "float"


def shape_of(shape: Any) -> Shape | None:
    if shape is None or shape.unknown_rank:
        return None
    return tuple(None if dimension.size < 0 else dimension.size for dimension in shape.dim)


def attribute(name: str, value: Any, default: Any) -> Any:
    """Returns an AttrValue's content, or raises `MalformedError` if it is not what this attribute holds.

    Shapes and tensors stay protocol buffers, and a function gives its name.
    """
    kind, (wanted, _, inner) = value.WhichOneof("value"), _FIELDS[name].partition(".")
    if kind is None:
        return default
    if kind != wanted or any(field.name != inner for field, _ in value.list.ListFields()):
        raise MalformedError(f"the graph is damaged: an attribute {name!r} is of the wrong type")
    if kind == "list":
        return [text(item) if isinstance(item, bytes) else item for item in getattr(value.list, inner)]
    return value.func.name if kind == "func" else text(value.s) if kind == "s" else getattr(value, kind)


def stored_bytes(tensor: Any) -> int:
    """Returns the size of a TensorProto's packed values, found without copying them."""
    dtype, field = _STORAGE.get(tensor.dtype, _STORAGE[STRING])
    is_packed = dtype is not object and not getattr(tensor, field)
    return math.prod(d.size for d in tensor.tensor_shape.dim) * np.dtype(dtype).itemsize if is_packed else 0


def array_of(tensor: Any) -> Array:
    """Returns a read-only view of a TensorProto, or raises `MalformedError`."""
    if tensor.dtype not in _STORAGE:
        raise MalformedError("a constant holds neither numbers nor text")
    try:
        return _array_of(tensor)
    except (ValueError, OverflowError) as error:  # NumPy checks the sizes and the ranges.
        raise MalformedError("a constant's values do not fit its shape or type") from error


def _array_of(tensor: Any) -> Array:
    dtype, field = _STORAGE[tensor.dtype]
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if content := tensor.tensor_content:
        values = np.frombuffer(content, dtype)
    elif field == "half_val":
        values = np.array(tensor.half_val, np.uint16).view(dtype)
    else:
        listed = getattr(tensor, field)
        values = np.array([text(word) for word in listed] if dtype is object else listed, dtype)
    if tensor.dtype == BFLOAT16:
        # The upper half of a float32. Importing ml_dtypes for it would double the start-up time.
        values = (values.astype(np.uint32) << 16).view(np.float32)
    elif field == "half_val":
        values = values.astype(np.float32)
    missing = math.prod(shape) - len(values)
    if missing == 0:
        return values.reshape(shape)
    # A short list stands for its last value repeated, and an empty one for zeros.
    if len(values) <= 1:
        only = values[0] if len(values) else "" if dtype is object else 0
        return np.broadcast_to(np.array(only, values.dtype), shape)
    if content or not 0 < missing < _MAX_PADDED_VALUES:
        raise MalformedError("a constant's values do not fit its shape")
    return np.pad(values, (0, missing), "edge").reshape(shape)


def constant_of(op: Any) -> Array | None:
    """Returns the value of an operation that is a well-formed Const."""
    try:
        return array_of(op.required("value")) if op.type == "Const" else None
    except MalformedError:
        return None
