"""Shuffles features across rows, real or simulated, and sums up what that does.

The rows are put in a random order once, and into cells. Shuffle number k then gives each row the value of the
row k places on in its cell, so that no row keeps its own. In a plain shuffle a cell is a block of rows that
are run together. In a conditional one it is a few rows that are alike in the other features.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeAlias

import numpy as np

from tb_featimp.arrays import Array, row_means
from tb_featimp.attribution.direction import directions, movement
from tb_featimp.data.conditioning import Conditioning
from tb_featimp.results.importance import Direction
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Batch, Runner, split

Names: TypeAlias = tuple[str, ...]

_MOST_KEPT = 1 << 23  # 64 MB of figures for single rows; further features wait for the next pass.


class RowLosses(Protocol):
    """Scores outputs against the labels of the rows in `Permutation.order`."""

    @property
    def needs_all_rows(self) -> bool:
        """Says whether a row's loss depends on the other rows, as it does for a ranking."""

    def at(self, positions: Array) -> Callable[[Array], Array]:
        """Returns a function from the outputs of these rows to their losses."""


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
    averaged_loss: Mean | None
    """The same once each row's outputs are averaged over the shuffles, which takes the features out."""
    finite_share: float
    """The share of shuffled rows whose outputs are finite."""
    directions: tuple[Direction | None, ...]
    """For each output. They are known only for a single number whose values were given."""


@dataclass(frozen=True, eq=False)
class _Shuffle:
    donors: Array
    """[repeats, rows]: whose value each row takes, by position in `Permutation.order`."""
    run: Callable[[Batch, slice], Array]
    """Returns the outputs of a block, for one repeat after another."""
    numbers: Array | None = None
    """The raw values that are shuffled, in that order."""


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
        # A block needs more rows than there are shuffles, or some would be the same.
        self._blocks = split(len(self.order), max(runner.block_rows // repeats, 2 * repeats + 2))

    def effects(
        self, sets: Sequence[Names], losses: RowLosses | None = None, numbers: Mapping[str, Array] = {}
    ) -> list[Effect]:
        """Returns the effect of shuffling each set. There must be at least two rows.

        `numbers` holds the raw values of the features whose direction is wanted.
        """
        sizes = [block.stop - block.start for block in self._blocks]
        donors = self._donors(np.repeat(np.arange(len(sizes)), sizes))

        def run(names: Names, batch: Batch, block: slice) -> Array:
            return batch.swapped(names, donors[:, block].ravel() - block.start)

        def shuffle(names: Names) -> _Shuffle:
            own = numbers.get(names[0]) if len(names) == 1 else None
            return _Shuffle(donors, partial(run, names), None if own is None else own[self.order])

        passes = self._passes(len(sets), losses)
        return [effect for some in passes for effect in self._effects(list(map(shuffle, sets[some])), losses)]

    def conditional_effects(
        self, conditionings: Mapping[str, Conditioning], losses: RowLosses | None = None
    ) -> dict[str, Effect]:
        """Returns the effect of shuffling each feature among rows that are alike in the others."""
        names, effects = list(conditionings), []
        for some in self._passes(len(names), losses):
            effects += self._effects([self._within(conditionings[name]) for name in names[some]], losses)
        return dict(zip(names, effects, strict=True))

    def _within(self, conditioning: Conditioning) -> _Shuffle:
        donors = self._donors(conditioning.cells[self.order])

        def run(batch: Batch, block: slice) -> Array:
            givers = self.order[donors[:, block].ravel()]
            takers = np.tile(self.order[block], self.repeats)
            return batch.replaced(conditioning.replacements(self._rows, takers, givers), len(takers))

        return _Shuffle(donors, run)

    def _donors(self, cells: Array) -> Array:
        """Returns each row's donor in each shuffle. A row that is alone in its cell keeps its value."""
        by_cell = np.argsort(cells, kind="stable")
        _, starts, sizes = np.unique(cells[by_cell], return_index=True, return_counts=True)
        start, size = np.repeat([starts, sizes], sizes, axis=1)
        steps: Array = 1 + np.arange(self.repeats)[:, None] % np.maximum(size - 1, 1)
        donors = np.empty((self.repeats, len(cells)), np.int64)
        donors[:, by_cell] = by_cell[start + (np.arange(len(cells)) - start + steps) % size]
        return donors

    def _passes(self, count: int, losses: RowLosses | None) -> list[slice]:
        kept = len(self.order) * (self.repeats + 1) * (1 + self._kept_width(losses))
        return split(count, max(1, _MOST_KEPT // kept))

    def _kept_width(self, losses: RowLosses | None) -> int:
        return 0 if losses is None else self.outputs.shape[1] if losses.needs_all_rows else 1

    def _effects(self, shuffles: Sequence[_Shuffle], losses: RowLosses | None) -> list[Effect]:
        repeats, (count, width) = self.repeats, self.outputs.shape
        squares = np.empty((len(shuffles), repeats, count))
        # The rows' losses or, where those need all rows, their outputs: in each shuffle, and then averaged.
        kept = np.empty((len(shuffles), repeats + 1, count, self._kept_width(losses)))

        def work(block: slice) -> Array:
            batch, size = self._runner.batch(self._rows.take(self.order[block])), block.stop - block.start
            versions = np.tile(np.arange(block.start, block.stop), repeats + 1)
            loss_of = losses.at(versions) if losses and not losses.needs_all_rows else np.asarray
            # For each output: the summed squares of its changes, its rises and its falls.
            before, by_output = self.outputs[versions[:-size]], np.zeros((len(shuffles), 3, width))
            with np.errstate(all="ignore"):
                for i, shuffle in enumerate(shuffles):
                    after = shuffle.run(batch, block)
                    changes = np.square(after - before, dtype=np.float64)
                    squares[i, :, block] = row_means(changes).reshape(repeats, size)
                    if not math.isfinite(changes.sum()):
                        changes[~np.isfinite(changes).all(axis=1)] = 0
                    by_output[i, 0] = np.einsum("ij->j", changes)
                    if (numbers := shuffle.numbers) is not None:
                        steps = numbers[shuffle.donors[:, block]] - numbers[block]
                        by_output[i, 1:] = movement(steps.ravel(), after - before)
                    if losses:
                        averaged = after.reshape(repeats, size, width).mean(axis=0, dtype=np.float64)
                        scored = loss_of(np.concatenate([after, averaged.astype(after.dtype)]))
                        kept[i, :, block] = scored.reshape(repeats + 1, size, -1)
            return by_output

        by_output = np.sum(self._runner.map(work, self._blocks), axis=0)
        with np.errstate(all="ignore"):
            rises = self._rises(losses)
            return [
                _effect(shuffle.donors, squares[i], by_output[i], rises(kept[i]))
                for i, shuffle in enumerate(shuffles)
            ]

    def _rises(self, losses: RowLosses | None) -> Callable[[Array], Array | None]:
        """Returns a function from what was kept of one shuffle to the rise of each row's loss."""
        if losses is None:
            return lambda _: None
        loss_of = losses.at(np.arange(len(self.order)))
        before = loss_of(self.outputs)
        if losses.needs_all_rows:
            return lambda kept: np.array([loss_of(each.astype(self.outputs.dtype)) for each in kept]) - before
        return lambda kept: kept[:, :, 0] - before


def _effect(donors: Array, squares: Array, by_output: Array, rises: Array | None) -> Effect:
    finite = np.isfinite(squares)
    finite_share = np.count_nonzero(finite) / finite.size
    scale = 1 / finite_share if finite_share else math.nan
    square = _mean(squares if finite_share == 1 else np.where(finite, squares, 0), donors)
    root = math.sqrt(square.value * scale)
    return Effect(
        # The error of a root follows by the delta method.
        shift=Mean(root, square.error * scale / (2 * root) if root else 0.0),
        per_output=tuple(np.sqrt(by_output[0] * scale / squares.size).tolist()),
        loss=None if rises is None else _mean(rises[:-1], donors),
        averaged_loss=None if rises is None else _mean(np.broadcast_to(rises[-1], donors.shape), donors),
        finite_share=finite_share,
        directions=directions(*by_output[1:]),
    )


def _mean(changes: Array, donors: Array) -> Mean:
    """Returns the mean change, with the error of a mean over pairs that share rows (a U-statistic).

    A row's influence holds the changes that it takes part in, by taking a value and by giving one. So every
    change is counted twice, and its own variance once too often.
    """
    repeats, count = changes.shape
    mean = float(changes.sum()) / changes.size
    # Products of centred values are quicker than `var`, and this runs for every feature.
    centred = (changes - mean).ravel()
    taken = centred.reshape(repeats, count).sum(axis=0)
    influence = (taken + np.bincount(donors.ravel(), centred, count)) / repeats
    variance, surplus = (
        float(influence @ influence) / count,
        float(centred @ centred) / changes.size / repeats,
    )
    # The surplus is at most about half, and more than that is noise in these few sums.
    return Mean(mean, math.sqrt(max(variance - surplus, variance / 2) / (count - 1)))
