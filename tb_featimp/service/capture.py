"""Reads every model's checkpoints into the store as they appear, before training deletes them."""

import time
from collections.abc import Iterator

from tb_featimp.service.workspace import Workspace

_SHORTEST_PAUSE_SECONDS = 2  # Even with one checkpoint kept, few trainings delete it sooner.
_LONGEST_PAUSE_SECONDS = 6  # Leaves time to read a checkpoint and show it within ten seconds.
_PAUSE_PER_WORK = 20  # Looking then takes a twentieth of a core at most, until the longest pause is reached.


def look_again(workspace: Workspace) -> float:
    """Refreshes the workspace, and returns how many seconds to wait before doing so again."""
    started, used = time.monotonic(), time.thread_time()
    workspace.refresh()
    pause = min(_PAUSE_PER_WORK * (time.thread_time() - used), _LONGEST_PAUSE_SECONDS)
    waited = time.monotonic() - started - (time.thread_time() - used)  # For a slow disk, or the network.
    return max(pause, waited, _SHORTEST_PAUSE_SECONDS)


class Capture:
    """Remembers which checkpoints of each model it has dealt with, so that an idle model costs nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._done: dict[str, object] = {}
        self._revision: int | None = None

    def due(self) -> Iterator[str]:
        """Yields the models that have changed. After each new look, the most recently written goes first."""
        while self._revision != (revision := self._workspace.revision):
            for name in self._workspace.names:
                if revision != self._workspace.revision:
                    break
                if self._done.get(name) != (state := (self._workspace.usable(name), self._workspace.files)):
                    self._done[name] = state
                    yield name
            self._revision = revision
