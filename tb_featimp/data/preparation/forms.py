"""Tells how far the user's rows are prepared already, and keeps only the steps that they still need."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.preparation.cells import Cells
from tb_featimp.importers.preprocessors.columns import Categories, Column, ColumnKey, Preparation, Spread
from tb_featimp.importers.preprocessors.splice import Placement
from tb_featimp.results.measurement import RowForm

_LIKELIER = 0.1  # The mean log ratio of densities from which rows count as raw. Closer, the two are alike.
_PLAUSIBLE = -3.0  # The mean log density, in units of the spread, of values about two widths off centre.
_NUDGE = 1e-4  # A relative step for a scaler's slope: small, yet well above rounding.


@dataclass
class AdaptedPlacement:
    """What one placement becomes for some rows."""

    placement: Placement
    name: RowForm | None = None
    """None where raw and prepared rows are the same."""
    reason: str = ""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The dummies that the rows hold as columns, by the names that the model itself gives them."""


class PlacementMatcher:
    """Holds one placement against a table. `spare` are the columns that nothing else takes."""

    def __init__(
        self, placement: Placement, cells: Cells, spare: Sequence[str], own_names: Sequence[str]
    ) -> None:
        self._placement, self._cells, self._spare, self._own_names = placement, cells, spare, own_names
        self._columns, self._sources = placement.preparation.columns, placement.preparation.sources

    def form(self, stated: RowForm | None) -> AdaptedPlacement:
        has_steps = any(column.steps or column.categories or column.unknown_step for column in self._columns)
        if not has_steps and self._placement.preparation.keeps_columns:
            return replace(self._given(scaled=False) or AdaptedPlacement(self._placement), name=None)
        raw, prepared = self._given(scaled=False), self._given(scaled=True)
        if stated or not (raw and prepared):
            chosen = {"raw": raw, "prepared": prepared}[stated] if stated else raw or prepared
            return chosen or AdaptedPlacement(self._placement, "raw")
        if not any(column.is_scaled or column.unknown_step for column in self._numbers(raw)):
            return replace(raw, name=None) if not raw.groups else prepared
        as_raw, as_prepared = self._fit(raw), self._fit(prepared)
        if any(column.unknown_step for column in self._columns):
            if as_prepared is not None and as_prepared > _PLAUSIBLE:
                return replace(prepared, reason="their values fit what the model was trained on")
            return raw
        if as_raw is None or as_prepared is None:
            return raw if self._has_words(raw) else replace(prepared, reason="their values cannot tell")
        if as_raw - as_prepared > _LIKELIER * (-1 if self._has_words(raw) else 1):
            return replace(raw, reason="their values fit those that the scaler met")
        is_clear = as_prepared - as_raw > _LIKELIER
        return replace(prepared, reason="their values are scaled" if is_clear else "their values cannot tell")

    def _given(self, scaled: bool) -> AdaptedPlacement | None:
        """Returns the form if the rows are scaled already, or are not. None where the columns rule it out."""
        name: RowForm = "prepared" if scaled else "raw"
        if by_name := self._by_name(scaled):
            return replace(by_name, name=name)
        width, keeps = self._cells.width(self._spare), self._placement.preparation.keeps_columns
        is_matrix = width == len(self._columns) and not self._cells.has_words(self._spare)
        is_matrix &= scaled or not self._is_reordered
        if is_matrix and self._in_their_places([column.name for column in self._columns]):
            return replace(self._ungrouped(scaled, dict(enumerate(range(width))), in_order=True), name=name)
        if width == len(self._sources) and not scaled and self._in_their_places(self._sources):
            preparation = self._placement.preparation
            if preparation.is_named and len(self._spare) == width and (keeps or self._cells.are_named):
                preparation = preparation.named(self._spare)
            return AdaptedPlacement(replace(self._placement, preparation=preparation, in_order=True), name)
        return None

    def _by_name(self, scaled: bool) -> AdaptedPlacement | None:
        held: dict[int, ColumnKey] = {}
        for place, column in enumerate(self._columns):
            source = self._cells.find(column.source)
            if column.categories and source and self._holds_words(column, source, scaled):
                continue
            own = self._cells.find_made(column.name) or (source if column.name == column.source else None)
            is_raw = not scaled and not column.categories and source
            if not (found := source if is_raw else own):
                return None
            if not is_raw:
                held[place] = found
        return self._ungrouped(scaled, held, in_order=False)

    def _holds_words(self, column: Column, source: str, scaled: bool) -> bool:
        """Says whether a table's column holds the categories themselves, and not an encoder's codes."""
        assert column.categories
        if column.name != column.source or (numbers := self._cells.numbers(source)) is None:
            return True
        known = np.isin(numbers, [w for w in column.categories.words if isinstance(w, int)]) | np.isnan(
            numbers
        )
        codes = column.scale(column.code_table()) if scaled else column.code_table()
        return bool(known.mean() >= np.isin(numbers.round(3), codes.round(3)).mean() and known.any())

    def _ungrouped(self, scaled: bool, held: dict[int, ColumnKey], in_order: bool) -> AdaptedPlacement:
        """Returns the form for rows that hold some columns as numbers already.

        `held` has those columns by place, each with its source.
        """
        columns, groups = list(self._named_dropped()), defaultdict(list)
        for place, source in held.items():
            column = columns[place]
            if column.categories:
                groups[str(column.source)].append(self._own_names[place])
            plain = Column.of(source)
            kept = replace(plain, steps=column.steps, unknown_step=column.unknown_step)
            columns[place] = replace(plain if scaled else kept, spread=column.spread)
        if in_order and not self._cells.are_named and all(column.name for column in self._columns):
            columns = [replace(c, source=own.name) for c, own in zip(columns, self._columns, strict=True)]
        sources = tuple(dict.fromkeys(c.source for c in columns if c.source is not None))
        placement = replace(
            self._placement, preparation=Preparation(sources, tuple(columns)), in_order=in_order
        )
        return AdaptedPlacement(
            placement, groups={name: tuple(own) for name, own in groups.items() if len(own) > 1}
        )

    def _named_dropped(self) -> list[Column]:
        """Gives a dropped category the commonest word of the rows that no dummy stands for."""
        named: dict[Categories | None, Categories] = {}
        for column in self._columns:
            known, source = column.categories, self._cells.find(column.source)
            if known and known.lacks_first and known not in named and source:
                others = self._cells.words_outside(source, known.words)
                named[known] = replace(known, words=(others[0], *known.words[1:])) if others else known
        return [
            replace(column, categories=named.get(column.categories, column.categories))
            for column in self._columns
        ]

    def _in_their_places(self, names: Sequence[ColumnKey | None]) -> bool:
        """Returns whether columns can be taken in order: none that the table names may stand elsewhere."""
        found = [self._cells.find_made(name) if isinstance(name, str) else None for name in names]
        return all(own is None or self._spare[place : place + 1] == [own] for place, own in enumerate(found))

    @cached_property
    def _is_reordered(self) -> bool:
        """Says whether unscaled rows would come in another order than the matrix has."""
        numbers = [column.source for column in self._columns]
        return len(self._sources) == len(numbers) and list(self._sources) != numbers

    def _fit(self, form: AdaptedPlacement) -> float | None:
        """Returns the mean log density of the rows' numbers, if they are in this form."""
        places = {source: place for place, source in enumerate(form.placement.preparation.sources)}
        densities = []
        for column in self._numbers(form):
            if column.spread and column.spread.width > 0 and column.source is not None:
                values = (
                    self._cells.numbers_at(self._spare, places[column.source])
                    if form.placement.in_order
                    else self._cells.numbers(self._cells.find(column.source) or "")
                )
                if values is not None and np.isfinite(values).any():
                    densities.append(log_density(column, column.spread, values[np.isfinite(values)]))
        return float(np.mean(densities)) if densities else None

    @staticmethod
    def _numbers(form: AdaptedPlacement) -> list[Column]:
        return [column for column in form.placement.preparation.columns if not column.categories]

    @staticmethod
    def _has_words(form: AdaptedPlacement) -> bool:
        return any(column.categories for column in form.placement.preparation.columns)


def log_density(column: Column, spread: Spread, values: Array) -> float:
    """Takes the results of the steps to follow a Student's t, whose tails forgive a skewed column."""
    results = column.scale(values)
    nudges = _NUDGE * (np.abs(values) + _NUDGE)
    with np.errstate(all="ignore"):
        # Clipping and imputing leave no slope, so the column's usual one stands for all.
        slope = np.nanmax(
            np.append(np.quantile(np.abs(column.scale(values + nudges) - results) / nudges, 0.5), 1e-30)
        )
        logs = np.log(slope / spread.width) - 2 * np.log1p(
            np.square((results - spread.centre) / spread.width) / 3
        )
    return float(np.nan_to_num(logs, nan=-50, neginf=-50).mean())
