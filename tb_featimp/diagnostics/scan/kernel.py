"""The compiled form of `Counter.add` for float32. Importing this module loads the machine code."""

import ctypes
import math

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.diagnostics.scan.machine_code import load_sweep
from tb_featimp.diagnostics.scan.moments import MAX_CANCELLATION, Moments

_BATCH = 2048  # Values that go through the vector units together, and are then counted from the L1 cache.
_SIZE, _POINTER = ctypes.c_int64, ctypes.c_void_p
_ADDRESS, _OWNER = load_sweep()
# ctypes releases the interpreter's lock for the call.
_sweep = ctypes.CFUNCTYPE(
    None, _POINTER, _SIZE, _SIZE, ctypes.c_double, _POINTER, _SIZE, _POINTER, _SIZE, _POINTER
)(_ADDRESS)


def count_chunk(chunk: Array, origin: float, counts: Array) -> Moments | None:
    """Adds to the cells' counts. Returns None, leaving them as they were, where a chunk needs more care."""
    size = chunk.size
    total, squares, sum_abs, zeros, low, high, widest = _sums(chunk, origin, counts, 1)
    scatter = squares - total * total / size
    if not math.isfinite(squares) or (low < high and scatter < squares * MAX_CANCELLATION):
        _sums(chunk, origin, counts, -1)
        return None
    mean, scatter = (low, 0.0) if low == high else (origin + total / size, scatter)
    return Moments(size, size, int(zeros), mean, scatter, low, high, sum_abs, widest)


def _sums(chunk: Array, origin: float, counts: Array, step: int) -> list[float]:
    # Machine code checks no bounds.
    assert (chunk.dtype, chunk.ndim, chunk.flags.c_contiguous) == (np.dtype(np.float32), 2, True)
    assert (counts.dtype, counts.shape, counts.flags.c_contiguous) == (np.dtype(np.int64), (1 << 16,), True)
    scratch, sums = (ctypes.c_uint16 * (2 * _BATCH))(), (ctypes.c_double * 7)()
    _sweep(chunk.ctypes.data, *chunk.shape, origin, counts.ctypes.data, step, scratch, _BATCH, sums)
    return list(sums)
