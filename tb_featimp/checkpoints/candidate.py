"""Files whose names say that they form a checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo

FilesByPath: TypeAlias = Mapping[str, FileInfo]
"""A logdir's files by path."""


@dataclass(frozen=True)
class Candidate:
    path: str
    label: str
    """What the user called it: the path without the parts that the format adds."""
    files: tuple[FileInfo, ...]
    is_guess: bool = False
    """True where the name says nothing, so that only the content can tell."""


class NoModelError(UnreadableError):
    """The file only looks like a checkpoint by its name, and is passed over in silence."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds no model.")
