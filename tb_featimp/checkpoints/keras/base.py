"""What Keras's formats share: the weights lie in HDF5."""

import json
import re
from collections.abc import Iterable

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.damage import damaged, refuse_stand_in
from tb_featimp.checkpoints.file_reader import FileReader, numpy_dtype
from tb_featimp.checkpoints.hdf5 import classic, helper
from tb_featimp.checkpoints.hdf5.catalog import Attributes, Hdf5Contents
from tb_featimp.checkpoints.hdf5.headers import UnusualFileError
from tb_featimp.checkpoints.pieces import Box, Piece, StoredTensor
from tb_featimp.checkpoints.reader import RecordName, TensorInfo
from tb_featimp.files.source import Source
from tb_featimp.results.report import StepUnit

_TRAINING_STATE = re.compile(r"(?:^|[/\\])(?:optimizer|optimizer_weights|_?metrics|_?compile_metrics)[/\\]")
_ROOT_ATTRIBUTES = {"keras_config": "model_config", "keras_training": "training_config"}


class KerasReader(FileReader):
    def _load_weights(self, sources: Iterable[Source], known_model: bool = True) -> None:
        self._catalogs = [self._read_catalog(source, known_model) for source in sources]
        self._owners = {key: catalog for catalog in self._catalogs for key in catalog.datasets}
        self.tensors = {
            key: TensorInfo(dataset.shape, dataset.dtype, dataset.dtype not in ("string", "opaque"))
            for catalog in self._catalogs
            for key, dataset in catalog.datasets.items()
        }

    def _read_catalog(self, source: Source, known_model: bool) -> Hdf5Contents:
        refuse_stand_in(source)
        if not starts_with(source, classic.SIGNATURE):
            raise damaged(source.name, "it is neither a Keras archive nor an HDF5 file")
        try:
            return classic.read_catalog(source, known_model)
        except UnusualFileError:
            return helper.read_catalog(source, known_model, self._resources)

    def _locate(self, key: str) -> StoredTensor:
        if not self.tensors[key].numeric:
            raise self._no_numbers(key)
        dataset = self._owners[key].datasets[key]
        dtype = numpy_dtype(dataset.dtype)
        pieces = [Piece(Box.whole(dataset.shape), dataset.data, 0)]
        return StoredTensor(
            key, dataset.shape, dtype.newbyteorder(">") if dataset.big_endian else dtype, pieces
        )

    def _read_strings(self, key: str) -> Array:
        return np.array(self._owners[key].strings(key), object)

    def _attributes(self) -> dict[str, Attributes]:
        merged: dict[str, Attributes] = {}
        for catalog in self._catalogs:
            for path, attributes in catalog.attributes().items():
                merged.setdefault(path, {}).update(attributes)
        return merged

    def record(self, name: RecordName) -> bytes | None:
        if name == "hdf5_attributes":
            return json.dumps(self._attributes()).encode()
        value = self._attributes()[""].get(_ROOT_ATTRIBUTES[name]) if name in _ROOT_ATTRIBUTES else None
        return value.encode() if isinstance(value, str) else None

    def asset(self, path: str) -> bytes | None:
        # Every layer calls its own asset "vocabulary.txt", so a like name elsewhere proves nothing.
        return self._own_asset(path) if path.startswith("assets/") else super().asset(path)

    def _own_asset(self, path: str) -> bytes | None:
        return None

    def structural_keys(self) -> Iterable[str]:
        return (key for key in self.tensors if not _TRAINING_STATE.search(key))

    def usual_unit(self) -> StepUnit:
        return "epoch"


def starts_with(source: Source, mark: bytes) -> bool:
    return source.read(0, min(source.size, len(mark))) == mark
