"""Finds the looked-up rows of a table in one pass over its slot or, failing that, over its changes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tb_featimp.analysis.inputs.blocks import map_rows, probe, row_range, spans
from tb_featimp.analysis.inputs.sampler import RowSampler
from tb_featimp.analysis.inputs.slots import Slots, Squares, count_updates
from tb_featimp.analysis.inputs.traces import find_shrinkage, fresh_bound, is_penalised
from tb_featimp.analysis.inputs.usage import Basis, RowUsage
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.model.description import Description
from tb_featimp.results.importance import Trust
from tb_featimp.results.statistics import Block

_ABOUT_TO_UNDERFLOW = 1e-30
_FEW_ROUNDING_STEPS = 8
_MISSED_SHARE = 0.01
"""A count is given only where at most about this share of the rows can have escaped it."""
_STEPS_PER_ROW = 20
_MOVEMENT_SHARE = 0.2
_BY_MOVEMENT = Basis("frequencies from how far rows moved", "medium")
_FORGOTTEN = Basis("rows once looked up, assumed equally frequent", "low")
_BY_SIZE = Basis("rows that left their initial range, assumed equally frequent", "low")
_FEWEST_OUTLIERS = 8
POWER = 0.5


class Surveyor:
    """`readers` come oldest first."""

    def __init__(self, description: Description, readers: Sequence[Reader]) -> None:
        self.slots = Slots(description, readers[-1])
        self._readers, self._newest = readers, readers[-1]
        self._updates = count_updates(description, self._newest)
        self._first_updates = count_updates(description, readers[0])

    def usage(self, block: Block, limit: int) -> RowUsage | None:
        """Lists at most `limit` rows. None where the files hold no trace of the lookups."""
        info = self._newest.tensors.get(block.variable)
        if info is None or not info.size or not row_range(self._newest, block):
            return None
        readers = [reader for reader in self._readers if reader.tensors.get(block.variable) == info]
        squares = self.slots.squares(block.variable)
        with np.errstate(all="ignore"):
            by_slot = self._by_slot(block, squares, limit) if squares else None
            if squares and by_slot and self._is_penalised(block, squares):
                return replace(by_slot, seen=None, basis=replace(by_slot.basis, trust="medium"))
            if squares and by_slot and self._suffices(block, squares, by_slot, readers):
                return by_slot
            by_movement = self._by_movement(block, squares, by_slot, readers, limit) if readers[1:] else None
            return by_movement or by_slot or self._by_size(block, limit)

    def _by_slot(self, block: Block, squares: Squares, limit: int) -> RowUsage | None:
        sampler, faint = RowSampler(limit), 0
        rounding = float(np.spacing(np.float32(squares.initial))) * self._newest.tensors[squares.key].width
        faint_below = max(_ABOUT_TO_UNDERFLOW, _FEW_ROUNDING_STEPS * rounding)
        for rows in spans(self._newest, block):
            scores = _slot_scores(self._newest, squares, rows)
            faint += int(np.count_nonzero((scores > 0) & (scores < faint_below) | np.isnan(scores)))
            sampler.add(scores)
        # Where some rows are close to vanishing from the slot, others have vanished.
        clear = faint <= _MISSED_SHARE * sampler.live
        exact = clear or sampler.live == len(row_range(self._newest, block))
        trust: Trust = "high" if clear and not squares.forgetful else "medium"
        usage = sampler.usage(exact, Basis(f"frequencies from {squares.owner} state", trust))
        if usage and sampler.live > 1 and not clear and usage.frequency.max() > 1 - _MISSED_SHARE:
            # The slot has all but forgotten every row but one, which would make the feature look constant.
            equal = np.full(len(usage.rows), 1 / sampler.live)
            return replace(usage, frequency=equal, least_weight=0, basis=_FORGOTTEN)
        return usage

    def _is_penalised(self, block: Block, squares: Squares) -> bool:
        slot = probe(self._newest, replace(block, variable=squares.key)) - np.float32(squares.initial)
        all_have_gradients = np.mean(slot.any(1)) > 0.9
        return all_have_gradients and is_penalised(probe(self._newest, block), slot, summed=squares.summed)

    def _suffices(self, block: Block, squares: Squares, usage: RowUsage, readers: Sequence[Reader]) -> bool:
        """Not where rows moved without leaving a mark in the slot."""
        if usage.basis.trust != "high":
            return False
        before, after = probe(readers[0], block), probe(self._newest, block)
        moved = find_shrinkage(before, after).movement(before, after) > 0
        marked = (probe(self._newest, replace(block, variable=squares.key)) > squares.initial).any(1)
        # Keras's Ftrl sets rows that were never looked up to zero.
        return not (moved & ~marked & after.any(1)).any()

    def _by_movement(
        self,
        block: Block,
        squares: Squares | None,
        by_slot: RowUsage | None,
        readers: Sequence[Reader],
        limit: int,
    ) -> RowUsage | None:
        probes = [probe(reader, block) for reader in readers]
        shrinkages = [find_shrinkage(before, after) for before, after in pairwise(probes)]
        slot_readers = [r for r in readers if squares and by_slot and squares.key in r.tensors]
        sampler, latecomers = RowSampler(limit), 0
        mix = None
        for rows in spans(self._newest, block):
            tables = pairwise(map_rows(reader, block.variable, rows) for reader in readers)
            moves = [
                np.where(after.any(1), shrinkage.movement(before, after), 0)
                for shrinkage, (before, after) in zip(shrinkages, tables, strict=True)
            ]
            marks = [np.nan_to_num(_slot_scores(reader, squares, rows)) for reader in slot_readers if squares]
            moved, marked = (
                np.nansum(moves, axis=0, dtype=np.float64) ** POWER,
                np.sum(marks, axis=0, dtype=np.float64),
            )
            latecomers += int(
                np.count_nonzero((moves[-1] > 0) & ~np.any([0 * moved, *moves[:-1], *marks[:-1]], axis=0))
            )
            if mix is None and moved.any() and np.any(marked):
                mix = _slot_share(squares) * moved.sum() / marked.sum()
            sampler.add(moved + (mix or 1) * marked)
        exact = (by_slot is not None and by_slot.seen is not None) or self._covers(
            block, sampler.live, latecomers
        )
        return sampler.usage(
            exact, replace(by_slot.basis, trust="medium") if by_slot and mix else _BY_MOVEMENT
        )

    def _covers(self, block: Block, live: int, latecomers: int) -> bool:
        """Whether rows looked up only before the first checkpoint are too few to matter.

        They are about as many as those that appear only after the last but one.
        """
        unmoved = len(row_range(self._newest, block)) - live
        if min(latecomers, unmoved) <= _MISSED_SHARE * live:
            return True
        if self._updates is None or self._first_updates is None:
            return False
        between = self._updates - self._first_updates
        return self._first_updates <= 1 or between >= max(self._first_updates, _STEPS_PER_ROW * live)

    def _by_size(self, block: Block, limit: int) -> RowUsage | None:
        bound = fresh_bound(probe(self._newest, block))
        if bound is None:
            return None
        sampler = RowSampler(limit)
        for rows in spans(self._newest, block):
            sampler.add(
                map_rows(self._newest, block.variable, rows, lambda w: 1.0 * (np.abs(w).max(1) > bound))
            )
        return sampler.usage(False, _BY_SIZE) if sampler.live >= _FEWEST_OUTLIERS or not bound else None


def _slot_scores(reader: Reader, squares: Squares, rows: range) -> Array:
    ones, initial = np.ones(reader.tensors[squares.key].width, np.float32), np.float32(squares.initial)
    return map_rows(
        reader, squares.key, rows, lambda v: np.maximum((v - initial if initial else v) @ ones, 0)
    )


def _slot_share(squares: Squares | None) -> float:
    """The slot's weight against movement's: a forgetful one is noisy, but a swamped one is biased."""
    return 1.0 if squares and squares.summed else (1 - _MOVEMENT_SHARE) / _MOVEMENT_SHARE
