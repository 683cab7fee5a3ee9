"""Finds the looked-up rows of a table in one pass over its slot, or over its changes, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.model.description import Description, Part
from tb_featimp.analysis.inputs.slots import Slots, Squares, count_updates, probe_rows
from tb_featimp.analysis.inputs.usage import Basis, RowUsage
from tb_featimp.results.statistics import Block

_VALUES_AT_ONCE = 1 << 20
_TINY = 1e-30
"""A decaying slot this small is about to underflow to zero."""
_ROUNDING_STEPS = 64
"""A sum that has moved this few float32 steps from its initial value has lost most of what was added."""
_DECAY_TOLERANCE = 2e-4
_MISSED_SHARE = 0.02


def category_block(part: Part) -> Block | None:
    """The weights that hold one row per category of a part."""
    return None if part.kind == "numeric" else part.table_block or part.kernel_block


def row_range(reader: Reader, block: Block) -> range:
    return range(*block.rows) if block.rows else range(reader.tensors[block.variable].rows)


def spans(reader: Reader, block: Block) -> Iterator[range]:
    """A block's rows, in runs small enough to hold in memory."""
    rows = row_range(reader, block)
    step = max(1, _VALUES_AT_ONCE // max(reader.tensors[block.variable].width, 4))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def map_rows(reader: Reader, key: str, rows: range, function: Callable[[Array], Array]) -> Array:
    """Applies a function, which must not return a view, to a run of rows chunk by chunk."""
    results: list[Array] = []

    def visit(_: int, chunk: Array) -> None:
        with np.errstate(all="ignore"):
            results.append(function(chunk.astype(np.float32, copy=False)))

    reader.stream(key, rows.start, rows.stop, visit)
    return np.concatenate(results)


class Surveyor:
    """`earlier` checkpoints come oldest first."""

    def __init__(self, description: Description, newest: Reader, earlier: Sequence[Reader]) -> None:
        self.slots = Slots(description, newest)
        self._newest, self._earlier = newest, earlier
        self._updates = count_updates(description, newest)
        self._first_updates = count_updates(description, earlier[0]) if earlier else None

    def usage(self, block: Block, limit: int) -> RowUsage | None:
        """Lists at most `limit` rows. None where the files hold no trace of the lookups."""
        info = self._newest.tensors.get(block.variable)
        if info is None or not info.size or not row_range(self._newest, block):
            return None
        squares = self.slots.squares(block.variable)
        by_slot = self._by_slot(block, squares, limit) if squares else None
        if by_slot and by_slot.seen is not None:
            return by_slot
        return self._by_movement(block, squares if by_slot else None, limit) or by_slot

    def _by_slot(self, block: Block, squares: Squares, limit: int) -> RowUsage | None:
        sample, faint = _RowSampler(limit), 0
        faint_below = self._faint_below(squares)
        for rows in spans(self._newest, block):
            scores = self._slot_scores(self._newest, squares, rows)
            faint += np.count_nonzero((scores > 0) & (scores < faint_below))
            sample.add(scores)
        if not sample.live:
            return None
        size = len(row_range(self._newest, block))
        # Where rows are close to vanishing from the slot, others have vanished.
        exact = not self._penalised(block) if sample.live == size else faint <= _MISSED_SHARE * sample.live
        return sample.usage(exact, Basis(f"frequencies from {squares.owner} state", "high"))

    def _faint_below(self, squares: Squares) -> float:
        width = self._newest.tensors[squares.key].width
        if squares.summed and squares.initial:
            return width * float(np.spacing(np.float32(squares.initial)))
        return _TINY

    def _slot_scores(self, reader: Reader, squares: Squares, rows: range) -> Array:
        ones = np.ones(reader.tensors[squares.key].width, np.float32)
        start = np.float32(self._untouched_value(squares))
        scores = map_rows(reader, squares.key, rows, lambda v: (v - start if start else v) @ ones)
        return np.where(np.isfinite(scores) & (scores > 0), scores, 0)

    def _untouched_value(self, squares: Squares) -> float:
        return squares.initial if squares.summed else 0.0

    def _penalised(self, block: Block) -> bool:
        return False

    def _by_movement(self, block: Block, squares: Squares | None, limit: int) -> RowUsage | None:
        return None


class _RowSampler:
    """Priority sampling (Duffield, Lund and Thorup): keeps the rows with the largest score over a random
    number, which makes max(score, threshold) an unbiased weight for each row kept."""

    def __init__(self, limit: int) -> None:
        self.live = 0
        self._limit, self._passed, self._total, self._threshold = limit, 0, 0.0, 0.0
        self._random = np.random.default_rng(0)
        self._rows, self._scores, self._priorities = np.empty(0, np.int64), np.empty(0), np.empty(0)

    def add(self, scores: Array) -> None:
        """Takes the next rows' scores, zero for a row not looked up."""
        self.live += int(np.count_nonzero(scores))
        self._total += float(scores.sum(dtype=np.float64))
        chances = 1 - self._random.random(len(scores))
        kept = np.flatnonzero(scores > self._threshold * chances)
        self._rows = np.append(self._rows, kept + self._passed)
        self._scores = np.append(self._scores, scores[kept])
        self._priorities = np.append(self._priorities, scores[kept] / chances[kept])
        self._passed += len(scores)
        if len(self._rows) > 2 * self._limit:
            self._trim()

    def usage(self, exact: bool, basis: Basis) -> RowUsage:
        if len(self._rows) > self._limit:
            self._trim()
        frequency, complete = self._scores / self._total, len(self._rows) == self.live
        seen = self.live if exact else None
        return RowUsage(seen, self._rows, frequency, complete, basis, self._threshold / self._total)

    def _trim(self) -> None:
        self._threshold = float(np.partition(self._priorities, -self._limit - 1)[-self._limit - 1])
        kept = self._priorities > self._threshold
        self._rows, self._scores, self._priorities = (
            self._rows[kept],
            self._scores[kept],
            self._priorities[kept],
        )
