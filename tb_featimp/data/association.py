"""Finds columns that carry the same information, and columns that carry none."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import combinations

import numpy as np

from tb_featimp.arrays import Array

STRONG = 0.8  # From here on, one column explains about two thirds of the other's variance.
_ROWS_COMPARED = 2000  # Enough to tell a strong correlation to within 0.01.
_LEAST_ROWS = 30  # With fewer, unrelated columns pass that bar by chance.


def is_constant(values: Array) -> bool:
    return bool(((values == values[:1]) | ((values != values) & (values[:1] != values[:1]))).all())


class Columns:
    """Those columns that can be compared: they hold one value per row, vary, and are no near-unique ids."""

    def __init__(self, columns: Mapping[str, Array], categorical: Collection[str]) -> None:
        self._names = list(columns)
        count = len(next(iter(columns.values()), ()))
        self._some = slice(None, None, 1 + count // _ROWS_COMPARED)
        self.rows_compared = len(range(count)[self._some])
        self.numbers: dict[str, Array] = {}
        """With the mean in place of a missing value."""
        self.kinds: dict[str, Array] = {}
        """Categories, numbered from 0."""
        for name, values in columns.items():
            some = values[self._some]
            if some.size != len(some) or len(some) < _LEAST_ROWS or is_constant(some):
                continue
            if name not in categorical and some.dtype.kind not in "OSU":
                column = values.ravel().astype(np.float64)
                if (known := np.isfinite(column)).any():
                    self.numbers[name] = np.where(known, column, column[known].mean())
            elif codes(some).max() < len(some) // 2:
                self.kinds[name] = codes(values)

    @cached_property
    def correlations(self) -> Array:
        """Returns Pearson's correlations between the `numbers`."""
        return np.asarray(self._standardised @ self._standardised.T)

    def partners(self) -> dict[str, tuple[str, ...]]:
        """Returns for each column those strongly tied to it.

        The measure is Pearson's or Spearman's correlation for two numbers, the correlation ratio for a number
        and a category, and Cramér's V for two categories; the last two are corrected for chance.
        """
        found: dict[str, list[str]] = {name: [] for name in self._names}
        for a, b in self._tied_pairs():
            found[a].append(b)
            found[b].append(a)
        return {name: tuple(sorted(others)) for name, others in found.items()}

    @cached_property
    def _standardised(self) -> Array:
        return _standardised(np.array([column[self._some] for column in self.numbers.values()]))

    def _tied_pairs(self) -> Iterator[tuple[str, str]]:
        kinds = {name: codes(own[self._some]) for name, own in self.kinds.items()}
        for a, b in combinations(kinds, 2):
            if _cramers_v(kinds[a], kinds[b]) >= STRONG:
                yield a, b
        if not self.numbers:
            return
        names = list(self.numbers)
        ranked = _standardised(np.array([ranks(column[self._some]) for column in self.numbers.values()]))
        strength = np.maximum(np.abs(self.correlations), np.abs(ranked @ ranked.T))
        yield from ((names[i], names[j]) for i, j in np.argwhere(np.triu(strength >= STRONG, 1)))
        for name, own in kinds.items():
            counts = np.bincount(own)
            for other, column in zip(names, self._standardised, strict=True):
                unexplained = 1 - (np.bincount(own, column) ** 2 / counts).sum()
                if 1 - unexplained * (len(own) - 1) / (len(own) - len(counts)) >= STRONG**2:
                    yield name, other


def clusters(ties: Iterable[Collection[str]]) -> list[tuple[str, ...]]:
    """Returns the sets of columns that chains of ties join."""
    found: list[set[str]] = []
    for tie in ties:
        joined = [cluster for cluster in found if cluster.intersection(tie)]
        found = [cluster for cluster in found if cluster not in joined] + [set(tie).union(*joined)]
    return sorted(tuple(sorted(cluster)) for cluster in found if len(cluster) > 1)


def codes(values: Array) -> Array:
    """Numbers the distinct rows from 0."""
    flat = values.reshape(len(values), -1)
    words = flat[:, 0].tolist() if flat.shape[1] == 1 else list(map(tuple, flat.tolist()))
    numbers = {word: code for code, word in enumerate(dict.fromkeys(words))}
    return np.fromiter(map(numbers.__getitem__, words), np.int64)


def ranks(column: Array) -> Array:
    """Returns each value's rank, which equal values share."""
    _, kinds, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[kinds])


def _standardised(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300))


def _cramers_v(a: Array, b: Array) -> float:
    """Computes Cramér's V with Bergsma's correction."""
    count, in_a, in_b = len(a), np.bincount(a), np.bincount(b)
    pairs, together = np.unique(a * len(in_b) + b, return_counts=True)
    phi_squared = (together**2 / (in_a[pairs // len(in_b)] * in_b[pairs % len(in_b)])).sum() - 1
    free = len(in_a) - 1, len(in_b) - 1
    most = min(f - f * f / (count - 1) for f in free)
    return float(np.sqrt(max(phi_squared - free[0] * free[1] / (count - 1), 0) / most))
