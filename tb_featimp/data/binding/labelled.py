"""Picks the rows of a table that can be measured, with their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tb_featimp.arrays import Array
from tb_featimp.data.binding.flaws import Flaw, FlawCounter
from tb_featimp.data.binding.inputs import usable
from tb_featimp.data.binding.labels import Label, read_labels, read_weights
from tb_featimp.data.tables import Table
from tb_featimp.phrases import listed
from tb_featimp.runtime.rows import Rows

_MANY = 0.1  # Leaving out a larger share of the rows could bias the figures.
_NEARLY_ALL = 0.95  # The rest are then too few to show what a column does.


@dataclass(frozen=True)
class LabelledRows:
    rows: Rows
    labels: Sequence[Label]
    """Empty where no label was named."""
    columns: Mapping[str, Array]
    """The raw values, by input."""
    notes: Sequence[str]
    """What was left out, and why."""
    weights: Array | None = None
    unread: frozenset[str] = frozenset()
    """The columns that hold next to no word that the model knows."""


def labelled_rows(
    table: Table,
    labels: Sequence[str],
    rows: Rows,
    columns: Mapping[str, Array],
    flaws: Sequence[Flaw],
    classes: int | None = None,
) -> LabelledRows:
    """Keeps those of `rows`, which are the table's sample, that have a label and that the model can take."""
    (read, label_flaws), (weights, weight_flaws) = read_labels(table, labels, classes), read_weights(table)
    flaws, count = [*flaws, *label_flaws, *weight_flaws], len(table.sample)
    kept, counter = usable(flaws, count), FlawCounter(table)
    counter.add(flaws, table.sample.places)
    if len(kept) < 2:
        raise counter.refusal("fewer than two rows to shuffle")
    if weights is not None and not weights[kept].any():
        raise counter.refusal("no usable row with a sample weight above 0")
    notes = [*table.notes, *counter.notes("Such rows are left out.")]
    if (share := 1 - len(kept) / count) > _MANY:
        notes.append(f"{share:.0%} of the rows of {table.name} are left out, so the rest may not be typical.")
    unread = [name for name in _unread(flaws, count) if name in columns and columns[name].size == count]
    if unread:
        notes.append(
            f"Nearly all values of {listed(unread, str)} in {table.name} are missing or unknown to the "
            "model, so a low score there says nothing. Check how they are written."
        )
    if table.count > count:
        notes.append(f"{table.name} has {table.count:,} rows; {count:,} were sampled.")
    if weights is not None:
        notes.append(f"Each row of {table.name} counts by {table.weights}.")
    return LabelledRows(
        rows.take(kept),
        [label.take(kept) for label in read],
        {name: values[kept] for name, values in columns.items()},
        notes,
        None if weights is None else weights[kept],
        frozenset(unread),
    )


def _unread(flaws: Sequence[Flaw], count: int) -> list[str]:
    rows: dict[str, Array] = {}
    for flaw in flaws:
        if flaw.kind in ("unknown", "empty"):
            rows[flaw.subject] = flaw.rows | rows.get(flaw.subject, False)
    is_unknown = {flaw.subject for flaw in flaws if flaw.kind == "unknown"}
    return [name for name, own in rows.items() if name in is_unknown and own.sum() > _NEARLY_ALL * count]
