"""One module per command. Each has `run(flags)`, which says whether a model was read."""

import argparse
from collections.abc import Callable, Iterable
from typing import TypeVar

from tb_featimp.cli.terminal import warn
from tb_featimp.results.prediction import RowSource
from tb_featimp.results.problems import Problem
from tb_featimp.service.catalog import Root
from tb_featimp.service.flags import options_from
from tb_featimp.service.workspace import Workspace

T = TypeVar("T")


def open_workspace(flags: argparse.Namespace) -> Workspace:
    return Workspace([Root(flags.logdir)], options_from(flags))


def ask_one_model(flags: argparse.Namespace, query: Callable[..., T], *arguments: object) -> T:
    with open_workspace(flags) as workspace:
        if flags.model is None and len(names := workspace.names) > 1:
            warn(f"Using {names[0]}, the most recently written of {len(names)} models. Choose with --model.")
        answer = workspace.ask(flags.model, query, *arguments)
        warn_of(workspace.problems())
        return answer


def warn_of(problems: Iterable[Problem]) -> None:
    for problem in problems:
        warn(f"{problem.path}: {problem.message}")


def source_lines(source: RowSource) -> list[str]:
    """Says what an answer rests on, unless that is simply the user's rows."""
    simulated = (
        f"The rows are simulated from the checkpoint. Trust: {source.trust}. Add --data for real ones."
    )
    return [*[simulated] * (source.origin == "simulated"), *(f"Note: {note}" for note in source.notes)]
