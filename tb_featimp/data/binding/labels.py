"""The label column: numbers or words, and which word is which class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.flaws import Flaw, any_in_row
from tb_featimp.data.tables import Table
from tb_featimp.data.tables.cells import CellError, convert
from tb_featimp.data.tables.table import objects
from tb_featimp.errors import UsageError
from tb_featimp.phrases import listed

_CLEAR_LEAD = 3.0  # In standard errors: chance passes this about once in a thousand times.


@dataclass(frozen=True)
class Label:
    name: str
    values: Array
    """[rows, width]: floats or, where any cell is not a number, words."""
    why_words: str | None = None
    """Names the first cell that is not a number."""

    def take(self, rows: Array) -> "Label":
        return Label(self.name, self.values[rows], self.why_words)


def read_labels(table: Table, columns: Sequence[str]) -> tuple[list[Label], list[Flaw]]:
    """Reads the labels of the table's sample, and finds the rows that lack one."""
    labels = [_read(table, column) for column in columns]
    flaws = [Flaw("missing", label.name, "has no value", _gaps(label)) for label in labels]
    return labels, [flaw for flaw in flaws if flaw.rows.any()]


def _gaps(label: Label) -> Array:
    return any_in_row(label.values == "" if label.why_words else ~np.isfinite(label.values))


def _read(table: Table, column: str) -> Label:
    cells = table.sample.columns[column]
    try:
        return Label(column, convert(cells, "float", (None,), table.decimal_mark))
    except CellError as error:
        why = error.about(table, table.sample, column)
    try:
        words = convert(cells, "string", (1,)).ravel()
    except CellError:
        raise UsageError(f"{why}. A label is a number, a list of numbers or one word.") from None
    spellings: dict[str, str] = {}
    words = objects((word or "").strip() for word in words)
    return Label(column, objects(spellings.setdefault(w.casefold(), w) for w in words)[:, None], why)


def match_classes(label: Label, chances: Array) -> tuple[dict[str | float, int], str]:
    """Numbers the classes of a label that does not hold their numbers, and says how.

    No file records the order. It is taken to be sorted, as encoders do it, unless the model's own
    predictions, `chances`, clearly say otherwise.
    """
    words, kinds = np.unique(label.values[:, 0], return_inverse=True)
    classes = chances.shape[1]
    shown = [f"{word:g}" if label.why_words is None else repr(word) for word in words.tolist()]
    if len(words) > classes:
        raise UsageError(
            f"{label.name} has {len(words):,} different values ({listed(shown, str)}), but the model tells "
            f"{classes:,} classes apart. Check the label and the task."
        )
    best, rows = _best_match(kinds, chances), np.arange(len(kinds))
    lead = chances[rows, best[kinds]] - chances[rows, kinds]
    is_clear = lead.mean() > _CLEAR_LEAD * lead.std() / math.sqrt(len(lead))
    is_sorted = len(words) == classes and not is_clear
    numbers = list(range(classes)) if is_sorted else best.tolist()
    pairs = listed([f"{word} as {number}" for word, number in zip(shown, numbers, strict=True)], str)
    how = "in sorted order" if is_sorted else "to fit the model's predictions"
    note = f"The classes of {label.name} were numbered {how}: {pairs}. If that is wrong, give class numbers."
    return dict(zip(words.tolist(), numbers, strict=True)), note


def _best_match(kinds: Array, chances: Array) -> Array:
    """Matches words to classes greedily, by how much more than usual each word's rows favour each."""
    lift = np.zeros((kinds.max() + 1, chances.shape[1]))
    np.add.at(lift, kinds, chances - chances.mean(axis=0) if len(lift) > 1 else chances)
    match = np.zeros(len(lift), np.int64)
    for _ in match:
        word, number = np.unravel_index(lift.argmax(), lift.shape)
        match[word] = number
        lift[word], lift[:, number] = -np.inf, -np.inf
    return match
