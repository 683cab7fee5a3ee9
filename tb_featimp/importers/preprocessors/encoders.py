"""scikit-learn's steps that turn categories into numbers."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tb_featimp.importers.preprocessors.columns import OTHER, Categories, Column
from tb_featimp.importers.preprocessors.fitted import Fitted
from tb_featimp.importers.preprocessors.scalers import ScalerRule
from tb_featimp.importers.preprocessors.values import is_missing, is_number
from tb_featimp.network import ops


def categories_of(values: Sequence[Any], filled: Any = None) -> Categories:
    """Returns an encoder's values as words. `filled` is what an imputer put in place of a missing one."""
    known = [value for value in values if not is_missing(value)]
    is_whole = all(is_number(v) and not isinstance(v, bool) and float(v).is_integer() for v in known)
    gap: ops.Word = min([0, *map(int, known)]) - 1 if is_whole else ""

    def word(value: Any) -> ops.Word:
        if is_missing(value):
            return gap
        is_integer = is_number(value) and not isinstance(value, bool) and float(value).is_integer()
        return (int(value) if is_whole else str(int(value))) if is_integer else str(value)

    default = word(filled) if filled is not None else gap if len(known) < len(values) else None
    return Categories(tuple(map(word, values)), None if is_whole and isinstance(default, str) else default)


def encoded(
    column: Column, values: Sequence[Any], step: str
) -> Callable[[str | None, Mapping[int, float]], Column]:
    """Returns a function from a name and the codes of the encoder's `values` to a column."""
    if column.unknown_step or column.is_scaled:
        return lambda name, _: Column(name, name, unknown_step=column.unknown_step or step)
    if column.categories is None:
        fills = (step.op.value for step in column.steps if isinstance(step.op, ops.Impute))
        categories = categories_of(values, next(fills, None))
        return lambda name, codes: Column(column.source, name, categories, codes)
    # Its values are an earlier encoder's codes.
    places = {value: place for place, value in enumerate(values)}
    earlier = [places.get(code, OTHER) for code in column.scale(column.code_table()).tolist()]
    keys = [*range(len(earlier) - 1), OTHER]

    def recoded(name: str | None, codes: Mapping[int, float]) -> Column:
        own = {key: codes[place] for key, place in zip(keys, earlier, strict=True) if place in codes}
        return Column(column.source, name, column.categories, own)

    return recoded


def _one_hot(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    count = len(columns)
    dropping = "drop_idx_" if step.get("_drop_idx_after_grouping") is None else "_drop_idx_after_grouping"
    dropped = [None] * count if step.get(dropping) is None else step.items(dropping, count)
    pools_unknown = step.word("handle_unknown") in ("infrequent_if_exist", "warn")
    for column, (values, codes, rare), drop in zip(columns, _categories(step, count), dropped, strict=True):
        places: dict[int, list[int]] = defaultdict(list)
        for place, code in enumerate(codes):
            places[code].append(place)
        if rare is not None and pools_unknown:
            places[rare].append(OTHER)
        make = encoded(column, values, step.name)
        for code in sorted(places.keys() - {drop}):
            word = "infrequent_sklearn" if code == rare else values[places[code][0]]
            yield make(column.name and f"{column.name}_{word}", dict.fromkeys(places[code], 1.0))


def _ordinal(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    other, gap = (step.number(name, math.nan) for name in ("unknown_value", "encoded_missing_value"))
    for column, (values, codes, _) in zip(columns, _categories(step, len(columns)), strict=True):
        numbers = {place: float(code) for place, code in enumerate(codes)} | {OTHER: other}
        numbers |= {place: gap for place, value in enumerate(values) if _is_nan(value)}
        yield encoded(column, values, step.name)(column.name, numbers)


def label_encoded(source: str | int, values: Sequence[Any], first: int = 0) -> Column:
    """Returns a column that holds each value's place among `values`, counted from `first`."""
    codes = {place: float(first + place) for place in range(len(values))} | {OTHER: math.nan}
    return replace(Column.of(source), categories=categories_of(values), codes=codes)


def _categories(step: Fitted, count: int) -> Iterator[tuple[list[Any], list[int], int | None]]:
    """Yields each column's values, the code of each, and the code that its infrequent ones share."""
    pooled = step.lists("_default_to_infrequent_mappings", count)
    for values, codes in zip(step.lists("categories_", count, required=True), pooled, strict=True):
        assert values
        if not codes:
            yield values, list(range(len(values))), None
        elif len(codes) <= len(values) and all(
            type(code) is int and 0 <= code < len(values) for code in codes
        ):
            yield values, codes, max(codes)
        else:
            raise step.malformed("_default_to_infrequent_mappings")


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


ENCODERS: Mapping[str, ScalerRule] = {"OneHotEncoder": _one_hot, "OrdinalEncoder": _ordinal}
