"""What streaming a block yields: its moments, and counts in cells that need no range to be known.

A value's cell is the leading bits of its offset from an origin, as a float. Cells are thus finest at the
origin and widen with distance, so one pass resolves 0.97 ± 0.0001 and still counts an outlier at 1e6.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.diagnostics.scan.histogram import EMPTY, histogram_of_cells
from tb_featimp.diagnostics.scan.moments import Moments, moments_of, working_type
from tb_featimp.results.statistics import Distribution

Kernel: TypeAlias = Callable[[Array, float, Array], Moments | None]

_FRACTION_BITS = 7  # With these, a float32's cell is its top 16 bits.
_NUMPY_BATCH_VALUES = 1 << 19  # Keeps NumPy's temporary arrays small.
_COUNTED_AT_ONCE = 1 << 16
"""Counting holds the interpreter's lock. In short turns, it overlaps with other threads' long sums."""


@dataclass(frozen=True)
class Tally:
    moments: Moments
    origin: float
    starts: Array
    """Of the occupied cells, rising, as offsets from the origin."""
    counts: Array

    def merged(self, other: "Tally") -> "Tally":
        starts = np.union1d(self.starts, other.starts)
        counts = np.zeros(len(starts), np.int64)
        for tally in (self, other):
            counts[starts.searchsorted(tally.starts)] += tally.counts
        return Tally(self.moments.merged(other.moments), self.origin, starts, counts)

    def distribution(self) -> Distribution:
        statistics = self.moments.statistics()
        if not self.moments.finite:
            return Distribution(statistics, EMPTY)
        extremes = self.moments.low, self.moments.high
        histogram = histogram_of_cells(self.starts, self.counts, 2.0**-_FRACTION_BITS, self.origin, extremes)
        return Distribution(statistics, histogram)


def choose_origin(pilot: Array) -> float:
    """Returns the value to take offsets from.

    It is zero, unless a few of the block's values show that they lie far from it for their spread.
    """
    kind = working_type(pilot.dtype)
    values = pilot.astype(kind).ravel()
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return 0.0
    low, median, high = (values.item(len(values) * tenths // 10) for tenths in (1, 5, 9))
    # Below this size, no offset from the origin can overflow.
    safe = float(np.finfo(kind).max) * float(np.finfo(kind).eps) / 8
    return median if high - low < abs(median) < safe else 0.0


class Counter:
    """Takes chunks of one block, on one thread."""

    def __init__(self, origin: float, compiled: bool) -> None:
        self._origin = origin
        self._kernel = compiled_kernel() if compiled else None
        self._moments = Moments()
        self._cells: _Cells | None = None

    def add(self, chunk: Array) -> None:
        chunk = np.ascontiguousarray(chunk, working_type(chunk.dtype))
        cells = self._cells = self._cells or _Cells(chunk.dtype.type)
        if self._kernel and chunk.dtype == np.float32:
            moments = self._kernel(chunk, self._origin, cells.counts)
            if moments is not None:
                self._moments = self._moments.merged(moments)
                return
        rows = max(_NUMPY_BATCH_VALUES // chunk.shape[1], 1)
        for start in range(0, len(chunk), rows):
            batch = chunk[start : start + rows]
            (moments,) = moments_of(batch[None])
            self._moments = self._moments.merged(moments)
            finite = batch.ravel() if moments.finite == moments.size else batch[np.isfinite(batch)]
            cells.add(finite, self._origin)

    def tally(self) -> Tally:
        return Tally(self._moments, self._origin, *(self._cells or _Cells(np.float32)).occupied())


class _Cells:
    """Counts by leading bits. A negative float's are taken less one, so that each cell holds its start."""

    def __init__(self, kind: type[np.floating[Any]]) -> None:
        self._float = np.finfo(kind)
        self._bytes = self._float.bits // 8
        self._dropped = self._float.nmant - _FRACTION_BITS
        self.counts = np.zeros(1 << (self._float.bits - self._dropped), np.int64)

    def add(self, values: Array, origin: float) -> None:
        # Adding, even zero, turns -0.0 into 0.0.
        keys = (values + (0.0 - origin)).view(f"u{self._bytes}")
        keys -= keys >> (self._float.bits - 1)
        keys >>= self._dropped
        for start in range(0, len(keys), _COUNTED_AT_ONCE):
            np.add.at(self.counts, keys[start : start + _COUNTED_AT_ONCE].astype(np.intp), 1)

    def occupied(self) -> tuple[Array, Array]:
        (keys,) = np.nonzero(self.counts != 0)
        negative = keys >= len(self.counts) // 2
        bits = (keys + negative).astype(f"u{self._bytes}") << self._dropped
        # The lowest cell starts at minus infinity.
        starts = bits.view(self._float.dtype).clip(min=self._float.min).astype(np.float64)
        order = starts.argsort()
        return starts[order], self.counts[keys[order]]


@functools.cache
def compiled_kernel() -> Kernel | None:
    """Returns the compiled kernel, or None without a Numba that works with the installed NumPy."""
    try:
        from tb_featimp.diagnostics.scan.kernel import count_chunk
    except ImportError:
        return None
    return count_chunk
