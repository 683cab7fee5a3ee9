"""Links models to the runs that their training wrote, by where the files lie."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from typing import TypeAlias

FolderParts: TypeAlias = tuple[str, ...]
"""A folder as the names along its path."""

_EVALUATION = re.compile(r"val|valid|validation|eval|evaluation|test|dev")


def link_runs(models: Sequence[Sequence[str]], runs: Iterable[str]) -> list[list[str]]:
    """Returns for each model, given as the paths of its checkpoints, the folders of its runs.

    A model takes the runs under the nearest folder above it that has any, apart from those that another
    model lies closer to. Where `ckpt/a` and `ckpt/b` face `logs/a` and `logs/b`, names settle it.
    """
    homes = [_home(paths) for paths in models]
    inhabited = {home[:depth] for home in homes for depth in range(len(home) + 1)}
    # A run is offered only at the deepest folder that it shares with some model.
    offered: dict[FolderParts, list[str]] = defaultdict(list)
    for run in sorted(runs):
        parts = PurePosixPath(run).parts
        shared = (parts[:depth] for depth in range(len(parts), -1, -1) if parts[:depth] in inhabited)
        offered[next(shared, ())].append(run)
    uses = Counter(name for home in set(homes) for name in set(home))
    telling = {name for name, count in uses.items() if count == 1}
    return [_nearest(home, offered, telling) + _evaluations_beside(home, offered) for home in homes]


def _home(paths: Sequence[str]) -> FolderParts:
    levels = zip(*(PurePosixPath(path).parts[:-1] for path in paths), strict=False)
    return tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))


def _nearest(home: FolderParts, offered: dict[FolderParts, list[str]], telling: set[str]) -> list[str]:
    for depth in range(len(home), -1, -1):
        if runs := offered.get(home[:depth]):
            own = telling.intersection(home[depth:])
            return [run for run in runs if own.intersection(PurePosixPath(run).parts[depth:])] or runs
    return []


def _evaluations_beside(home: FolderParts, offered: dict[FolderParts, list[str]]) -> list[str]:
    """Returns the `validation` run beside the `train` run that a model is saved in."""
    if not (home and home[-1].startswith("train") and offered.get(home)):
        return []
    beside = (run for run in offered.get(home[:-1], ()) if PurePosixPath(run).parts[:-1] == home[:-1])
    return [run for run in beside if _EVALUATION.fullmatch(PurePosixPath(run).name)]
