"""The sorted table (LevelDB's format) that holds a V2 index or a whole V1 checkpoint."""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from tb_featimp import limits
from tb_featimp.checkpoints.checksums import CRC32C, ChecksummedWindow, unmask
from tb_featimp.checkpoints.damage import damaged
from tb_featimp.checkpoints.tensorflow import snappy
from tb_featimp.files.folder import require_within
from tb_featimp.files.source import MemorySource, Paged, Source, Window

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_PLAIN, _SNAPPY = 0, 1
CHECKED_AT_ONCE_BYTES = 4 << 20  # Checking a larger block would read it whole, perhaps for one small value.


def is_table(source: Source) -> bool:
    return source.size >= _FOOTER_BYTES and source.read(source.size - len(_MAGIC), len(_MAGIC)) == _MAGIC


def starts_like_table(source: Source) -> bool:
    """Returns whether a file begins with the empty key, as both formats do even when cut short."""
    return source.read(0, min(2, source.size)) == b"\0\0"


def read_varints(data: bytes, count: int, at: int = 0) -> tuple[list[int], int]:
    """Returns the numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number = shift = 0
        while data[at] & 0x80:
            number |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if shift > 63:
                raise ValueError("a number does not end")
        numbers.append(number | data[at] << shift)
        at += 1
    return numbers, at


class SortedTable:
    """`items` checks all that it yields. `get` leaves a large block on disk, for its value's `verify`."""

    def __init__(self, source: Source) -> None:
        if not is_table(source):
            raise damaged(source.name, "it lacks the mark that ends a complete file")
        self._source = source
        (_, _, offset, size), _ = read_varints(source.read(source.size - _FOOTER_BYTES, _FOOTER_BYTES), 4)
        self._last_keys: list[bytes] = []
        self._handles: list[list[int]] = []
        end = 0
        for key, value in _entries(self._loaded(offset, size)):
            handle, _ = read_varints(value.read(0, value.size), 2)
            if handle[0] < end:
                raise ValueError("its blocks overlap")
            end = sum(handle) + 1
            self._last_keys.append(key)
            self._handles.append(handle)
        self._recent_block = lru_cache(maxsize=2)(lambda i: dict(_entries(self._block(*self._handles[i]))))

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        total = 0
        for handle in self._handles:
            for key, value in _entries(self._loaded(*handle)):
                total += len(key) + value.size
                require_within(self._source.name, total, limits.MAX_INDEX_BYTES)
                yield key, value.read(0, value.size)

    def get(self, key: bytes) -> Source | None:
        position = bisect_left(self._last_keys, key)
        return self._recent_block(position).get(key) if position < len(self._handles) else None

    def _block(self, offset: int, size: int) -> Source:
        kind, expected = self._trailer(offset + size)
        if kind != _PLAIN:
            return self._loaded(offset, size)
        sealed = ChecksummedWindow(self._source, offset, size + 1, CRC32C, expected)
        if size <= CHECKED_AT_ONCE_BYTES:
            sealed.verify()
        return Paged(Window(sealed, 0, size))

    def _trailer(self, offset: int) -> tuple[int, int]:
        """Returns a block's kind of compression, and the CRC of the block and that byte."""
        kind, stored = struct.unpack("<BI", self._source.read(offset, 5))
        return kind, unmask(stored)

    def _loaded(self, offset: int, size: int) -> Source:
        kind, expected = self._trailer(offset + size)
        require_within(f"A block of {self._source.name}", size, limits.MAX_INDEX_BYTES)
        data = self._source.read(offset, size)
        if CRC32C.update(memoryview(data + bytes([kind])), 0) != expected or kind > _SNAPPY:
            raise damaged(self._source.name, "the checksum of a block does not match")
        if kind == _SNAPPY:
            (length,), start = read_varints(data, 1)
            require_within(f"A block of {self._source.name}", length, limits.MAX_INDEX_BYTES)
            data = snappy.decompress(data[start:], length)
        return MemorySource(self._source.name, data)


def _entries(block: Source) -> Iterator[tuple[bytes, Source]]:
    restarts = int.from_bytes(block.read(block.size - 4, 4), "little")
    end, at, key, key_bytes = block.size - 4 * (restarts + 1), 0, b"", 0
    while at < end:
        (shared, fresh, length), used = read_varints(block.read(at, min(15, end - at)), 3)
        key_bytes += shared + fresh
        require_within(f"The keys of {block.name}", key_bytes, limits.MAX_INDEX_BYTES)
        key = key[:shared] + block.read(at + used, fresh)
        at += used + fresh
        yield key, Window(block, at, length)
        at += length
    if at != end:
        raise ValueError("a block's entries overrun it")
