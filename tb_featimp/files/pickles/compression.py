"""Reads a whole pickle file, which joblib or its user may have compressed."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from typing import IO, Any

from tb_featimp import limits
from tb_featimp.errors import UnreadableError
from tb_featimp.files.pickles.parser import read_next
from tb_featimp.files.source import Source, SourceFile, Window

HEAD_BYTES = 8  # Enough to tell apart the openings of pickles and of compressed files.
_LZ4 = b"\x04\x22\x4d\x18"
_PROTOCOLS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
# Protocols 0 and 1 have no header. These open a list, a dict and an object in them.
_OLD_OPENINGS = (b"(lp", b"(dp", b"]q", b"}q", b"ccopy_reg"[:HEAD_BYTES], b"cnumpy.")


class _Inflating(io.RawIOBase):
    """A bare zlib stream, which is joblib's default and has no file class in the standard library."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._zlib = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._zlib.eof:
            packed = self._zlib.unconsumed_tail or self._file.read(1 << 16)
            if data := self._zlib.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                raise EOFError
        return 0


_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"): _Inflating,
    (b"\x1f\x8b",): gzip.open,
    (b"BZh",): bz2.open,
    (b"\xfd7zXZ", b"\x5d\x00\x00"): lzma.open,
}


class _Decompressed(io.RawIOBase):
    """Reports a decompressor's errors as damage."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except (OSError, EOFError, zlib.error, lzma.LZMAError):
            raise UnreadableError(
                f"{self._name} is damaged: it cannot be decompressed. Copy or save it again."
            ) from None


def may_be_pickle(head: bytes) -> bool:
    """Tells from a file's first `HEAD_BYTES` whether it is a pickle, or compressed as one might be."""
    return any(
        head.startswith(openings) for openings in (_PROTOCOLS, _OLD_OPENINGS, (_LZ4,), *_DECOMPRESSORS)
    )


def read_file(source: Source, max_bytes: int = limits.MAX_PICKLE_BYTES) -> Any:
    """Returns the first pickle in a file, as `read_next` does. `max_bytes` counts after decompression."""
    head = source.read(0, min(HEAD_BYTES, source.size))
    if head.startswith(_LZ4):
        raise UnreadableError(f"{source.name} is compressed with LZ4. Save it again with compress=3.")
    # Through a window, so that the source stays open.
    with io.BufferedReader(SourceFile(Window(source, 0, source.size)), 1 << 16) as file:
        for openings, decompressor in _DECOMPRESSORS.items():
            if head.startswith(openings):
                with io.BufferedReader(_Decompressed(decompressor(file), source.name), 1 << 16) as unpacked:
                    value = read_next(unpacked, source.name, max_bytes)
                    unpacked.read(1)  # Reaching the end checks the checksum.
                    return value
        return read_next(file, source.name, max_bytes)
