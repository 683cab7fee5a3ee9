"""The compiled form of `Counter.add` for float32. Importing this module imports Numba."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from tb_featimp.analysis.scan.moments import Moments
from tb_featimp.arrays import Array

_BATCH = 2048
"""Values whose keys are worked out together in vector registers, and then counted from the L1 cache."""
_ORIGIN_CELL = 1 << 15
_SPARE_CELLS = 16
"""The first cells are NaN's, and so free. Values at the origin, which fill a sparse table, are counted there
in turn, since additions to one cell must wait for each other."""
_MAGNITUDE = 0x7FFFFFFF
_MAX_CANCELLATION = 1e-6


def count_chunk(chunk: Array, origin: float, counts: Array) -> Moments | None:
    """Adds to the cells' counts. Returns None, having added nothing, for a chunk that needs more care."""
    values = chunk.reshape(-1)
    total, squares, sum_abs, zeros, low, high = _sums(values, origin)
    scatter = squares - total * total / values.size
    if not math.isfinite(squares) or scatter < squares * _MAX_CANCELLATION:
        return None
    _count_cells(values, origin, counts)
    widest = max(low * low, high * high) if chunk.shape[1] == 1 else _max_row_square(chunk)
    mean = origin + total / values.size
    return Moments(values.size, values.size, zeros, mean, scatter, low, high, sum_abs, widest)


def _compiled(function: Callable[..., Any]) -> Any:
    # Sums may be reordered, which lets them be vectorised; NaN and infinity keep their meaning.
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return numba.njit(**options)(function)


@_compiled
def _ordered(value: np.float32) -> np.int32:
    """An integer that rises with the float. Integer minima vectorise; those of floats do not."""
    bits = np.float32(value).view(np.int32)
    return np.int32(-(bits & _MAGNITUDE)) if bits < 0 else bits


@_compiled
def _from_ordered(key: np.int32) -> float:
    return math.copysign(np.int32(abs(key)).view(np.float32), key)


@_compiled
def _sums(values: Array, origin: float) -> tuple[float, float, float, int, float, float]:
    total = squares = sum_abs = 0.0
    zeros = 0
    low, high = np.int32(_MAGNITUDE), np.int32(-_MAGNITUDE)
    for i in range(values.size):
        key = _ordered(values[i])
        low, high = min(low, key), max(high, key)
        zeros += key == 0
    for i in range(values.size):
        value = np.float64(values[i])
        offset = value - origin
        total += offset
        squares += offset * offset
        sum_abs += abs(value)
    return total, squares, sum_abs, zeros, _from_ordered(low), _from_ordered(high)


@_compiled
def _count_cells(values: Array, origin: float, counts: Array) -> None:
    keys = np.empty(_BATCH, np.uint16)
    for start in range(0, values.size, _BATCH):
        batch = values[start : start + _BATCH]
        for i in range(batch.size):
            cell = (_ordered(batch[i] - np.float32(origin)) >> 16) + _ORIGIN_CELL
            keys[i] = i & (_SPARE_CELLS - 1) if cell == _ORIGIN_CELL else cell
        for i in range(batch.size):
            counts[keys[i]] += 1
    counts[_ORIGIN_CELL] += counts[:_SPARE_CELLS].sum()
    counts[:_SPARE_CELLS] = 0


@_compiled
def _max_row_square(chunk: Array) -> float:
    widest = 0.0
    for row in range(chunk.shape[0]):
        square = 0.0
        for column in range(chunk.shape[1]):
            square += np.float64(chunk[row, column]) ** 2
        widest = max(widest, square)
    return widest
