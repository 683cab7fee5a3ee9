"""`.safetensors` files, alone or in shards."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath
from tb_featimp.checkpoints.damage import damaged, parsing, refuse_stand_in
from tb_featimp.checkpoints.file_reader import FileReader, check_tensor_count, numpy_dtype
from tb_featimp.checkpoints.fingerprints import digest, file_fingerprint
from tb_featimp.checkpoints.pieces import StoredTensor
from tb_featimp.checkpoints.pytorch.contents import Contents
from tb_featimp.checkpoints.pytorch.models import SavedModel, unwrapped
from tb_featimp.checkpoints.pytorch.tensors import OPAQUE, SavedTensor, locate
from tb_featimp.checkpoints.reader import RecordName
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo, require_within
from tb_featimp.files.source import Source, Window
from tb_featimp.results.report import StepUnit

_NAME = re.compile(r"(.*?)(?:-\d{5}-of-(\d{5}))?\.safetensors", re.DOTALL)
_TYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


class _HeaderEntry(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    """Yields a candidate for each file or set of shards.

    Shards are named alike and say how many they are, so their index need not be read.
    """
    shards: dict[tuple[str, str | None], list[FileInfo]] = {}
    for path, info in sorted(listing.items()):
        if path.endswith(".safetensors") and (match := _NAME.fullmatch(path)):
            shards.setdefault((match[1], match[2]), []).append(info)
    for (stem, _), files in shards.items():
        yield Candidate(files[0].path, stem, tuple(files))


class SafetensorsReader(FileReader):
    def _load(self) -> None:
        match = _NAME.fullmatch(self.path)
        if match and (count := int(match[2] or 1)) > len(self.files):
            raise UnreadableError(
                f"{self.path} is one of {count} shards, and only {len(self.files)} are here. "
                "If they are still being written, wait; otherwise copy the others too."
            )
        self._storages: dict[str | bytes, Source] = {}
        self._metadata: dict[str, str] = {}
        sources = [self._open(path) for path in self.files]
        found = {key: tensor for source in sources for key, tensor in self._read_header(source)}
        check_tensor_count(self.path, len(found))
        self._tensors = unwrapped(SavedModel(found)).tensors
        self.tensors = {key: tensor.info(self.path, key) for key, tensor in self._tensors.items()}
        self.fingerprint = digest([file_fingerprint(self.folder, source) for source in sources])

    def _read_header(self, source: Source) -> Iterator[tuple[str, SavedTensor]]:
        refuse_stand_in(source)
        length = int.from_bytes(source.read(0, 8), "little")
        source.require(8, length)
        require_within(f"The header of {source.name}", length, limits.MAX_CONFIG_BYTES)
        with parsing(source.name, msgspec.DecodeError, RecursionError):
            header = msgspec.json.decode(source.read(8, length), type=dict[str, Any])
            self._metadata |= msgspec.convert(header.pop("__metadata__", None) or {}, dict[str, str])
            entries = msgspec.convert(header, dict[str, _HeaderEntry])
        end = 0
        for key, entry in sorted(entries.items(), key=lambda item: item[1].data_offsets):
            tensor, (start, stop) = (
                SavedTensor(key, _TYPES.get(entry.dtype, OPAQUE), entry.shape),
                entry.data_offsets,
            )
            tensor.info(source.name, key)
            size = stop - start
            if tensor.dtype != OPAQUE:
                size = math.prod(entry.shape) * numpy_dtype(tensor.dtype).itemsize
            if (start, stop) != (end, end + size):
                raise damaged(source.name, f"the bytes of {key} do not fit its shape or its neighbours")
            self._storages[key], end = Window(source, 8 + length + start, size), stop
            yield key, tensor

    def _locate(self, key: str) -> StoredTensor:
        if not self.tensors[key].numeric:
            raise self._no_numbers(key)
        tensor = self._tensors[key]
        return locate(key, tensor, self._storages[tensor.storage], big_endian=False)

    def _read_strings(self, key: str) -> Array:
        raise self._no_numbers(key)

    def record(self, name: RecordName) -> bytes | None:
        contents = Contents(list(self.tensors), is_ordered=False)
        return msgspec.json.encode(contents) if name == "torch_contents" else None

    def extras(self) -> Mapping[str, Any]:
        """Returns the metadata, which can hold only text, and so often holds JSON."""
        found: dict[str, Any] = dict(self._metadata)
        for key, text in self._metadata.items():
            with suppress(ValueError, RecursionError):
                found[key] = json.loads(text)
        return found

    def structural_keys(self) -> Iterable[str]:
        return self.tensors

    def usual_unit(self) -> StepUnit:
        return "epoch"
