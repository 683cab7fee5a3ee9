"""The one interface behind which every checkpoint format is read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from tb_featimp.arrays import Array

RecordName = Literal[
    "meta_graph",  # a serialized MetaGraphDef, from `.meta` or `saved_model.pb`
    "graph_text",  # `graph.pbtxt` beside the checkpoint
    "object_graph",  # a serialized TrackableObjectGraph
    "keras_config",  # JSON: `config.json`, or the `model_config` attribute of a legacy `.h5`
    "keras_training",  # JSON: the `training_config` attribute of a legacy `.h5`
    "keras_metadata",  # `keras_metadata.pb`
    "hdf5_attributes",  # JSON: {group path, "" for the root: {attribute: text or list of texts}}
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
class Receipt:
    """The checksum of a run of bytes that was streamed, so that parallel reads can be verified together."""

    piece: int
    offset: int
    length: int
    crc: int


class Reader(ABC):
    """An open checkpoint. Safe to share between threads; damage raises `UnreadableError`."""

    tensors: Mapping[str, TensorInfo]

    @abstractmethod
    def stream(self, key: str, start: int, stop: int, visit: Visitor) -> Sequence[Receipt]:
        """Visits rows [start, stop) in order, in cache-sized chunks."""

    @abstractmethod
    def verify(self, key: str, receipts: Sequence[Receipt]) -> None:
        """Raises unless the receipts, which together cover the tensor once, match its checksums."""

    @abstractmethod
    def gather(self, key: str, rows: Array) -> Array:
        """The given rows, in any order and with repeats, as [len(rows), width]."""

    @abstractmethod
    def read(self, key: str) -> Array:
        """A whole tensor in its own shape, verified unless its only checksum spans a large archive.

        Strings come as an object array of bytes.
        """

    @abstractmethod
    def record(self, name: RecordName) -> bytes | None:
        """What was saved about the model's structure, or None where this checkpoint has no such record."""

    @abstractmethod
    def asset(self, path: str) -> bytes | None:
        """A vocabulary file that a graph or config names, if it lies where we may read."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
