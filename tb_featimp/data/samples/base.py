"""What every sample of rows offers to a question."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tb_featimp.arrays import Array
from tb_featimp.data.association import clusters
from tb_featimp.data.binding.fields import field_of, value_of
from tb_featimp.data.binding.flaws import Flaw
from tb_featimp.data.binding.model_inputs import ModelInputs
from tb_featimp.data.samples.numbers import numbers_in
from tb_featimp.phrases import listed
from tb_featimp.results.prediction import Field, RowSource, Value
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner


@dataclass(frozen=True)
class NumberedRows:
    """Rows that the model can take."""

    rows: Rows
    numbers: Array
    """The position of each among all rows, from 0."""


class Sample(ABC):
    """Holds no state between questions, so threads may share it.

    `rows` come in random order, so that the first few stand for all. `count` is how many can be asked for.
    """

    def __init__(self, inputs: ModelInputs, usable: NumberedRows, count: int) -> None:
        self.inputs, self.rows, self.row_numbers, self.count = inputs, usable.rows, usable.numbers, count
        self.network = inputs.network

    @abstractmethod
    def source(self, features: Collection[str] = ()) -> RowSource:
        """Says what an answer about these features, or by default about all, rests on."""

    @abstractmethod
    def row(self, number: int) -> tuple[Rows, Value]:
        """Returns one row with its gaps still open, and its label."""

    @abstractmethod
    def in_order(self, count: int, notes: list[str]) -> Iterator[NumberedRows]:
        """Yields the first rows in blocks, and then adds to `notes` why any were left out."""

    @abstractmethod
    def changed(self, runner: Runner, rows: Rows, values: Mapping[int, Array]) -> tuple[Rows, list[Flaw]]:
        """Returns rows with other raw values for some inputs, ready to run unless a flaw is fatal."""

    @abstractmethod
    def tied_with(self, name: str) -> tuple[str, ...]:
        """Returns the features that move together with this one."""

    def values(self, rows: Rows, name: str) -> list[Value]:
        """Returns an input's raw value in each row, or None where it has none."""
        node = self.network.inputs[name]
        return [value_of(self.inputs, node, row) for row in rows.values[node]]

    def is_unnamed(self, rows: Rows, name: str) -> bool:
        """Says whether the first row has a value of this input that `values` cannot give."""
        return False

    @cached_property
    def numbers(self) -> dict[str, Array]:
        return numbers_in(self.inputs.description, self.rows)

    @cached_property
    def fields(self) -> dict[str, Field]:
        values = self.rows.take(self.row_numbers.argsort()).values
        return {name: field_of(self.inputs, i, values[i]) for name, i in self.network.inputs.items()}

    @cached_property
    def groups(self) -> list[tuple[str, ...]]:
        """Returns the players, those that move together as one."""
        tied = clusters((name, other) for name in self.players for other in self.tied_with(name))
        tied = [group for group in tied if self.players.keys() >= set(group)]
        return [*tied, *((name,) for name in self.players if not any(name in group for group in tied))]

    @cached_property
    def players(self) -> dict[str, str]:
        """Returns the features that can change apart, each with one of its members to change it by.

        A cross is none of them, since it follows from its columns. Lists that go together are one.
        """
        groups: dict[frozenset[Location], list[str]] = {}
        for feature in self.inputs.description.features:
            if not feature.sources and (locations := self.rows.features.get(feature.name)):
                groups.setdefault(frozenset(locations), []).append(feature.name)
        return {listed(sorted(names), str): names[0] for names in groups.values()}
