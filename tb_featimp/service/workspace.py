"""An open logdir. Its calls block; `live.py` runs them in the background for the tab."""

import posixpath
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.errors import UnreadableError, UsageError
from tb_featimp.results.problems import Problem
from tb_featimp.service.assembly import Assembler
from tb_featimp.service.catalog import Catalog, Found, Listing, Root
from tb_featimp.service.indexer import CheckpointError
from tb_featimp.service.logged import logged_model
from tb_featimp.service.memo import Memo
from tb_featimp.service.model import Model
from tb_featimp.service.options import Options
from tb_featimp.service.user_files import UserFiles
from tb_featimp.service.views import ModelEntry, Overview
from tb_featimp.store.database import Database
from tb_featimp.store.location import store_path
from tb_featimp.summaries.provider import Provider
from tb_featimp.summaries.source import Summaries

T = TypeVar("T")

_OPEN_MODELS = 32
# How long until a checkpoint that failed is tried again. Damage may be mended by copying a shard again.
_PASSING_SECONDS, _DAMAGE_SECONDS = 10, 600


@dataclass(frozen=True)
class _Look:
    """The logdir as last seen; replaced whole, so that other threads see it consistently."""

    listing: Listing
    summaries: Summaries
    logged: dict[str, tuple[str, ...]]
    """Runs of our callback that have no checkpoints, each with the runs beside it."""
    files: tuple[object, ...]


class Workspace:
    def __init__(self, roots: Sequence[Root], options: Options, provider: Provider | None = None) -> None:
        self.files = UserFiles(options)
        self.database = Database(store_path(options.cache))
        self._catalog, self._provider = Catalog(roots), provider
        self._look = _Look(Listing({}, {}, ()), Summaries({}), {}, ())
        self._assemblers, self._models = Memo(_OPEN_MODELS), Memo(_OPEN_MODELS)
        self._failures: dict[tuple[str, str, float], str] = {}
        self._retries: dict[tuple[str, str, float], float] = {}
        self._set_aside: dict[str, dict[str, str]] = {}

    @property
    def summaries(self) -> Summaries:
        return self._look.summaries

    @property
    def names(self) -> list[str]:
        """Of the models with checkpoints, most recently written first."""
        return [name for name, found in self._look.listing.models.items() if self._usable(found)]

    def refresh(self) -> None:
        listing = self._catalog.look()
        for identity, due in list(self._retries.items()):
            if time.monotonic() > due:
                del self._retries[identity], self._failures[identity]
        summaries = Summaries(listing.runs, self._provider)
        linked = {run for found in listing.models.values() for run in found.runs}
        logged = {
            run: tuple(other for other in listing.runs if other not in linked and _goes_with(run, other))
            for run in sorted(summaries.runs_with_importance() - linked)
        }
        self._look = _Look(listing, summaries, logged, self.files.state())

    def overview(self) -> Overview:
        look = self._look
        found = {name: look.listing.models[name] for name in self.names}
        models = [ModelEntry(name, f.title, len(self._usable(f)), f.runs) for name, f in found.items()]
        models += [ModelEntry(run, run, 0, runs) for run, runs in look.logged.items() if run not in found]
        return Overview(
            tuple(models), tuple(look.listing.runs), self.problems(), bool(self.files.options.data)
        )

    def problems(self) -> tuple[Problem, ...]:
        listing = self._look.listing
        problems = list(listing.problems)
        for name, found in listing.models.items():
            failed = {c.path: self._failures.get(_identity(c)) for c in found.series.checkpoints}
            messages = self._set_aside.get(name, {}) | {path: text for path, text in failed.items() if text}
            problems += [
                Problem(found.root.label(path), message) for path, message in sorted(messages.items())
            ]
        problems += [problem for run in listing.runs.values() for problem in run.problems]
        if self.database.warning:
            problems.append(Problem(str(store_path(self.files.options.cache)), self.database.warning))
        return tuple(problems)

    def state(self, name: str) -> object:
        """Changes whenever `model(name)` would."""
        look = self._look
        if found := look.listing.models.get(name):
            runs, checkpoints = found.runs, [_identity(c) for c in self._usable(found)]
        elif name in look.logged:
            runs, checkpoints = look.logged[name], []
        else:
            raise UsageError(f"The logdir has no model {name!r}. It may have been deleted; choose another.")
        return checkpoints, [look.listing.runs[run].files for run in runs], look.files

    def ask(self, name: str | None, query: Callable[..., T], *arguments: object) -> T:
        """Asks a function of the named model, or else of the most recently written."""
        names = self.names
        if not names:
            causes = "".join(f" {problem.path}: {problem.message}" for problem in self.problems()[:3])
            raise UnreadableError(f"The logdir holds no readable checkpoint.{causes}")
        if name is not None and name not in names:
            raise UsageError(f"There is no model {name!r}. Choose from: {', '.join(names)}.")
        return self.using(name or names[0], lambda model: query(model, *arguments))

    def model(self, name: str) -> Model:
        return self.using(name, lambda model: model)

    def indexed(self, name: str, on_turn: Callable[[Model], None] = lambda _: None) -> Model:
        """The model, with results stored for every checkpoint; those that arrive meanwhile go first.

        `on_turn` is called before each checkpoint, and may watch `model.indexer.progress` from then on.
        """
        while not (model := self.model(name)).indexer.finished:
            on_turn(model)
            self.using(name, lambda current: current.indexer.advance())
        return model

    def using(self, name: str, action: Callable[[Model], T]) -> T:
        """Tries again without any checkpoint that turns out to be unreadable."""
        while True:
            try:
                return action(self._models.get(name, lambda: self._assemble(name), self.state(name)))
            except CheckpointError as error:
                self.reject(error)

    def reject(self, error: CheckpointError) -> None:
        identity = _identity(error.checkpoint)
        self._failures[identity] = str(error)
        self._retries[identity] = time.monotonic() + (_PASSING_SECONDS if error.may_pass else _DAMAGE_SECONDS)

    def __enter__(self) -> "Workspace":
        self.refresh()
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def _assemble(self, name: str) -> Model:
        look = self._look
        if name not in look.listing.models:
            return logged_model(name, look.logged[name], look.summaries, self.files)
        found = look.listing.models[name]
        if not (usable := self._usable(found)):
            raise UnreadableError(self._failures[_identity(found.series.checkpoints[-1])])
        assembler = self._assemblers.get(name, lambda: Assembler(self.database, self.files))
        model = assembler.assemble(name, found, usable, look.summaries)
        self._set_aside[name] = assembler.set_aside
        return model

    def _usable(self, found: Found) -> list[Checkpoint]:
        return [c for c in found.series.checkpoints if _identity(c) not in self._failures]


def _identity(checkpoint: Checkpoint) -> tuple[str, str, float]:
    return checkpoint.path, checkpoint.fingerprint, checkpoint.modified


def _goes_with(run: str, other: str) -> bool:
    """Whether `other` is the run itself, lies under it, or is Keras's `train` or `validation` beside it."""
    is_keras = posixpath.basename(other) in ("train", "validation")
    return other == run or (
        is_keras and (posixpath.dirname(other) or ".") in (run, posixpath.dirname(run) or ".")
    )
