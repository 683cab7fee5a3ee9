"""A first look at the cells of a table, before it is known what they are."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.tables import Chunk, Table
from tb_featimp.data.tables.cells import CellError, convert
from tb_featimp.data.tables.table import plain
from tb_featimp.network.ops import Word

_ROWS = 2000  # Enough for a mean and a spread, and to meet all but the rarest categories.


class Cells:
    def __init__(self, table: Table, labels: Collection[str]) -> None:
        self.table, self.columns = table, [name for name in table.columns if name not in labels]
        self.are_named = table.form not in ("array", "list") and len(self.columns) > 1
        self._matrices: dict[str, Array | None] = {}

    def find(self, name: str | int | None) -> str | None:
        """Returns the table's column of that name, unless it is the label."""
        found = self.table.find(name) if isinstance(name, str) else None
        return found if found in self._usable else None

    def find_made(self, name: str | None) -> str | None:
        """Finds a column by its name, or under a ColumnTransformer's prefix, as in `num__age`."""
        return self.find(name) or self._by_suffix.get(name or "")

    def numbers(self, column: str) -> Array | None:
        """Returns a column of single numbers, with NaN for a gap. None if it holds anything else."""
        matrix = self._matrix(column) if column else None
        return matrix[:, 0] if matrix is not None and matrix.shape[1] == 1 else None

    def numbers_at(self, columns: Sequence[str], place: int) -> Array | None:
        """Returns the numbers at one place of a row, where a column may hold several."""
        if len(columns) > place and self._are_single:
            return self.numbers(columns[place])
        for column in columns:
            matrix = self._matrix(column)
            if place < (width := 1 if matrix is None else matrix.shape[1]):
                return None if matrix is None else matrix[:, place]
            place -= width
        return None

    def width(self, columns: Sequence[str]) -> int:
        return sum(1 if (matrix := self._matrix(column)) is None else matrix.shape[1] for column in columns)

    def has_words(self, columns: Sequence[str]) -> bool:
        return any(self._matrix(column) is None for column in columns)

    def words_outside(self, column: str, known: Collection[Word]) -> list[str]:
        """Lists a column's words that are not known, even in another spelling, the commonest first."""
        try:
            words = convert(self._sample.columns[column], "string", (1,)).ravel().tolist()
        except CellError:
            return []
        spellings = {plain(str(word)) for word in known}
        return [word for word, _ in Counter(words).most_common() if word and plain(word) not in spellings]

    def _matrix(self, column: str) -> Array | None:
        if column not in self._matrices:
            try:
                values = convert(self._sample.columns[column], "float", (None,), self.table.decimal_mark)
                self._matrices[column] = values.astype(np.float64)
            except CellError:
                self._matrices[column] = None
        return self._matrices[column]

    @cached_property
    def _are_single(self) -> bool:
        return self.width(self.columns) == len(self.columns)

    @cached_property
    def _usable(self) -> set[str]:
        return set(self.columns)

    @cached_property
    def _by_suffix(self) -> dict[str, str]:
        return {name.partition("__")[2]: name for name in self.columns if "__" in name}

    @cached_property
    def _sample(self) -> Chunk:
        sample = self.table.sample
        return sample.take(slice(None, None, 1 + len(sample) // _ROWS))
