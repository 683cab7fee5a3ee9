"""A saved tensor, which is a view of a storage, and how to read it."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_featimp import limits
from tb_featimp.checkpoints.checksums import CRC32, ChecksummedWindow
from tb_featimp.checkpoints.damage import check_expansion, damaged
from tb_featimp.checkpoints.file_reader import checked_shape, numpy_dtype
from tb_featimp.checkpoints.pieces import Box, Piece, StoredTensor
from tb_featimp.checkpoints.reader import TensorInfo
from tb_featimp.files.folder import require_within
from tb_featimp.files.pickles import Global, Instance, PersistentId
from tb_featimp.files.source import Source

_STORAGE_TYPES = {
    "BFloat16": "bfloat16",
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "ComplexDouble": "complex128",
    "ComplexFloat": "complex64",
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "Int": "int32",
    "Long": "int64",
    "QInt8": "int8",
    "QInt32": "int32",
    "QUInt8": "uint8",
    "Short": "int16",
    "Untyped": "uint8",
}
_TYPES = {*_STORAGE_TYPES.values(), "uint16", "uint32", "uint64"} | {
    f"float8_{form}" for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
}
_VIEWS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor")
_MAX_WRAPPERS = 4  # A pickle can wrap a tensor in itself, so unwrapping needs an end.
OPAQUE = "opaque"


@dataclass(frozen=True)
class SavedTensor:
    storage: str | bytes
    """The storage's name in the file or, where `pickle.dump` wrote it, a small file of its own."""
    dtype: str
    """`OPAQUE` for a sparse tensor, one without data, or one of a type that NumPy lacks."""
    shape: tuple[int, ...]
    offset: int = 0
    strides: tuple[int, ...] | None = None
    """These and the offset count values. None for row-major order."""
    is_trained: bool | None = None

    def info(self, name: str, key: str) -> TensorInfo:
        is_numeric = self.dtype != OPAQUE and "complex" not in self.dtype
        return TensorInfo(checked_shape(name, key, self.shape), self.dtype, is_numeric)


def storage_type(cls: Any) -> str:
    return _STORAGE_TYPES.get(cls.name.removesuffix("Storage"), OPAQUE) if isinstance(cls, Global) else OPAQUE


def as_tensor(value: Any) -> SavedTensor | None:
    """Returns the tensor or parameter that a value of a pickle stands for, if it stands for one."""
    if isinstance(value, SavedTensor):
        return value
    if not (isinstance(value, Instance) and value.module.startswith("torch") and "_rebuild_" in value.name):
        return None
    name, args = value.name, value.args
    is_trained: bool | None = None
    for _ in range(_MAX_WRAPPERS):
        match args:
            case (Instance() as inner, bool(flag), *_) if name.startswith("_rebuild_parameter"):
                name, args, is_trained = inner.name, inner.args, flag
            case (Instance() as inner, *_) if name == "_rebuild_device_tensor_from_cpu_tensor":
                name, args = inner.name, inner.args
            case (Global() as function, _, tuple() as inner_args, _) if "from_type" in name:
                name, args = function.name, inner_args
    return (_view(name, args, is_trained) if name in _VIEWS else None) or SavedTensor("", OPAQUE, ())


def _view(name: str, args: tuple[Any, ...], is_trained: bool | None) -> SavedTensor | None:
    match args:
        case (storage, int(offset), shape, strides, *rest) if _are_sizes(shape) and _are_sizes(strides):
            pass
        case _:
            return None
    key: str | bytes
    match storage:
        case PersistentId(value=("storage", cls, str(key), _, _, (_, int(start), _))):
            dtype, offset = storage_type(cls), offset + start
        case PersistentId(value=("storage", cls, str(key), *_)):
            dtype = storage_type(cls)
        case Instance(name="_load_from_bytes", args=(bytes(key),)):
            # The class is named in the small pickle at the start of these bytes.
            named = (t for word, t in _STORAGE_TYPES.items() if f"\n{word}Storage\n".encode() in key[:512])
            dtype = next(named, OPAQUE)
        case _:
            return None
    if name.endswith("_v3"):
        dtype = rest[2].name if len(rest) > 2 and isinstance(rest[2], Global) else OPAQUE
    return SavedTensor(
        key, dtype if dtype in _TYPES else OPAQUE, tuple(shape), offset, tuple(strides), is_trained
    )


def _are_sizes(value: Any) -> bool:
    is_short = isinstance(value, tuple | list) and len(value) <= limits.MAX_TENSOR_RANK
    return is_short and all(type(size) is int and abs(size) < 1 << 62 for size in value)


def locate(key: str, tensor: SavedTensor, storage: Source, big_endian: bool) -> StoredTensor:
    dtype = numpy_dtype(tensor.dtype)
    dtype = dtype.newbyteorder(">") if big_endian else dtype
    box, start = Box.whole(tensor.shape), tensor.offset * dtype.itemsize
    if not _is_row_major(tensor):
        piece = Piece(box, _Rearranged(key, storage, tensor, dtype.itemsize), 0)
    elif isinstance(storage, ChecksummedWindow) and (start, box.size * dtype.itemsize) == (0, storage.size):
        piece = Piece(box, storage, 0, storage.expected, CRC32)  # So it is checked as it streams by.
    else:
        piece = Piece(box, storage, start)
    return StoredTensor(key, tensor.shape, dtype, [piece])


def _is_row_major(tensor: SavedTensor) -> bool:
    if tensor.strides is None or 0 in tensor.shape:
        return True
    expected = [math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape))]
    return len(expected) == len(tensor.strides) and all(
        size == 1 or a == b for size, a, b in zip(tensor.shape, expected, tensor.strides, strict=True)
    )


class _Rearranged(Source):
    """A transposed, sliced or broadcast view in row-major order. It is read whole, when first needed."""

    def __init__(self, key: str, storage: Source, tensor: SavedTensor, item_size: int) -> None:
        strides = tensor.strides or ()
        if len(strides) != len(tensor.shape) or min(strides) < 0:
            raise damaged(storage.name, f"{key} has impossible strides")
        self.name, self.size = storage.name, math.prod(tensor.shape) * item_size
        self._storage, self._shape, self._item = storage, tensor.shape, np.dtype(f"V{item_size}")
        self._strides = [step * item_size * (n > 1) for n, step in zip(tensor.shape, strides, strict=True)]
        self._start = tensor.offset * item_size
        self._span = item_size + sum((n - 1) * s for n, s in zip(tensor.shape, self._strides, strict=True))
        storage.require(self._start, self._span)
        check_expansion(f"{key} in {self.name}", self._span, self.size)
        require_within(key, max(self.size, self._span), limits.MAX_WHOLE_TENSOR_BYTES)
        self._lock = threading.Lock()
        self._bytes: bytes | None = None

    def _fill(self, offset: int, buffer: memoryview) -> None:
        with self._lock:
            if self._bytes is None:
                stored = self._storage.read(self._start, self._span)
                self._bytes = np.ndarray(self._shape, self._item, stored, strides=self._strides).tobytes()
        buffer[:] = memoryview(self._bytes)[offset : offset + len(buffer)]

    def check_unchanged(self) -> None:
        self._storage.check_unchanged()

    def verify(self) -> None:
        self._storage.verify()
