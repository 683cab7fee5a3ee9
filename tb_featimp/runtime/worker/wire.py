"""The messages between the worker and its parent. They hold plain data; nothing is pickled."""

from typing import IO, Literal, TypeVar

import msgspec
import numpy as np

from tb_featimp.arrays import Array

_T = TypeVar("_T")
_LENGTH_BYTES = 8


class PackedArray(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data: bytes = b""
    texts: list[bytes] = []

    @classmethod
    def of(cls, values: Array) -> "PackedArray":
        if values.dtype != object:
            return cls(values.dtype.str, values.shape, values.tobytes())
        words = (word or b"" for word in values.ravel())
        texts = [w if isinstance(w, bytes) else w.encode("utf-8", "surrogateescape") for w in words]
        return cls("text", values.shape, texts=texts)

    def array(self) -> Array:
        if self.dtype != "text":
            return np.frombuffer(self.data, self.dtype).reshape(self.shape)
        return np.array(self.texts, object).reshape(self.shape)


class WorkerRequest(msgspec.Struct):
    framework: Literal["keras", "onnx", "tensorflow"]
    recipe: bytes
    output: int
    inputs: list[PackedArray]
    variables: list[PackedArray]


class WorkerReply(msgspec.Struct):
    value: PackedArray | None = None
    error: str | None = None


def send(pipe: IO[bytes], message: WorkerRequest | WorkerReply) -> None:
    data = msgspec.msgpack.encode(message)
    pipe.write(len(data).to_bytes(_LENGTH_BYTES, "little") + data)
    pipe.flush()


def receive(pipe: IO[bytes], kind: type[_T]) -> _T:
    """Raises EOFError once the other side is gone."""
    size = int.from_bytes(pipe.read(_LENGTH_BYTES), "little")
    data = pipe.read(size)
    if not size or len(data) < size:
        raise EOFError
    return msgspec.msgpack.decode(data, type=kind)
