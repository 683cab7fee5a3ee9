"""A progress bar on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tb_featimp.cli.terminal import printable
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.model import Model
from tb_featimp.service.views.replies import Progress

if TYPE_CHECKING:
    from rich.console import RenderableType


class ProgressBar:
    """Shows whatever `source` says each time the bar is drawn."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self.source: Callable[[], Progress] = lambda: Progress(0, 0, "Looking for checkpoints")

    def follow(self, model: Model) -> None:
        self.source = lambda: model.indexer.progress(self._goal)

    def __rich__(self) -> "RenderableType":
        from rich.columns import Columns
        from rich.progress_bar import ProgressBar as Bar
        from rich.text import Text

        progress = self.source()
        bar = Bar(total=progress.total or None, completed=progress.done, width=30)
        share = f"{progress.done / progress.total:4.0%}" if progress.total else ""
        return Columns([bar, Text(share), Text(printable(progress.message))])


@contextmanager
def progress_bar(goal: Goal) -> Iterator[ProgressBar]:
    bar = ProgressBar(goal)
    if not sys.stderr.isatty():
        yield bar
        return
    from rich.console import Console
    from rich.live import Live

    with Live(bar, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield bar
