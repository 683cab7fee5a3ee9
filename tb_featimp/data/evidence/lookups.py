"""Finds the looked-up rows of a table in one pass over its slot or, failing that, over its changes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.evidence.row_changes import find_shrinkage, fresh_bound, is_penalised
from tb_featimp.data.evidence.sampler import RowSampler
from tb_featimp.data.evidence.slots import Slots, Squares, count_updates
from tb_featimp.data.evidence.usage import Basis, RowUsage
from tb_featimp.network.description import Description
from tb_featimp.results.importance import Trust
from tb_featimp.results.statistics import Block

_ABOUT_TO_UNDERFLOW = 1e-24  # Where rows' slots have decayed this far, others have reached zero.
_NEARLY_ALL = 0.9  # A weight penalty marks every row, so a table with more unmarked has none.
_FEW_ROUNDING_STEPS = 8  # A sum that has grown by so few float32 steps could as well not have grown.
_MISSED_SHARE = 0.01
"""A count is given only where at most about this share of the rows can have escaped it."""
_STEPS_PER_ROW = 20  # After so many steps for each live row, a rare one has had its turn too.
_BY_MOVEMENT = Basis("frequencies from how far rows moved", "medium", counts=False)
_MARKED = Basis("rows once looked up, assumed equally frequent", "low", counts=False)
_BY_SIZE = Basis("rows that left their initial range, assumed equally frequent", "low", counts=False)
_FEWEST_OUTLIERS = 8  # Fewer rows past the initializer's range are too thin a sample to draw from.


class UsageFinder:
    """`readers` come oldest first."""

    def __init__(self, description: Description, readers: Sequence[Reader]) -> None:
        self.slots = Slots(description, readers[-1])
        self._readers, self._newest = readers, readers[-1]
        self._updates = count_updates(description, self._newest)
        self._first_updates = count_updates(description, readers[0])

    def usage(self, block: Block, limit: int) -> RowUsage | None:
        """Lists at most `limit` rows, or returns None where the files hold no trace of the lookups."""
        info = self._newest.tensors.get(block.variable)
        if info is None or not info.size or not BlockReader(self._newest, block).rows:
            return None
        readers = [reader for reader in self._readers if reader.tensors.get(block.variable) == info]
        squares = self.slots.squares(block.variable)
        if squares and squares.from_one and block.rows:
            squares = None  # All of a kernel's rows decay, looked up or not.
        with np.errstate(all="ignore"):
            by_slot = self._by_slot(block, squares, limit) if squares else None
            if squares and by_slot and self._is_penalised(block, squares):
                return replace(by_slot, seen=None, basis=replace(by_slot.basis, trust="medium"))
            if (
                squares
                and by_slot
                and by_slot.basis.trust == "high"
                and not self._swamped(block, squares, readers)
            ):
                return by_slot
            by_movement = self._by_movement(block, squares, by_slot, readers, limit) if readers[1:] else None
            return by_movement or by_slot or self._by_size(block, limit)

    def _by_slot(self, block: Block, squares: Squares, limit: int) -> RowUsage | None:
        sampler, faint, table = RowSampler(limit), 0, BlockReader(self._newest, block)
        rounding = float(np.spacing(np.float32(squares.initial))) * table.width
        faint_below = max(_ABOUT_TO_UNDERFLOW, _FEW_ROUNDING_STEPS * rounding)
        for rows in table.spans():
            scores = _slot_scores(self._newest, block, squares, rows)
            faint += int(np.count_nonzero(scores) - np.count_nonzero(scores >= faint_below))
            sampler.add(scores)
        # Where some rows are close to vanishing from the slot, others have vanished.
        clear = faint <= _MISSED_SHARE * sampler.live
        exact = clear or sampler.live == table.rows
        trust: Trust = "high" if clear and not squares.forgetful else "medium"
        usage = sampler.usage(exact, Basis(f"frequencies from {squares.owner} state", trust))
        # A slot that has all but forgotten every row but one would make the feature look constant.
        if usage and (squares.from_one or (not clear and usage.frequency.max() > 1 - _MISSED_SHARE)):
            equal = np.full(len(usage.rows), 1 / sampler.live)
            return replace(usage, frequency=equal, least_weight=0, basis=_MARKED)
        return usage

    def _is_penalised(self, block: Block, squares: Squares) -> bool:
        if self.slots.penalty(block.variable):
            return True
        slot = BlockReader(self._newest, replace(block, variable=squares.key)).probe() - np.float32(
            squares.initial
        )
        if squares.from_one or np.mean(slot.any(1)) < _NEARLY_ALL:
            return False
        return is_penalised(BlockReader(self._newest, block).probe(), slot, summed=squares.summed)

    def _swamped(self, block: Block, squares: Squares, readers: Sequence[Reader]) -> bool:
        """Says whether rows moved by gradients too small to change a sum that started far above them."""
        if not squares.initial:
            return False
        before, after = BlockReader(readers[0], block).probe(), BlockReader(self._newest, block).probe()
        moved = find_shrinkage(before, after).movement(before, after) > 0
        marked = (
            BlockReader(self._newest, replace(block, variable=squares.key)).probe() > squares.initial
        ).any(1)
        return bool((moved & ~marked).any())

    def _by_movement(
        self,
        block: Block,
        squares: Squares | None,
        by_slot: RowUsage | None,
        readers: Sequence[Reader],
        limit: int,
    ) -> RowUsage | None:
        """Finds the rows that moved between checkpoints, with those that any checkpoint's slot marks."""
        shrinkages = [
            find_shrinkage(*pair)
            for pair in pairwise(BlockReader(reader, block).probe() for reader in readers)
        ]
        sampler, latecomers, slot_weight = RowSampler(limit), 0, 0.0
        for rows in BlockReader(self._newest, block).spans():
            tables = pairwise(BlockReader(reader, block).map(rows=rows) for reader in readers)
            moves = np.array([each.movement(*pair) for each, pair in zip(shrinkages, tables, strict=True)])
            marks = np.array(
                [_slot_scores(reader, block, squares if by_slot else None, rows) for reader in readers]
            )
            moves, marks = np.nan_to_num(moves, posinf=0), np.nan_to_num(marks, posinf=0)
            earlier = moves[:-1].any(0) | marks[:-1].any(0)
            latecomers += int(np.count_nonzero((moves[-1] > 0) & ~earlier))
            moved, marked = np.sqrt(moves.sum(0, dtype=np.float64)), marks.sum(0, dtype=np.float64)
            if squares and not slot_weight and moved.any() and marked.any():
                slot_weight = _slot_weight(squares) * moved.sum() / marked.sum()
            sampler.add(moved + (slot_weight or 1) * marked)
        exact = bool(squares and not squares.summed and by_slot and by_slot.seen is not None)
        basis = (
            Basis(f"frequencies from {squares.owner} state and how far rows moved", "medium")
            if squares and slot_weight and not squares.from_one
            else _BY_MOVEMENT
        )
        return sampler.usage(exact or self._covers(block, sampler.live, latecomers), basis)

    def _covers(self, block: Block, live: int, latecomers: int) -> bool:
        """Says whether rows looked up only before the first checkpoint are too few to matter.

        They are about as many as those that appear only after the last but one.
        """
        unmoved = BlockReader(self._newest, block).rows - live
        if min(latecomers, unmoved) <= _MISSED_SHARE * live:
            return True
        if self._updates is None or self._first_updates is None:
            return False
        between = self._updates - self._first_updates
        return self._first_updates <= 1 or between >= max(self._first_updates, _STEPS_PER_ROW * live)

    def _by_size(self, block: Block, limit: int) -> RowUsage | None:
        bound = fresh_bound(BlockReader(self._newest, block).probe())
        if bound is None:
            return None
        sampler = RowSampler(limit)
        for rows in BlockReader(self._newest, block).spans():
            sampler.add(
                BlockReader(self._newest, block).map(lambda w: 1.0 * (np.abs(w).max(1) > bound), rows)
            )
        return sampler.usage(False, _BY_SIZE) if sampler.live >= _FEWEST_OUTLIERS or not bound else None


def _slot_weight(squares: Squares) -> float:
    """Weighs a slot against movement. A forgetful one is only noisy, but a swamped one is biased."""
    return 0.01 if squares.from_one else 1 if squares.summed else 30


def _slot_scores(reader: Reader, block: Block, squares: Squares | None, rows: range) -> Array:
    """Returns for each row what its slot holds beyond its initial value, which grows with its lookups."""
    if squares is None or squares.key not in reader.tensors:
        return np.zeros(len(rows), np.float32)
    slot = BlockReader(reader, replace(block, variable=squares.key))
    if squares.from_one:
        return slot.map(lambda v: (v != 1).any(1).astype(np.float32), rows)
    ones, initial = np.ones(slot.width, np.float32), np.float32(squares.initial)
    return slot.map(lambda v: np.maximum((v - initial if initial else v) @ ones, 0), rows)
