"""Reads the JSON of a Keras config, in the dialects of Keras 2 and 3."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar, overload

import msgspec
import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.importers.errors import MalformedError
from tb_featimp.limits import MAX_CONFIG_BYTES, MAX_NESTING
from tb_featimp.network.ops import DType, Shape

Json: TypeAlias = Any

PositiveInt: TypeAlias = Annotated[int, msgspec.Meta(ge=1, lt=1 << 62)]
"""A size or a number of things. The upper bound keeps it within NumPy's integers."""

REQUIRED: Any = object()
"""Stands for the default of a setting that Keras always writes."""

_T = TypeVar("_T")

# A model inside a model takes three levels of JSON, and a layer's own settings take some more.
_MAX_DEPTH = 4 * MAX_NESTING


@dataclass(frozen=True)
class ResultReference:
    """Names one result of one call of a layer."""

    layer: str
    call: int
    result: int
    shape: Shape | None = None
    dtype: DType | None = None


class _Entry(msgspec.Struct):
    """Has the form of any serialized layer or model."""

    class_name: str
    config: dict[str, Any]
    inbound_nodes: list[Any] | None = None
    build_config: dict[str, Any] | None = None


@overload
def typed(value: Any, kind: type[_T], what: str) -> _T: ...
@overload
def typed(value: Any, kind: object, what: str) -> Any: ...
def typed(value: Any, kind: Any, what: str) -> Any:
    """Returns a value from a config as this type, or raises `MalformedError` that says `what` is wrong."""
    try:
        return msgspec.convert(value, kind, strict=False)  # Programs pass 32.0 for 32, and 1 for True.
    except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
        raise MalformedError(f"{what} is not in a form that Keras writes: {error}") from error


def checked_entry(entry: Json) -> dict[str, Json]:
    """Returns a serialized layer as it is, once its outline has been checked."""
    typed(entry, _Entry, "a layer")
    return dict(entry)


def array_from(value: Any, dtype: type | None = None) -> Array:
    """Returns numbers or words from a config as an array."""
    try:
        array = np.asarray(value, dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise MalformedError("a constant is not an array") from error
    if value is None or array.dtype == object:
        raise MalformedError("a constant holds something other than numbers or words")
    return array.astype(object) if array.dtype.kind == "U" else array


def load(text: bytes | str) -> Json:
    if len(text) > MAX_CONFIG_BYTES:
        raise LimitError(f"the Keras config is larger than {MAX_CONFIG_BYTES >> 20} MB")
    too_deep = LimitError(f"the Keras config is nested more than {_MAX_DEPTH} levels deep")
    try:
        config = json.loads(text)
    except ValueError as error:
        raise UnreadableError("the Keras config is not valid JSON") from error
    except RecursionError:
        raise too_deep from None
    level = [config]
    for _ in range(_MAX_DEPTH):
        level = [item for parent in level for item in _items(parent) if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return config


def decode(value: Json) -> Any:
    """Replaces Keras's wrappers for tuples, arrays, slices and tensors by what they stand for."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(kind := value.get("class_name"), str) and kind in _WRAPPERS:
        return _WRAPPERS[kind](value)
    return {name: decode(item) for name, item in value.items()}


def leaves(structure: Any) -> Iterator[Any]:
    """Yields what nested lists and dicts hold, in Keras's order: a dict's by sorted key."""
    if isinstance(structure, dict):
        structure = [structure[name] for name in sorted(structure)]
    if isinstance(structure, list):
        for item in structure:
            yield from leaves(item)
    else:
        yield structure


def map_leaves(function: Callable[[Any], Any], structure: Any) -> Any:
    if isinstance(structure, dict):
        return {name: map_leaves(function, item) for name, item in structure.items()}
    if isinstance(structure, list):
        return [map_leaves(function, item) for item in structure]
    return function(structure)


def type_name(dtype: Json) -> str:
    """Returns the name of a number type or a dtype policy, which may be serialized as an object."""
    config = dtype.get("config") if isinstance(dtype, dict) else None
    return str(config.get("name", dtype) if isinstance(config, dict) else dtype)


def dtype_named(dtype: Json) -> DType:
    name = type_name(dtype)
    return "string" if name == "string" else "int" if re.match("u?int|bool", name) else "float"


def row_shape(shape: Json) -> Shape | None:
    """Returns a recorded shape without its batch axis, or None if it is not one shape."""
    is_shape = isinstance(shape, list) and all(size is None or type(size) is int for size in shape)
    return tuple(shape[1:]) if is_shape and shape and all((size or 0) >= 0 for size in shape) else None


def snake_case(name: str) -> str:
    """Spells a class as Keras does in paths: PReLU is p_re_lu."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", name)).lower()


def _items(parent: Json) -> Any:
    return parent.values() if isinstance(parent, dict) else parent if isinstance(parent, list) else ()


def _part(wrapper: Json, *path: str) -> Json:
    for name in path:
        if not isinstance(wrapper, dict) or name not in wrapper:
            raise MalformedError(f"a serialized value has no {name!r}")
        wrapper = wrapper[name]
    return wrapper


def _reference(wrapper: Json) -> ResultReference:
    history, shape, dtype = (decode(_part(wrapper, "config", n)) for n in ("keras_history", "shape", "dtype"))
    layer, call, result = typed(history, tuple[str, int, int], "a tensor's origin")
    return ResultReference(layer, call, result, row_shape(shape), dtype_named(dtype))


def _sequence(wrapper: Json) -> Any:
    items = _part(wrapper, "items" if "items" in wrapper else "config")
    return decode(_part(items, "value") if isinstance(items, dict) else items)


def _value(wrapper: Json) -> Any:
    return _part(wrapper, "config", "value")


_WRAPPERS: dict[str, Callable[[Json], Any]] = {
    "TensorShape": _sequence,
    "__bytes__": _value,
    "__ellipsis__": lambda _: ...,
    "__keras_tensor__": _reference,
    "__numpy__": _value,
    "__slice__": lambda wrapper: slice(
        *(decode(_part(wrapper, "config", n)) for n in ("start", "stop", "step"))
    ),
    "__tensor__": _value,
    "__tuple__": _sequence,
}
