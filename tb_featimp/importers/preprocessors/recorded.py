"""Carries a recording's distributions back through a preprocessor, to the raw columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tb_featimp.importers.preprocessors.columns import Categories, Column
from tb_featimp.network.ops import Marginal

_MAGNITUDES = np.logspace(-8, 14, 2201)  # Fine enough to undo a logarithm within the tolerance.
_GRID = np.concatenate([-_MAGNITUDES[::-1], [0], _MAGNITUDES])
_TOLERANCE = 1e-3  # Allows for the rounding of recorded values, and for interpolation.


def raw_distribution(uses: Sequence[tuple[Marginal, Column]]) -> tuple[Marginal, ...]:
    """Returns the distribution of the raw column that some columns are made of, if that can be told."""
    numbers = [(own, column) for own, column in uses if not column.categories]
    if numbers:
        return _of_number(*numbers[0])
    categories = uses[0][1].categories
    varying = [(own, column) for own, column in uses if len(set(own.values)) > 1] or uses[:1]
    is_one_run = all(own.follows and own.counts == varying[0][0].counts for own, _ in varying[1:])
    return _of_category(varying, uses, categories) if categories and is_one_run else ()


def _of_number(own: Marginal, column: Column) -> tuple[Marginal, ...]:
    if not column.steps:
        return (own,)
    wanted, results = np.array(own.values, np.float64), column.scale(_GRID)
    order = np.argsort(results[finite := np.isfinite(results)], kind="stable")
    raw = np.interp(wanted, results[finite][order], _GRID[finite][order]) if finite.any() else wanted
    if not np.allclose(column.scale(raw), wanted, _TOLERANCE, _TOLERANCE, equal_nan=True):
        return ()
    return (replace(own, values=tuple(None if np.isnan(value) else value for value in raw.tolist())),)


def _of_category(
    varying: Sequence[tuple[Marginal, Column]],
    uses: Sequence[tuple[Marginal, Column]],
    categories: Categories,
) -> tuple[Marginal, ...]:
    """Finds the word whose codes are each recorded combination of values."""
    lead = varying[0][0]
    table = np.column_stack([column.scale(column.code_table())[:-1] for _, column in uses])
    recorded = np.column_stack(
        [np.resize(np.array(own.values, np.float64), len(lead.counts)) for own, _ in uses]
    )
    words = []
    for codes in recorded:
        matching = np.flatnonzero(np.isclose(table, codes, _TOLERANCE, _TOLERANCE).all(axis=1))
        if not len(matching):
            return ()
        words.append(categories.words[matching[0]])
    return (replace(lead, values=tuple(words), follows=False),)
