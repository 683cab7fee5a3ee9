"""What the readers of all formats share."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.assets import find_asset, folders_above
from tb_featimp.checkpoints.checkpoint import TrainingProgress
from tb_featimp.checkpoints.damage import damaged
from tb_featimp.checkpoints.pieces import StoredTensor
from tb_featimp.checkpoints.reader import PartialChecksum, Reader, Visitor
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.files.source import Source
from tb_featimp.results.report import StepUnit


class FileReader(Reader):
    """A format says where each tensor's bytes lie; reading them is the same for all."""

    fingerprint: str
    vocabulary_folder: Folder | None = None
    exports: Sequence[str] = ()

    def __init__(self, folder: Folder, path: str, files: Sequence[str]) -> None:
        self.folder, self.path, self.files = folder, path, files
        self._located: dict[str, StoredTensor] = {}
        with ExitStack() as self._resources:
            self._load()
            self._resources = self._resources.pop_all()

    @abstractmethod
    def _load(self) -> None:
        """Reads the headers, and sets `tensors` and `fingerprint`."""

    @abstractmethod
    def _locate(self, key: str) -> StoredTensor: ...

    @abstractmethod
    def _read_strings(self, key: str) -> Array: ...

    @abstractmethod
    def structural_keys(self) -> Iterable[str]:
        """Returns the keys that stay the same throughout training: optimizers build their state late."""

    @abstractmethod
    def usual_unit(self) -> StepUnit:
        """Returns what a bare number in the name of such a file counts."""

    def stored_step(self) -> int | None:
        return None

    def stored_unit(self) -> StepUnit:
        return "step"

    def progress(self) -> TrainingProgress | None:
        return None

    def require_weights(self) -> None:
        if not any(info.numeric for info in self.tensors.values()):
            raise UnreadableError(f"{self.path} holds no weights. Build or train the model before saving it.")

    def saves(self) -> int | None:
        """Returns how many checkpoints were written up to this one, where the format counts them."""
        return None

    def saved_at(self) -> float | None:
        """Returns when the file says that it was written, in seconds on the writer's clock."""
        return None

    def check_on_opening(self) -> None:
        """Runs the checks that are too slow for discovery, but due before any value is read."""

    def stream(self, key: str, start: int, stop: int, visit: Visitor) -> Sequence[PartialChecksum]:
        if start < 0 or stop > self.tensors[key].rows:
            raise IndexError(f"{key} has no rows {start} to {stop}")
        return self._stored(key).stream(start, stop, visit)

    def verify(self, key: str, receipts: Sequence[PartialChecksum]) -> None:
        self._stored(key).verify(receipts)

    def gather(self, key: str, rows: Array) -> Array:
        return self._stored(key).gather(np.asarray(rows, np.int64))

    def read(self, key: str) -> Array:
        info = self.tensors[key]
        values = self._read_strings(key) if info.dtype == "string" else self._stored(key).read()
        return values.reshape(info.shape)

    def asset(self, path: str) -> bytes | None:
        prefixes = [*folders_above(self.path), *(f"{export}/assets/" for export in self.exports)]
        places = [(self.folder, prefix) for prefix in prefixes]
        if self.vocabulary_folder:
            places.insert(0, (self.vocabulary_folder, ""))
        return find_asset(path, places)

    def close(self) -> None:
        self._resources.close()

    def _stored(self, key: str) -> StoredTensor:
        if key not in self._located:
            self._located[key] = self._locate(key)
        return self._located[key]

    def _open(self, path: str) -> Source:
        source = self.folder.source(path)
        self._resources.callback(source.close)
        return source

    def _read_if_present(self, path: str, limit: int) -> bytes | None:
        return self.folder.read_bytes(path, limit) if self.folder.stat(path) else None

    def _no_numbers(self, key: str) -> UnreadableError:
        return UnreadableError(
            f"{key} holds {self.tensors[key].dtype} values, which are not read as numbers."
        )


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name.startswith(("bfloat", "float8", "float4")) or name[-2:] in ("t2", "t4"):
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return dtype
    return np.dtype(name)


def checked_shape(name: str, key: str, sizes: Iterable[int]) -> tuple[int, ...]:
    shape = tuple(sizes)
    if len(shape) > limits.MAX_TENSOR_RANK:
        raise LimitError(
            f"{key} in {name} has over {limits.MAX_TENSOR_RANK} axes. Save the model without it."
        )
    if min(shape, default=0) < 0 or math.prod(size or 1 for size in shape) >= 1 << 56:
        raise damaged(name, f"{key} has the impossible shape {list(shape)}")
    return shape


def check_tensor_count(name: str, count: int) -> None:
    if count > limits.MAX_TENSORS:
        raise LimitError(f"{name} lists over {limits.MAX_TENSORS:,} tensors. Save the model in parts.")
