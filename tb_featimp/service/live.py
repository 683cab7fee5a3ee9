"""The workspace as the tab sees it: every call answers at once, *ready* or *pending*."""

import logging
import math
import threading
import time
from collections.abc import Callable, Hashable
from typing import TypeVar

import msgspec

from tb_featimp.service.capture import Capture, look_again
from tb_featimp.service.failures import explain
from tb_featimp.service.indexing.indexer import CAPTURE, Goal
from tb_featimp.service.jobs import Job, Jobs
from tb_featimp.service.model import Model
from tb_featimp.service.queries import measurements as measuring
from tb_featimp.service.views.importance import Measurements
from tb_featimp.service.views.models import Overview
from tb_featimp.service.views.replies import Progress, Reply
from tb_featimp.service.workspace import Workspace

T = TypeVar("T")

_PATIENCE_SECONDS = 0.1  # Quick work is worth a short wait: it saves the client a second request.
_UNATTENDED_SECONDS = 15  # Between looks at a remote logdir that nobody is viewing, since each is billed.
_GIVING_WAY_SECONDS = 1  # How long capture lets a viewer go first, each time. Training may be deleting.
_LOOKING = Progress(0, 0, "Looking for checkpoints")
_WORKING = Progress(0, 0, "Working")
_LOG = logging.getLogger("tb_featimp")


class Service:
    """Reads nothing until the tab is first opened. From then on it captures every model in the logdir.

    No thread runs at low priority: on a busy machine it would starve, while holding the interpreter's lock.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._queries = Jobs(workers=8, capacity=512)
        self._long_queries = Jobs(workers=2, capacity=64)
        self._indexing, self._measuring = Jobs(workers=4, capacity=1024), Jobs(workers=1, capacity=1024)
        self._progress: dict[tuple[str, Goal], Callable[[], Progress]] = {}
        self._left_to_measure: dict[str, int] = {}
        self._has_looked, self._was_asked, self._look_ended = (threading.Event() for _ in range(3))
        self._look_error: Exception | None = None
        self._unstarted = threading.Lock()

    def follow(self) -> None:
        """Starts watching the logdir and capturing its checkpoints, unless that has begun."""
        if self._unstarted.acquire(blocking=False):
            for work in (self._keep_looking, self._keep_capturing):
                threading.Thread(target=work, name="tb-featimp", daemon=True).start()

    def overview(self) -> Reply[Overview]:
        return _reply(self.workspace.overview(), None) if self._is_listed() else _reply(None, _LOOKING)

    def about_runs(self, query: Callable[..., T], *arguments: object) -> Reply[T]:
        """Asks a function of the summaries."""
        if not self._is_listed():
            return _reply(None, _LOOKING)
        summaries = self.workspace.summaries
        version = [run.files for run in summaries.runs.values()]
        return self._answer((query, *arguments), version, lambda: query(summaries, *arguments), None)

    def about(
        self,
        name: str,
        query: Callable[..., T],
        *arguments: object,
        goal: Goal | None = None,
        is_long: bool = False,
    ) -> Reply[T]:
        """Asks a function of a model. With a goal, it is pending until every checkpoint is read for that.

        Long questions take turns among themselves, so that they keep no other waiting.
        """
        if not self._is_listed():
            return _reply(None, _LOOKING)
        state = self.workspace.state(name)
        indexing = self._index(name, goal, state) if goal else None
        return self._answer(
            (query, name, msgspec.json.encode(arguments)),
            (state, indexing and _stage(indexing)),
            lambda: self.workspace.using(name, lambda model: query(model, *arguments)),
            indexing,
            is_long,
        )

    def measurements(self, name: str) -> Reply[Measurements]:
        if not self._is_listed():
            return _reply(None, _LOOKING)
        state = self.workspace.state(name)
        is_done = _is_done(self._measure(name, state), state)
        left = self._left_to_measure[name] or "all"
        progress = None if is_done else Progress(0, 0, f"Measuring: {left} checkpoints to go")
        return self._answer(
            (measuring.measurements, name),
            (state, progress),
            lambda: self.workspace.using(name, lambda model: measuring.measurements(model, is_done)),
            progress,
        )

    def _answer(
        self,
        key: Hashable,
        version: object,
        work: Callable[[], T],
        waiting: Progress | None,
        is_long: bool = False,
    ) -> Reply[T]:
        job = (self._long_queries if is_long else self._queries).ensure(key, version, work)
        job.done.wait(_PATIENCE_SECONDS)
        is_done = _is_done(job, version)
        return _reply(job.value, waiting or (None if is_done else _WORKING))

    def _is_listed(self) -> bool:
        """Says whether the logdir has been listed yet, and has that begin."""
        self.follow()
        self._was_asked.set()
        is_listed = self._has_looked.wait(_PATIENCE_SECONDS)
        if error := self._look_error:
            raise error
        return is_listed

    def _index(self, name: str, goal: Goal, state: object) -> Progress | None:
        """Has the model indexed in the background, and returns how far that has come unless it is done."""
        self._progress.setdefault((name, goal), lambda: Progress(0, 0, "Reading the model"))

        def follow(model: Model) -> None:
            self._progress[name, goal] = lambda: model.indexer.progress(goal)

        def index() -> None:
            self.workspace.indexed(name, goal, follow)
            self._progress[name, goal] = lambda: Progress(0, 0, "Reading the model")

        return (
            None
            if _is_done(self._indexing.ensure((name, goal), state, index), state)
            else self._progress[name, goal]()
        )

    def _measure(self, name: str, state: object) -> Job[None]:
        def measure(model: Model) -> None:
            for left in measuring.measure_all(model) if measuring.can_measure(model) else ():
                self._left_to_measure[name] = left

        self._left_to_measure.setdefault(name, 0)
        return self._measuring.ensure(name, state, lambda: self.workspace.using(name, measure))

    def _keep_looking(self) -> None:
        while True:
            self._was_asked.clear()
            try:
                pause, self._look_error = look_again(self.workspace), None
            except Exception as error:  # Every request reports it, and the thread must live.
                pause, self._look_error = _UNATTENDED_SECONDS, error
            self._has_looked.set()
            self._look_ended.set()
            time.sleep(pause)
            if self.workspace.is_remote:
                self._was_asked.wait(_UNATTENDED_SECONDS)

    def _keep_capturing(self) -> None:
        capture = Capture(self.workspace)
        while self._look_ended.wait():
            self._look_ended.clear()
            for name in capture.due():
                try:
                    self.workspace.indexed(name, CAPTURE, self._give_way)
                    if name in self._left_to_measure:  # Its measurements have been viewed, so they go on.
                        self._measure(name, self.workspace.state(name))
                except Exception as error:  # A request for the model reports it, and the others go on.
                    _LOG.info("%s was not captured: %s", name, explain(error))

    def _give_way(self, _: Model) -> None:
        deadline = time.monotonic() + _GIVING_WAY_SECONDS
        while not (self._indexing.are_idle() and self._queries.are_idle()) and time.monotonic() < deadline:
            time.sleep(_PATIENCE_SECONDS)


def _stage(progress: Progress) -> tuple[int, int]:
    """Returns a value that changes with each early checkpoint, and then with every doubling of their count.

    A partial answer is made anew for each stage, and costs more the more checkpoints it holds.
    """
    return math.floor(progress.done).bit_length(), progress.total


def _is_done(job: Job[T], version: object) -> bool:
    if not job.done.is_set() or job.version != version:
        return False
    if job.error:
        raise job.error
    return True


def _reply(value: T | None, waiting: Progress | None) -> Reply[T]:
    return Reply("pending" if waiting else "ready", value, waiting)
