"""Work in background threads, asked about again and again until it is done."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_RETRY_SECONDS = 10  # Long enough for a client to be shown the failure.
_UNWANTED_SECONDS = 5  # A client that waits for an answer asks for it every second.


@dataclass
class Job(Generic[T]):
    version: object
    value: T | None = None
    """Until it is done, the value of the job that it replaces."""
    error: Exception | None = None
    done: threading.Event = field(default_factory=threading.Event)
    retry_at: float = float("inf")
    """A failure may be a passing one, such as a dropped connection."""
    asked_at: float = 0.0

    def is_outdated(self, version: object) -> bool:
        return self.done.is_set() and (self.version != version or time.monotonic() > self.retry_at)


_RUNNING: ContextVar[Job[Any] | None] = ContextVar("job", default=None)


class _UnwantedError(Exception):
    """Nobody waits for a job's answer any longer."""


def stop_if_unwanted() -> None:
    """Ends the job that calls this if nobody asks about it any longer. It starts anew once somebody does."""
    if (job := _RUNNING.get()) and time.monotonic() - job.asked_at > _UNWANTED_SECONDS:
        raise _UnwantedError


class Jobs:
    """At most one job runs per key, and only a few at once. Finished ones are kept as a cache."""

    def __init__(self, workers: int, capacity: int) -> None:
        self._turns, self._capacity = threading.Semaphore(workers), capacity
        self._jobs: OrderedDict[Hashable, Job[Any]] = OrderedDict()
        self._lock = threading.Lock()

    def ensure(self, key: Hashable, version: object, work: Callable[[], T]) -> Job[T]:
        """Returns the job for this version or, while one for an older version is running, that one."""
        with self._lock:
            job = self._jobs.get(key)
            if job and not job.is_outdated(version):
                job.asked_at = time.monotonic()
            else:
                job = self._jobs[key] = Job(version, job.value if job else None, asked_at=time.monotonic())
                # Daemon threads, so that a long scan never keeps TensorBoard from exiting.
                threading.Thread(target=self._run, args=(job, work), name="tb-featimp", daemon=True).start()
            self._jobs.move_to_end(key)
            if len(self._jobs) > self._capacity:
                self._jobs.popitem(last=False)
            return job

    def are_idle(self) -> bool:
        with self._lock:
            return all(job.done.is_set() for job in self._jobs.values())

    def _run(self, job: Job[T], work: Callable[[], T]) -> None:
        _RUNNING.set(job)
        with self._turns:
            try:
                job.value = work()
            except _UnwantedError:
                job.version = object()
            except Exception as error:
                job.value, job.error, job.retry_at = None, error, time.monotonic() + _RETRY_SECONDS
        job.done.set()
