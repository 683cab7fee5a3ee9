"""The mapping, preprocessor, vocabulary and data files that the user named, as they stood at one moment."""

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tb_featimp.errors import UsageError
from tb_featimp.files.folder import Folder
from tb_featimp.importers.mapping import FeatureMapping, read_mapping
from tb_featimp.importers.preprocessors.contents import Saved
from tb_featimp.importers.preprocessors.named import read_named
from tb_featimp.service.options import NO_PREPROCESSOR, DataOptions, Options
from tb_featimp.service.tracked_folder import TrackedFolder

if TYPE_CHECKING:
    from tb_featimp.data.tables import Table

T = TypeVar("T")


class UserFiles:
    """Reads each file once, when it is first needed. A change to any of them takes a new `UserFiles`."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.vocabularies = TrackedFolder(options.vocabularies) if options.vocabularies else None
        self._loaded: dict[str, Any] = {}
        self._states: dict[str, object] = {}
        self._lock = threading.Lock()

    def refreshed(self) -> "UserFiles":
        """Returns this object, unless a file that it read or looked for has changed since."""
        has_changed = any(_state(path) != state for path, state in self._states.copy().items())
        if has_changed or (self.vocabularies and self.vocabularies.has_changed()):
            return UserFiles(self.options)
        return self

    @property
    def data(self) -> DataOptions:
        if self.options.data is None:
            raise UsageError(
                "This needs rows of data. "
                "Start TensorBoard with --featimp_data rows.csv --featimp_label COLUMN."
            )
        return self.options.data

    @property
    def has_data_in_memory(self) -> bool:
        sources = (self.data.rows, self.data.train_rows)
        return any(source is not None and not isinstance(source, str | os.PathLike) for source in sources)

    def mapping(self) -> FeatureMapping | None:
        path = self.options.features
        return self._load("mapping", lambda: read_mapping(path, self._track)) if path else None

    def preprocessors(self, logdir: Folder) -> tuple[Saved, ...]:
        """Returns what the named files hold. A path may also be relative to the logdir, as notes give it."""
        named = (name for name in self.options.preprocessors if name != NO_PREPROCESSOR)
        return self._load(
            f"preprocessors for {logdir.location}",
            lambda: tuple(saved for name in named for saved in read_named(name, logdir, self._track)),
        )

    def rows(self) -> "Table":
        return self._load("rows", lambda: self._read_table(self.data.rows))

    def train_rows(self) -> "Table | None":
        source = self.data.train_rows
        return None if source is None else self._load("train rows", lambda: self._read_table(source))

    def _load(self, purpose: str, read: Callable[[], T]) -> T:
        with self._lock:
            if purpose not in self._loaded:
                self._loaded[purpose] = read()
            loaded: T = self._loaded[purpose]
            return loaded

    def _track(self, path: str | os.PathLike[str]) -> None:
        """Notes a file's state before it is read, so that a change during the reading is noticed too."""
        location = os.path.abspath(os.path.expanduser(path))
        self._states.setdefault(location, _state(location))

    def _read_table(self, source: object) -> "Table":
        from tb_featimp.data.tables import read_table

        if isinstance(source, str | os.PathLike):
            self._track(source)
        return read_table(source).weighted_by(self.data.sample_weight)


def _state(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if os.path.isdir(path):  # A folder of Parquet parts.
        from tb_featimp.data.tables.columnar import folder_files

        return [(part, _state(part)) for part in folder_files(path)]
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
