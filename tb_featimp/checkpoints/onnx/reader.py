"""`.onnx` files, with their weights inside or in files beside them."""

import json
import math
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath
from tb_featimp.checkpoints.damage import damaged, parsing, refuse_stand_in
from tb_featimp.checkpoints.file_reader import FileReader, check_tensor_count, checked_shape, numpy_dtype
from tb_featimp.checkpoints.fingerprints import digest, file_fingerprint
from tb_featimp.checkpoints.onnx import messages, recordings
from tb_featimp.checkpoints.onnx.outline import read_outline
from tb_featimp.checkpoints.pieces import Box, Piece, StoredTensor
from tb_featimp.checkpoints.reader import RecordName, TensorInfo
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import require_within
from tb_featimp.files.source import MemorySource, Source, Window
from tb_featimp.results.report import StepUnit

_EXTENSION = ".onnx"
_USUAL_DATA_ENDINGS = (".data", "_data")


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    for path, info in listing.items():
        if path.lower().endswith(_EXTENSION):
            data = (listing[path + ending] for ending in _USUAL_DATA_ENDINGS if path + ending in listing)
            recording = recordings.FILE_NAME.fullmatch(path)
            label = f"{recording[1] or ''}recording" if recording else path[: -len(_EXTENSION)]
            yield Candidate(path, label, (info, *data))


class OnnxReader(FileReader):
    """Its tensors are the initializers that training could have set. Shapes and axes stay in the graph."""

    def _load(self) -> None:
        self._files = {self.path: self._open(self.path)}
        refuse_stand_in(self._files[self.path])
        outline = read_outline(self._files[self.path])
        self._model, self._values = outline.model, dict[str, Source]()
        check_tensor_count(self.path, len(self._model.graph.initializer))
        tensors = {}
        for position, tensor in enumerate(self._model.graph.initializer):
            key, dtype = messages.text(tensor.name), messages.TYPES.get(tensor.data_type, "string")
            shape = checked_shape(self.path, key, tensor.dims)
            if dtype != "string":
                size = math.prod(shape) * numpy_dtype(dtype).itemsize
                self._values[key] = self._bytes_of(tensor, outline.values.get(position), size)
                if "float" in dtype or (dtype.endswith("int8") and len(shape) > 1):
                    tensors[key] = TensorInfo(shape, dtype, numeric=True)
        self.tensors = tensors
        self.fingerprint = digest([file_fingerprint(self.folder, source) for source in self._files.values()])

    def _bytes_of(self, tensor: Any, inline: Source | None, size: int) -> Source:
        if messages.is_external(tensor):
            entries = {entry.key: messages.text(entry.value) for entry in tensor.external_data}
            with parsing(self.path):
                offset, length = int(entries.get("offset", 0)), int(entries.get("length", size))
            source: Source = Window(self._data_file(entries.get("location", "")), offset, length)
        else:
            source = inline or MemorySource(self.path, messages.values_of(tensor, self.path).tobytes())
        if source.size != size:
            raise damaged(self.path, f"the bytes of {messages.text(tensor.name)} do not fit its shape")
        # From here on the message only names the tensor.
        tensor.CopyFrom(
            messages.Tensor(name=messages.text(tensor.name), dims=tensor.dims, data_type=tensor.data_type)
        )
        return source

    def _data_file(self, location: str) -> Source:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), location.replace("\\", "/")))
        if path not in self._files:
            if path.startswith(("/", "../")) or "\0" in path or self._links_out(path):
                raise UnreadableError(
                    f"{self.path} keeps its weights in {location!r}, which lies outside the logdir and is "
                    "not read. Export it again with the data file beside it."
                )
            self._files[path] = self._open(path)
            refuse_stand_in(self._files[path])
        return self._files[path]

    def _links_out(self, path: str) -> bool:
        """Returns whether a path leads out of bounds through a link.

        A link may lead only to where the logdir or the model really lies, as in a download cache.
        """
        if self.folder.remote:
            return False
        root = self.folder.location
        data, model = (Path(os.path.realpath(os.path.join(root, each))) for each in (path, self.path))
        return not (data.is_relative_to(root) or data.is_relative_to(model.parent))

    def require_weights(self) -> None:
        if not recordings.header_of(self._model, self.path) and not any(
            info.shape for info in self.tensors.values()
        ):
            raise UnreadableError(
                f"{self.path} is an ONNX file that holds no network's weights, as with a tree model or an "
                "export without parameters. Only neural networks are shown."
            )

    def _locate(self, key: str) -> StoredTensor:
        shape, dtype = self.tensors[key].shape, numpy_dtype(self.tensors[key].dtype)
        return StoredTensor(key, shape, dtype, [Piece(Box.whole(shape), self._values[key], 0)])

    def _read_strings(self, key: str) -> Array:
        raise self._no_numbers(key)

    def record(self, name: RecordName) -> bytes | None:
        if name != "onnx_model":
            return None
        constants = {key: source for key, source in self._values.items() if key not in self.tensors}
        size = sum(source.size for source in constants.values())
        require_within(f"The graph in {self.path}", size, limits.MAX_CONFIG_BYTES)
        model = messages.Model()
        model.CopyFrom(self._model)
        for tensor in model.graph.initializer:
            if source := constants.get(tensor.name):
                tensor.raw_data = source.read(0, source.size)
        return bytes(model.SerializeToString())

    def extras(self) -> Mapping[str, Any]:
        """Returns the metadata, which can hold only text, and so often holds JSON."""
        found: dict[str, Any] = {}
        for entry in self._model.metadata_props:
            key = messages.text(entry.key)
            if key.startswith("tb_featimp."):
                continue
            found[key] = messages.text(entry.value)
            with suppress(ValueError, RecursionError):
                found[key] = json.loads(found[key])
        return found

    def structural_keys(self) -> Iterable[str]:
        return self.tensors

    def usual_unit(self) -> StepUnit:
        return "epoch"
