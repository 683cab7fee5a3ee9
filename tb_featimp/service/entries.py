"""A checkpoint in a model's history, and the way to its files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.files.storage import AccessError


@dataclass(frozen=True)
class Entry:
    """A checkpoint in a model's history."""

    id: str
    """What the store knows it by."""
    step: int
    path: str
    fingerprint: str
    checkpoint: Checkpoint | None
    """None once its files are gone."""


class CheckpointError(UnreadableError):
    """One checkpoint turned out unreadable; the model goes on without it."""

    def __init__(self, checkpoint: Checkpoint, cause: Exception) -> None:
        super().__init__(str(cause))
        self.checkpoint, self.may_pass = checkpoint, isinstance(cause, AccessError)


class FilesGoneError(UnreadableError):
    """A question needs more of a deleted checkpoint than history keeps."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(
            f"This view needs the files of step {entry.step:,}, which are gone. "
            "Choose a step that is still on disk."
        )


def files_of(entry: Entry) -> Checkpoint:
    if entry.checkpoint is None:
        raise FilesGoneError(entry)
    return entry.checkpoint


@contextmanager
def reading(checkpoint: Checkpoint, vocabularies: Folder | None = None) -> Iterator[Reader]:
    """Opens a checkpoint, and blames it for whatever turns out to be unreadable meanwhile."""
    try:
        with open_checkpoint(checkpoint, vocabularies) as reader:
            yield reader
    except (CheckpointError, FilesGoneError):
        raise
    except UnreadableError as error:
        raise CheckpointError(checkpoint, error) from error
