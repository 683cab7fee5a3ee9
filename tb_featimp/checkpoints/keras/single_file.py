"""`.weights.h5`, and the legacy `.h5` of a whole model or of its weights."""

import json
import re
from collections.abc import Iterator

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath
from tb_featimp.checkpoints.fingerprints import digest, file_fingerprint
from tb_featimp.checkpoints.keras.base import KerasReader
from tb_featimp.checkpoints.reader import RecordName
from tb_featimp.files.source import Source

_EXTENSION = re.compile(r"(\.weights)?\.(h5|hdf5|h5py|hd5)$", re.IGNORECASE)


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    for path, info in listing.items():
        if match := _EXTENSION.search(path):
            stem = path[: match.start()]
            config = listing.get(f"{stem}.json")
            yield Candidate(path, stem, (info, config) if config else (info,))


class SingleFileReader(KerasReader):
    def _load(self) -> None:
        self._load_file(self._open(self.path))

    def _load_file(self, source: Source) -> None:
        self._load_weights([source], known_model=False)
        self.fingerprint = digest(file_fingerprint(self.folder, source), len(self.files))

    def record(self, name: RecordName) -> bytes | None:
        found = super().record(name)
        return self._config_beside() if found is None and name == "keras_config" else found

    def _config_beside(self) -> bytes | None:
        """Returns the text of `model.to_json()`, if it was saved under the same name as the weights."""
        if len(self.files) == 1:
            return None
        text = self._read_if_present(self.files[1], limits.MAX_CONFIG_BYTES)
        try:
            config = json.loads(text or b"")
        except (ValueError, RecursionError):
            return None
        return text if isinstance(config, dict) and config.keys() >= {"class_name", "config"} else None
