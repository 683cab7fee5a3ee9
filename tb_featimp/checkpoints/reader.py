"""The one interface behind which every checkpoint format is read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

from tb_featimp.arrays import Array, as_rows
from tb_featimp.checkpoints.checkpoint import Checkpoint

RecordName = Literal[
    "meta_graph",  # a serialized MetaGraphDef, from `.meta` or `saved_model.pb`
    "graph_text",  # `graph.pbtxt` beside the checkpoint
    "object_graph",  # a serialized TrackableObjectGraph
    "keras_config",  # JSON: `config.json`, or the `model_config` attribute of a legacy `.h5`
    "keras_training",  # JSON: the `training_config` attribute of a legacy `.h5`
    "keras_metadata",  # `keras_metadata.pb`
    "hdf5_attributes",  # JSON: {group path, "" for the root: {attribute: text or list of texts}}
    "torch_contents",  # JSON: `pytorch.contents.Contents`
    "onnx_model",  # a serialized ModelProto, less the values of the initializers that are in `tensors`
]

Visitor: TypeAlias = Callable[[int, Array], None]
"""Gets the first row's index and a [rows, width] chunk, which is valid only during the call."""


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's header. Readers present any tensor as a matrix: its first axis by all the others."""

    shape: tuple[int, ...]
    dtype: str
    numeric: bool
    """False for strings, variants and complex numbers."""

    @property
    def rows(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class PartialChecksum:
    """The checksum of a run of bytes that was streamed, so that parallel reads can be verified together."""

    piece: int
    offset: int
    length: int
    crc: int


class Reader(ABC):
    """An open checkpoint. Safe to share between threads; damage raises `UnreadableError`."""

    tensors: Mapping[str, TensorInfo]
    graphs: Sequence[Checkpoint] = ()
    """ONNX files that may hold this model's graph, the likeliest first."""

    @abstractmethod
    def stream(self, key: str, start: int, stop: int, visit: Visitor) -> Sequence[PartialChecksum]:
        """Visits rows [start, stop) in order, in cache-sized chunks."""

    @abstractmethod
    def verify(self, key: str, receipts: Sequence[PartialChecksum]) -> None:
        """Raises unless the receipts, which together cover the tensor once, match its checksums."""

    @abstractmethod
    def gather(self, key: str, rows: Array) -> Array:
        """Returns the given rows, in any order and with repeats, as [len(rows), width]."""

    @abstractmethod
    def read(self, key: str) -> Array:
        """Returns a whole tensor in its own shape, verified unless its only checksum spans a large archive.

        Strings come as an object array of bytes.
        """

    @abstractmethod
    def record(self, name: RecordName) -> bytes | None:
        """Returns what was saved about the model's structure, or None if there is no such record."""

    @abstractmethod
    def asset(self, path: str) -> bytes | None:
        """Returns a vocabulary file that a graph or config names, if it lies where we may read."""

    @abstractmethod
    def close(self) -> None: ...

    def structural_keys(self) -> Iterable[str]:
        """Returns the keys that stay the same throughout training: optimizers build their state late."""
        return self.tensors

    def extras(self) -> Mapping[str, Any]:
        """Returns what was saved besides the model and its optimizer, such as column names or a scaler.

        The values are as `files.pickles` reads them, with small tensors as arrays.
        """
        return {}

    def along(self, axis: int) -> "Reader":
        """Returns this checkpoint as it reads when `axis` of each tensor is taken for its rows."""
        if axis and axis not in self._transposed:
            self._transposed[axis] = _TransposedReader(self, axis)
        return self._transposed[axis] if axis else self

    @cached_property
    def _transposed(self) -> dict[int, "Reader"]:
        return {}

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArrayReader(Reader):
    """Serves tensors that are whole in memory. Whatever read them from a file has verified them."""

    @abstractmethod
    def _matrix(self, key: str) -> Array:
        """Returns a whole tensor as [rows, width]."""

    def stream(self, key: str, start: int, stop: int, visit: Visitor) -> Sequence[PartialChecksum]:
        visit(start, self._matrix(key)[start:stop])
        return ()

    def verify(self, key: str, receipts: Sequence[PartialChecksum]) -> None:
        """Does nothing, since memory has no checksums."""

    def gather(self, key: str, rows: Array) -> Array:
        return np.asarray(self._matrix(key)[rows])

    def read(self, key: str) -> Array:
        return self._matrix(key).reshape(self.tensors[key].shape).copy()

    def close(self) -> None:
        """Does nothing, since it has opened no file."""


class _TransposedReader(ArrayReader):
    """Reads a tensor whole to get at its columns. Only kernels need that, and running a model holds those."""

    def __init__(self, reader: Reader, axis: int) -> None:
        self._reader = reader
        self.tensors = {
            key: replace(info, shape=(info.shape[axis], *info.shape[:axis], *info.shape[axis + 1 :]))
            for key, info in reader.tensors.items()
            if len(info.shape) > axis
        }
        # A kernel is read together with its optimizer's slots, once for every feature.
        self._cached = lru_cache(4)(lambda key: np.ascontiguousarray(as_rows(reader.read(key), axis)))

    def _matrix(self, key: str) -> Array:
        return self._cached(key)

    def record(self, name: RecordName) -> bytes | None:
        return self._reader.record(name)

    def asset(self, path: str) -> bytes | None:
        return self._reader.asset(path)
