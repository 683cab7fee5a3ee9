"""A checkpoint's variables, as the evaluator wants them."""

from collections.abc import Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader

_SMALL_TABLE_VALUES = 1 << 20  # 4 MB, which is read whole faster than row by row.


class CheckpointWeights:
    """Keeps kernels and small tables in memory; a large table stays on disk and gives only the rows asked."""

    def __init__(self, reader: Reader, constants: Mapping[str, Array] | None = None) -> None:
        self._reader = reader
        self._loaded = dict(constants or {})

    def shape(self, key: str) -> tuple[int, ...]:
        return self._loaded[key].shape if key in self._loaded else self._reader.tensors[key].shape

    def read(self, key: str) -> Array:
        if key not in self._loaded:
            self._loaded[key] = self._reader.read(key).astype(np.float32, copy=False)
        return self._loaded[key]

    def gather(self, key: str, rows: Array) -> Array:
        if key in self._loaded or self._reader.tensors[key].size <= _SMALL_TABLE_VALUES:
            table = self.read(key)
            return table.reshape(len(table), -1).take(rows, axis=0).astype(np.float32, copy=False)
        distinct, places = np.unique(rows, return_inverse=True)
        return self._reader.gather(key, distinct).astype(np.float32, copy=False).take(places, axis=0)
