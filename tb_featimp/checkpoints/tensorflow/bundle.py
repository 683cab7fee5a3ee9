"""V2 checkpoints: `prefix.index` says where each tensor lies in `prefix.data-00000-of-00001`."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath, NoModelError
from tb_featimp.checkpoints.checksums import CRC32C, unmask
from tb_featimp.checkpoints.damage import damaged, refuse_stand_in
from tb_featimp.checkpoints.file_reader import check_tensor_count
from tb_featimp.checkpoints.fingerprints import digest
from tb_featimp.checkpoints.pieces import Box, Piece, StoredTensor
from tb_featimp.checkpoints.reader import RecordName, TensorInfo
from tb_featimp.checkpoints.tensorflow.base import (
    OBJECT_GRAPH,
    TensorFlowReader,
    parsing_messages,
    tensor_info,
)
from tb_featimp.checkpoints.tensorflow.messages import parse
from tb_featimp.checkpoints.tensorflow.slices import slice_boxes, slice_key
from tb_featimp.checkpoints.tensorflow.table import SortedTable, read_varints, starts_like_table
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo, require_within
from tb_featimp.files.source import MemorySource, Source
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import StepUnit

_DATA = re.compile(r"(.*)\.data-\d{5}-of-\d{5}", re.DOTALL)
_BUNDLE_VERSION = 1


def claim(listing: FilesByPath) -> Iterator[Candidate | Problem]:
    shards: dict[str, list[FileInfo]] = {}
    for path, info in listing.items():
        if path.endswith(".index"):
            shards.setdefault(path.removesuffix(".index"), [])
        elif ".data-" in path and (match := _DATA.fullmatch(path)):
            shards.setdefault(match[1], []).append(info)
    for prefix, data in shards.items():
        index, graph = listing.get(f"{prefix}.index"), listing.get(f"{prefix}.meta")
        if index:
            yield Candidate(prefix, prefix.rstrip("/"), (index, *data, *([graph] if graph else [])))
        else:
            message = f"{prefix}.index is missing. If the save is under way, wait; otherwise copy it too."
            yield Problem(prefix, message)


class BundleReader(TensorFlowReader):
    def _load(self) -> None:
        self._index = f"{self.path}.index"
        index = self._read_index()
        with parsing_messages(self._index):
            self._entries: dict[bytes, bytes] = {}
            for name, value in SortedTable(MemorySource(self._index, index)).items():
                self._entries[name] = value
                check_tensor_count(self._index, len(self._entries) - 1)
            header = parse("BundleHeader", self._entries.pop(b""))
            if header.version.min_consumer > _BUNDLE_VERSION:
                raise UnreadableError(f"{self._index} is in a newer format than we know. Upgrade tb-featimp.")
            self._big_endian = header.big_endian
            self.tensors, ends = self._list_tensors()
        self._shards = {i: self._open_shard(i, header.num_shards, end) for i, end in ends.items()}
        # The index holds every tensor's checksum. A graph is written after it, and changes what we show.
        other_files = sum(not _DATA.fullmatch(file) for file in self.files)
        self.fingerprint = digest(hashlib.blake2b(index).digest(), other_files)

    def _read_index(self) -> bytes:
        source = self._open(self._index)
        refuse_stand_in(source)
        if len(self.files) == 1 and not starts_like_table(source):
            raise NoModelError(self._index)
        require_within(self._index, source.size, limits.MAX_INDEX_BYTES)
        index = source.read(0, source.size)
        source.close()
        return index

    def _open_shard(self, number: int, count: int, end: int) -> Source:
        path = f"{self.path}.data-{number:05}-of-{count:05}"
        if path not in self.files:
            raise UnreadableError(f"{path} is missing, and the index holds no values. Copy that file too.")
        shard = self._open(path)
        if end:
            refuse_stand_in(shard)
        shard.require(0, end)
        return shard

    def _list_tensors(self) -> tuple[dict[str, TensorInfo], dict[int, int]]:
        """Returns the tensors, and how long each shard must be."""
        tensors: dict[str, TensorInfo] = {}
        ends: Counter[int] = Counter()
        totals: Counter[int] = Counter()
        self._names: dict[str, bytes] = {}
        for name, value in self._entries.items():
            entry = parse("BundleEntry", value)
            shard = entry.shard_id
            totals[shard] += entry.size  # Tensors never overlap, so the work is bounded by the files' size.
            ends[shard] = max(ends[shard], totals[shard], entry.offset + entry.size)
            if not name.startswith(b"\0"):  # Only a slice's key starts so.
                key = name.decode(errors="backslashreplace")
                tensors[key], self._names[key] = tensor_info(self._index, key, entry), name
        return tensors, ends

    def _parts(self, key: str) -> list[tuple[Box, Any]]:
        name, shape = self._names[key], self.tensors[key].shape
        entry = parse("BundleEntry", self._entries[name])
        if not entry.slices:
            return [(Box.whole(shape), entry)]
        with parsing_messages(self._index):
            boxes = slice_boxes(self._index, key, shape, entry.slices)
            parts = [parse("BundleEntry", self._entries[slice_key(name, saved)]) for saved in entry.slices]
        return list(zip(boxes, parts, strict=True))

    def _locate(self, key: str) -> StoredTensor:
        dtype, pieces = self._dtype(key), []
        for box, entry in self._parts(key):
            if entry.size != box.size * dtype.itemsize:
                raise damaged(self._index, f"the shape of {key} does not fit its {entry.size:,} bytes")
            pieces.append(Piece(box, self._shards[entry.shard_id], entry.offset, unmask(entry.crc32c)))
        stored_as = dtype.newbyteorder(">") if self._big_endian else dtype
        return StoredTensor(key, self.tensors[key].shape, stored_as, pieces)

    def _read_strings(self, key: str) -> Array:
        parts, info = self._parts(key), self.tensors[key]
        size = sum(entry.size for _, entry in parts)
        require_within(key, max(size, 8 * info.size), limits.MAX_WHOLE_TENSOR_BYTES)
        if info.size > size:
            raise damaged(self._index, f"the shape of {key} does not fit its {size:,} bytes")
        result = np.empty(info.shape or (1,), object)
        for box, entry in parts:
            shard = self._shards[entry.shard_id]
            with parsing_messages(shard.name):
                strings = self._split(shard.read(entry.offset, entry.size), box.size, unmask(entry.crc32c))
            result[box.slices] = np.array(strings, object).reshape(box.shape)
        return result

    def _split(self, data: bytes, count: int, expected: int) -> list[bytes]:
        """Returns the strings of a tensor.

        Strings are saved as their lengths, a checksum of those, and then their bytes.
        """
        lengths, start = read_varints(data, count)
        as_summed = np.array(lengths, ">u4" if self._big_endian else "<u4").tobytes()
        crc = CRC32C.update(memoryview(data)[start:], CRC32C.update(memoryview(as_summed), 0))
        if crc != expected or start + 4 + sum(lengths) != len(data):
            raise ValueError("the checksum of a string tensor does not match")
        ends = (start + 4 + np.cumsum(lengths, dtype=np.int64)).tolist()
        return [data[end - length : end] for end, length in zip(ends, lengths, strict=True)]

    def record(self, name: RecordName) -> bytes | None:
        if name != "object_graph":
            return super().record(name)
        if self.tensors.get(OBJECT_GRAPH) != TensorInfo((), "string", False):
            return None
        return bytes(self.read(OBJECT_GRAPH).item())

    def usual_unit(self) -> StepUnit:
        # Keras 2 saves a model as the root object, and its callback numbers files by epoch.
        return "epoch" if any(key.startswith("layer_with_weights-") for key in self.tensors) else "step"
