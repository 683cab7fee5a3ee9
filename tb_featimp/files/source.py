"""Bytes that are read by position, so that threads can share one open file."""

import io
from abc import ABC, abstractmethod
from typing import Any

from tb_featimp.errors import UnreadableError


class Source(ABC):
    """A file, or a part of one."""

    name: str
    size: int
    remote: bool = False
    """True where each read costs a round trip, so that few large ones are best."""

    @abstractmethod
    def _fill(self, offset: int, buffer: memoryview) -> None: ...

    def read_into(self, offset: int, buffer: memoryview) -> None:
        self.require(offset, len(buffer))
        if buffer:
            self._fill(offset, buffer)

    def read(self, offset: int, length: int) -> bytes:
        self.require(offset, length)
        buffer = bytearray(length)
        self.read_into(offset, memoryview(buffer))
        return bytes(buffer)

    def require(self, offset: int, length: int) -> None:
        if offset < 0 or length < 0 or offset + length > self.size:
            raise cut_short(self.name, self.size, offset + length)

    def check_unchanged(self) -> None:  # noqa: B027
        """Raises if the file was written to since it was opened."""

    def verify(self) -> None:
        """Runs the strongest check there is of the bytes read so far."""
        self.check_unchanged()

    def close(self) -> None:  # noqa: B027
        """Releases the file, if this source holds one."""


class MemorySource(Source):
    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.size, self._data = name, len(data), data

    def _fill(self, offset: int, buffer: memoryview) -> None:
        buffer[:] = memoryview(self._data)[offset : offset + len(buffer)]

    def read(self, offset: int, length: int) -> bytes:
        self.require(offset, length)
        return self._data[offset : offset + length]


class Window(Source):
    """A run of another source's bytes."""

    def __init__(self, whole: Source, offset: int, size: int) -> None:
        whole.require(offset, size)
        self.name, self.size, self.remote = whole.name, size, whole.remote
        self._whole, self._offset = whole, offset

    def _fill(self, offset: int, buffer: memoryview) -> None:
        self._whole.read_into(self._offset + offset, buffer)

    def check_unchanged(self) -> None:
        self._whole.check_unchanged()

    def verify(self) -> None:
        self._whole.verify()


class Paged(Window):
    """Keeps the pages that it has read, for parsers that take many small steps."""

    _MAX_KEPT_BYTES = 32 << 20

    def __init__(self, whole: Source) -> None:
        super().__init__(whole, 0, whole.size)
        self._page_size = 256 << 10 if whole.remote else 16 << 10
        self._pages: dict[int, bytes] = {}

    def read(self, offset: int, length: int) -> bytes:
        self.require(offset, length)
        number, within = divmod(offset, self._page_size)
        if within + length <= self._page_size:
            return self._page(number)[within : within + length]
        if length <= self._page_size:
            return self._page(number)[within:] + self._page(number + 1)[: within + length - self._page_size]
        return self._whole.read(offset, length)

    def _page(self, number: int) -> bytes:
        page = self._pages.get(number)
        if page is None:
            if len(self._pages) * self._page_size > self._MAX_KEPT_BYTES:
                self._pages.clear()
            start = number * self._page_size
            page = self._pages[number] = self._whole.read(start, min(self._page_size, self.size - start))
        return page


class SourceFile(io.RawIOBase):
    """A source as a seekable file, for libraries that want one. Closing it closes the source."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")[: max(0, self._source.size - self._position)]
        if view:
            self._source.read_into(self._position, view)
            self._position += len(view)
        return len(view)

    def readall(self) -> bytes:
        return self.read(max(0, self._source.size - self._position)) or b""

    def close(self) -> None:
        self._source.close()
        super().close()


def cut_short(name: str, size: int, needed: int) -> UnreadableError:
    return UnreadableError(
        f"{name} is cut short: it has {size:,} bytes and needs {needed:,}. "
        "If it is still being written, wait; otherwise copy it again."
    )


def rewritten(name: str) -> UnreadableError:
    return UnreadableError(f"{name} was rewritten while it was being read. Reload to read the new one.")
