"""`tb-featimp index`."""

import argparse
import time

from tb_featimp.cli.commands import open_workspace, warn_of
from tb_featimp.cli.progress import ProgressBar, progress_bar
from tb_featimp.cli.terminal import say, warn
from tb_featimp.errors import UnreadableError
from tb_featimp.results.problems import Problem
from tb_featimp.service.distributed import scan_ahead
from tb_featimp.service.workspace import Workspace

_WATCH_SECONDS = 2


def run(flags: argparse.Namespace) -> bool:
    said: set[str | Problem] = set()
    with open_workspace(flags) as workspace:
        while True:
            with progress_bar() as progress:
                lines = _index(workspace, flags.scheduler, progress)
            for line in (line for line in lines if line not in said):
                say(line)
            warn_of(problem for problem in workspace.problems() if problem not in said)
            said.update(lines, workspace.problems())
            if not flags.watch:
                break
            time.sleep(_WATCH_SECONDS)
            workspace.refresh()
    if not lines:
        warn(f"No model was read under {flags.logdir}. With --watch, this command waits for one.")
    return bool(lines)


def _index(workspace: Workspace, scheduler: str | None, progress: ProgressBar) -> list[str]:
    if scheduler:
        scan_ahead(workspace, scheduler, lambda state: setattr(progress, "source", lambda: state))
    lines = []
    for name in workspace.names:
        try:
            entries = workspace.indexed(name, progress.follow).entries
        except UnreadableError:
            continue  # Its checkpoints are among the workspace's problems.
        lines.append(f"{name}: {len(entries):,} in the history, up to {entries[-1].path}")
    return lines
