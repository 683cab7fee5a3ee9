"""A fixed sample of a tensor's rows, from which change is computed even after the files are gone."""

import math
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.results.statistics import Change

_SAMPLE_VALUES = 1 << 16
_MAX_ROWS = 4096


@dataclass(frozen=True)
class RowSample:
    """Values at positions that depend on the shape alone, so that two checkpoints can be compared."""

    rows: int
    width: int
    dtype: str
    data: bytes

    @property
    def values(self) -> Array:
        rows, columns = _positions(self.rows, self.width)
        return np.frombuffer(self.data, self.dtype).reshape(len(rows), len(columns))


def take_sample(reader: Reader, key: str) -> RowSample:
    info = reader.tensors[key]
    rows, columns = _positions(info.rows, info.width)
    values = reader.gather(key, rows)[:, columns].astype("<f4")
    return RowSample(info.rows, info.width, "<f4", values.tobytes())


def change_between(before: RowSample, after: RowSample, rows: tuple[int, int] | None = None) -> Change:
    start, stop = rows or (0, before.rows)
    first, last = np.searchsorted(_positions(before.rows, before.width)[0], (start, stop))
    old, new = (sample.values[first:last].astype(np.float64) for sample in (before, after))
    moved, norm = float(np.linalg.norm(new - old)), float(np.linalg.norm(old))
    return Change(
        finite_or_none(moved / math.sqrt(old.size)) if old.size else None,
        finite_or_none(moved / norm) if norm else None,
        old.size < (stop - start) * before.width,
    )


def _positions(rows: int, width: int) -> tuple[Array, Array]:
    kept = min(rows, _MAX_ROWS) if rows * width > _SAMPLE_VALUES else rows
    columns = min(width, _SAMPLE_VALUES // max(kept, 1))
    return np.arange(kept) * rows // max(kept, 1), np.arange(columns) * width // max(columns, 1)
