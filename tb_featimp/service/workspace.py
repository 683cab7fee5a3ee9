"""An open logdir. Its calls block; `live.py` runs them in the background for the tab."""

import posixpath
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.errors import UnreadableError, UsageError
from tb_featimp.phrases import listed
from tb_featimp.results.problems import Problem
from tb_featimp.service.assembly import Assembler
from tb_featimp.service.catalog import Catalog, Found, Listing, Root
from tb_featimp.service.entries import CheckpointError
from tb_featimp.service.history.deleted import DeletedModel, find_remains
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.logged import logged_model
from tb_featimp.service.memo import Memo
from tb_featimp.service.model import Model
from tb_featimp.service.options import Options
from tb_featimp.service.user_files import UserFiles
from tb_featimp.service.views.models import ModelEntry, Overview
from tb_featimp.store.database import Database
from tb_featimp.store.location import store_path
from tb_featimp.store.results import Cache
from tb_featimp.summaries.provider import Provider
from tb_featimp.summaries.source import Summaries

T = TypeVar("T")

_OPEN_MODELS = 32  # Each holds its network and open files. Others are put together again from the store.
# How long until a checkpoint that failed is tried again. Damage may be mended by copying a shard again.
_PASSING_SECONDS, _DAMAGE_SECONDS = 10, 600


@dataclass(frozen=True)
class _LogdirState:
    """The logdir as last seen; replaced whole, so that other threads see it consistently."""

    listing: Listing
    summaries: Summaries
    logged: Mapping[str, tuple[str, ...]]
    """Runs of our callback that have no checkpoints, each with the runs beside it."""
    remains: Mapping[str, DeletedModel]
    files: UserFiles


class Workspace:
    def __init__(self, roots: Sequence[Root], options: Options, provider: Provider | None = None) -> None:
        extra = (Root(path, Path(path).name, is_extra=True) for path in options.checkpoints)
        self.roots = roots = [root.resolved() for root in (*roots, *extra)]
        # One file says nothing of its series, whose history it would seem to cut short.
        self.database = Database(None if any(root.file for root in roots) else store_path(options.cache))
        self.revision = 0
        """Rises whenever a look finds that an answer may have changed."""
        self._catalog, self._provider = Catalog(roots, Cache(self.database)), provider
        self._look = _LogdirState(Listing({}, {}, (), {}), Summaries({}), {}, {}, UserFiles(options))
        self._assemblers, self._models = Memo(_OPEN_MODELS), Memo(_OPEN_MODELS)
        self._failures: dict[tuple[str, str, float], tuple[str, float]] = {}
        self._set_aside: dict[str, dict[str, str]] = {}

    @property
    def summaries(self) -> Summaries:
        return self._look.summaries

    @property
    def files(self) -> UserFiles:
        return self._look.files

    @property
    def is_remote(self) -> bool:
        return any(folder.remote for folder, _ in self._look.listing.files.values())

    @property
    def names(self) -> list[str]:
        """Lists the models with checkpoints, most recently written first."""
        return [name for name, found in self._look.listing.models.items() if self._usable(found)]

    @property
    def remembered_names(self) -> list[str]:
        """Lists the models of which only the history is left."""
        return list(self._look.remains)

    def refresh(self) -> None:
        """Looks at the logdir and the user's files again, which costs little where nothing has changed."""
        before, listing = self._look, self._catalog.look()
        retried = [key for key, (_, due) in self._failures.copy().items() if time.monotonic() > due]
        for key in retried:
            del self._failures[key]
        look = replace(before, files=before.files.refreshed())
        if listing is not before.listing:
            summaries, remains = Summaries(listing.runs, self._provider), find_remains(self.database, listing)
            look = replace(look, listing=listing, summaries=summaries, remains=remains)
        if listing is not before.listing or self._provider:  # TensorBoard's provider loads at its own pace.
            look = replace(look, logged=_logged_runs(look))
        self._look = look
        self.revision += bool(retried) or look != before

    def overview(self) -> Overview:
        look = self._look
        usable = {name: self._usable(found) for name, found in look.listing.models.items()}
        models = [
            ModelEntry(n, f.title, len(usable[n]), f.runs)
            for n, f in look.listing.models.items()
            if usable[n]
        ]
        models += [ModelEntry(name, name, 0, remains.runs) for name, remains in look.remains.items()]
        models += [ModelEntry(run, run, 0, runs) for run, runs in look.logged.items()]
        has_data = bool(look.files.options.data)
        return Overview(tuple(models), tuple(look.listing.runs), self.problems(), has_data, self.revision)

    def problems(self) -> tuple[Problem, ...]:
        listing = self._look.listing
        problems = list(listing.problems)
        for name, found in listing.models.items():
            failures = ((c.path, self._failures.get(_identity(c))) for c in found.series.checkpoints)
            messages = self._set_aside.get(name, {}) | {
                path: failed[0] for path, failed in failures if failed
            }
            problems += [
                Problem(found.root.label(path), message) for path, message in sorted(messages.items())
            ]
        problems += [problem for run in listing.runs.values() for problem in run.problems]
        store = str(store_path(self.files.options.cache))
        return (*problems, *(Problem(store, message) for message in _store_problems(self.database)))

    def usable(self, name: str) -> list[Checkpoint]:
        """Returns a model's checkpoints on disk, less those that turned out unreadable."""
        found = self._look.listing.models.get(name)
        return self._usable(found) if found else []

    def state(self, name: str) -> object:
        """Returns a value that changes whenever `model(name)` would."""
        return self._state(name, self._look)

    def ask(self, name: str | None, query: Callable[..., T], *arguments: object) -> T:
        """Asks a function of the named model, or else of the most recently written."""
        names = self.names
        if not names and name not in self.remembered_names:
            causes = "".join(f" {problem.path}: {problem.message}" for problem in self.problems()[:3])
            raise UnreadableError(f"The logdir holds no readable checkpoint.{causes}")
        if name is not None and name not in (*names, *self.remembered_names):
            name = self._called(name)
        return self.using(name or names[0], lambda model: query(model, *arguments))

    def model(self, name: str) -> Model:
        return self.using(name, lambda model: model)

    def indexed(self, name: str, goal: Goal, on_turn: Callable[[Model], None] = lambda _: None) -> Model:
        """Returns the model once every checkpoint is read for the goal. Those that arrive meanwhile go first.

        `on_turn` is called before each checkpoint, and may watch the indexer's progress from then on.
        """
        while (model := self.model(name)).indexer.due(goal):
            on_turn(model)
            self.using(name, lambda current: current.indexer.advance(goal))
        return model

    def using(self, name: str, action: Callable[[Model], T]) -> T:
        """Applies a function to a model, and again without any checkpoint that turns out to be unreadable."""
        while True:
            look = self._look
            try:
                return action(
                    self._models.get(name, partial(self._assemble, name, look), self._state(name, look))
                )
            except CheckpointError as error:
                self.reject(error)

    def reject(self, error: CheckpointError) -> None:
        retry_at = time.monotonic() + (_PASSING_SECONDS if error.may_pass else _DAMAGE_SECONDS)
        self._failures[_identity(error.checkpoint)] = str(error), retry_at

    def __enter__(self) -> "Workspace":
        self.refresh()
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def _called(self, printed: str) -> str:
        """Returns the name of the model that a report heads with this title or checkpoint."""
        path, names = posixpath.normpath(printed), self.names
        for name in names:
            found = self._look.listing.models[name]
            *earlier, newest = self._usable(found)
            if path in (found.title, newest.path, found.root.label(newest.path)):
                return name
            if step := next((c.step for c in earlier if c.path == path), None):
                raise UsageError(f"{printed} is an earlier checkpoint. Give --model {name} --step {step}.")
        raise UsageError(f"There is no model {printed!r}. Choose from: {', '.join(names)}.")

    def _state(self, name: str, look: _LogdirState) -> object:
        content: object
        if found := look.listing.models.get(name):
            runs, content = found.runs, (self._usable(found), found.series.abandoned, found.context)
        elif name in look.remains:
            runs, content = look.remains[name].runs, look.remains[name]
        elif name in look.logged:
            runs, content = look.logged[name], None
        else:
            raise UsageError(f"The logdir has no model {name!r}. It may have been deleted; choose another.")
        return content, [look.listing.runs[run].files for run in runs], look.files

    def _assemble(self, name: str, look: _LogdirState) -> Model:
        if name in look.logged:
            return logged_model(name, look.logged[name], look.summaries, look.files)
        assembler = self._assemblers.get(name, lambda: Assembler(self.database))
        if name in look.remains:
            return assembler.assemble_remains(name, look.remains[name], look.summaries, look.files)
        found = look.listing.models[name]
        if not (usable := self._usable(found)):
            raise UnreadableError(self._failures[_identity(found.series.checkpoints[-1])][0])
        model = assembler.assemble(name, found, usable, look.summaries, look.files)
        self._set_aside[name] = assembler.set_aside
        return model

    def _usable(self, found: Found) -> list[Checkpoint]:
        return [c for c in found.series.checkpoints if _identity(c) not in self._failures]


def _identity(checkpoint: Checkpoint) -> tuple[str, str, float]:
    return checkpoint.path, checkpoint.fingerprint, checkpoint.modified


def _logged_runs(look: _LogdirState) -> dict[str, tuple[str, ...]]:
    models: dict[str, Found | DeletedModel] = {**look.listing.models, **look.remains}
    linked = {run for model in models.values() for run in model.runs}
    return {
        run: tuple(other for other in look.listing.runs if other not in linked and _goes_with(run, other))
        for run in sorted(
            look.summaries.runs_with_importance(look.listing.runs.keys() - linked) - models.keys()
        )
    }


def _goes_with(run: str, other: str) -> bool:
    """Says whether `other` is the run itself, or Keras's `train` or `validation` under it or beside it."""
    is_keras = posixpath.basename(other) in ("train", "validation")
    return other == run or (
        is_keras and (posixpath.dirname(other) or ".") in (run, posixpath.dirname(run) or ".")
    )


def _store_problems(database: Database) -> list[str]:
    remedies = {
        True: "`tb-featimp index` reads the files again.",
        False: "The files are gone, so those figures are missing unless a backup of the store has them.",
    }
    messages = [database.warning] if database.warning else []
    for is_on_disk, remedy in remedies.items():
        if paths := sorted(path for path, own in database.undecodable.copy().items() if own == is_on_disk):
            messages.append(f"A stored result of {listed(paths, str)} could not be decoded. {remedy}")
    return messages
