"""Tells which checkpoints were left behind when training went back to an earlier step."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from tb_featimp.checkpoints.checkpoint import Checkpoint, Series
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder

_STATE_BYTES = 16 << 20
_LATEST = re.compile(rb'^model_checkpoint_path:\s*"(?:[^"\n]*(?:/|\\\\))?([^"\n]*)"', re.MULTILINE)


def latest_in_state(folder: Folder, path: str) -> str | None:
    """The file name that a `checkpoint` file calls the latest. The folders before it are ignored."""
    try:
        match = _LATEST.search(folder.read_bytes(path, _STATE_BYTES))
    except UnreadableError:
        return None
    return match[1].decode(errors="replace") if match else None


def split_at_restart(
    series: Series, saved_at: Mapping[str, str | None], latest_in: Callable[[str], str | None]
) -> Iterator[Series]:
    """A copy scrambles file times, so it takes the files' own word to call a higher step abandoned."""
    checkpoints = series.checkpoints
    end = 1 + checkpoints.index(_last_written(checkpoints, saved_at, latest_in))
    yield replace(series, checkpoints=checkpoints[:end])
    if end < len(checkpoints):
        yield replace(series, name=f"{series.name} (before restart)", checkpoints=checkpoints[end:])


def _last_written(
    checkpoints: tuple[Checkpoint, ...],
    saved_at: Mapping[str, str | None],
    latest_in: Callable[[str], str | None],
) -> Checkpoint:
    highest_first = checkpoints[::-1]
    if all(saved_at[checkpoint.path] for checkpoint in checkpoints):
        return max(highest_first, key=lambda checkpoint: saved_at[checkpoint.path] or "")
    newest = max(highest_first, key=lambda checkpoint: checkpoint.modified)
    folder, name = posixpath.split(newest.path)
    return newest if newest is not highest_first[0] and latest_in(folder) == name else highest_first[0]
