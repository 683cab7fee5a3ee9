"""The compiled form of `Counter.add` for float32. Importing this module imports Numba."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.diagnostics.scan.moments import MAX_CANCELLATION, Moments

_BATCH = 2048
"""Values that go through the vector units together, and are then counted from the L1 cache."""
_SPARE_CELLS = 0xFFF0
"""The cells from here on are NaN's, and so free. Values at the origin, which fill a sparse table, are counted
in them by turns, since additions to one cell must wait for each other."""
_MAGNITUDE = 0x7FFFFFFF


def count_chunk(chunk: Array, origin: float, counts: Array) -> Moments | None:
    """Adds to the cells' counts. Returns None, leaving them as they were, where a chunk needs more care."""
    values = chunk.reshape(-1)
    total, squares, sum_abs, zeros, low, high = _sweep(values, origin, counts, 1)
    scatter = squares - total * total / values.size
    if not math.isfinite(squares) or (low < high and scatter < squares * MAX_CANCELLATION):
        _sweep(values, origin, counts, -1)
        return None
    mean, scatter = (low, 0.0) if low == high else (origin + total / values.size, scatter)
    widest = max(low * low, high * high) if chunk.shape[1] == 1 else _max_row_square(chunk)
    return Moments(values.size, values.size, zeros, mean, scatter, low, high, sum_abs, widest)


def _compiled(function: Callable[..., Any]) -> Any:
    # Sums may be reordered, which lets them be vectorised; NaN and infinity keep their meaning.
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return numba.njit(**options)(function)


@_compiled
def _sweep(
    values: Array, origin: float, counts: Array, step: int
) -> tuple[float, float, float, int, float, float]:
    """Adds `step` to each value's cell, and sums the offsets, their squares and the absolute values."""
    total = squares = sum_abs = 0.0
    zeros = 0
    low, high = np.int32(_MAGNITUDE), np.int32(-_MAGNITUDE)
    shift = np.float32(0.0 - origin)
    keys = np.empty(_BATCH, np.uint16)
    turns = (np.arange(_BATCH) | _SPARE_CELLS).astype(np.uint16)
    for start in range(0, values.size, _BATCH):
        batch = values[start : start + _BATCH]
        batch_zeros = np.int32(0)  # A 64-bit count would halve the loop's vectors.
        for i in range(batch.size):
            rank = _ordered(batch[i])
            low, high = min(low, rank), max(high, rank)
            batch_zeros = np.int32(batch_zeros + (rank == 0))
            bits = np.float32(batch[i] + shift).view(np.uint32)
            cell = np.uint16(np.uint32(bits - (bits >> 31)) >> 16)
            keys[i] = cell if cell else turns[i]
        zeros += int(batch_zeros)
        for i in range(batch.size):
            value = np.float64(batch[i])
            offset = value - origin
            total += offset
            squares += offset * offset
            sum_abs += abs(value)
        for i in range(batch.size):
            counts[keys[i]] += step
    counts[0] += counts[_SPARE_CELLS:].sum()
    counts[_SPARE_CELLS:] = 0
    return total, squares, sum_abs, zeros, _from_ordered(low), _from_ordered(high)


@_compiled
def _ordered(value: np.float32) -> np.int32:
    """An integer that rises with the float. Integer minima vectorise; those of floats do not."""
    bits = np.float32(value).view(np.int32)
    return np.int32(-(bits & _MAGNITUDE)) if bits < 0 else bits


@_compiled
def _from_ordered(rank: np.int32) -> float:
    return math.copysign(np.int32(abs(rank)).view(np.float32), rank)


@_compiled
def _max_row_square(chunk: Array) -> float:
    widest = 0.0
    for row in range(chunk.shape[0]):
        square = 0.0
        for column in range(chunk.shape[1]):
            square += np.float64(chunk[row, column]) ** 2
        widest = max(widest, square)
    return widest
