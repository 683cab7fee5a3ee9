"""Rebuilds NumPy's arrays and scalars from their pickled parts, each of which is checked first.

Arrays of records or dates are not rebuilt: they stay instances.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_featimp import limits
from tb_featimp.files.pickles.values import Instance, MalformedPickleError

_PLAIN_TYPE = re.compile(r"b1|[iu][1248]|f[248]|c8|c16|[SU]\d{1,7}|O[48]?")
_LAST_CODE_POINT = 0x10FFFF


def is_from_numpy(instance: Instance, name: str) -> bool:
    """Tells by the package alone, as the modules within it differ between releases."""
    return instance.name == name and instance.module.partition(".")[0] == "numpy"


def is_joblib_array(instance: Instance) -> bool:
    return instance.name == "NumpyArrayWrapper" and instance.module.endswith("joblib.numpy_pickle")


def from_state(state: Any) -> NDArray[Any] | None:
    """Returns the array that `ndarray.__setstate__` would make."""
    match state:
        case (*_, shape, dtype, bool() | int() as fortran, data) if len(state) <= 5:
            return _array(data, dtype, shape, "F" if fortran else "C")
    return None


def from_call(call: Instance) -> Any:
    """Returns the scalar or array that one call makes whole, or else None."""
    match call.args:
        case (dtype, data) if is_from_numpy(call, "scalar"):
            array = _array(data, dtype, (), "C")
            return None if array is None else array.item()
        case (data, dtype, shape, "C" | "F" as order, *_) if is_from_numpy(call, "_frombuffer"):
            return _array(data, dtype, shape, order)
        case (data, dtype, shape, "K", tuple() as axes) if is_from_numpy(call, "_frombuffer"):
            array = _array(data, dtype, shape, "C")
            if array is not None and sorted(_shape(axes)) == list(range(array.ndim)):
                return array.transpose(axes)
    return None


def from_joblib(wrapper: Instance, read: Callable[[int], bytes], read_pickle: Callable[[], Any]) -> Any:
    """Returns the array whose bytes, or whose own pickle, joblib wrote straight after its wrapper."""
    dtype, shape = wrapper.attributes.get("dtype"), _shape(wrapper.attributes.get("shape"))
    size = _item_size(dtype)
    if size is None:
        return read_pickle()
    if wrapper.attributes.get("numpy_array_alignment_bytes") is not None:
        read(read(1)[0])
    order = wrapper.attributes.get("order")
    fortran = isinstance(order, str) and order == "F"
    array = _array(read(size * math.prod(shape)), dtype, shape, "F" if fortran else "C")
    return wrapper if array is None else array


def _array(data: Any, pickled_dtype: Any, pickled_shape: Any, order: Any) -> NDArray[Any] | None:
    dtype, shape = _dtype(pickled_dtype), _shape(pickled_shape)
    if dtype is None:
        return None
    if dtype.hasobject:
        return _objects(data, shape)
    if isinstance(data, str):  # Python 2 had no bytes.
        data = latin1(data)
    if dtype.itemsize == 0 and math.prod(shape) <= 1:
        return np.zeros(shape, dtype)
    if not isinstance(data, bytes) or not dtype.itemsize or len(data) != dtype.itemsize * math.prod(shape):
        raise MalformedPickleError("an array's bytes do not fit its shape")
    if dtype.kind == "U" and np.frombuffer(data, dtype.byteorder + "u4").max(initial=0) > _LAST_CODE_POINT:
        raise MalformedPickleError("an array of text holds no text")
    values = np.frombuffer(data, dtype).astype(dtype.newbyteorder("="), copy=False)
    return values.reshape(shape, order=order)


def _objects(data: Any, shape: tuple[int, ...]) -> NDArray[Any] | None:
    if not isinstance(data, list) or len(data) != math.prod(shape):
        raise MalformedPickleError("an array's items do not fit its shape")
    # Freeing a long chain of object arrays overflows the C stack.
    if any(isinstance(item, np.ndarray) and item.dtype.hasobject for item in data):
        return None
    return np.fromiter(data, object, len(data)).reshape(shape)


def latin1(text: str) -> bytes:
    try:
        return text.encode("latin-1")
    except UnicodeEncodeError:
        raise MalformedPickleError("text stands where bytes belong") from None


def _shape(value: Any) -> tuple[int, ...]:
    if not isinstance(value, tuple) or len(value) > limits.MAX_TENSOR_RANK:
        raise MalformedPickleError("an array has no shape")
    sizes = all(type(size) is int and 0 <= size <= limits.MAX_PICKLE_BYTES for size in value)
    if not sizes or math.prod(filter(None, value)) > limits.MAX_PICKLE_BYTES:
        raise MalformedPickleError("an array has an impossible shape")
    return value


def _dtype(value: Any) -> np.dtype[Any] | None:
    if not isinstance(value, Instance):
        raise MalformedPickleError("an array has no type")
    if is_from_numpy(value, "_convert_to_stringdtype_kwargs"):
        return np.dtype(object)
    match value.args, value.state:
        case (str(code), *_), (_, str(order), *_) if _PLAIN_TYPE.fullmatch(code):
            return np.dtype(object) if code[0] == "O" else np.dtype((">" if order == ">" else "<") + code)
    return None


def _item_size(value: Any) -> int | None:
    """Returns the bytes that an item takes, or None where items are objects."""
    if (dtype := _dtype(value)) is not None:
        return None if dtype.hasobject else dtype.itemsize
    match value.args, value.state:
        case (str(code), *_), (_, _, _, _, _, int(size), _, int(flags), *_):
            if flags & 1:
                return None
            if size >= 0:
                return size
            if re.fullmatch(r"[A-Za-z]\d{1,2}", code):
                return int(code[1:])
    raise MalformedPickleError("an array has an unknown type")
