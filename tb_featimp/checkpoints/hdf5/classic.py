"""Parses the form of HDF5 that h5py, and so Keras, writes unless a name goes beyond ASCII.

That is superblock 0, version 1 object headers, groups as symbol tables, and contiguous datasets.
libhdf5 can crash or spin on a damaged file and holds one lock for the whole process; this does neither.
"""

import math
import struct
from collections.abc import Iterator

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import NoModelError
from tb_featimp.checkpoints.damage import damaged, parsing
from tb_featimp.checkpoints.file_reader import check_tensor_count, checked_shape
from tb_featimp.checkpoints.hdf5.catalog import (
    Attributes,
    Dataset,
    Hdf5Contents,
    holds_keras_weights,
    looks_like_keras,
    points_outside,
)
from tb_featimp.checkpoints.hdf5.headers import (
    Type,
    UnusualFileError,
    decode_shape,
    decode_type,
    padded,
    split_attribute,
    text,
)
from tb_featimp.errors import LimitError
from tb_featimp.files.folder import require_within
from tb_featimp.files.source import Paged, Source, Window

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_SHAPE, _LINKS, _TYPE, _EXTERNAL, _LAYOUT, _ATTRIBUTE = 0x01, 0x02, 0x03, 0x07, 0x08, 0x0C
_CONTINUATION, _SYMBOLS, _ATTRIBUTE_INDEX = 0x10, 0x11, 0x15
_CONTIGUOUS = b"\x03\x01"
_SOFT_LINK = 2
_NOWHERE = (1 << 64) - 1

_Messages = dict[int, list[bytes]]


def read_catalog(source: Source, known_model: bool) -> Hdf5Contents:
    with parsing(source.name):
        return _Hdf5Parser(source).catalog(known_model)


class _Hdf5Parser:
    def __init__(self, source: Source) -> None:
        self._source, self._pages, self._name = source, Paged(source), source.name
        self._visited: set[int] = set()
        self._unclaimed = source.size
        self._datasets: dict[str, Dataset] = {}
        self._types: dict[str, Type] = {}
        self._groups: dict[str, list[bytes]] = {}
        self._heaps: dict[int, dict[int, bytes]] = {}

    def catalog(self, known_model: bool) -> Hdf5Contents:
        block = self._pages.read(0, 96)
        if block[8] > 3:
            raise ValueError("its superblock is of no known version")
        base, end, root = struct.unpack_from("<Q8xQ16xQ", block, 24)
        if (block[8], block[13], block[14], base) != (0, 8, 8, 0):
            raise UnusualFileError
        self._source.require(0, end)
        messages = self._header(root)
        members = dict(self._members(messages))
        names = [split_attribute(raw)[0] for raw in messages.get(_ATTRIBUTE, ())]
        if not members and not names:
            raise damaged(self._name, "it lists nothing")
        if not (known_model or looks_like_keras(members, names)):
            raise NoModelError(self._name)
        self._groups[""] = messages.get(_ATTRIBUTE, [])
        self._visit("", members, depth=1)
        if not (known_model or holds_keras_weights(self._datasets, names)):
            raise NoModelError(self._name)
        return Hdf5Contents(self._datasets, self._all_attributes, self._dataset_strings)

    def _visit(self, prefix: str, members: dict[str, int], depth: int) -> None:
        if depth > limits.MAX_NESTING:
            raise LimitError(f"{self._name} nests groups over {limits.MAX_NESTING} deep. Flatten the model.")
        for name, address in members.items():
            if address in self._visited:  # A second link to one object.
                raise UnusualFileError
            key, messages = prefix + name, self._header(address)
            if _SYMBOLS in messages:
                self._groups[key] = messages.get(_ATTRIBUTE, [])
                self._visit(key + "/", dict(self._members(messages)), depth + 1)
            else:
                self._add_dataset(key, messages)
                check_tensor_count(self._name, len(self._datasets))

    def _take(self, address: int, size: int) -> bytes:
        """Reads a structure. None overlap in a sound file, which ends loops and bounds the work."""
        if address + size > self._source.size or address in self._visited:
            raise ValueError("it points to a wrong place")
        require_within(f"A header in {self._name}", size, limits.MAX_INDEX_BYTES)
        self._visited.add(address)
        self._claim(size)
        return self._pages.read(address, size)

    def _claim(self, size: int) -> None:
        self._unclaimed -= size
        if self._unclaimed < 0:
            raise ValueError("its parts add up to more than its size")

    def _header(self, address: int) -> _Messages:
        start = self._take(address, 16)
        if start.startswith(b"OHDR"):
            raise UnusualFileError
        version, expected, size = struct.unpack_from("<BxH4xI", start)
        messages: _Messages = {}
        blocks = [(address + 16, size)]
        while blocks and version == 1:
            block, at = self._take(*blocks.pop(0)), 0
            while at < len(block):
                kind, size, flags = struct.unpack_from("<HHB", block, at)
                body = block[at + 8 : at + 8 + size]
                at, expected = at + 8 + size, expected - 1
                if kind == _CONTINUATION:
                    blocks.append(struct.unpack_from("<QQ", body))
                elif kind in (_LINKS, _ATTRIBUTE_INDEX) or flags & 2:  # 2: the message is kept elsewhere.
                    raise UnusualFileError
                else:
                    messages.setdefault(kind, []).append(body)
        if version != 1 or expected:
            raise ValueError("an object's header is wrong")
        return messages

    def _members(self, messages: _Messages) -> Iterator[tuple[str, int]]:
        tree, heap = struct.unpack_from("<QQ", messages[_SYMBOLS][0])
        mark, size, address = struct.unpack("<4s4xQ8xQ", self._take(heap, 32))
        if mark != b"HEAP":
            raise ValueError("a group's names are missing")
        names, nodes, unread = self._take(address, size), [tree], size
        while nodes:
            address = nodes.pop()
            mark, count = struct.unpack("<4s2xH", self._take(address, 8))
            if mark == b"TREE":  # After two siblings, keys and children alternate.
                nodes += struct.unpack(f"<{2 * count}Q", self._take(address + 24, 16 * count))[:0:-2]
                continue
            if mark != b"SNOD":
                raise ValueError("a group's members are missing")
            for start, header, kind in struct.iter_unpack("<QQI20x", self._take(address + 8, 40 * count)):
                name = names[start : names.index(0, start)]
                unread -= len(name)
                if unread < 0 or not name:
                    raise ValueError("a group's names overlap")
                if kind != _SOFT_LINK:
                    yield text(name), header

    def _add_dataset(self, key: str, messages: _Messages) -> None:
        if _EXTERNAL in messages:
            raise points_outside(self._name, key)
        if _LAYOUT not in messages or not messages[_LAYOUT][0].startswith(_CONTIGUOUS):
            raise UnusualFileError
        kind = self._types[key] = decode_type(messages[_TYPE][0])
        shape = checked_shape(self._name, key, decode_shape(messages[_SHAPE][0]))
        address, size = struct.unpack_from("<QQ", messages[_LAYOUT][0], 2)
        if size != math.prod(shape) * kind.size:
            raise ValueError(f"the shape of {key} does not fit its {size:,} bytes")
        if size and address == _NOWHERE:
            raise damaged(self._name, f"the values of {key} were never written")
        self._claim(size)
        name = kind.name
        if name == "opaque" and kind.size == 2:
            marked = self._attributes(messages.get(_ATTRIBUTE, [])).get("dtype") == "bfloat16"
            name = "bfloat16" if marked else name
        data = Window(self._source, address if size else 0, size)
        self._datasets[key] = Dataset(shape, name, kind.big_endian, data)

    def _all_attributes(self) -> dict[str, Attributes]:
        with parsing(self._name, UnusualFileError):
            return {path: self._attributes(raw) for path, raw in self._groups.items()}

    def _attributes(self, messages: list[bytes]) -> Attributes:
        found: Attributes = {}
        for name, type_message, shape_message, values in map(split_attribute, messages):
            kind, shape = decode_type(type_message), decode_shape(shape_message)
            if 0 in shape:  # h5py writes an empty list as floats.
                found[name] = []
            elif kind.name == "string":
                texts = [text(raw) for raw in self._strings(kind, math.prod(shape), values)]
                found[name] = texts if shape else texts[0]
        return found

    def _dataset_strings(self, key: str) -> list[bytes]:
        dataset = self._datasets[key]
        require_within(key, dataset.data.size, limits.MAX_WHOLE_TENSOR_BYTES)
        with parsing(self._name):
            values = dataset.data.read(0, dataset.data.size)
            return self._strings(self._types[key], math.prod(dataset.shape), values)

    def _strings(self, kind: Type, count: int, values: bytes) -> list[bytes]:
        end = count * kind.size
        if end > len(values):
            raise ValueError("some strings are missing")
        if not kind.in_heap:
            return [values[at : at + kind.size].rstrip(b"\0") for at in range(0, end, kind.size)]
        references = list(struct.iter_unpack("<IQI", values[:end]))
        if sum(length for length, _, _ in references) > self._source.size:
            raise ValueError("its strings add up to more than its size")
        return [self._heap(heap)[index][:length] if length else b"" for length, heap, index in references]

    def _heap(self, address: int) -> dict[int, bytes]:
        if address not in self._heaps:
            mark, size = struct.unpack("<4s4xQ", self._pages.read(address, 16))
            if mark != b"GCOL":
                raise ValueError("a heap of strings is missing")
            require_within(f"A text in {self._name}", size, limits.MAX_CONFIG_BYTES)
            block, at, objects = self._pages.read(address, size), 16, {}
            while at + 16 <= size:
                index, length = struct.unpack_from("<H6xQ", block, at)
                if index == 0:  # The free space at the end.
                    break
                objects[index] = block[at + 16 : at + 16 + length]
                at += 16 + padded(length)
            self._heaps[address] = objects
        return self._heaps[address]
