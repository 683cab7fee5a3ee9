"""The mapping and data files that the user named, read once and again whenever they change."""

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tb_featimp.errors import UsageError
from tb_featimp.importers.mapping import FeatureMapping, read_mapping
from tb_featimp.service.ledger import digest
from tb_featimp.service.options import DataOptions, Options

if TYPE_CHECKING:
    from tb_featimp.data.tables import Table

T = TypeVar("T")


class UserFiles:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._loaded: dict[str, tuple[object, Any]] = {}
        self._lock = threading.Lock()

    @property
    def data(self) -> DataOptions:
        if self.options.data is None:
            raise UsageError(
                "This needs rows of data. "
                "Start TensorBoard with --featimp_data rows.csv --featimp_label COLUMN."
            )
        return self.options.data

    def state(self) -> tuple[object, ...]:
        """Changes when any of the files does."""
        data = self.options.data
        sources = (self.options.features, *((data.rows, data.train_rows) if data else ()))
        return tuple(map(_state, sources))

    def data_digest(self) -> str | None:
        """Stands for the data in the store; None for rows held in memory, whose results are not stored."""
        data = self.data
        if not _is_path(data.rows) or not (data.train_rows is None or _is_path(data.train_rows)):
            return None
        return digest(self.state(), data.label, data.task, data.loss, data.groups, data.repeats)

    def mapping(self) -> FeatureMapping | None:
        return self._load("mapping", self.options.features, read_mapping) if self.options.features else None

    def rows(self) -> "Table":
        return self._load("rows", self.data.rows, _read_table)

    def train_rows(self) -> "Table | None":
        source = self.data.train_rows
        return None if source is None else self._load("train rows", source, _read_table)

    def _load(self, purpose: str, source: Any, read: Callable[[Any], T]) -> T:
        with self._lock:
            state = _state(source)
            if purpose not in self._loaded or self._loaded[purpose][0] != state:
                self._loaded[purpose] = state, read(source)
            loaded: T = self._loaded[purpose][1]
            return loaded


def _read_table(source: Any) -> "Table":
    from tb_featimp.data.tables import read_table

    return read_table(source)


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _state(source: Any) -> object:
    if not _is_path(source):
        return None
    path = os.path.abspath(os.path.expanduser(source))
    try:
        status = os.stat(path)
    except OSError:
        return path
    return path, status.st_size, status.st_mtime_ns
