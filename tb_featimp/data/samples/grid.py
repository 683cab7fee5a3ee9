"""Picks the values at which a feature's effect is shown. They are values that rows really have."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.fields import scalar
from tb_featimp.data.samples.base import Sample
from tb_featimp.errors import UsageError
from tb_featimp.results.prediction import Scalar
from tb_featimp.runtime.rows import Location

# The share of rows left out at either end. A simulated number's tails are mostly assumed.
_TAILS = {"data": 0.01, "simulated": 0.05}


@dataclass(frozen=True, eq=False)
class Grid:
    """A number's values in rising order, or the most common categories."""

    values: tuple[Scalar, ...]
    shares: Array
    """Of the rows that have each value or, for a number, that are nearest to it within the range."""
    points: dict[Location, Array]
    """What each location of the feature holds at each value."""
    is_number: bool


def grid_of(sample: Sample, name: str, most: int) -> Grid:
    rows = sample.rows
    locations = [at for at in rows.features.get(name, ()) if at.node in rows.values]
    if name not in sample.network.inputs or sample.fields[name].is_list or not locations:
        raise UsageError(f"{name} is not a single value in a row, so it has no axis to draw along.")
    values, donors, counts = (
        _of_number(sample, name, most) if name in sample.numbers else _of_words(sample, name, most)
    )
    if not values:
        raise UsageError(f"These rows have no values of {name}.")
    points = {at: at.read(rows.values[at.node])[donors] for at in locations}
    return Grid(values, counts / len(rows), points, name in sample.numbers)


def _of_number(sample: Sample, name: str, most: int) -> tuple[tuple[Scalar, ...], Array, Array]:
    """Spaces half of the values evenly and half by rank, which suits a skewed column as well."""
    numbers = sample.numbers[name]
    known = np.flatnonzero(np.isfinite(numbers))
    distinct, firsts = np.unique(numbers[known], return_index=True)
    chosen = np.arange(len(distinct))
    if len(distinct) > most:
        tail = _TAILS[sample.source([name]).origin]
        by_rank = np.quantile(numbers[known], np.linspace(tail, 1 - tail, most // 2 + 1), method="nearest")
        even = np.linspace(by_rank[0], by_rank[-1], most // 2 + 1)[1:-1]
        # One that nearly meets a value by rank would add nothing.
        even = even[np.abs(even[:, None] - by_rank).min(axis=1) > (by_rank[-1] - by_rank[0]) / most / 2]
        chosen = np.unique(np.searchsorted(distinct, np.r_[by_rank, even]))
    values, donors = distinct[chosen], known[firsts[chosen]]
    inside = numbers[(numbers >= values.min(initial=np.inf)) & (numbers <= values.max(initial=-np.inf))]
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, inside)
    raw = sample.rows.values[sample.network.inputs[name]].ravel()[donors]
    return tuple(map(scalar, raw)), donors, np.bincount(nearest, minlength=len(values))


def _of_words(sample: Sample, name: str, most: int) -> tuple[tuple[Scalar, ...], Array, Array]:
    rows = sample.rows
    words = sample.values(rows, name)
    if not any(word is not None for word in words):  # Drawn as ids, as a hashed column is.
        at = rows.features[name][0]
        ids = at.read(rows.values[at.node]).reshape(len(rows), -1)[:, 0]
        words = [f"row {each:.0f}" if isinstance(each, int | float) else None for each in ids.tolist()]
    common = Counter(word for word in words if word is not None).most_common(most)
    donors = np.array([words.index(word) for word, _ in common], np.int64)
    return tuple(scalar(word) for word, _ in common), donors, np.array([count for _, count in common])
