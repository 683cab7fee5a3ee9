"""`.keras` files: a zip of `config.json`, `model.weights.h5` and `assets/`."""

import json
from collections.abc import Iterator
from datetime import datetime, timezone

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath
from tb_featimp.checkpoints.fingerprints import digest
from tb_featimp.checkpoints.keras.base import starts_with
from tb_featimp.checkpoints.keras.single_file import SingleFileReader
from tb_featimp.checkpoints.reader import RecordName
from tb_featimp.checkpoints.zips import Zip
from tb_featimp.errors import UnreadableError
from tb_featimp.files.source import Source

WEIGHTS, CONFIG, METADATA = "model.weights.h5", "config.json", "metadata.json"
# The check reads all the weights, which would make a larger file slow to open.
CHECKED_ON_OPENING_BYTES = 32 << 20


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    for path, info in listing.items():
        if path.endswith(".keras"):
            yield Candidate(path, path.removesuffix(".keras"), (info,))


class ArchiveReader(SingleFileReader):
    """Falls back on its base class for the plain HDF5 that Keras 2 wrote under this extension."""

    _zip: Zip | None = None

    def _load_file(self, source: Source) -> None:
        if not starts_with(source, b"PK"):
            super()._load_file(source)
            return
        self._zip = Zip(source, self._resources)
        if not self._zip.members.keys() >= {WEIGHTS, CONFIG}:
            raise UnreadableError(
                f"{self.path} lacks {WEIGHTS} or {CONFIG}. Save the model again with model.save()."
            )
        self._weights = self._zip.open(WEIGHTS)
        self._load_weights([self._weights])
        # The metadata holds only the Keras version and the time of saving.
        contents = [(name, m.CRC, m.file_size) for name, m in self._zip.members.items() if name != METADATA]
        self.fingerprint = digest(sorted(contents))

    def _read_member(self, name: str) -> bytes | None:
        if self._zip is None or name not in self._zip.members:
            return None
        return self._zip.read(name, limits.MAX_CONFIG_BYTES)

    def saved_at(self) -> float | None:
        metadata = self._read_member(METADATA) or b"{}"
        try:
            saved = datetime.fromisoformat(json.loads(metadata)["date_saved"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        return saved.replace(tzinfo=timezone.utc).timestamp()

    def check_on_opening(self) -> None:
        if self._zip and self._weights.size <= CHECKED_ON_OPENING_BYTES:
            self._weights.verify()

    def record(self, name: RecordName) -> bytes | None:
        return self._read_member(CONFIG) if self._zip and name == "keras_config" else super().record(name)

    def _own_asset(self, path: str) -> bytes | None:
        return self._read_member(path)
