"""The rows of the user's table."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.association import Columns
from tb_featimp.data.binding.fields import scalar
from tb_featimp.data.binding.flaws import Flaw, FlawCounter
from tb_featimp.data.binding.inputs import Binding, usable
from tb_featimp.data.binding.labels import Label, read_labels
from tb_featimp.data.samples.base import NumberedRows, Sample
from tb_featimp.data.tables import Chunk, Table
from tb_featimp.network.description import Description
from tb_featimp.results.prediction import RowSource, Value
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner

_LEFT_OUT = "Such rows are left out."


class RealSample(Sample):
    def __init__(self, description: Description, table: Table, label: str | None) -> None:
        self._binding = binding = Binding(description, table, label)
        feeds, flaws = binding.read(table.sample)
        kept = np.random.default_rng(0).permutation(usable(flaws, len(table.sample)))
        tally = FlawCounter(table)
        tally.add(flaws, table.sample.places)
        if not len(kept):
            raise tally.refusal("no row that the model can answer for")
        super().__init__(
            binding, NumberedRows(binding.rows(feeds).take(kept), table.sample_numbers[kept]), table.count
        )
        self._notes = (*description.row_facts.notes, *table.notes, *binding.notes, *tally.notes(_LEFT_OUT))
        self._row = lru_cache(maxsize=16)(self._read_row)

    def source(self, features: Collection[str] = ()) -> RowSource:
        return RowSource("data", None, self._notes)

    def row(self, number: int) -> tuple[Rows, Value]:
        return self._row(number)

    def in_order(self, count: int, notes: list[str]) -> Iterator[NumberedRows]:
        table, start = self._binding.table, 0
        tally = FlawCounter(table)
        for whole in table.chunks():
            if start >= count:
                break
            chunk = whole.take(slice(count - start))
            feeds, flaws = self._binding.read(chunk)
            tally.add(flaws, chunk.places)
            if len(kept := usable(flaws, len(chunk))):
                yield NumberedRows(self._binding.rows(feeds).take(kept), start + kept)
            start += len(chunk)
        notes += tally.notes(_LEFT_OUT) if table.count > len(table.sample) else ()  # Else they are known.

    def changed(self, runner: Runner, rows: Rows, values: Mapping[int, Array]) -> tuple[Rows, list[Flaw]]:
        feeds, flaws = self._binding.complete({**rows.values, **values})
        return self._binding.rows(feeds), flaws

    def tied_with(self, name: str) -> tuple[str, ...]:
        return self._partners.get(name, ())

    @cached_property
    def _partners(self) -> dict[str, tuple[str, ...]]:
        inputs, domains = self.network.inputs, self._binding.domains
        categorical = [name for name, i in inputs.items() if i in domains.categorical]
        return Columns({name: self.rows.values[i] for name, i in inputs.items()}, categorical).partners()

    def _read_row(self, number: int) -> tuple[Rows, Value]:
        """Reads a row among others, which show whether a cell is merely odd."""
        table = self._binding.table
        chunk, index = table.around(number)
        rows, labels = self._sampled if chunk is table.sample else self._converted(chunk)
        cells = tuple(scalar(v) for label in labels for v in label.values[index] if v == v and v != "")
        return rows.take(np.array([index])), cells[0] if len(cells) == 1 else cells or None

    @cached_property
    def _sampled(self) -> tuple[Rows, list[Label]]:
        return self._converted(self._binding.table.sample)

    def _converted(self, chunk: Chunk) -> tuple[Rows, list[Label]]:
        binding = self._binding
        labels, _ = read_labels(replace(binding.table, chunks=lambda: iter([chunk])), binding.labels)
        return binding.rows(binding.convert(chunk)[0]), labels
