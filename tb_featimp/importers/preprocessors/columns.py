"""What a preprocessor does, column by column and in no library's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network import ops
from tb_featimp.network.ops.base import NO_WEIGHTS

ColumnKey: TypeAlias = str | int
"""A column of the user's table: its name or, where no file names it, its position."""
OTHER = -1
"""Among a column's codes, this stands for every word that is not a category."""
_ROUNDING = 2e-3  # Covers float32 sums, and a variance that was divided by n - 1 for 500 rows or more.


class Step(NamedTuple):
    """An operation on one number."""

    op: ops.Op
    operands: tuple[float, ...] = ()
    """Its inputs after the first."""


class Spread(NamedTuple):
    """Where a column's values lay in training."""

    kind: Literal["moments", "quartiles", "bounds"]
    centre: float
    width: float
    """The standard deviation, the distance between the quartiles, or half that between the bounds."""


STANDARDISED = Spread("moments", 0, 1)


@dataclass(frozen=True, eq=False)
class Categories:
    """The values that an encoder knows. The columns that it makes of one raw column share this object."""

    words: tuple[ops.Word, ...]
    default: ops.Word | None = None
    """What a missing value counts as."""
    lacks_first: bool = False
    """True where the first word only stands in for a dropped category whose name no file holds."""


@dataclass(frozen=True)
class Column:
    """One column of the matrix that a network takes, and how it is made from one raw column."""

    source: ColumnKey | None
    """None where a step mixed several raw columns."""
    name: str | None = None
    """As the matrix has it, such as "Home_rent"."""
    categories: Categories | None = None
    codes: Mapping[int, float] = field(default_factory=dict)
    """The number for each category, by its place or `OTHER`. Those left out give 0."""
    steps: tuple[Step, ...] = ()
    """What is then done to that number, or to the raw one."""
    spread: Spread | None = None
    """After the steps."""
    share: float | None = None
    """Where a scaler shows that it met only 0 and 1: how often it met 1, or NaN if it does not say."""
    unknown_step: str | None = None
    """The name of a step that cannot be repeated. Such a column has no others."""

    @classmethod
    def of(cls, source: ColumnKey) -> "Column":
        """Returns a raw column that nothing has been done to."""
        return cls(source, source if isinstance(source, str) else None)

    @property
    def is_scaled(self) -> bool:
        return any(not isinstance(step.op, ops.Impute) for step in self.steps)

    def then(self, *steps: Step, spread: Spread | None = None, share: float | None = None) -> "Column":
        """Returns the column after more steps. `share` is what the first of them met."""
        if self.unknown_step:
            return replace(self, spread=spread)
        share = self.share if self.is_scaled else share
        return replace(self, steps=(*self.steps, *steps), spread=spread, share=share)

    def standardised(self, mean: float, variance: float) -> "Column":
        """Returns the column less its mean, over its deviation. One that never varied is divided by 1."""
        is_flag = abs(variance - mean * (1 - mean)) <= _ROUNDING * variance
        step = Step(ops.Standardize(epsilon=float(variance == 0)), (mean, variance))
        return self.then(step, spread=STANDARDISED if variance else None, share=mean if is_flag else None)

    def after_unknown(self, step: str, spread: Spread | None = None) -> "Column":
        """Returns a column that keeps its name through a step that cannot be repeated."""
        source = self.name if self.categories and self.name else None if self.categories else self.source
        return Column(source, self.name, spread=spread, unknown_step=self.unknown_step or step)

    def scale(self, numbers: Array) -> Array:
        """Returns some numbers after the steps."""
        with np.errstate(all="ignore"):
            for op, operands in self.steps:
                numbers = op.run([numbers, *(np.array([value]) for value in operands)], NO_WEIGHTS)
        return numbers

    def code_table(self) -> Array:
        """Returns the number for each category, and last that for other words, before the steps."""
        table = np.zeros(len(self.categories.words if self.categories else ()) + 1)
        table[list(self.codes)] = list(self.codes.values())
        return table

    def content(self) -> tuple[object, ...]:
        """Returns what is equal for two columns that are made alike."""
        words = self.categories and (self.categories.words, self.categories.default)
        return self.source, words, repr((self.codes, self.steps)), self.unknown_step


@dataclass(frozen=True)
class Preparation:
    """How a table becomes a matrix."""

    sources: tuple[ColumnKey, ...]
    """The table's columns in order, with any that are dropped."""
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, sources: Sequence[ColumnKey]) -> "Preparation":
        """Returns the preparation that leaves these columns as they are."""
        return cls(tuple(sources), tuple(map(Column.of, sources)))

    @property
    def is_named(self) -> bool:
        return all(isinstance(source, str) for source in self.sources)

    @property
    def keeps_columns(self) -> bool:
        """Says whether each raw column becomes one column, in the same place."""
        return self.sources == tuple(column.source for column in self.columns)

    def named(self, names: Sequence[str]) -> "Preparation":
        """Returns this with other names for the raw columns."""
        renamed: dict[ColumnKey | None, str] = dict(zip(self.sources, names, strict=True))

        def rename(column: Column) -> Column:
            name = renamed.get(column.source)
            is_dummy = column.categories and list(column.codes.values()) == [1.0] and not self.keeps_columns
            word = (
                column.categories.words[next(iter(column.codes))] if column.categories and is_dummy else None
            )
            return replace(column, source=name, name=name if word is None else f"{name}_{word}")

        return Preparation(tuple(names), tuple(map(rename, self.columns)))

    def after(self, earlier: "Preparation") -> "Preparation | None":
        """Returns both in turn, or None unless this one takes by name every column that `earlier` makes."""
        made = {column.name: column for column in earlier.columns}
        if not made or not made.keys() <= set(self.sources):
            return None
        columns = []
        for column in self.columns:
            before = made.get(column.source) if isinstance(column.source, str) else None
            if before and column.categories and (before.categories or before.is_scaled):
                return None
            columns.append(_joined(before, column) if before else column)
        sources = (
            raw for source in self.sources for raw in (earlier.sources if source in made else [source])
        )
        return Preparation(tuple(dict.fromkeys(sources)), tuple(columns))


def _joined(before: Column, after: Column) -> Column:
    if after.categories:
        return replace(after, source=before.source)
    if after.unknown_step:
        return before.after_unknown(after.unknown_step, after.spread)
    return before.then(*after.steps, spread=after.spread if after.steps else before.spread, share=after.share)


def bounds(low: float, high: float) -> Spread:
    return Spread("bounds", (low + high) / 2, (high - low) / 2)
