"""A table is read in chunks, so that predicting streams it and measuring keeps only a sample."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import UsageError
from tb_featimp.phrases import listed, nearest

SAMPLE_ROWS = 20_000  # Puts an effect's standard error under 1% of it.
CHUNK_ROWS = 10_000  # Bounds the memory while a large file streams by.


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
    def count(self) -> int:
        return self._sampled[1]

    @cached_property
    def _sampled(self) -> tuple[Chunk, int]:
        random, count = np.random.default_rng(0), 0
        kept: list[Chunk] = []
        lots = np.empty(0)
        for chunk in self.chunks():
            count += len(chunk)
            kept.append(chunk)
            lots = np.append(lots, random.random(len(chunk)))
            if len(lots) > 2 * SAMPLE_ROWS:
                kept, lots = _lowest(kept, lots)
        if not count:
            raise UsageError(f"{self.name} has no rows.")
        return _lowest(kept, lots)[0][0], count

    def find(self, wanted: str) -> str | None:
        """Returns the column of that name or, failing that, the one that differs only in case or spacing."""
        if wanted in self.columns:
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
        has = f"Its columns are {listed(self.columns, limit=20)}"
        return UsageError(f"{self.name} has no column {listed(wanted)} {purpose}.{hints} {has}.")

    def locate(self, place: int) -> str:
        return f"{'line' if self.form == 'text' else 'row'} {place}"

    @cached_property
    def _by_plain_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(plain(re.sub(r" \(column \d+\)$", "", name)), []).append(name)
        return names


def numbered(batches: Iterable[Mapping[str, Array]]) -> Iterator[Chunk]:
    """Chunks of a source whose rows are simply counted."""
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
    chosen = np.sort(np.argsort(lots)[:SAMPLE_ROWS])
    return [Chunk(columns, np.concatenate([chunk.places for chunk in chunks])).take(chosen)], lots[chosen]


def _joined(pieces: Sequence[Array]) -> Array:
    if len({piece.shape[1:] for piece in pieces}) == 1:
        return np.concatenate(pieces)
    return objects(cell for piece in pieces for cell in piece.tolist())
