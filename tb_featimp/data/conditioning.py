"""Says how to shuffle a column so that it still fits the other columns of its row.

Rows go into small cells that share the column's tied categories and its value as the other numbers predict
it. A category is then swapped within its cell. A measured amount takes only its donor's departure from the
prediction, since in a distribution's tails even the nearest rows are far apart.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.association import Columns
from tb_featimp.runtime.rows import Location, Rows

_CELL_ROWS = 8  # Few enough to be alike, and enough for the usual shuffles to differ.
_LEAST_EXPLAINED = 0.25  # Below this share of the variance, the plain shuffle is within a sixth of this one.
_MOST_PREDICTORS = 8  # Bounds the cost; further columns seldom add to a prediction.
_CHANCE_GAIN = 16.0  # As rows times the share explained: four standard errors, as many columns are tried.
_FEWEST_AMOUNTS = 20  # A column with fewer different values holds levels, with nothing between them.


@dataclass(frozen=True, eq=False)
class Conditioning:
    given: tuple[str, ...]
    """The columns that are held fixed."""
    locations: tuple[Location, ...]
    cells: Array
    """A number for each row. Values are exchanged only between rows that have the same."""
    predicted: Array | None = None
    """What the other columns predict for the one location, if that holds an amount."""

    def replacements(self, rows: Rows, takers: Array, givers: Array) -> dict[Location, Array]:
        """Returns what some rows hold once each has taken the feature from another."""
        found = {at: at.read(rows.values[at.node][givers]) for at in self.locations}
        if self.predicted is None:
            return found
        [(at, values)] = found.items()
        seen, steps = at.read(rows.values[at.node]), self.predicted[takers] - self.predicted[givers]
        moved = np.clip(values + steps.reshape(values.shape), seen.min(), seen.max())
        return {at: moved.astype(values.dtype)}


def conditionings(
    rows: Rows, columns: Columns, partners: Mapping[str, Collection[str]]
) -> dict[str, Conditioning]:
    """Returns one for each column that the others say much about."""
    found = {}
    for name in (*columns.numbers, *columns.kinds):
        locations = rows.features.get(name, ())
        if not locations or any(at.node not in rows.values for at in locations):
            continue
        kinds = [other for other in partners[name] if other in columns.kinds]
        numbers = [other for other in partners[name] if other in columns.numbers]
        if name in columns.numbers:
            numbers = _predictors(name, numbers, columns)
        if kinds or numbers:
            found[name] = _conditioning(name, kinds, numbers, columns, rows)
    return found


def _conditioning(
    name: str, kinds: Sequence[str], numbers: Sequence[str], columns: Columns, rows: Rows
) -> Conditioning:
    strata = np.zeros(len(rows), np.int64)
    for other in kinds:
        strata = np.unique(strata * len(rows) + columns.kinds[other], return_inverse=True)[1]
    others = np.array([columns.numbers[other] for other in numbers]).reshape(-1, len(rows)).T
    amounts = _amounts(rows, name) if name in columns.numbers else None
    if name in columns.numbers:
        keys = _fitted(columns.numbers[name] if amounts is None else amounts, others, strata)
    else:
        keys = _best_separating(others, columns.kinds[name])
    return Conditioning(
        tuple(sorted([*kinds, *numbers])),
        rows.features[name],
        _cells(strata, keys),
        None if amounts is None else keys,
    )


def _predictors(name: str, tied: Sequence[str], columns: Columns) -> list[str]:
    """Returns the numbers that predict one, by forward selection, and none if all say little."""
    names, correlations = list(columns.numbers), columns.correlations
    own, chosen = names.index(name), list[str]()
    # With each choice, every column is reduced to the part that the chosen ones leave unexplained.
    shared, left, factors = correlations[own].copy(), np.ones(len(names)), np.empty((0, len(names)))
    for _ in range(_MOST_PREDICTORS):
        gains = np.where(left > 1e-6, shared**2 / np.maximum(left, 1e-6), 0)
        gains[own] = 0
        best = int(gains.argmax())
        if left[own] < 1e-9 or gains[best] * columns.rows_compared < _CHANCE_GAIN * left[own]:
            break
        factor = (correlations[best] - factors[:, best] @ factors) / np.sqrt(left[best])
        shared, left, factors = shared - factor[own] * factor, left - factor**2, np.vstack([factors, factor])
        chosen.append(names[best])
    if not tied and 1 - left[own] < _LEAST_EXPLAINED:
        return []
    return list(dict.fromkeys([*chosen, *tied]))[:_MOST_PREDICTORS]


def _amounts(rows: Rows, name: str) -> Array | None:
    """Returns a feature as the rows hold it, if that is one finite number that can take any value."""
    at, *others = rows.features[name]
    values = at.read(rows.values[at.node])
    if others or values.dtype.kind != "f" or values.size != len(rows) or not np.isfinite(values).all():
        return None
    return values.ravel().astype(np.float64) if len(np.unique(values)) >= _FEWEST_AMOUNTS else None


def _fitted(values: Array, others: Array, strata: Array) -> Array:
    """Returns the least-squares prediction from other columns, with an intercept for each stratum."""
    means = _means(values, strata)
    centred = np.array([column - _means(column, strata) for column in others.T]).reshape(-1, len(values)).T
    centred /= np.maximum(others.std(axis=0), 1e-300)
    return np.asarray(means + centred @ np.linalg.lstsq(centred, values - means, rcond=1e-6)[0])


def _best_separating(others: Array, codes: Array) -> Array:
    """Returns the column that tells the categories apart best, or zeros if there is none."""
    columns = list(others.T) or [np.zeros(len(codes))]
    shares = [_means(column, codes).var() / max(column.var(), 1e-300) for column in columns]
    return np.asarray(columns[int(np.argmax(shares))])


def _means(values: Array, codes: Array) -> Array:
    return np.asarray((np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes])


def _cells(strata: Array, keys: Array) -> Array:
    """Cuts each stratum, in the order of the keys, into cells of about `_CELL_ROWS` rows."""
    # Equal keys go in random order, since the file's own order may follow the label.
    order = np.lexsort((np.random.default_rng(0).random(len(keys)), keys, strata))
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    start, size = np.repeat(starts, sizes), np.repeat(sizes, sizes)
    cells = np.empty(len(keys), np.int64)
    cells[order] = start + (np.arange(len(keys)) - start) * np.maximum(size // _CELL_ROWS, 1) // size
    return cells
