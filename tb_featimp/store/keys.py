"""Makes a result's key out of the objects that it is computed from."""

import dataclasses
import hashlib
import pickle
from collections.abc import Collection, Mapping, Set
from functools import cache, partial

import msgspec
import numpy as np

_DIGEST_BYTES = 12  # Two of a billion results then share a key with a chance of one in 10^11.
_PLAIN = frozenset({str, bytes, bool, float, type(None)})
_LARGEST_INTEGER = 2**63  # That MessagePack holds, whatever the sign.


def digest(*values: object, without: Collection[tuple[type, str]] = ()) -> str:
    """Returns a digest of the values' whole content, which is the same in every process.

    It walks dataclasses, containers and arrays of any type, so a new field or operation counts by itself.
    `without` names fields to leave out, each with its class.
    """
    return _hash(msgspec.msgpack.encode(_plain(frozenset(without), values))).hex()


def _plain(without: frozenset[tuple[type, str]], value: object) -> object:
    """Returns the value as lists of what MessagePack encodes."""
    kind: type = type(value)
    plain = partial(_plain, without)
    if kind in _PLAIN:
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < _LARGEST_INTEGER else ["integer", str(value)]
    if isinstance(value, tuple | list):
        kinds = set(map(type, value))  # A vocabulary may hold millions of words or ids.
        is_plain = kinds <= _PLAIN or (kinds == {int} and max(map(abs, value)) < _LARGEST_INTEGER)
        return value if is_plain else list(map(plain, value))
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, np.ndarray):
        content = plain(value.ravel().tolist()) if value.dtype.kind in "OT" else _hash(value.tobytes())
        return ["array", value.dtype.str, value.shape, content]
    if dataclasses.is_dataclass(value):
        return [kind.__name__, *(plain(getattr(value, name)) for name in _fields(kind, without))]
    if isinstance(value, Mapping):
        return ["mapping", plain(list(value)), plain(list(value.values()))]
    if isinstance(value, Set):
        return ["set", *sorted(msgspec.msgpack.encode(plain(item)) for item in value)]
    return ["object", pickle.dumps(value, protocol=4)]  # Only ever hashed, never loaded.


@cache
def _fields(kind: type, without: frozenset[tuple[type, str]]) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if (kind, field.name) not in without]


def _hash(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=_DIGEST_BYTES).digest()
