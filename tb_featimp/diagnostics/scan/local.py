"""Runs a scan in this process."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.diagnostics.scan.small import describe_stack
from tb_featimp.diagnostics.scan.tally import Counter, choose_origin
from tb_featimp.diagnostics.scan.tasks import SMALL_VALUES, Span, join, pilot_rows, plan
from tb_featimp.results.statistics import Block, Distribution
from tb_featimp.threads import thread_count


def scan_checkpoint(
    reader: Reader,
    blocks: Sequence[Block],
    progress: Callable[[int], None] | None = None,
    *,
    compiled: bool | None = None,
) -> dict[Block, Distribution]:
    """Describes blocks of numeric tensors, and verifies those tensors' checksums.

    `progress` is called on this thread with the bytes read since its last call; if it raises, the scan stops.
    `compiled` overrides the choice, by size, of whether to use Numba where it is installed.
    """
    tasks = plan(reader, blocks, compiled)
    # Small blocks hold the interpreter's lock, so only spans gain from threads.
    threads = min(sum(isinstance(task, Span) for task in tasks), thread_count())
    if threads <= 1:
        return join(reader, (task.run(reader) for task in tasks), progress)
    pool = ThreadPoolExecutor(threads, "featimp-scan")
    try:
        return join(reader, pool.map(lambda task: task.run(reader), tasks), progress)
    finally:
        pool.shutdown(cancel_futures=True)


def describe_values(values: Array) -> Distribution:
    """Describes an array in memory, whose first axis is its rows."""
    matrix = values.reshape(len(values) if values.ndim else 1, math.prod(values.shape[1:]))
    if matrix.size <= SMALL_VALUES:
        return describe_stack(matrix[None])[0]
    counter = Counter(choose_origin(matrix[pilot_rows(range(len(matrix)), matrix.shape[1])]), compiled=False)
    counter.add(matrix)
    return counter.tally().distribution()
