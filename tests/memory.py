"""A checkpoint held in memory, for tests whose subject is arithmetic rather than a file format."""

import numpy as np

from tb_featimp.checkpoints.reader import ArrayReader, TensorInfo


class MemoryReader(ArrayReader):
    def __init__(self, arrays, chunk_rows=1000):
        self.arrays = {key: np.asarray(value) for key, value in arrays.items()}
        self.tensors = {key: TensorInfo(a.shape, a.dtype.name, True) for key, a in self.arrays.items()}
        self.chunk_rows = chunk_rows

    @property
    def shapes(self):
        return {key: info.shape for key, info in self.tensors.items()}

    def _matrix(self, key):
        return self.arrays[key].reshape(self.tensors[key].rows, self.tensors[key].width)

    def stream(self, key, start, stop, visit):
        for first in range(start, stop, self.chunk_rows):
            visit(first, self._matrix(key)[first : min(stop, first + self.chunk_rows)])
        return []

    def read(self, key):
        return self.arrays[key]

    def record(self, name):
        return None

    def asset(self, path):
        return None
