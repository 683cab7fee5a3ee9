"""Scans checkpoints on an existing Dask cluster, whose workers can open the logdir at the same location."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, TypeAlias

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.diagnostics.scan.tasks import SPAN_VALUES, Outcome, ScanTask, Span, join, plan
from tb_featimp.errors import FeatimpError, UnreadableError, UsageError
from tb_featimp.results.statistics import Block, Distribution

Scanned: TypeAlias = dict[Block, Distribution] | FeatimpError

_CONNECT_SECONDS = 10  # A scheduler that is there answers well within this.
_WORKER_SECONDS = 60
"""How long the cluster may be without a worker: long enough for one to be restarted."""
_BATCHES_AHEAD = 256
"""Checkpoints are submitted until this much work waits, which bounds the results that workers hold."""
_BATCH_VALUES = 2 * SPAN_VALUES  # Enough work to outweigh Dask's cost per task and opening the files.
_BATCH_TASKS = 256  # Likewise, for tensors so small that their values do not count.


def scan_on_cluster(
    address: str,
    jobs: Sequence[tuple[Checkpoint, Sequence[Block]]],
    progress: Callable[[int], None] | None = None,
) -> Iterator[tuple[Checkpoint, Scanned]]:
    """Yields what `scan_checkpoint` would for each job, in order, or the error that stopped that one.

    Dask gives the work of a worker that dies to another.
    """
    with closing(_connect(address)) as client:
        waiting: deque[tuple[Checkpoint, list[Any] | FeatimpError]] = deque()
        for checkpoint, blocks in jobs:
            waiting.append((checkpoint, _submit(client, checkpoint, blocks)))
            while sum(len(work) for _, work in waiting if isinstance(work, list)) > _BATCHES_AHEAD:
                yield _collect(client, *waiting.popleft(), progress)
        while waiting:
            yield _collect(client, *waiting.popleft(), progress)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError("Scanning on a cluster needs Dask: pip install 'tb-featimp[dask]'.") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` "
            "prints, such as tcp://HOST:8786, or leave it out to scan on this machine."
        ) from error


def _submit(client: Any, checkpoint: Checkpoint, blocks: Sequence[Block]) -> list[Any] | FeatimpError:
    try:
        with open_checkpoint(checkpoint) as reader:
            batches: list[list[ScanTask]] = []
            values = _BATCH_VALUES
            for task in plan(reader, blocks):
                if values >= _BATCH_VALUES or len(batches[-1]) >= _BATCH_TASKS:
                    batches.append([])
                    values = 0
                batches[-1].append(task)
                values += len(task.rows) * reader.tensors[task.key].width if isinstance(task, Span) else 0
    except FeatimpError as error:
        return error
    return [client.submit(_run_batch, checkpoint, batch, pure=False) for batch in batches]


def _run_batch(checkpoint: Checkpoint, tasks: Sequence[ScanTask]) -> list[Outcome] | FeatimpError:
    """Runs on a worker, which opens the checkpoint once for several tasks."""
    try:
        with open_checkpoint(checkpoint) as reader:
            return [task.run(reader) for task in tasks]
    except FeatimpError as error:
        return type(error)(f"On a Dask worker, which must see the logdir at the same location: {error}")


def _collect(
    client: Any,
    checkpoint: Checkpoint,
    work: list[Any] | FeatimpError,
    progress: Callable[[int], None] | None,
) -> tuple[Checkpoint, Scanned]:
    if isinstance(work, FeatimpError):
        return checkpoint, work
    try:
        with open_checkpoint(checkpoint) as reader:
            outcomes = (outcome for future in work for outcome in _await(client, future))
            return checkpoint, join(reader, outcomes, progress)
    except UnreadableError as error:
        return checkpoint, error


def _await(client: Any, future: Any) -> list[Outcome]:
    """Raises `UnreadableError` for what stops one checkpoint, and `UsageError` for what stops them all."""
    from distributed import KilledWorker, TimeoutError

    try:
        while not future.done():
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            with suppress(TimeoutError):
                future.result(timeout=_WORKER_SECONDS)
        result: list[Outcome] | FeatimpError = future.result()
    except KilledWorker as error:
        raise UnreadableError(
            "Several Dask workers died while reading it. Look at their logs, or scan it on this machine."
        ) from error
    except Exception as error:
        raise UsageError(
            f"The Dask cluster could not do the scan ({type(error).__name__}: {error}). Check that it is "
            "running, with workers that have this version of tb-featimp."
        ) from error
    if isinstance(result, FeatimpError):
        raise result
    return result
