"""Takes numbers and words out of what a file held, checking each, since a file may hold anything."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import UnreadableError
from tb_featimp.files.pickles import Instance, walk

_PANDAS_LISTS = ("_new_Index", "Series", "ArrowStringArray", "__pyx_unpickle_NDArrayBacked")
_PANDAS_MISSING = ("NA", "NaT", "_nat_unpickle", "__nat_unpickle")
_ARROW_OFFSETS = {"string": "<i4", "large_string": "<i8"}
_PLAIN = (str, int, float, bytes, type(None))


class MalformedPreprocessorError(UnreadableError):
    """An object has a preprocessor's class, but not what a fitted one holds."""


def items_of(value: Any) -> list[Any] | None:
    """Returns the plain values of a list, a vector, or pandas's Index or Series, and else None."""
    if isinstance(value, Instance):
        value = _from_pandas(value)
    if isinstance(value, np.ndarray) and value.ndim == 1:
        # A float32 prints as it was typed only before it is widened.
        value = [float(str(number)) for number in value] if value.dtype == np.float32 else value.tolist()
    if not isinstance(value, list | tuple):
        return None
    items = [None if getattr(item, "name", None) in _PANDAS_MISSING else item for item in value]
    if not all(isinstance(item, _PLAIN) for item in items):
        return None
    return [item.decode("utf-8", "replace") if isinstance(item, bytes) else item for item in items]


def texts_of(value: Any) -> tuple[str, ...] | None:
    """Returns a list's items if all are text, and no two are the same."""
    items = items_of(value)
    if not items or not all(isinstance(item, str) for item in items) or len(set(items)) < len(items):
        return None
    return tuple(items)


def numbers_of(value: Any) -> Array | None:
    """Returns a vector of numbers. A matrix of one row counts, as a mean that kept its axis is one."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value.ravel().astype(np.float64) if value.shape[-1:] == (value.size,) else None
    items = items_of(value)
    if not items or not all(is_number(item) for item in items):
        return None
    return np.array(items, np.float64)


def is_number(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 1 << 63)


def is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return is_nan or value is None or getattr(value, "name", None) in _PANDAS_MISSING


def class_name(record: Any) -> str:
    return record.name[:60] if isinstance(record, Instance) else "a step"


def _from_pandas(record: Instance) -> Any:
    if record.module.partition(".")[0] != "pandas" or record.name not in _PANDAS_LISTS:
        return None

    def holds_values(part: Any) -> bool:
        """Returns False for the Index with which a Series labels its values."""
        return part is record or not (isinstance(part, Instance) and part.name == "_new_Index")

    for _, part in walk(record, holds_values):
        if isinstance(part, np.ndarray):
            return part
        if isinstance(part, Instance) and part.name == "_restore_array":
            return _from_arrow(part)
    return None


def _from_arrow(array: Instance) -> list[bytes] | None:
    """Returns the texts of an Arrow array, or None.

    pandas 3 keeps text in Arrow's layout: where each item starts, and all their bytes.
    """
    match array.args:
        case (
            (
                Instance(args=(str(kind),)),
                int(length),
                0,
                int(first),
                [_, Instance(args=(bytes(starts),)), Instance(args=(bytes(text),))],
                *_,
            ),
        ) if kind in _ARROW_OFFSETS and len(starts) % np.dtype(_ARROW_OFFSETS[kind]).itemsize == 0:
            offsets = np.frombuffer(starts, _ARROW_OFFSETS[kind])[first : first + length + 1].tolist()
            if len(offsets) == length + 1 and offsets == sorted(offsets) and min(offsets, default=0) >= 0:
                return [text[start:stop] for start, stop in pairwise(offsets)]
    return None
