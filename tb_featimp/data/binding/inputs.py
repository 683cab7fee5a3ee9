"""Turns a table's rows into the values that a network takes, and says what was amiss in them."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.columns import ColumnMatch, input_at, label_columns, match_columns, name_columns
from tb_featimp.data.binding.flaws import Flaw, apart_from_odd, odd_cells
from tb_featimp.data.binding.model_inputs import Feeds, ModelInputs
from tb_featimp.data.tables import Chunk, Table
from tb_featimp.data.tables.cells import PADDING, CellError, convert, despite_odd_cells
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.network.description import Description
from tb_featimp.network.graph import Network
from tb_featimp.phrases import listed
from tb_featimp.runtime import backends


def runnable(description: Description) -> Network:
    if description.refusal or description.network is None:
        raise CannotRunError(description.refusal)
    return description.network


class Binding(ModelInputs):
    """A model's inputs, tied to the columns of one table."""

    def __init__(self, description: Description, table: Table, label: str | None) -> None:
        self.table, self.labels = table, label_columns(table, label, runnable(description).inputs)
        named = name_columns(description, table, label)
        super().__init__(named, runnable(named))
        self._sources = match_columns(self.network, table, self.labels)
        backends.check(self.network, self.network.opaque)

    @property
    def notes(self) -> list[str]:
        guessed = [
            source.column for source in self._sources if input_at(self.network, source.nodes[0]).matrix
        ]
        assumed = self.description.assumed
        notes = [assumed.caveat] if assumed and assumed.caveat else []
        if len(guessed) > 1:
            is_all = len(guessed) == len(self._sources)
            unnamed = "no columns. They" if is_all else "only some of its columns. The others"
            notes.append(f"The model names {unnamed} are taken to be, in order, {listed(guessed, str, 20)}.")
        return notes

    def read(self, rows: Chunk) -> tuple[Feeds, list[Flaw]]:
        """Returns the rows, as the network takes them."""
        feeds, flaws = self.convert(rows)
        filled, more = self.complete(feeds)
        return filled, flaws + apart_from_odd(more, flaws)

    def convert(self, rows: Chunk) -> tuple[Feeds, list[Flaw]]:
        """Returns values of the right type and shape, with gaps still open."""
        feeds: Feeds = {}
        flaws: list[Flaw] = []
        for source in self._sources:
            try:
                values, odd = despite_odd_cells(partial(self._converted, source), rows, source.column)
            except CellError as error:
                raise UsageError(f"{error.about(self.table, rows, source.column)}.") from None
            if odd:
                for node, own in values.items():
                    own[odd.rows] = PADDING[self.network.nodes[node].dtype]
            feeds.update(values)
            flaws += odd_cells(source.column, odd, len(rows))
        for node in feeds if self.table.form == "text" else ():
            feeds[node], flaw = self.domains.respell(node, feeds[node])
            flaws += [flaw] if flaw else []
        return feeds, flaws

    def _converted(self, source: ColumnMatch, cells: Array) -> Feeds:
        first, mark = self.network.nodes[source.nodes[0]], self.table.decimal_mark
        if len(source.nodes) == 1:
            return {source.nodes[0]: self.typed(source.nodes[0], cells, mark)}
        matrix = convert(cells, first.dtype, (sum(self.network.nodes[i].width for i in source.nodes),), mark)
        if first.width > 1:
            places = {i: input_at(self.network, i).cells for i in source.nodes}
            if sorted(chain.from_iterable(places.values())) != list(range(matrix.shape[1])):
                raise UsageError(
                    f"{source.column} must hold one variable of the model's series, or all of them."
                )
            return {i: matrix[:, own] for i, own in places.items()}
        return dict(zip(source.nodes, np.ascontiguousarray(matrix.T)[:, :, None], strict=True))


def usable(flaws: Sequence[Flaw], count: int) -> Array:
    """Returns the indices of the rows that the model can take."""
    unusable = np.zeros(count, bool)
    for flaw in flaws:
        unusable |= flaw.is_fatal & flaw.rows
    return np.flatnonzero(~unusable)


def take(feeds: Mapping[int, Array], rows: Array | slice) -> Feeds:
    return {node: values[rows] for node, values in feeds.items()}
