"""`tb-featimp index`."""

import argparse
import time
from collections.abc import Iterator, Sequence
from itertools import islice

from tb_featimp.cli.commands import open_workspace, warn_of
from tb_featimp.cli.progress import progress_bar
from tb_featimp.cli.terminal import say, warn
from tb_featimp.errors import UnreadableError
from tb_featimp.results.problems import Problem
from tb_featimp.service.capture import Capture, look_again
from tb_featimp.service.distributed import scan_ahead
from tb_featimp.service.indexing.indexer import CAPTURE, Goal
from tb_featimp.service.workspace import Workspace

_MODELS_PER_LOOK = 32  # Some seconds of work. A backlog of old runs must not hold up one that is training.


def run(flags: argparse.Namespace) -> bool:
    said: set[str | Problem] = set()
    with open_workspace(flags) as workspace:
        workspace.database.check()
        _require_store(workspace)
        capture, revision, pause = Capture(workspace), None, 0.0
        while True:
            names = list(islice(capture.due(), _MODELS_PER_LOOK if flags.watch else None))
            if names or revision != workspace.revision:
                revision, lines = workspace.revision, list(_index(workspace, names, flags))
                _require_store(workspace)
                for line in (line for line in lines if line not in said):
                    say(line)
                warn_of(problem for problem in workspace.problems() if problem not in said)
                said.update(lines, workspace.problems())
            if not flags.watch:
                break
            time.sleep(0 if len(names) == _MODELS_PER_LOOK else pause)
            pause = look_again(workspace)
    if not lines:
        warn(f"No model was read under {flags.logdir}. With --watch, this command waits for one.")
    return bool(lines)


def _index(workspace: Workspace, names: Sequence[str], flags: argparse.Namespace) -> Iterator[str]:
    """Reads the models into the store, and yields a line for each."""
    goal = CAPTURE if flags.watch else Goal()
    with progress_bar(goal) as progress:
        if flags.scheduler:
            scan_ahead(
                workspace, names, flags.scheduler, lambda now: setattr(progress, "source", lambda: now)
            )
        for name in names:
            try:
                if not flags.watch:  # People delete the files next, so what is stored already must be sound.
                    workspace.using(name, lambda model: model.indexer.verify())
                entries = workspace.indexed(name, goal, progress.follow).entries
            except UnreadableError:
                continue  # Its checkpoints are among the workspace's problems.
            yield f"{name}: {len(entries):,} in the history, up to {entries[-1].path}"


def _require_store(workspace: Workspace) -> None:
    if warning := workspace.database.warning:
        raise UnreadableError(f"Do not delete any checkpoint: its history was not stored. {warning}")
