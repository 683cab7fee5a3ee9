"""Reads a deleted checkpoint from its stored samples, which hold small tensors whole."""

from collections.abc import Mapping

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import ArrayReader, RecordName, TensorInfo
from tb_featimp.diagnostics.scan import RowSample
from tb_featimp.network.description import Description
from tb_featimp.service.entries import Entry, FilesGoneError


class SampleReader(ArrayReader):
    """Raises `FilesGoneError` for the values of any tensor that was not kept whole."""

    def __init__(self, entry: Entry, description: Description, samples: Mapping[str, RowSample]) -> None:
        self._entry, self._samples = entry, samples
        self.tensors = {
            key: TensorInfo(variable.shape, variable.dtype, numeric=True)
            for key, variable in description.variables.items()
            if key in samples or not variable.counts_updates  # Format 1 kept no counter, and none is needed.
        }

    def record(self, name: RecordName) -> bytes | None:
        return None

    def asset(self, path: str) -> bytes | None:
        return None

    def _matrix(self, key: str) -> Array:
        sample, info = self._samples.get(key), self.tensors[key]
        if sample is None or sample.values.shape != (info.rows, info.width):
            raise FilesGoneError(self._entry)
        return sample.values
