"""A table is read in chunks, so that predicting streams it and measuring keeps only a sample."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any, Literal, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.tables.numbers import readings
from tb_featimp.errors import UsageError
from tb_featimp.phrases import listed, nearest

SAMPLE_ROWS = 20_000  # Puts an effect's standard error under 1% of it.
CHUNK_ROWS = 10_000  # Bounds the memory while a large file streams by.
_NAMESAKE = re.compile(r" \(column \d+\)$")

Opener: TypeAlias = Callable[[], AbstractContextManager[IO[bytes]]]
"""Opens a file's unpacked content anew."""


@dataclass(frozen=True)
class Chunk:
    """Cells as the source holds them: typed arrays, or object arrays of text, lists and None."""

    columns: Mapping[str, Array]
    places: Array
    """Where a user finds each row: its line in a text file, else its number from 1."""

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: Array | slice) -> "Chunk":
        return Chunk({name: cells[rows] for name, cells in self.columns.items()}, self.places[rows])


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: tuple[str, ...]
    chunks: Callable[[], Iterator[Chunk]]
    form: Literal["text", "records", "frame", "dict", "array", "list"] = "dict"
    """How the source holds its columns. Text has no types, and records have no order."""
    decimal_mark: str | None = None
    """Where a text file's numbers show it."""
    labels: tuple[str, ...] = ()
    """The columns that came as the y of (x, y) pairs."""
    weights: str | None = None
    """The column of sample weights. The chunks hold it but `columns` does not, so it fills no matrix."""
    unit: Literal["line", "row"] = "row"
    """What `Chunk.places` counts."""
    notes: tuple[str, ...] = ()
    """What the reader had to choose."""

    def weighted_by(self, wanted: str | None) -> "Table":
        """Returns the table with one of its columns as the sample weights."""
        if wanted is None:
            return self
        if (column := self.find(wanted)) is None:
            lack = self.lacks([wanted], "to take the sample weights from")
            raise UsageError(f"{lack} Name one with --sample-weight.")
        return replace(self, columns=tuple(c for c in self.columns if c != column), weights=column)

    @cached_property
    def first(self) -> Chunk:
        for chunk in self.chunks():
            return chunk.take(np.arange(1))
        raise UsageError(f"{self.name} has no rows.")

    @property
    def sample(self) -> Chunk:
        """Returns every row or, past `SAMPLE_ROWS`, an even sample: in order, and the same on every run."""
        return self._sampled[0]

    @property
    def sample_numbers(self) -> Array:
        """Returns the position in the table, from 0, of each row of the sample."""
        return self._sampled[1]

    @property
    def count(self) -> int:
        return self._sampled[2]

    def around(self, number: int) -> tuple[Chunk, int]:
        """Returns some rows that hold the one at this position, and its index among them.

        They are the sample if that has it. Otherwise the table is read up to there.
        """
        if (sampled := np.flatnonzero(self.sample_numbers == number)).size:
            return self.sample, int(sampled[0])
        start = 0
        for chunk in self.chunks():
            if number < start + len(chunk):
                return chunk, number - start
            start += len(chunk)
        raise UsageError(f"{self.name} has become shorter since it was read. Try again.")

    @cached_property
    def _sampled(self) -> tuple[Chunk, Array, int]:
        random, count = np.random.default_rng(0), 0
        kept: list[Chunk] = []
        lots = np.empty((0, 2))  # Each kept row's lot and its position.
        for chunk in self.chunks():
            kept.append(chunk)
            lots = np.vstack([lots, np.c_[random.random(len(chunk)), count + np.arange(len(chunk))]])
            count += len(chunk)
            if len(lots) > 2 * SAMPLE_ROWS:
                kept, lots = _lowest(kept, lots)
        if not count:
            raise UsageError(f"{self.name} has no rows.")
        kept, lots = _lowest(kept, lots)
        return kept[0], lots[:, 1].astype(np.int64), count

    def find(self, wanted: str) -> str | None:
        """Returns the column of that name or, failing that, the one that differs only in case or spacing."""
        if wanted in self.columns or wanted == self.weights:
            return wanted
        matches = self._by_plain_name.get(plain(wanted), [])
        if len(matches) > 1:
            raise UsageError(
                f"{self.name} has {listed(matches)}, and either could be {wanted!r}. Rename one."
            )
        return matches[0] if matches else None

    def lacks(self, wanted: Sequence[str], purpose: str, taken: Iterable[str] = ()) -> UsageError:
        spare = sorted(set(self.columns) - set(taken))
        hints = "".join(dict.fromkeys(nearest(name, spare) for name in wanted[:3]))
        if self._has_no_header():
            return UsageError(
                f"{self.name} has no column {listed(wanted)} {purpose}. It seems to have no header, as its "
                f"first {self.unit} holds values. Add a {self.unit} of column names above that."
            )
        has = f"Its columns are {listed(self.columns, limit=20)}"
        return UsageError(f"{self.name} has no column {listed(wanted)} {purpose}.{hints} {has}.")

    def locate(self, place: int) -> str:
        return f"{self.unit} {place}"

    def _has_no_header(self) -> bool:
        """Says whether the names were made up, or else are mostly numbers and values of their own columns."""
        if self.form != "text" or self.columns == tuple(map(str, range(len(self.columns)))):
            return False
        rows = next(self.chunks(), None)

        def is_value(column: str) -> bool:
            name = _NAMESAKE.sub("", column)
            is_made_up = re.fullmatch(r"column \d+", name)
            return bool(is_made_up or readings(name) or (rows and name in rows.columns[column].tolist()))

        return 2 * sum(map(is_value, self.columns)) > len(self.columns)

    @cached_property
    def _by_plain_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in filter(None, (*self.columns, self.weights)):
            names.setdefault(plain(_NAMESAKE.sub("", name)), []).append(name)
        return names


def numbered(batches: Iterable[Mapping[str, Array]]) -> Iterator[Chunk]:
    """Yields the chunks of a source whose rows are simply counted."""
    start = 1
    for columns in batches:
        rows = Chunk(columns, np.arange(start, start + len(next(iter(columns.values())))))
        start += len(rows)
        yield from (rows.take(slice(i, i + CHUNK_ROWS)) for i in range(0, len(rows), CHUNK_ROWS))


def objects(cells: Iterable[Any]) -> Array:
    """Returns one object per row, also where the objects are lists of one length."""
    return np.fromiter(cells, object)


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def _lowest(chunks: Sequence[Chunk], lots: Array) -> tuple[list[Chunk], Array]:
    columns = {name: _joined([chunk.columns[name] for chunk in chunks]) for name in chunks[0].columns}
    chosen = np.sort(np.argsort(lots[:, 0])[:SAMPLE_ROWS])
    return [Chunk(columns, np.concatenate([chunk.places for chunk in chunks])).take(chosen)], lots[chosen]


def _joined(pieces: Sequence[Array]) -> Array:
    if len({piece.shape[1:] for piece in pieces}) == 1:
        return np.concatenate(pieces)
    return objects(cell for piece in pieces for cell in piece.tolist())
