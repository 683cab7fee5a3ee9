"""What a place that holds files must offer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from tb_featimp.errors import UnreadableError
from tb_featimp.files.source import Source
from tb_featimp.results.problems import Problem

SKIPPED_FOLDERS = frozenset({".git", "__pycache__", "node_modules", "site-packages"})

OnProblem: TypeAlias = Callable[[Problem], None]


@dataclass(frozen=True)
class FileInfo:
    path: str
    size: int
    modified: float
    version: str = ""
    """Changes with every write, also one that keeps the size and the time."""


class Storage(Protocol):
    location: str

    def walk(self, on_problem: OnProblem, check_time: Callable[[], None]) -> Iterator[FileInfo]: ...

    def stat(self, path: str) -> FileInfo | None: ...

    def source(self, path: str) -> Source: ...


class AccessError(UnreadableError):
    """The storage failed, whatever the file holds, so a later attempt may succeed."""


def access_error(name: str, error: Exception) -> AccessError:
    if isinstance(error, FileNotFoundError):
        return AccessError(
            f"{name} is gone: it was deleted or moved. If training removes old checkpoints "
            "before they are read, keep more of them."
        )
    if isinstance(error, PermissionError):
        return AccessError(f"Permission to read {name} was denied. Check its access rights and your login.")
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return AccessError(f"{name} could not be read ({cause}). Check the disk or the connection, then reload.")
