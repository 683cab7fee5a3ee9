"""Shuffles features and sums up the effects, for any kind of model.

The rows are put in a random order once. Shuffle number k then gives each row the value of the row k
places on, within its block: no row keeps its own, and all shuffles of a feature are one batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import row_means
from tb_featimp.attribution.measurement.objective import Objective

Names: TypeAlias = tuple[str, ...]
Shuffle: TypeAlias = Callable[[Names, Array], Array]
"""The outputs of several copies of a batch, whose named features come from the given places in it."""


class Subject(Protocol):
    """A model together with rows to run it on."""

    @property
    def block_rows(self) -> int: ...

    def outputs(self, rows: Array) -> Array:
        """Raw, as [rows, values]."""

    def batch(self, rows: Array) -> Shuffle: ...

    def map(self, work: Callable[[Array], Array], blocks: Sequence[Array]) -> list[Array]:
        """In threads, if the model can be run so."""


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error, from the choice of rows and of shuffles."""


@dataclass(frozen=True)
class Effect:
    shift: Estimate
    loss: Estimate | None


@dataclass(frozen=True)
class Trial:
    """Rows in the order that they are shuffled in, with their outputs and targets."""

    subject: Subject
    rows: Array
    outputs: Array
    objective: Objective | None
    targets: Sequence[Array]
    repeats: int

    def effects(self, sets: Sequence[Names]) -> list[Effect]:
        count = len(self.rows)
        size = max(self.subject.block_rows // self.repeats, 2 * self.repeats + 2)
        blocks = np.array_split(np.arange(count), math.ceil(count / size))
        sums = np.sum(self.subject.map(lambda block: self._sums(block, sets), blocks), axis=0)
        return [
            Effect(_root(_estimate(shift, count)), _estimate(loss, count) if self.objective else None)
            for shift, loss in sums
        ]

    def _sums(self, block: Array, sets: Sequence[Names]) -> Array:
        size = len(block)
        steps = 1 + np.arange(self.repeats)[:, None] % (size - 1)
        donors = ((np.arange(size) + steps) % size).ravel()
        places = np.tile(block, self.repeats)
        before, targets = self.outputs[places], [target[places] for target in self.targets]
        shuffle, sums = self.subject.batch(self.rows[block]), np.zeros((len(sets), 2, 2))
        with np.errstate(all="ignore"):
            loss_before = self.objective.losses(before, targets) if self.objective else 0
            for i, names in enumerate(sets):
                after = shuffle(names, donors)
                sums[i, 0] = _influence(row_means(np.square(after - before)), donors, size)
                if self.objective:
                    sums[i, 1] = _influence(self.objective.losses(after, targets) - loss_before, donors, size)
        return sums


def _influence(changes: Array, donors: Array, size: int) -> tuple[float, float]:
    """Sum and sum of squares of what each row adds, both by taking a value and by giving one."""
    repeats = len(changes) // size
    each = (changes.reshape(repeats, size).sum(axis=0) + np.bincount(donors, changes, size)) / repeats
    return float(each.sum()), float(each @ each)


def _estimate(sums: Array, count: int) -> Estimate:
    mean, mean_square = (sums / count).tolist()
    return Estimate(mean / 2, math.sqrt(max(mean_square - mean * mean, 0) / (count - 1)))


def _root(square: Estimate) -> Estimate:
    root = math.sqrt(square.value)
    return Estimate(root, square.error / (2 * root) if root else 0.0)
