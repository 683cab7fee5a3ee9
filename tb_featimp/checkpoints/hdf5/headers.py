"""Decodes the header messages that describe a dataset or an attribute."""

import struct
from typing import NamedTuple


class UnusualFileError(Exception):
    """Valid HDF5, as far as we can tell, but not in the classic form."""


class Type(NamedTuple):
    name: str
    size: int
    big_endian: bool = False
    in_heap: bool = False
    """Each value is a reference to a string in the global heap."""


_INTEGER, _FLOAT, _STRING, _ENUM, _VARIABLE = 0, 1, 3, 8, 9
_LAST_CLASS = 11
# By size and: bit offset, precision, the exponent's place and size, the mantissa's, and the bias.
_FLOATS = {
    (2, 0, 16, 10, 5, 0, 10, 15): "float16",
    (2, 0, 16, 7, 8, 0, 7, 127): "bfloat16",
    (4, 0, 32, 23, 8, 0, 23, 127): "float32",
    (8, 0, 64, 52, 11, 0, 52, 1023): "float64",
}


def decode_type(message: bytes) -> Type:
    first, flags, size = struct.unpack_from("<BBxxI", message)
    kind = first & 0x0F
    if kind == _FLOAT:
        name = _FLOATS.get((size, *struct.unpack_from("<HHBBBBI", message, 8)), "opaque")
        return Type(name, size, bool(flags & 1))
    if kind == _INTEGER and size in (1, 2, 4, 8) and struct.unpack_from("<HH", message, 8) == (0, 8 * size):
        return Type(f"{'int' if flags & 8 else 'uint'}{8 * size}", size, bool(flags & 1))
    if kind == _STRING and size:
        return Type("string", size)
    if kind == _VARIABLE and flags & 0x0F == 1 and size == 16:
        return Type("string", size, in_heap=True)
    if kind == _ENUM and size == 1 and b"FALSE\0" in message:
        return Type("bool", size)
    if kind > _LAST_CLASS:
        raise ValueError("a type is of no known class")
    return Type("opaque", size)


def decode_shape(message: bytes) -> tuple[int, ...]:
    version, rank, kind = struct.unpack_from("<BBxB", message)
    if version not in (1, 2):
        raise ValueError("a shape is of no known version")
    if version == 2 and kind == 2:  # No values at all, as opposed to a scalar.
        return (0,)
    start = 8 if version == 1 else 4
    return struct.unpack_from(f"<{rank}Q", message, start)


def split_attribute(message: bytes) -> tuple[str, bytes, bytes, bytes]:
    """Returns an attribute's name, type message, shape message and values."""
    version, shared, *sizes = struct.unpack_from("<BBHHH", message)
    if version not in (1, 2, 3):
        raise ValueError("an attribute is of no known version")
    if version > 1 and shared:
        raise UnusualFileError
    at, fields = 9 if version == 3 else 8, []
    for size in sizes:
        fields.append(message[at : at + size])
        at += padded(size) if version == 1 else size
    return text(fields[0].rstrip(b"\0")), fields[1], fields[2], message[at:]


def padded(size: int) -> int:
    return (size + 7) & ~7


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
