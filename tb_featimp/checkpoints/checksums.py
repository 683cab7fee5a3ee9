"""CRC-32C (TensorFlow) and CRC-32 (zip) over runs of bytes that are read in parallel."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

from fastcrc import crc32

from tb_featimp.checkpoints.damage import damaged
from tb_featimp.files.source import Source, Window
from tb_featimp.threads import thread_count

_ONE = 1 << 31  # Both CRCs keep their polynomials with the bits reversed.
_TASK_BYTES = 64 << 20  # Long enough that joining the tasks' CRCs costs little beside reading them.


@dataclass(frozen=True)
class Crc:
    update: Callable[[memoryview, int], int]
    polynomial: int

    def join(self, runs: Iterable[tuple[int, int]]) -> int:
        """Returns the CRC of consecutive runs, from the (CRC, length) of each."""
        total = 0
        for crc, length in runs:
            if total:
                total = _multiply(total, _x_to_the(8 * length, self.polynomial), self.polynomial)
            total ^= crc
        return total

    def of(self, source: Source) -> int:
        def run(start: int) -> tuple[int, int]:
            stop, crc = min(source.size, start + _TASK_BYTES), 0
            buffer = memoryview(bytearray(min(stop - start, 8 << 20 if source.remote else 1 << 20)))
            for offset in range(start, stop, len(buffer)):
                chunk = buffer[: stop - offset]
                source.read_into(offset, chunk)
                crc = self.update(chunk, crc)
            return crc, stop - start

        starts = range(0, source.size, _TASK_BYTES)
        if len(starts) < 2:
            return self.join(map(run, starts))
        with ThreadPoolExecutor(thread_count()) as pool:
            return self.join(pool.map(run, starts))


CRC32C = Crc(crc32.iscsi, 0x82F63B78)
CRC32 = Crc(crc32.iso_hdlc, 0xEDB88320)


def unmask(stored: int) -> int:
    """Returns the plain CRC for one that TensorFlow stored, rotated and offset."""
    rotated = (stored - 0xA282EAD8) & 0xFFFFFFFF
    return (rotated >> 17 | rotated << 15) & 0xFFFFFFFF


class ChecksummedWindow(Window):
    """A run of a file with one checksum for all of it, which `verify` checks once."""

    def __init__(self, whole: Source, offset: int, size: int, kind: Crc, expected: int) -> None:
        super().__init__(whole, offset, size)
        self._kind, self.expected = kind, expected
        self._lock = threading.Lock()
        self._found: int | None = None

    def verify(self) -> None:
        with self._lock:
            if self._found is None:
                self._found = self._kind.of(self)
        self.check_unchanged()
        if self._found != self.expected:
            raise damaged(self.name, "its checksum does not match")


def _multiply(a: int, b: int, polynomial: int) -> int:
    product = 0
    for bit in range(32):
        if a & _ONE >> bit:
            product ^= b
        b = b >> 1 ^ (polynomial if b & 1 else 0)
    return product


@lru_cache(maxsize=1024)
def _x_to_the(power: int, polynomial: int) -> int:
    if power < 32:
        return _ONE >> power
    root = _x_to_the(power // 2, polynomial)
    square = _multiply(root, root, polynomial)
    return _multiply(square, _ONE >> 1, polynomial) if power & 1 else square
