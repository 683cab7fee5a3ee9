"""Finds columns that carry the same information, and columns that carry none."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np

from tb_featimp.arrays import Array

STRONG = 0.8  # From here on, one column explains about two thirds of the other's variance.
_ROWS_COMPARED = 2000  # Enough to tell a strong correlation to within 0.01.
_LEAST_ROWS = 30  # With fewer, unrelated columns pass that bar by chance.


def is_constant(values: Array) -> bool:
    return bool(((values == values[:1]) | ((values != values) & (values[:1] != values[:1]))).all())


def partners(columns: Mapping[str, Array], categorical: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Returns for each column those strongly tied to it, among columns of one value per row.

    The measure is Pearson's or Spearman's correlation for two numbers, the correlation ratio for a number and
    a category, and Cramér's V for two categories; the last two are corrected for chance.
    """
    numbers, kinds = {}, {}
    for name, values in columns.items():
        some = values[:: 1 + len(values) // _ROWS_COMPARED]
        if some.size != len(some) or len(some) < _LEAST_ROWS or is_constant(some):
            continue
        if name not in categorical and some.dtype != object:
            column = some.ravel().astype(np.float64)
            known = np.isfinite(column)
            numbers[name] = np.where(known, column, column[known].mean())
        elif (codes := _codes(some)).max() < len(some) // 2:
            kinds[name] = codes
    found: dict[str, list[str]] = {name: [] for name in columns}
    for a, b in _tied_pairs(numbers, kinds):
        found[a].append(b)
        found[b].append(a)
    return {name: tuple(sorted(others)) for name, others in found.items()}


def clusters(ties: Iterable[Collection[str]]) -> list[tuple[str, ...]]:
    """Returns the sets of columns that chains of ties join."""
    found: list[set[str]] = []
    for tie in ties:
        joined = [cluster for cluster in found if cluster.intersection(tie)]
        found = [cluster for cluster in found if cluster not in joined] + [set(tie).union(*joined)]
    return sorted(tuple(sorted(cluster)) for cluster in found if len(cluster) > 1)


def _tied_pairs(numbers: Mapping[str, Array], kinds: Mapping[str, Array]) -> Iterator[tuple[str, str]]:
    for a, b in combinations(kinds, 2):
        if _cramers_v(kinds[a], kinds[b]) >= STRONG:
            yield a, b
    if not numbers:
        return
    names, values = list(numbers), _standardised(np.array(list(numbers.values())))
    ranks = _standardised(np.array([_ranks(column) for column in numbers.values()]))
    strength = np.maximum(np.abs(values @ values.T), np.abs(ranks @ ranks.T))
    yield from ((names[i], names[j]) for i, j in np.argwhere(np.triu(strength >= STRONG, 1)))
    for name, codes in kinds.items():
        counts = np.bincount(codes)
        for other, column in zip(names, values, strict=True):
            unexplained = 1 - (np.bincount(codes, column) ** 2 / counts).sum()
            if 1 - unexplained * (len(codes) - 1) / (len(codes) - len(counts)) >= STRONG**2:
                yield name, other


def _codes(values: Array) -> Array:
    words = values.ravel().tolist()
    codes = {word: code for code, word in enumerate(dict.fromkeys(words))}
    return np.fromiter(map(codes.__getitem__, words), np.int64)


def _ranks(column: Array) -> Array:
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
