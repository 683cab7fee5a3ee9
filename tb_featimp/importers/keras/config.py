"""Reads the JSON of a Keras config, in the dialects of Keras 2 and 3."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.limits import MAX_CONFIG_BYTES, MAX_NESTING
from tb_featimp.network.ops import DType, Shape

Json: TypeAlias = Any

MALFORMED = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError)
"""What reading JSON of an unexpected form raises."""

# A model inside a model takes three levels of JSON, and a layer's own settings take some more.
_MAX_DEPTH = 4 * MAX_NESTING


@dataclass(frozen=True)
class Reference:
    """One result of one call of a layer."""

    layer: str
    call: int
    result: int
    shape: Shape | None = None
    dtype: DType | None = None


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
    """What nested lists and dicts hold, in Keras's order: a dict's by sorted key."""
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


def dtype_named(name: Json) -> DType:
    name = str(name["config"]["name"] if isinstance(name, dict) else name)
    return "string" if name == "string" else "int" if re.match("u?int|bool", name) else "float"


def row_shape(shape: Json) -> Shape | None:
    """A recorded shape without its batch axis; None if it is not one shape."""
    is_shape = isinstance(shape, list) and all(size is None or type(size) is int for size in shape)
    return tuple(shape[1:]) if is_shape and shape and all((size or 0) >= 0 for size in shape) else None


def snake_case(name: str) -> str:
    """As Keras spells a class in paths: PReLU is p_re_lu."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", name)).lower()


def _items(parent: Json) -> Any:
    return parent.values() if isinstance(parent, dict) else parent if isinstance(parent, list) else ()


def _reference(wrapper: Json) -> Reference:
    tensor = decode(wrapper["config"])
    layer, call, result = tensor["keras_history"]
    return Reference(layer, call, result, row_shape(tensor["shape"]), dtype_named(tensor["dtype"]))


def _sequence(wrapper: Json) -> Any:
    items = wrapper["items"] if "items" in wrapper else wrapper["config"]
    return decode(items["value"] if isinstance(items, dict) else items)


_WRAPPERS: dict[str, Callable[[Json], Any]] = {
    "TensorShape": _sequence,
    "__bytes__": lambda wrapper: wrapper["config"]["value"],
    "__ellipsis__": lambda _: ...,
    "__keras_tensor__": _reference,
    "__numpy__": lambda wrapper: wrapper["config"]["value"],
    "__slice__": lambda wrapper: slice(
        *(decode(wrapper["config"][part]) for part in ("start", "stop", "step"))
    ),
    "__tensor__": lambda wrapper: wrapper["config"]["value"],
    "__tuple__": _sequence,
}
