"""Summarises rows as one distribution for each value of a row, joined by a Gaussian copula."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import NormalDist

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.simulation.ranges import normal_quantiles
from tb_featimp.network.ops import Marginal

_MOST_CELLS = 2000  # Bounds the file, and the matrix of correlations. An image has more, and gets none.
_MOST_VALUES = 200_000  # In all distributions together: some 2 MB of JSON.
_NUMBER_BINS, _CATEGORY_BINS = 128, 2000  # Close numbers can share a bin with less loss than ids can.
_FACTORS = 48  # The strongest only, so that the record grows with the columns and not with their square.
_TAIL = 3.5  # Bins are even in standard deviations out to here, since a shift's square weighs the tails.
_ROWS_PER_ORDERED_CATEGORY = 10  # With fewer, a category's place in the order would be chance.


@dataclass(frozen=True)
class _Variable:
    """One cell, or a run of dummies, as the place of each row's value in an order."""

    places: Array
    values: Array
    """As [places, cells]."""
    is_nominal: bool


def summarise(columns: Mapping[str, Array], ids: Collection[str]) -> dict[str, tuple[Marginal, ...]]:
    """Returns the distributions of each column's values. `ids` names the columns of categories."""
    flat = {name: values.reshape(len(values), -1) for name, values in columns.items()}
    count = sum(values.shape[1] for values in flat.values())
    if count > _MOST_CELLS:
        return {}
    cells = [(cell, name in ids or cell.dtype == object) for name, own in flat.items() for cell in own.T]
    variables = _in_telling_order(_variables(cells, _MOST_VALUES // count))
    found = (
        Marginal(_plain(values), tuple(np.bincount(variable.places).tolist()), () if at else loadings, at > 0)
        for variable, loadings in zip(variables, _loadings(variables), strict=True)
        for at, values in enumerate(variable.values.T)
    )
    return {name: tuple(islice(found, values.shape[1])) for name, values in flat.items()}


def _variables(cells: Sequence[tuple[Array, bool]], most: int) -> list[_Variable]:
    variables, start = [], 0
    while start < len(cells):
        cell, is_id = cells[start]
        width = 1 if is_id else _dummies([values for values, _ in cells[start:]])
        if width > 1:
            run = np.column_stack([values for values, _ in cells[start : start + width]])
            values, places = np.unique(run, axis=0, return_inverse=True)
            variables.append(_Variable(places.ravel(), values, is_nominal=True))
        else:
            variables.append(_binned(cell, is_id, min(most, _CATEGORY_BINS if is_id else _NUMBER_BINS)))
        start += width
    return variables


def _dummies(cells: Sequence[Array]) -> int:
    """Counts the first cells that take two values each, of which no row has the higher twice."""
    taken = np.zeros(len(cells[0]), bool)
    for count, cell in enumerate(cells):
        if count and cell.dtype != object and (cell == cell[0]).all():
            continue  # The dummy of a rare category may never be set.
        if cell.dtype == object or len(np.unique(cell)) != 2 or (taken & (cell == cell.max())).any():
            return max(count, 1)
        taken |= cell == cell.max()
    return len(cells)


def _binned(cell: Array, is_id: bool, bins: int) -> _Variable:
    """Keeps every value if there are few. Otherwise one stands for each bin: for fractions, its mean."""
    values, places = np.unique(cell, return_inverse=True)
    if len(values) <= bins:
        return _Variable(places, values[:, None], is_id)
    known = cell == cell  # NaN sorts last, and gets a bin of its own.
    even = np.linspace(0, 1, bins) if is_id else [*map(NormalDist().cdf, np.linspace(-_TAIL, _TAIL, bins))]
    cuts = np.unique([0, *np.round(np.multiply(even, known.sum())).astype(int), known.sum(), len(cell)])
    order = np.argsort(places, kind="stable")
    is_whole = is_id or np.array_equal(cell, np.round(cell), equal_nan=cell.dtype.kind == "f")
    pieces = np.split(cell[order], cuts[1:-1])
    typical = np.array([piece[len(piece) // 2] if is_whole else piece.mean() for piece in pieces], cell.dtype)
    values, merged = np.unique(typical, return_inverse=True)
    places[order] = np.repeat(merged, np.diff(cuts))
    return _Variable(places, values[:, None], is_id)


def _scores(variable: _Variable) -> Array:
    """Returns each row's expected standard normal value, given its place."""
    shares = np.bincount(variable.places) / len(variable.places)
    density = np.exp(-np.square(normal_quantiles(np.append(0, np.cumsum(shares)))) / 2) / np.sqrt(2 * np.pi)
    return np.asarray((-np.diff(density) / shares)[variable.places])


def _in_telling_order(variables: list[_Variable]) -> list[_Variable]:
    """Sorts categories along the direction in which the other columns differ most between them."""
    scores = np.column_stack([_scores(variable) for variable in variables])
    ordered = list(variables)
    for i, variable in enumerate(variables):
        counts = np.bincount(variable.places)
        if (
            variable.is_nominal
            and len(variables) > 1
            and 2 < len(counts) <= len(scores) / _ROWS_PER_ORDERED_CATEGORY
        ):
            sums = np.zeros((len(counts), len(variables)))
            np.add.at(sums, variable.places, scores)
            sums[:, i], roots = 0, np.sqrt(counts)
            order = np.argsort(np.linalg.svd(sums / roots[:, None], full_matrices=False)[0][:, 0] / roots)
            ordered[i] = replace(
                variable, places=np.argsort(order)[variable.places], values=variable.values[order]
            )
            scores[:, i] = _scores(ordered[i])
    return ordered


def _loadings(variables: Sequence[_Variable]) -> list[tuple[float, ...]]:
    """Returns the leading factors of the correlations between the normal values behind the variables."""
    scores = np.column_stack([_scores(variable) for variable in variables])
    # A score's variance is also its covariance with that normal value, so this undoes the loss from ties.
    scaled = scores / np.maximum(scores.var(axis=0), 1e-3)
    correlations = np.clip(scaled.T @ scaled / len(scores), -1, 1)
    np.fill_diagonal(correlations, 1)
    sizes, directions = np.linalg.eigh(correlations)
    loadings = (directions * np.sqrt(np.maximum(sizes, 0)))[:, ::-1][:, :_FACTORS]
    loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1)
    return [tuple(row) for row in loadings.round(3).tolist()]


def _plain(values: Array) -> tuple[float | int | str | None, ...]:
    """Returns values as JSON holds them: floats with the digits of float32, and None for one not finite."""
    if values.dtype.kind != "f":
        return tuple(values.tolist())
    return tuple(float(str(value)) if np.isfinite(value) else None for value in values.astype(np.float32))
