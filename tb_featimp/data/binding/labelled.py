"""Picks the rows of a table that can be measured, with their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tb_featimp.arrays import Array
from tb_featimp.data.binding.flaws import Flaw, FlawCounter
from tb_featimp.data.binding.inputs import usable
from tb_featimp.data.binding.labels import Label, read_labels
from tb_featimp.data.tables import Table
from tb_featimp.runtime.rows import Rows


@dataclass(frozen=True)
class LabelledRows:
    rows: Rows
    labels: Sequence[Label]
    """Empty where no label was named."""
    columns: Mapping[str, Array]
    """The raw values, by input."""
    notes: Sequence[str]
    """What was left out, and why."""


def labelled_rows(
    table: Table, labels: Sequence[str], rows: Rows, columns: Mapping[str, Array], flaws: Sequence[Flaw]
) -> LabelledRows:
    """Keeps those of `rows`, which are the table's sample, that have a label and that the model can take."""
    read, label_flaws = read_labels(table, labels)
    kept, counter = usable([*flaws, *label_flaws], len(table.sample)), FlawCounter(table)
    counter.add([*flaws, *label_flaws], table.sample.places)
    if len(kept) < 2:
        raise counter.refusal("fewer than two rows to shuffle")
    notes = counter.notes("Such rows are left out.")
    if table.count > len(table.sample):
        notes.append(f"{table.name} has {table.count:,} rows; {len(table.sample):,} were sampled.")
    columns = {name: values[kept] for name, values in columns.items()}
    return LabelledRows(rows.take(kept), [label.take(kept) for label in read], columns, notes)
