"""A fixed sample of a tensor, from which change is computed even after the files are gone."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.diagnostics.scan.moments import working_type
from tb_featimp.results.statistics import Change

_WHOLE_VALUES = 1 << 16  # Up to here, a sample would save at most half of the space.
_SAMPLED_VALUES = 1 << 15  # 128 KB as float32, since one is stored for each tensor of each checkpoint.
_EVERY_ROW_UP_TO = 1 << 14
"""A kernel keeps a few values from each row, so that every feature's rows have a figure."""
_TABLE_COLUMNS = 8  # Few, so that a table's sample reaches many of its rows.
_RUNS = 128
"""A taller table is sampled in runs of rows, each of which is one read."""
_MAX_READ_VALUES = 1 << 24  # Rows are read whole, so this bounds the reading for a very wide tensor.
_BATCH_VALUES = 1 << 20  # Bounds the memory of the rows that are read at once.


@dataclass(frozen=True)
class RowSample:
    """Values at positions that depend on the shape alone, so that two checkpoints can be compared."""

    rows: int
    width: int
    dtype: str
    data: bytes

    @property
    def values(self) -> Array:
        rows, columns = _layout(self.rows, self.width)
        return np.frombuffer(self.data, self.dtype).reshape(len(rows), columns)


def take_sample(reader: Reader, key: str) -> RowSample:
    """Returns a small tensor whole, and about 32,000 values of a large one."""
    info = reader.tensors[key]
    if not info.size:
        return RowSample(0, 0, "<f4", b"")
    rows, count = _layout(info.rows, info.width)
    columns = np.arange(count) * info.width // count
    height = max(_BATCH_VALUES // info.width, 1)
    batches = []
    for start in range(0, len(rows), height):
        batch = rows[start : start + height]
        values = reader.gather(key, batch)
        if count < info.width:
            # Each row starts at another column, so that a few dead units cannot fill the sample.
            values = np.take_along_axis(values, (batch[:, None] + columns) % info.width, axis=1)
        batches.append(values.astype(np.dtype(working_type(values.dtype)).newbyteorder("<")))
    return RowSample(info.rows, info.width, batches[0].dtype.str, b"".join(b.tobytes() for b in batches))


@np.errstate(all="ignore")
def change_between(before: RowSample, after: RowSample, rows: tuple[int, int] | None = None) -> Change:
    """Returns the change between two samples, over the values that are finite in both.

    It has no figures where `rows` hold no such value in the samples.
    """
    if (before.rows, before.width) != (after.rows, after.width):
        return Change(None, None, False)
    start, stop = rows or (0, before.rows)
    first, last = _layout(before.rows, before.width)[0].searchsorted((start, stop))
    old, new = (sample.values[first:last].astype(np.float64).ravel() for sample in (before, after))
    approximate = old.size < (stop - start) * before.width
    finite = np.isfinite(old) & np.isfinite(new)
    old, step = old[finite], (new - old)[finite]
    if not old.size:
        return Change(None, None, approximate)
    moved, norm = (math.sqrt(np.einsum("v,v", vector, vector)) for vector in (step, old))
    relative = finite_or_none(moved / norm) if 0 < norm < math.inf else None
    return Change(finite_or_none(moved / math.sqrt(old.size)), relative, approximate)


@functools.lru_cache(maxsize=64)
def _layout(rows: int, width: int) -> tuple[Array, int]:
    """Returns the rows kept, and how many values of each. Stored samples depend on it."""
    if rows * width <= _WHOLE_VALUES:
        return np.arange(rows), width
    wanted = rows if rows <= _EVERY_ROW_UP_TO else _SAMPLED_VALUES // min(width, _TABLE_COLUMNS)
    count = max(min(wanted, rows, _MAX_READ_VALUES // width), 1)
    runs = min(_RUNS, count)
    middles = (2 * np.arange(runs) + 1) * rows // (2 * runs)
    in_runs = np.add.outer(middles, np.arange(count // runs) - count // runs // 2).ravel()
    kept = np.arange(rows) if count == rows else in_runs
    return kept, min(width, _SAMPLED_VALUES // len(kept))
