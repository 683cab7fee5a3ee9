"""Tells which checkpoints were left behind when training went back to an earlier step."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from tb_featimp.checkpoints.checkpoint import Checkpoint, Series
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder

SHORTEST_RESTART_SECONDS = 5  # Saves that are closer in time may be one run's, written out of order.
_STATE_BYTES = 16 << 20  # The file only lists paths, so a larger one is something else.
_LATEST = re.compile(rb'^model_checkpoint_path:\s*"(?:[^"\n]*(?:/|\\\\))?([^"\n]*)"', re.MULTILINE)


def latest_in_state(folder: Folder, path: str) -> str | None:
    """Returns the file name that a `checkpoint` file calls the latest, without its folders."""
    try:
        match = _LATEST.search(folder.read_bytes(path, _STATE_BYTES))
    except UnreadableError:
        return None
    return match[1].decode(errors="replace") if match else None


def split_at_restart(
    series: Series, saved_at: Mapping[str, float | None], latest_in: Callable[[str], str | None]
) -> Series:
    """Sets apart as abandoned the checkpoints whose steps lie past the one written last.

    A copy scrambles file times, so it takes the files' own word to call a higher step abandoned.
    """
    checkpoints = series.checkpoints
    end = 1 + checkpoints.index(_last_written(checkpoints, saved_at, latest_in))
    return replace(series, checkpoints=checkpoints[:end], abandoned=checkpoints[end:])


def _last_written(
    checkpoints: tuple[Checkpoint, ...],
    saved_at: Mapping[str, float | None],
    latest_in: Callable[[str], str | None],
) -> Checkpoint:
    highest = checkpoints[-1]
    dated = [(time, checkpoint) for checkpoint in checkpoints if (time := saved_at[checkpoint.path])]
    all_dated = len(dated) == len(checkpoints)
    timed = dated if all_dated else [(checkpoint.modified, checkpoint) for checkpoint in checkpoints]
    time, newest = max(reversed(timed), key=lambda pair: pair[0])
    if time - timed[-1][0] < SHORTEST_RESTART_SECONDS:
        return highest
    folder, name = posixpath.split(newest.path)
    return newest if all_dated or latest_in(folder) == name else highest
