"""The workspace as the tab sees it: every call answers at once, *ready* or *pending*."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TypeVar

import msgspec

from tb_featimp.service.jobs import Job, Jobs
from tb_featimp.service.model import Model
from tb_featimp.service.queries import data
from tb_featimp.service.views import Measurements, Overview, Progress, Reply
from tb_featimp.service.workspace import Workspace

T = TypeVar("T")

_PATIENCE_SECONDS = 0.1  # Quick work is worth a short wait: it saves the client a second request.
_LOOK_PATIENCE_SECONDS = 0.02
_FRESH_SECONDS = 2.0
_WATCH_SECONDS = 15.0
_LOOKING = Progress(0, 0, "Looking for checkpoints")
_WORKING = Progress(0, 0, "Working")


class Service:
    """Nothing is read until the tab is first opened. From then on, the models viewed are kept up to date."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._looks, self._queries = Jobs(workers=1, capacity=1), Jobs(workers=8, capacity=512)
        self._indexing = Jobs(workers=2, capacity=1024, yielding=True)
        self._measuring = Jobs(workers=1, capacity=1024, yielding=True)
        self._looks_finished, self._next_look = 0, 0.0
        self._progress: dict[str, Callable[[], Progress]] = {}
        self._left_to_measure: dict[str, int] = {}
        self._watcher = threading.Thread(target=self._watch, name="tb-featimp", daemon=True)
        self._watch_lock = threading.Lock()

    def overview(self) -> Reply[Overview]:
        looking = self._look()
        return _reply(self.workspace.overview() if self._looks_finished else None, looking)

    def about_runs(self, query: Callable[..., T], *arguments: object) -> Reply[T]:
        """Asks a function of the summaries."""
        looking = self._look()
        if not self._looks_finished:
            return _reply(None, looking)
        summaries = self.workspace.summaries
        version = [run.files for run in summaries.runs.values()]
        return self._answer((query, *arguments), version, lambda: query(summaries, *arguments), looking)

    def about(self, name: str, query: Callable[..., T], *arguments: object, stored: bool = False) -> Reply[T]:
        """Asks a function of a model. One that reads `stored` results is pending until all are in."""
        looking = self._look()
        if not self._looks_finished:
            return _reply(None, looking)
        state = self.workspace.state(name)
        indexing = self._index(name, state) if stored else None
        version = state, indexing and int(indexing.done)
        key = query, name, msgspec.json.encode(arguments)
        return self._answer(
            key,
            version,
            lambda: self.workspace.using(name, lambda model: query(model, *arguments)),
            indexing or looking,
        )

    def measurements(self, name: str) -> Reply[Measurements]:
        looking = self._look()
        if not self._looks_finished:
            return _reply(None, looking)
        state = self.workspace.state(name)
        job = self._measuring.ensure(name, state, lambda: self.workspace.using(name, self._measure))
        left = self._left_to_measure.get(name, 0)
        measuring = (
            None if _is_done(job, state) else Progress(0, 0, f"Measuring: {left or 'all'} checkpoints to go")
        )
        return self._answer(
            (data.measurements, name),
            (state, measuring),
            lambda: self.workspace.using(name, data.measurements),
            measuring or looking,
        )

    def _answer(
        self, key: Hashable, version: object, work: Callable[[], T], waiting: Progress | None
    ) -> Reply[T]:
        job = self._queries.ensure(key, version, work)
        job.done.wait(_PATIENCE_SECONDS)
        is_done = _is_done(job, version)
        return _reply(job.value, waiting or (None if is_done else _WORKING))

    def _look(self) -> Progress | None:
        """Looks at the logdir again if that is due, and says whether the look is still under way."""
        job = self._looks.ensure(
            "look", self._looks_finished + (time.monotonic() >= self._next_look), self._refresh
        )
        job.done.wait(_LOOK_PATIENCE_SECONDS)
        if job.error:
            raise job.error
        return None if job.done.is_set() else _LOOKING

    def _refresh(self) -> None:
        started = time.monotonic()
        try:
            self.workspace.refresh()
        finally:
            # A logdir that is slow to list is listed less often.
            self._next_look = time.monotonic() + max(_FRESH_SECONDS, 5 * (time.monotonic() - started))
            self._looks_finished += 1

    def _index(self, name: str, state: object) -> Progress | None:
        """Has the model indexed in the background, and says how far that has come unless it is done."""
        with self._watch_lock:
            self._progress.setdefault(name, lambda: Progress(0, 0, "Reading the model"))
            if not self._watcher.is_alive():
                self._watcher.start()

        def follow(model: Model) -> None:
            self._progress[name] = lambda: model.indexer.progress

        def index() -> None:
            self.workspace.indexed(name, follow)

        job = self._indexing.ensure(name, state, index)
        return None if _is_done(job, state) else self._progress[name]()

    def _measure(self, model: Model) -> None:
        for left in data.measure_all(model) if data.can_measure(model) else ():
            self._left_to_measure[model.name] = left

    def _watch(self) -> None:
        """Reads new checkpoints while the tab is closed too, before training deletes them."""
        while True:
            time.sleep(_WATCH_SECONDS)
            for name in list(self._progress):
                with suppress(Exception):  # The next request for the model reports it.
                    self._look()
                    self._index(name, self.workspace.state(name))


def _is_done(job: Job[T], version: object) -> bool:
    if not job.done.is_set() or job.version != version:
        return False
    if job.error:
        raise job.error
    return True


def _reply(value: T | None, waiting: Progress | None) -> Reply[T]:
    return Reply("pending" if waiting else "ready", value, waiting)
