"""The one door to a logdir's files."""

import io
import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

from tb_featimp import limits
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files.local import LocalStorage
from tb_featimp.files.remote import RemoteStorage
from tb_featimp.files.source import Source, SourceFile
from tb_featimp.files.storage import FileInfo, OnProblem, Storage

__all__ = ["FileInfo", "Folder"]

_URL = re.compile(r"[A-Za-z][\w+.-]+://")


class Folder:
    """A local path or an fsspec URL. Paths within it are relative and POSIX, and never leave it."""

    def __init__(self, location: str) -> None:
        location = location.removeprefix("file://")
        self.remote = bool(_URL.match(location))
        self._storage: Storage = RemoteStorage(location) if self.remote else LocalStorage(location)
        self.location = self._storage.location

    def walk(self, on_problem: OnProblem = lambda _: None, seconds: float = math.inf) -> Iterator[FileInfo]:
        """Yields every regular file, following links. Raises `TimeoutError` once the seconds are up."""
        deadline = time.monotonic() + seconds

        def check_time() -> None:
            if time.monotonic() >= deadline:
                raise TimeoutError

        for count, info in enumerate(self._storage.walk(on_problem, check_time)):
            if count >= limits.MAX_FILES:
                raise LimitError(f"The logdir holds over {limits.MAX_FILES:,} files. Give a subfolder of it.")
            check_time()
            yield info

    def stat(self, path: str) -> FileInfo | None:
        """Returns a file's details, or None unless the path names a regular file within the folder."""
        return self._storage.stat(path) if _stays_inside(path) else None

    def source(self, path: str) -> Source:
        if not _stays_inside(path):
            raise UnreadableError(f"{path!r} lies outside {self.location}. Copy the file into that folder.")
        return self._storage.source(path)

    def open(self, path: str) -> BinaryIO:
        return io.BufferedReader(SourceFile(self.source(path)), 1 << 20 if self.remote else 64 << 10)

    def read_bytes(self, path: str, limit: int) -> bytes:
        with closing(self.source(path)) as source:
            require_within(path, source.size, limit)
            return source.read(0, source.size)

    def __reduce__(self) -> tuple[type["Folder"], tuple[str]]:
        return Folder, (self.location,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Folder) and other.location == self.location

    def __hash__(self) -> int:
        return hash(self.location)

    def __repr__(self) -> str:
        return f"Folder({self.location!r})"


def require_within(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(
            f"{name} takes {size:,} bytes, and at most {limit:,} are read in one piece. "
            "If that size is a surprise, the file is damaged: copy or save it again."
        )


def _stays_inside(path: str) -> bool:
    forbidden = "\0\\:" if os.name == "nt" else "\0"
    return not any(mark in path for mark in forbidden) and {"", ".."}.isdisjoint(path.split("/"))
