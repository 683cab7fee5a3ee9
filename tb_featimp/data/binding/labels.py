"""The label column: numbers or words, and which word is which class."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.flaws import Flaw, any_in_row, odd_cells
from tb_featimp.data.tables import Table
from tb_featimp.data.tables.cells import CellError, convert, despite_odd_cells
from tb_featimp.data.tables.numbers import is_missing
from tb_featimp.data.tables.table import objects
from tb_featimp.errors import UsageError
from tb_featimp.network.ops import Shape
from tb_featimp.phrases import listed

_CLEAR_LEAD = 3.0  # In standard errors: chance passes this about once in a thousand times.
_FEW = 0.1  # A word that is rarer than this, and not among the classes, is a slip.


@dataclass(frozen=True)
class Label:
    name: str
    values: Array
    """[rows, width]: floats or, where any cell is not a number, words."""
    why_words: str | None = None
    """Names the first cell that is not a number."""

    def take(self, rows: Array) -> "Label":
        return Label(self.name, self.values[rows], self.why_words)


def read_labels(
    table: Table, columns: Sequence[str], classes: int | None = None
) -> tuple[list[Label], list[Flaw]]:
    """Reads the labels of the table's sample, and finds the rows that lack one.

    `classes` is how many the model could tell apart, where that is known.
    """
    labels, flaws = [], []
    for column in columns:
        label, own = _read(table, column, classes)
        labels.append(label)
        flaws += own
    return labels, [flaw for flaw in flaws if flaw.rows.any()]


def read_weights(table: Table) -> tuple[Array | None, list[Flaw]]:
    """Reads the sample weights of the table's sample, if it has any."""
    if table.weights is None:
        return None, []
    try:
        weights, flaws = _numbers(table, table.weights, (1,))
    except CellError as error:
        raise UsageError(f"{error.about(table, table.sample, table.weights)}.") from None
    if (weights < 0).any() or not (weights > 0).any():
        raise UsageError(f"The sample weights in {table.weights} must be 0 or more, and not all 0.")
    return weights.ravel(), [flaw for flaw in flaws if flaw.rows.any()]


def _numbers(table: Table, column: str, shape: Shape) -> tuple[Array, list[Flaw]]:
    read = partial(convert, dtype="float", shape=shape, mark=table.decimal_mark)
    values, odd = despite_odd_cells(read, table.sample, column)
    gaps = Flaw("missing", column, "has no value", any_in_row(~np.isfinite(values)))
    if odd:
        values[odd.rows] = np.nan
    return values, [*odd_cells(column, odd, len(values)), gaps]


def _read(table: Table, column: str, classes: int | None) -> tuple[Label, list[Flaw]]:
    try:
        values, flaws = _numbers(table, column, (None,))
        # One number throughout, and a few words, are a common class and a rare one.
        if flaws[0].kind != "odd" or len(np.unique(values[np.isfinite(values)])) > 1:
            return Label(column, values), flaws
        why = f"{table.name}: {column} {flaws[0].complaint}"
    except CellError as error:
        why = error.about(table, table.sample, column)
    try:
        words = convert(table.sample.columns[column], "string", (1,)).ravel()
    except CellError:
        raise UsageError(f"{why}. A label is a number, a list of numbers or one word.") from None
    spellings: dict[str, str] = {}
    words = objects((word or "").strip() for word in words)
    words = objects(spellings.setdefault(word.casefold(), word) for word in words)
    return Label(column, words[:, None], why), _not_classes(column, words, classes)


def _not_classes(column: str, words: Array, classes: int | None) -> list[Flaw]:
    """Finds gaps and stray words. "NA" or "none" is a class if the model has room for it."""
    counts = Counter(word for word in words.tolist() if word)
    gaps = {word for word in counts if is_missing(word)}
    if classes is None:
        gaps = {word for word in gaps if counts[word] <= _FEW * len(words) and len(counts) > 2}
    elif len(counts) <= classes:
        gaps = set()
    common = [word for word, _ in counts.most_common() if word not in gaps]
    strays = common[classes:] if classes else []
    flaws = [Flaw("missing", column, "has no value", np.isin(words, ["", *gaps]))]
    # Words about as common as the rarest class could be that class.
    if strays and sum(counts[word] for word in strays) <= _FEW * counts[common[-len(strays) - 1]]:
        rows = np.isin(words, strays)
        flaws.append(Flaw("odd", column, f"holds {words[rows][0]!r}, which is none of the classes", rows))
    return flaws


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
