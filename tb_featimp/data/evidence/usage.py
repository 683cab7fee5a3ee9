"""Which rows of a table training looked up, and how often."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.network.description import Part
from tb_featimp.results.categories import Category, RowState
from tb_featimp.results.importance import Trust

_RARE_SHARE = 0.01  # A category more common than this is in most batches, whatever the others are.
_RARE_AGAINST_TYPICAL = 0.1  # Keeps a large table of evenly used ids from being rare throughout.


@dataclass(frozen=True)
class Basis:
    """What a figure rests on."""

    text: str
    trust: Trust
    counts: bool = True
    """False where frequencies are good enough to draw rows by, but not to be shown for a single row."""
    is_rough: bool = False
    """True where a number's size may be off by several times, so that it cannot tell scalers apart."""


@dataclass(frozen=True, eq=False)
class RowUsage:
    """Rows count from the start of the part's own block."""

    seen: int | None
    """How many rows training looked up; None where the files show only some of them."""
    rows: Array
    """Rows known to have been looked up, ascending."""
    frequency: Array
    """Each one's estimated share of the lookups."""
    complete: bool
    """False where `rows` is a sample, which holds every frequent row and some of the others."""
    basis: Basis = Basis("frequencies as given", "high")
    least_weight: float = 0.0
    """In a sample, a row less frequent than this also stands for others that were left out."""

    @cached_property
    def weights(self) -> Array:
        """Returns the share of all lookups that each of `rows` stands for; sums to 1."""
        weights = np.maximum(self.frequency, self.least_weight).astype(np.float64)
        return np.asarray(weights / weights.sum())

    @cached_property
    def rare_below(self) -> float:
        """Returns the frequency under which a row is rare: far below that of a typical lookup."""
        if not len(self.rows) or not self.basis.counts:
            return 0.0
        order = np.argsort(self.frequency)
        typical = self.frequency[order[np.searchsorted(np.cumsum(self.weights[order]), 0.5)]]
        return min(_RARE_SHARE, _RARE_AGAINST_TYPICAL * float(typical))

    def frequency_of(self, rows: Array) -> Array:
        """Returns rows' frequencies: zero for one never looked up, and NaN where that is not known."""
        found = np.full(len(rows), 0.0 if self.complete and self.seen is not None else np.nan)
        if len(self.rows):
            places = np.minimum(np.searchsorted(self.rows, rows), len(self.rows) - 1)
            listed = self.rows[places] == rows
            found[listed] = self.frequency[places[listed]]
        return found

    def draw(self, categories: int, most: int) -> tuple[Array, Array]:
        """Returns at most `most` rows that represent the lookups, and the share that each stands for."""
        if 0 < len(self.rows) <= most:
            return self.rows, self.weights
        shares = (np.arange(min(most, categories)) + 0.5) / min(most, categories)
        if len(self.rows):
            drawn = self.rows[np.searchsorted(np.cumsum(self.weights), shares)]
        else:
            drawn = (shares * categories).astype(np.int64)
        rows, counts = np.unique(drawn, return_counts=True)
        return rows, counts / len(drawn)

    def category(
        self, row: int, part: Part, *, effect: float | None = None, norm: float | None = None
    ) -> Category:
        frequency = finite_or_none(self.frequency_of(np.array([row]))[0])
        shown = frequency if self.basis.counts or frequency == 0 else None
        return Category(row, part.labels.get(row), self._state(frequency), effect, shown, norm)

    def _state(self, frequency: float | None) -> RowState:
        if frequency is None:
            return "unknown"
        return "untrained" if frequency == 0 else "rare" if frequency < self.rare_below else "trained"


NO_USAGE = RowUsage(
    None,
    np.empty(0, np.int64),
    np.empty(0),
    False,
    Basis("categories assumed equally frequent", "low", counts=False),
)
"""Stands in where the files say nothing: every row's state is unknown."""
