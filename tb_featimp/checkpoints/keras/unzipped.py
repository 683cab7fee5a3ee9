"""The contents of a `.keras` file as a folder, from `model.save(path, zipped=False)`."""

from collections.abc import Iterator

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath
from tb_featimp.checkpoints.fingerprints import digest, file_fingerprint
from tb_featimp.checkpoints.keras.archive import CONFIG, METADATA, WEIGHTS
from tb_featimp.checkpoints.keras.base import KerasReader
from tb_featimp.checkpoints.reader import RecordName


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    for path, info in listing.items():
        if path == WEIGHTS or path.endswith(f"/{WEIGHTS}"):
            root = path.removesuffix(WEIGHTS)
            # Without the metadata, a config.json is more likely the user's own settings.
            if root + CONFIG in listing and root + METADATA in listing:
                yield Candidate(path, root.rstrip("/").removesuffix(".keras"), (info, listing[root + CONFIG]))


class UnzippedReader(KerasReader):
    def _load(self) -> None:
        weights, config = map(self._open, self.files)
        self._load_weights([weights])
        self.fingerprint = digest(
            file_fingerprint(self.folder, weights), file_fingerprint(self.folder, config)
        )

    def record(self, name: RecordName) -> bytes | None:
        return self._own_asset(CONFIG) if name == "keras_config" else super().record(name)

    def _own_asset(self, path: str) -> bytes | None:
        return self._read_if_present(self.path.removesuffix(WEIGHTS) + path, limits.MAX_CONFIG_BYTES)
