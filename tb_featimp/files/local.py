"""Folders on this machine."""

import io
import os
import stat
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from tb_featimp import limits
from tb_featimp.errors import UnreadableError
from tb_featimp.files.source import Source, rewritten
from tb_featimp.files.storage import SKIPPED_FOLDERS, FileInfo, OnProblem, access_error
from tb_featimp.results.problems import Problem


class LocalStorage:
    def __init__(self, location: str) -> None:
        self.location = os.path.realpath(os.path.expanduser(location))

    def walk(self, on_problem: OnProblem, check_time: Callable[[], None]) -> Iterator[FileInfo]:
        if not os.path.isdir(self.location):
            state = "is a file, not a folder" if os.path.exists(self.location) else "does not exist"
            raise UnreadableError(f"{self.location} {state}. Give the folder that training writes to.")
        # Links wait until last, so that a folder with two names is listed under its real one.
        folders, links = deque([""]), deque[str]()
        visited = set(map(str, Path(self.location).parents))
        while folders or links:
            check_time()
            folder = (folders or links).popleft()
            real = os.path.realpath(os.path.join(self.location, folder))
            if real in visited:
                continue
            visited.add(real)
            for path, status, is_link in self._entries(folder, on_problem):
                if stat.S_ISREG(status.st_mode):
                    yield _info(path, status)
                elif stat.S_ISDIR(status.st_mode):
                    (links if is_link else folders).append(path + "/")

    def _entries(self, folder: str, on_problem: OnProblem) -> Iterator[tuple[str, os.stat_result, bool]]:
        if folder.count("/") > limits.MAX_FOLDER_DEPTH:
            message = f"This is over {limits.MAX_FOLDER_DEPTH} folders deep. Give a logdir closer to it."
            on_problem(Problem(folder.rstrip("/"), message))
            return
        try:
            with os.scandir(os.path.join(self.location, folder)) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except FileNotFoundError:
            return
        except OSError as error:
            name = folder.rstrip("/") or "."
            on_problem(Problem(name, str(access_error(name, error))))
            return
        for entry in entries:
            path = folder + entry.name
            if (printable := path.encode(errors="replace").decode()) != path:
                on_problem(Problem(printable, "This name is not valid UTF-8, so it was skipped. Rename it."))
            elif entry.name not in SKIPPED_FOLDERS:
                try:
                    yield path, entry.stat(), entry.is_symlink()
                except OSError:
                    continue  # Deleted since the listing, or a link to nothing.

    def stat(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(os.path.join(self.location, path))
        except (OSError, ValueError):
            return None
        return _info(path, status) if stat.S_ISREG(status.st_mode) else None

    def source(self, path: str) -> Source:
        try:
            return LocalSource(path, io.FileIO(os.path.join(self.location, path), opener=_open_at_once))
        except OSError as error:
            raise access_error(path, error) from error


class LocalSource(Source):
    def __init__(self, name: str, file: io.FileIO) -> None:
        self.name, self._file, self._seek_lock = name, file, threading.Lock()
        self._opened_as = self._state()
        self.size = self._opened_as[0]

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns

    def _fill(self, offset: int, buffer: memoryview) -> None:
        while buffer:
            try:
                count = self._read_some(offset, buffer)
            except (OSError, ValueError) as error:
                raise access_error(self.name, error) from error
            if not count:
                raise rewritten(self.name)
            offset, buffer = offset + count, buffer[count:]

    def _read_some(self, offset: int, buffer: memoryview) -> int | None:
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [buffer], offset)
        with self._seek_lock:  # Windows has no read by position.
            self._file.seek(offset)
            return self._file.readinto(buffer)

    def check_unchanged(self) -> None:
        try:
            if self._state() != self._opened_as:
                raise rewritten(self.name)
        except (OSError, ValueError) as error:
            raise access_error(self.name, error) from error

    def close(self) -> None:
        self._file.close()


def _open_at_once(path: str, flags: int) -> int:
    """Opens a file without blocking, since a named pipe would wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _info(path: str, status: os.stat_result) -> FileInfo:
    return FileInfo(path, status.st_size, status.st_mtime, f"{status.st_ino}:{status.st_ctime_ns}")
