"""The loop over float32 values that Numba compiles. It allocates nothing, so it runs without Numba."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from tb_featimp.arrays import Array

_CELLS = 1 << 16
_SPARE_CELLS = 0xFFF0
"""The cells from here on are NaN's, and so free. Values at the origin, which fill a sparse table, are counted
in them by turns, since additions to one cell must wait for each other."""
_MAGNITUDE = 0x7FFFFFFF
# Sums may be reordered, which lets them be vectorised; NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
_compiled: Callable[[Callable[..., Any]], Any] = numba.njit(forceinline=True, **_OPTIONS)
_exported: Callable[[Callable[..., Any]], Any] = numba.cfunc(
    "void(voidptr, int64, int64, float64, voidptr, int64, voidptr, int64, voidptr)", **_OPTIONS
)


@_compiled
def _count(
    values: Array, origin: float, counts: Array, step: int, keys: Array, turns: Array
) -> tuple[float, float, float, int, float, float]:
    """Adds `step` to each value's cell, and sums the offsets, their squares and the absolute values."""
    total = squares = sum_abs = 0.0
    zeros = 0
    low, high = np.int32(_MAGNITUDE), np.int32(-_MAGNITUDE)
    shift = np.float32(0.0 - origin)
    for i in range(turns.size):
        turns[i] = i | _SPARE_CELLS
    for number in range((values.size + keys.size - 1) // keys.size):
        batch = values[number * keys.size : (number + 1) * keys.size]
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
    for spare in range(_SPARE_CELLS, _CELLS):
        counts[0] += counts[spare]
        counts[spare] = 0
    return total, squares, sum_abs, zeros, _from_ordered(low), _from_ordered(high)


@_compiled
def _ordered(value: np.float32) -> np.int32:
    """Returns an integer that rises with the float. Integer minima vectorise; those of floats do not."""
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


@_exported
def sweep(
    values: Any,
    rows: int,
    width: int,
    origin: float,
    counts: Any,
    step: int,
    scratch: Any,
    batch: int,
    out: Any,
) -> None:
    """Counts a matrix into cells. `out` gets what `_count` returns, and the largest squared norm of a row."""
    cells, spare = numba.carray(counts, _CELLS, np.int64), numba.carray(scratch, 2 * batch, np.uint16)
    flat, sums = numba.carray(values, rows * width, np.float32), numba.carray(out, 7, np.float64)
    total, squares, sum_abs, zeros, low, high = _count(
        flat, origin, cells, step, spare[:batch], spare[batch:]
    )
    sums[0], sums[1], sums[2], sums[3], sums[4], sums[5] = total, squares, sum_abs, zeros, low, high
    matrix = numba.carray(values, (rows, width), np.float32)
    sums[6] = max(low * low, high * high) if width == 1 else _max_row_square(matrix)
