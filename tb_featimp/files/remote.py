"""Folders behind fsspec: s3://, gs:// and the like."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from tb_featimp.errors import UnreadableError
from tb_featimp.files.source import Source, rewritten
from tb_featimp.files.storage import SKIPPED_FOLDERS, FileInfo, OnProblem, access_error

T = TypeVar("T")

RETRY_DELAYS = (0.2, 1.0, 3.0)  # In seconds: they outlast a brief fault, and report a lasting one soon.
_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
_TIME_KEYS = ("LastModified", "mtime", "updated", "last_modified", "created")
_VERSION_KEYS = ("ETag", "generation", "etag")


class RemoteStorage:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")

    @cached_property
    def _filesystem(self) -> Any:
        import fsspec

        scheme = self.location.partition("://")[0]
        options: dict[str, object] = {"use_listings_cache": False}
        if _PACKAGES.get(scheme) == "s3fs" and (endpoint := os.environ.get("S3_ENDPOINT")):
            options["endpoint_url"] = endpoint  # The variable that TensorBoard itself reads.
        try:
            return fsspec.core.url_to_fs(self.location, **options)[0]
        except ImportError as error:
            remedy = f"Run `pip install {_PACKAGES[scheme]}`." if scheme in _PACKAGES else str(error)
            raise UnreadableError(f"The package that reads {scheme}:// is missing. {remedy}") from error
        except Exception as error:
            raise UnreadableError(f"{self.location} cannot be opened ({error}). Check the URL.") from error

    def walk(self, on_problem: OnProblem, check_time: Callable[[], None]) -> Iterator[FileInfo]:
        filesystem = self._filesystem
        root = filesystem._strip_protocol(self.location).rstrip("/") + "/"

        def list_all() -> Mapping[str, Any] | None:
            try:
                return dict(filesystem.find(root, detail=True))
            except FileNotFoundError:
                return None

        found = _retrying(self.location, list_all)
        if found is None:
            raise UnreadableError(f"{self.location} does not exist. Check the URL.")
        for name, details in sorted(found.items()):
            check_time()
            path = name.removeprefix(root)
            parts = set(path.split("/"))
            if name.startswith(root) and parts.isdisjoint({"", ".", "..", *SKIPPED_FOLDERS}):
                yield _info(path, details)

    def stat(self, path: str) -> FileInfo | None:
        filesystem = self._filesystem

        def look() -> FileInfo | None:
            try:
                details = filesystem.info(f"{self.location}/{path}")
            except FileNotFoundError:
                return None
            return _info(path, details) if details["type"] == "file" else None

        return _retrying(path, look)

    def source(self, path: str) -> Source:
        return _RemoteSource(self, path)

    def read_range(self, path: str, start: int, stop: int) -> bytes:
        url = f"{self.location}/{path}"
        return _retrying(path, lambda: bytes(self._filesystem.cat_file(url, start=start, end=stop)))


class _RemoteSource(Source):
    remote = True

    def __init__(self, storage: RemoteStorage, path: str) -> None:
        self.name, self._storage = path, storage
        self._opened_as = self._state()
        self.size = self._opened_as.size

    def _state(self) -> FileInfo:
        if info := self._storage.stat(self.name):
            return info
        raise access_error(self.name, FileNotFoundError())

    def _fill(self, offset: int, buffer: memoryview) -> None:
        data = self._storage.read_range(self.name, offset, offset + len(buffer))
        if len(data) != len(buffer):
            raise rewritten(self.name)
        buffer[:] = data

    def check_unchanged(self) -> None:
        if self._state() != self._opened_as:
            raise rewritten(self.name)


def _retrying(name: str, request: Callable[[], T]) -> T:
    delays = iter(RETRY_DELAYS)
    while True:
        try:
            return request()
        except Exception as error:  # Each file system has exception classes of its own.
            delay = next(delays, None)
            if delay is None or isinstance(error, FileNotFoundError | PermissionError):
                raise access_error(name, error) from error
            time.sleep(delay)


def _info(path: str, details: Mapping[str, Any]) -> FileInfo:
    modified = next((details[key] for key in _TIME_KEYS if details.get(key)), 0.0)
    if isinstance(modified, str):
        modified = datetime.fromisoformat(modified.replace("Z", "+00:00"))
    seconds = modified.timestamp() if isinstance(modified, datetime) else float(modified)
    version = next((str(details[key]) for key in _VERSION_KEYS if details.get(key)), "")
    return FileInfo(path, int(details["size"] or 0), seconds, version)
