"""Splits a scan into tasks and joins their results. Threads and cluster workers run the same tasks.

The split depends on the tensors alone and results are joined in its order, so the figures do not depend on
how many workers there are.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import PartialChecksum, Reader, TensorInfo
from tb_featimp.diagnostics.scan.small import describe_stack
from tb_featimp.diagnostics.scan.tally import Counter, Tally, choose_origin
from tb_featimp.results.statistics import Block, Distribution

SMALL_VALUES = 1 << 17
"""Up to here a block is sorted; past it, streamed."""
SPAN_VALUES = 1 << 24  # Per task, so that several workers can share one large tensor.
COMPILE_VALUES = 1 << 26
"""In a smaller checkpoint, loading Numba takes longer than it saves."""
_PILOT_ROWS = 32  # They only choose an origin, for which a rough median will do.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Outcome:
    """What one task found."""

    key: str
    bytes_read: int
    described: Mapping[Block, Distribution] = field(default_factory=dict)
    tallies: Mapping[Block, Tally] = field(default_factory=dict)
    receipts: Sequence[PartialChecksum] | None = None
    """None where the task leaves nothing to verify."""


@dataclass(frozen=True)
class SmallBlocks:
    """Small blocks of one tensor. A small tensor is read whole; a large one's spans verify it."""

    key: str
    axis: int
    blocks: Sequence[Block]

    def run(self, reader: Reader) -> Outcome:
        reader = reader.along(self.axis)
        info = reader.tensors[self.key]
        whole = reader.read(self.key).reshape(info.rows, info.width) if info.size <= SMALL_VALUES else None
        by_height = defaultdict(list)
        for block in self.blocks:
            by_height[len(_rows(block, info))].append(block)
        described: dict[Block, Distribution] = {}
        for height, blocks in by_height.items():
            rows = np.add.outer([_rows(block, info).start for block in blocks], np.arange(height)).ravel()
            values = reader.gather(self.key, rows) if whole is None else whole[rows]
            stack = values.reshape(len(blocks), height, info.width)
            described.update(zip(blocks, describe_stack(stack), strict=True))
        return Outcome(self.key, 0 if whole is None else whole.nbytes, described)


@dataclass(frozen=True)
class Span:
    """A run of a large tensor's rows, read once for its checksum and all the large blocks that it meets."""

    key: str
    axis: int
    rows: range
    origins: Mapping[Block, float]
    compiled: bool

    def run(self, reader: Reader) -> Outcome:
        reader = reader.along(self.axis)
        info = reader.tensors[self.key]
        counters = {block: Counter(origin, self.compiled) for block, origin in self.origins.items()}
        targets = [(_rows(block, info), counter) for block, counter in counters.items()]
        bytes_read = 0

        def visit(first: int, chunk: Array) -> None:
            nonlocal bytes_read
            bytes_read += chunk.nbytes
            for rows, counter in targets:
                if rows.start < first + len(chunk) and first < rows.stop:
                    counter.add(chunk[max(rows.start - first, 0) : rows.stop - first])

        receipts = reader.stream(self.key, self.rows.start, self.rows.stop, visit)
        tallies = {block: counter.tally() for block, counter in counters.items()}
        return Outcome(self.key, bytes_read, tallies=tallies, receipts=None if self.axis else receipts)


ScanTask: TypeAlias = SmallBlocks | Span


def plan(reader: Reader, blocks: Iterable[Block], compiled: bool | None = None) -> list[ScanTask]:
    by_key = defaultdict(list)
    for block in dict.fromkeys(blocks):
        by_key[block.variable, block.axis].append(block)
    if compiled is None:
        compiled = sum(reader.tensors[key].size for key, _ in by_key) >= COMPILE_VALUES
    return [task for own in by_key.values() for task in _tensor_tasks(reader, own, compiled)]


def join(
    reader: Reader, outcomes: Iterable[Outcome], progress: Callable[[int], None] | None
) -> dict[Block, Distribution]:
    """Merges the outcomes of a whole plan, given in its order, and verifies the checksums."""
    described: dict[Block, Distribution] = {}
    tallies: dict[Block, Tally] = {}
    receipts: dict[str, list[PartialChecksum]] = defaultdict(list)
    for outcome in outcomes:
        described.update(outcome.described)
        for block, tally in outcome.tallies.items():
            tallies[block] = tallies[block].merged(tally) if block in tallies else tally
        if outcome.receipts is not None:
            receipts[outcome.key].extend(outcome.receipts)
        if progress:
            progress(outcome.bytes_read)
    for key, own in receipts.items():
        reader.verify(key, own)
    return described | {block: tally.distribution() for block, tally in tallies.items()}


def pilot_rows(rows: range, width: int) -> Array:
    """Returns a few rows spread over a block, at steps that no periodic pattern in it can match."""
    count = max(min(_PILOT_ROWS, 8 * SMALL_VALUES // width), 1)
    shares = np.arange(1, count + 1) * _GOLDEN_RATIO % 1
    return np.unique(rows.start + (shares * len(rows)).astype(np.int64))


def _tensor_tasks(reader: Reader, blocks: Sequence[Block], compiled: bool) -> Iterator[ScanTask]:
    key, axis = blocks[0].variable, blocks[0].axis
    reader = reader.along(axis)
    info = reader.tensors[key]
    origins: dict[Block, float] = {}
    batch: list[Block] = []
    batch_values = 0
    for block in blocks:
        rows = _rows(block, info)
        if len(rows) * info.width > SMALL_VALUES:
            origins[block] = choose_origin(reader.gather(key, pilot_rows(rows, info.width)))
            continue
        batch.append(block)
        batch_values += len(rows) * info.width
        if batch_values > 4 * SMALL_VALUES:
            yield SmallBlocks(key, axis, batch)
            batch, batch_values = [], 0
    if batch:
        yield SmallBlocks(key, axis, batch)
    if info.size > SMALL_VALUES:
        height = max(SPAN_VALUES // info.width, 1)
        for start in range(0, info.rows, height):
            span = range(start, min(start + height, info.rows))
            met = {block: origin for block, origin in origins.items() if _meet(_rows(block, info), span)}
            yield Span(key, axis, span, met, compiled)


def _rows(block: Block, info: TensorInfo) -> range:
    return range(info.rows) if block.rows is None else range(info.rows)[slice(*block.rows)]


def _meet(a: range, b: range) -> bool:
    return a.start < b.stop and b.start < a.stop
