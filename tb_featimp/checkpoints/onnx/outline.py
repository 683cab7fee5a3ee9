"""Reads an ONNX file without its weights, noting where their bytes lie."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tb_featimp import limits
from tb_featimp.checkpoints.damage import damaged
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import LimitError
from tb_featimp.files.folder import require_within
from tb_featimp.files.source import Paged, Source, Window

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT = 10
_GRAPH, _INITIALIZER, _SPARSE_INITIALIZER = 7, 5, 15
_PLAIN_VALUES = (4, 9, 10)  # float_data, raw_data and double_data are all little-endian bytes when packed.
_FIELDS_PER_NODE = 4  # A node, its declared shape, and a share of the initializers' fields.


@dataclass(frozen=True)
class ModelOutline:
    model: Any
    """The ModelProto, whose initializers lack the values that are in `values`."""
    values: dict[int, Source]
    """By the initializer's position."""


class _Field(NamedTuple):
    number: int
    start: int
    content: int | None
    """Where the content begins, for a field that states its length."""
    stop: int


def read_outline(source: Source) -> ModelOutline:
    return _OutlineReader(source).outline()


class _OutlineReader:
    def __init__(self, source: Source) -> None:
        self._source, self._paged, self._name = source, Paged(source), source.name
        self._fields = self._kept_bytes = 0

    def outline(self) -> ModelOutline:
        model, graph, initializers, values = [], [], list[Any](), dict[int, Source]()
        for field in self._within(0, self._source.size):
            if field.number != _GRAPH or field.content is None:
                model.append(self._kept(field))
                continue
            for member in self._within(field.content, field.stop):
                if member.number == _INITIALIZER and member.content is not None:
                    tensor, place = self._initializer(member.content, member.stop)
                    values |= {len(initializers): place} if place else {}
                    initializers.append(tensor)
                elif member.number != _SPARSE_INITIALIZER:
                    graph.append(self._kept(member))
        parsed = messages.parse(messages.Model, b"".join(model), self._name)
        parsed.graph.CopyFrom(messages.parse(type(parsed.graph), b"".join(graph), self._name))
        parsed.graph.initializer.extend(initializers)
        if not (parsed.opset_import and parsed.graph.output):
            raise damaged(self._name, "it lacks the graph or the operator set that every ONNX file has")
        return ModelOutline(parsed, values)

    def _initializer(self, start: int, stop: int) -> tuple[Any, Source | None]:
        fields = list(self._within(start, stop))
        plain = [field for field in fields if field.number in _PLAIN_VALUES]
        place = None
        if len(plain) == 1 and plain[0].content is not None:
            fields.remove(plain[0])
            place = Window(self._source, plain[0].content, plain[0].stop - plain[0].content)
        return messages.parse(messages.Tensor, b"".join(map(self._kept, fields)), self._name), place

    def _kept(self, field: _Field) -> bytes:
        self._kept_bytes += field.stop - field.start
        require_within(f"The graph in {self._name}", self._kept_bytes, limits.MAX_GRAPH_BYTES)
        return self._paged.read(field.start, field.stop - field.start)

    def _within(self, start: int, stop: int) -> Iterator[_Field]:
        while start < stop:
            self._fields += 1
            if self._fields > limits.MAX_GRAPH_NODES * _FIELDS_PER_NODE:
                raise LimitError(
                    f"{self._name} has over {limits.MAX_GRAPH_NODES:,} nodes. Export less of it."
                )
            key, at = self._varint(start)
            (number, kind), content = divmod(key, 8), None
            if not number or kind not in (_VARINT, _SIZED, *_FIXED_BYTES):
                raise damaged(self._name, "it is not laid out as an ONNX file")
            if kind == _SIZED:
                length, content = self._varint(at)
                end = content + length
            else:
                end = self._varint(at)[1] if kind == _VARINT else at + _FIXED_BYTES[kind]
            self._source.require(0, end)
            if end > stop:
                raise damaged(self._name, "a field runs past the end of its message")
            yield _Field(number, start, content, end)
            start = end

    def _varint(self, start: int) -> tuple[int, int]:
        """Returns a number and where it ends."""
        self._source.require(start, 1)
        value = 0
        for i, byte in enumerate(self._paged.read(start, min(_LONGEST_VARINT, self._source.size - start))):
            value |= (byte & 0x7F) << 7 * i
            if byte < 0x80:
                return value, start + i + 1
        raise damaged(self._name, "a number in it has no end")
