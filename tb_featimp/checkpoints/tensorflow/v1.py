"""V1 checkpoints: one table per shard, whose first entry lists the slices that the others hold."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath, NoModelError
from tb_featimp.checkpoints.damage import damaged, refuse_stand_in
from tb_featimp.checkpoints.file_reader import check_tensor_count
from tb_featimp.checkpoints.fingerprints import digest, file_fingerprint
from tb_featimp.checkpoints.pieces import Box, Piece, StoredTensor
from tb_featimp.checkpoints.reader import TensorInfo
from tb_featimp.checkpoints.tensorflow.base import (
    SHARD_SUFFIX,
    TensorFlowReader,
    parsing_messages,
    tensor_info,
)
from tb_featimp.checkpoints.tensorflow.messages import parse
from tb_featimp.checkpoints.tensorflow.slices import slice_boxes, slice_key
from tb_featimp.checkpoints.tensorflow.table import SortedTable, is_table, read_varints, starts_like_table
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo, require_within
from tb_featimp.files.source import MemorySource, Source, Window

_USUAL_NAME = re.compile(r"\.ckpt(-\d+)?$")
_OTHER_KINDS = re.compile(r"(^|/)checkpoint$|tfevents|\.(data|meta|index|pb|pbtxt|json|txt|csv|tsv|png|jpg)$")
# The field of a TensorProto that holds floats, which the wire format packs as a plain array.
_PACKED_FIELDS = {"float32": 5, "float64": 6, "complex64": 9, "complex128": 12}
_OWN_FIELDS = frozenset({"int64", "bool", "float16", "uint32", "uint64"})


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    """Yields the candidates of this format.

    These files have no extension, so they are known by their name or by the files beside them.
    """
    shards: dict[str, list[FileInfo]] = {}
    for path, info in listing.items():
        prefix = SHARD_SUFFIX.sub("", path)
        state = posixpath.join(posixpath.dirname(path), "checkpoint")
        likely = f"{prefix}.meta" in listing or state in listing or _USUAL_NAME.search(prefix)
        if likely and not _OTHER_KINDS.search(prefix):
            shards.setdefault(prefix, []).append(info)
    for prefix, files in shards.items():
        graph = listing.get(f"{prefix}.meta")
        yield Candidate(files[0].path, prefix, (*files, *([graph] if graph else [])))


class V1Reader(TensorFlowReader):
    def _load(self) -> None:
        self._slices: dict[str, list[tuple[SortedTable, bytes, Any]]] = {}
        tensors: dict[str, TensorInfo] = {}
        sources = [self._open(path) for path in self.files if not path.endswith(".meta")]
        self._check_kind(sources)
        for source in sources:
            with parsing_messages(source.name):
                table = SortedTable(source)
                for header in _list_slices(table, source.name):
                    key = header.name.decode(errors="backslashreplace")
                    info = tensor_info(source.name, key, header)
                    if tensors.setdefault(key, info) != info:
                        raise ValueError(f"its shards disagree about {key}")
                    self._slices.setdefault(key, []).extend((table, header.name, s) for s in header.slices)
            check_tensor_count(self.path, len(tensors))
        self.tensors = tensors
        self.fingerprint = digest([file_fingerprint(self.folder, s) for s in sources], len(self.files))

    def _check_kind(self, sources: list[Source]) -> None:
        has_graph = len(sources) < len(self.files)
        is_named = bool(_USUAL_NAME.search(SHARD_SUFFIX.sub("", self.path)))
        if has_graph or is_named:
            refuse_stand_in(sources[0])
        if not (has_graph or is_table(sources[0]) or (is_named and starts_like_table(sources[0]))):
            raise NoModelError(self.path)
        shard = SHARD_SUFFIX.search(self.path)
        if shard and int(shard[2]) != len(sources):
            raise UnreadableError(
                f"{len(sources)} of the {int(shard[2])} shards are here. Copy the rest too."
            )

    def _parts(self, key: str) -> Iterator[tuple[Box, Source]]:
        slices = self._slices[key]
        boxes = slice_boxes(self.path, key, self.tensors[key].shape, [saved for *_, saved in slices])
        for box, (table, name, saved) in zip(boxes, slices, strict=True):
            entry = table.get(slice_key(name, saved))
            if entry is None:
                raise damaged(self.path, f"a slice of {key} is missing")
            yield box, entry

    def _locate(self, key: str) -> StoredTensor:
        dtype, info, pieces = self._dtype(key), self.tensors[key], []
        with parsing_messages(self.path):
            for box, entry in self._parts(key):
                if info.dtype in _PACKED_FIELDS:
                    data = _field(_field(_field(entry, 2), 3), _PACKED_FIELDS[info.dtype])
                else:
                    data = MemorySource(entry.name, _unpack_integers(entry, dtype))
                if data.size != box.size * dtype.itemsize:
                    raise ValueError(f"the shape of {key} does not fit its {data.size:,} bytes")
                pieces.append(Piece(box, data, 0))
        return StoredTensor(key, info.shape, dtype, pieces)

    def _read_strings(self, key: str) -> Array:
        with parsing_messages(self.path):
            parts = [
                (box, np.array(list(_parse_entry(entry).data.values.string), object).reshape(box.shape))
                for box, entry in self._parts(key)
            ]
        result = np.empty(self.tensors[key].shape or (1,), object)
        for box, strings in parts:
            result[box.slices] = strings
        return result

    def read(self, key: str) -> Array:
        values = super().read(key)
        if self.tensors[key].numeric:
            self.verify(key, ())  # The checksums cover blocks of the table, not tensors.
        return values


def _list_slices(table: SortedTable, name: str) -> Any:
    entry = table.get(b"")
    if entry is None:
        raise NoModelError(name)
    return _parse_entry(entry).meta.tensor


def _parse_entry(entry: Source) -> Any:
    require_within(f"A tensor in {entry.name}", entry.size, limits.MAX_INDEX_BYTES)
    entry.verify()
    return parse("SavedSlices", entry.read(0, entry.size))


def _unpack_integers(entry: Source, dtype: np.dtype[Any]) -> bytes:
    """Returns the bytes of a tensor that was saved as integers.

    Narrow integers are saved as int32, and so are the bits of a float16, in a field of their own.
    """
    values = getattr(_parse_entry(entry).data.values, dtype.name if dtype.name in _OWN_FIELDS else "int32")
    return np.fromiter(values, np.uint16 if dtype == np.float16 else dtype, len(values)).tobytes()


def _field(message: Source, number: int) -> Source:
    """Returns a length-delimited field of a serialized message without loading it, empty if absent."""
    at = 0
    while at < message.size:
        (tag, value), used = read_varints(message.read(at, min(20, message.size - at)), 2)
        at += used
        if tag == number << 3 | 2:
            return Window(message, at, value)
        if tag & 7 == 2:
            at += value
        elif tag & 7:
            raise ValueError("a slice holds a field of an unknown kind")
    return Window(message, 0, 0)
