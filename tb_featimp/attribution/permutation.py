"""Shuffles features across rows, real or simulated, and sums up what that does.

The rows are put in a random order once. Shuffle number k then gives each row the value of the row k places
on, within its block: no row keeps its own, and all shuffles of a feature are one batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array, row_means
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner, split

Names: TypeAlias = tuple[str, ...]
RowLosses: TypeAlias = Callable[[Array], Callable[[Array], Array]]
"""Takes positions among `Permutation.order`, and gives a function from their outputs to their losses."""

_SHIFT, _LOSS, _LOST, _OUTPUTS = slice(0, 3), slice(3, 6), 6, slice(7, None)
"""Where the sums for one set of features lie, in the vector that blocks are added up in."""


@dataclass(frozen=True)
class Mean:
    """A mean over rows, or the root of one."""

    value: float
    error: float
    """The standard error, from the choice of rows and of shuffles."""


@dataclass(frozen=True)
class Effect:
    """What shuffling a set of features together does."""

    shift: Mean
    """The root mean square change of the raw outputs, where it is finite."""
    per_output: tuple[float, ...]
    loss: Mean | None
    """The rise of the loss."""
    finite_share: float
    """The share of shuffled rows whose outputs are finite."""


class Permutation:
    """Runs the rows once as they are, and then with any sets of features shuffled."""

    def __init__(self, runner: Runner, rows: Rows, repeats: int = 1, seed: int = 0) -> None:
        self._runner, self._rows, self.repeats = runner, rows, repeats
        order = np.random.default_rng(seed).permutation(len(rows))
        outputs = runner.outputs(rows)[order]
        finite = np.isfinite(outputs).all(axis=1)
        self.order: Array = order[finite]
        """The rows whose outputs are finite, in the order in which they are shuffled."""
        self.outputs: Array = outputs[finite]

    def effects(self, sets: Sequence[Names], losses: RowLosses | None = None) -> list[Effect]:
        """Returns the effect of shuffling each set. There must be at least two rows."""
        count = len(self.order)
        # A block needs more rows than there are shuffles, or some would be the same.
        blocks = split(count, max(self._runner.block_rows // self.repeats, 2 * self.repeats + 2))
        sums = np.sum(self._runner.map(lambda block: self._sums(block, sets, losses), blocks), axis=0)
        return [self._effect(own, losses is not None) for own in sums]

    def _sums(self, block: slice, sets: Sequence[Names], losses: RowLosses | None) -> Array:
        """Sums for each set the moments of the shift and of the loss, the rows lost, and each output."""
        positions = np.arange(block.start, block.stop)
        size, versions = len(positions), np.tile(positions, self.repeats)
        steps = 1 + np.arange(self.repeats)[:, None] % (size - 1)
        donors = ((np.arange(size) + steps) % size).ravel()
        batch, before = self._runner.batch(self._rows.take(self.order[block])), self.outputs[versions]
        sums = np.zeros((len(sets), _OUTPUTS.start + before.shape[1]))
        with np.errstate(all="ignore"):
            loss_of = losses(versions) if losses else None
            loss_before = loss_of(before) if loss_of else 0
            for names, own in zip(sets, sums, strict=True):
                after = batch.swapped(names, donors)
                squares = np.square(after - before, dtype=np.float64)
                if not math.isfinite(squares.sum()):
                    lost = ~np.isfinite(squares).all(axis=1)
                    own[_LOST], squares[lost] = lost.sum(), 0
                own[_SHIFT] = _moments(row_means(squares), donors, size)
                own[_OUTPUTS] = np.einsum("ij->j", squares)
                if loss_of:
                    own[_LOSS] = _moments(loss_of(after) - loss_before, donors, size)
        return sums

    def _effect(self, sums: Array, has_loss: bool) -> Effect:
        shuffled = len(self.order) * self.repeats
        finite_share = 1 - float(sums[_LOST]) / shuffled
        square, scale = self._mean(sums[_SHIFT]), 1 / finite_share if finite_share else math.nan
        root = math.sqrt(square.value * scale)
        # The error of a root follows by the delta method.
        shift = Mean(root, square.error * scale / (2 * root) if root else 0.0)
        per_output = tuple(np.sqrt(sums[_OUTPUTS] * scale / shuffled).tolist())
        return Effect(shift, per_output, self._mean(sums[_LOSS]) if has_loss else None, finite_share)

    def _mean(self, moments: Array) -> Mean:
        """Returns the mean change, with the error of a mean over pairs that share rows (a U-statistic).

        A row's influence holds the changes that it takes part in, so every change is counted twice. That
        doubles the mean, and counts the changes' own variance once too often.
        """
        count = len(self.order)
        influence, influence_square, change_square = (moments / count).tolist()
        mean, variance = influence / 2, max(influence_square - influence * influence, 0)
        surplus = (change_square - mean * mean) / self.repeats
        # The surplus is at most about half, and more than that is noise in these few sums.
        return Mean(mean, math.sqrt(max(variance - surplus, variance / 2) / (count - 1)))


def _moments(changes: Array, donors: Array, size: int) -> tuple[float, float, float]:
    """Sums over rows their influence, by taking a value and by giving one, its square, and a change's."""
    repeats, changes = len(changes) // size, changes.astype(np.float64, copy=False)
    each = (changes.reshape(repeats, size).sum(axis=0) + np.bincount(donors, changes, size)) / repeats
    return float(each.sum()), float(each @ each), float(changes @ changes) / repeats
