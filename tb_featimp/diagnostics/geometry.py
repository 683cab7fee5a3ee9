"""The shape of an embedding: its spectrum, a 2-D projection and nearest neighbours.

All three leave out rows that training never looked up, where that is known: those hold only initial noise.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.inference import NO_USAGE, RowUsage
from tb_featimp.errors import UsageError
from tb_featimp.network.description import Part
from tb_featimp.results.categories import Geometry, Neighbour, ProjectedRow

_SPECTRUM_ROWS = 4096  # Many times any usual width, which is what a covariance needs.
_PROJECTED_ROWS = 1000  # More points only overlap.
_NEIGHBOURS = 10  # What fits beside the projection.
_VALUES_AT_ONCE = 1 << 20  # 8 MB of float64.


@dataclass(frozen=True, eq=False)
class Components:
    """The principal components of a table's rows, largest first."""

    rows: int
    """How many rows they rest on."""
    approximate: bool
    centre: Array
    variances: Array
    axes: Array

    @property
    def shares(self) -> Array:
        total = self.variances.sum()
        return self.variances / total if total else self.variances

    @property
    def effective_rank(self) -> float | None:
        """Returns the exponential of the shares' entropy: k for k equal components, 0 for equal rows."""
        if self.rows < 2:
            return None
        shares = self.shares[self.shares > 0]
        return float(np.exp(-(shares * np.log(shares)).sum())) if len(shares) else 0.0


def has_vectors(reader: Reader, part: Part) -> bool:
    """Says whether the checkpoint holds more than one number for each of a part's categories."""
    info, block = reader.tensors.get(part.table or ""), part.table_block
    if part.kind == "numeric" or not (block and info and info.numeric and info.size):
        return False
    return BlockReader(reader, block).width > 1


def components(reader: Reader, part: Part, usage: RowUsage | None) -> Components:
    return _Table(reader, part, usage).components()


def effective_rank(reader: Reader, part: Part, usage: RowUsage | None) -> float | None:
    return components(reader, part, usage).effective_rank if has_vectors(reader, part) else None


def geometry(reader: Reader, part: Part, usage: RowUsage | None) -> Geometry:
    """Describes a table, projecting its most frequent rows or, failing that, rows from all over it."""
    table = _Table(reader, part, usage)
    found = table.components()
    rows, vectors = table.finite_vectors(table.prominent_rows())
    points = np.zeros((len(rows), 2))
    points[:, : len(found.axes)] = (vectors - found.centre) @ found.axes[:2].T
    norms = np.linalg.norm(vectors, axis=1)
    projection = tuple(
        ProjectedRow(table.usage.category(row, part, norm=norm), x, y)
        for row, norm, (x, y) in zip(rows.tolist(), norms.tolist(), points.tolist(), strict=True)
    )
    spectrum = tuple(found.shares.tolist())
    return Geometry(table.width, found.effective_rank, spectrum, projection, found.approximate)


def neighbours(reader: Reader, part: Part, usage: RowUsage | None, row: int) -> tuple[Neighbour, ...]:
    """Returns the nearest other rows by cosine. A zero or non-finite vector has and is none."""
    table = _Table(reader, part, usage)
    if not 0 <= row < table.rows:
        raise UsageError(f"There is no row {row}: the table's rows are 0 to {table.rows - 1}.")
    query = table.vectors(np.array([row]))[0]
    best: list[tuple[float, int, float]] = []

    @np.errstate(all="ignore")
    def consider(rows: Array, vectors: Array) -> None:
        norms = np.sqrt(np.einsum("rw,rw->r", vectors, vectors))
        cosines = (vectors @ query / (norms * np.linalg.norm(query))).clip(-1, 1)
        bar = -best[-1][0] if len(best) == _NEIGHBOURS else -np.inf
        (close,) = np.nonzero((cosines > bar) & (norms > 0) & np.isfinite(norms) & (rows != row))
        close = close[np.argsort(-cosines[close], kind="stable")[:_NEIGHBOURS]]
        found = zip((-cosines[close]).tolist(), rows[close].tolist(), norms[close].tolist(), strict=True)
        best[:] = sorted([*best, *found])[:_NEIGHBOURS]

    table.visit(consider)
    return tuple(Neighbour(table.usage.category(i, part, norm=norm), -away) for away, i, norm in best)


class _Table:
    """A part's vectors. Rows count from the start of its own block."""

    def __init__(self, reader: Reader, part: Part, usage: RowUsage | None) -> None:
        block = part.table_block
        if block is None or not has_vectors(reader, part):
            raise UsageError(
                "This part of the feature has no embedding in the checkpoint to compare rows in."
            )
        self._reader = BlockReader(reader, block)
        self.rows, self.width = self._reader.rows, self._reader.width
        self.usage = usage or NO_USAGE
        self._rows_at_once = max(_VALUES_AT_ONCE // self.width, 2)
        self._listed = len(self.usage.rows) > 0 and self.usage.seen != self.rows
        """Whether to keep to the rows that `usage` lists."""

    def vectors(self, rows: Array) -> Array:
        return self._reader.gather(rows, np.float64)

    def finite_vectors(self, rows: Array) -> tuple[Array, Array]:
        vectors = self.vectors(rows)
        usable = (np.abs(vectors) <= np.finfo(np.float32).max).all(axis=1)
        return rows[usable], vectors[usable]

    def components(self) -> Components:
        rows = self._spread_rows(min(_SPECTRUM_ROWS, self._rows_at_once))
        approximate = len(rows) != (self.usage.seen if self._listed else self.rows)
        _, vectors = self.finite_vectors(rows)
        if not len(vectors):
            return Components(0, approximate, np.zeros(self.width), np.empty(0), np.empty((0, self.width)))
        centre = vectors.mean(axis=0).clip(vectors.min(axis=0), vectors.max(axis=0))
        # R has the same singular values and axes as the rows, at a fraction of the cost.
        _, singular, axes = np.linalg.svd(np.linalg.qr(vectors - centre, mode="r"), full_matrices=False)
        # An axis has no sign of its own; fixing one keeps the picture from flipping between steps.
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
        return Components(len(vectors), approximate, centre, singular**2 / len(vectors), axes)

    def prominent_rows(self) -> Array:
        count = min(_PROJECTED_ROWS, self._rows_at_once)
        if not len(self.usage.rows):
            return self._spread_rows(count)
        return self.usage.rows[np.argsort(-self.usage.frequency, kind="stable")[:count]]

    def visit(self, visitor: Callable[[Array, Array], None]) -> None:
        """Calls the visitor with batches of rows and their vectors."""
        if self._listed:
            for start in range(0, len(self.usage.rows), self._rows_at_once):
                rows = self.usage.rows[start : start + self._rows_at_once]
                visitor(rows, self.vectors(rows))
            return

        def visit_chunk(first: int, chunk: Array) -> None:
            visitor(np.arange(len(chunk)) + first, chunk.astype(np.float64))

        self._reader.stream(visit_chunk)

    def _spread_rows(self, count: int) -> Array:
        total = len(self.usage.rows) if self._listed else self.rows
        places = np.sort(np.random.default_rng(0).choice(total, min(count, total), replace=False))
        return self.usage.rows[places] if self._listed else places
