"""What is amiss in rows of data, counted so that it can be said once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.tables import Table
from tb_featimp.data.tables.cells import CellError
from tb_featimp.errors import UsageError

FlawKind = Literal[
    "missing",
    "odd",
    "unequal",
    "out_of_range",
    "not_finite",
    "default",
    "empty",
    "unknown",
    "respelled",
    "hashed",
]

_OUTCOMES: dict[FlawKind, str] = {
    "default": "The model's own default stands in.",
    "empty": "The model gets an empty string.",
    "unknown": "The model treats all such words as unknown.",
    "respelled": "The vocabulary's spelling is used.",
    "hashed": "It is hashed as written; if training saw whole numbers, write them without the decimal point.",
}


@dataclass(frozen=True)
class Flaw:
    kind: FlawKind
    subject: str
    complaint: str
    """Of the first such row; it continues a sentence that starts with `subject`."""
    rows: Array
    """A mask."""
    hint: str = ""

    @property
    def is_fatal(self) -> bool:
        """Says whether the model cannot answer for these rows."""
        return self.kind not in _OUTCOMES

    def __str__(self) -> str:
        return f"{self.subject} {self.complaint}.{self.hint} {_OUTCOMES.get(self.kind, '')}".rstrip()


def odd_cells(column: str, error: CellError | None, count: int) -> list[Flaw]:
    return [Flaw("odd", column, error.complaint, np.isin(np.arange(count), error.rows))] if error else []


def apart_from_odd(flaws: Iterable[Flaw], earlier: Iterable[Flaw]) -> list[Flaw]:
    """Returns the flaws without the rows that have an odd cell, whose gap would be reported again."""
    odd = np.any([flaw.rows for flaw in earlier if flaw.kind == "odd"], axis=0)
    return [replace(flaw, rows=rows) for flaw in flaws if (rows := flaw.rows & ~odd).any()]


def any_in_row(marks: Array) -> Array:
    return np.asarray(marks.reshape(len(marks), -1).any(axis=1))


class FlawCounter:
    """Flaws over the chunks of a table."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._found: dict[tuple[FlawKind, str], tuple[Flaw, int, int]] = {}

    def add(self, flaws: Iterable[Flaw], places: Array) -> None:
        for flaw in flaws:
            key = flaw.kind, flaw.subject
            first, place, count = self._found.get(key, (flaw, int(places[flaw.rows.argmax()]), 0))
            self._found[key] = first, place, count + int(flaw.rows.sum())

    def refusal(self, what_it_has: str) -> UsageError:
        return UsageError(" ".join([f"{self._table.name} has {what_it_has}.", *self.notes("")[:3]]))

    def notes(self, fate: str) -> list[str]:
        """Returns a sentence per flaw. Rows that the model cannot take come first, with their `fate`."""
        notes = []
        for flaw, place, count in sorted(self._found.values(), key=lambda found: not found[0].is_fatal):
            where = self._table.locate(place) + f", the first of {count:,} such rows" * (count > 1)
            notes.append(f"{self._table.name}, {where}: {flaw} {fate * flaw.is_fatal}".rstrip())
        return notes
