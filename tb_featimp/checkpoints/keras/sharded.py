"""`save_weights(max_shard_size=...)`: `name.weights.json` lists `name_00000.weights.h5` and the rest."""

import json
import posixpath
import re
from collections.abc import Iterator

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath, NoModelError
from tb_featimp.checkpoints.damage import parsing
from tb_featimp.checkpoints.fingerprints import digest, file_fingerprint
from tb_featimp.checkpoints.keras.base import KerasReader
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo

_SHARD = re.compile(r"_\d{5}\.weights\.h5$")
_MAP = ".weights.json"


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    shards: dict[str, list[FileInfo]] = {}
    for path, info in listing.items():
        if match := _SHARD.search(path):
            shards.setdefault(path[: match.start()], []).append(info)
    for path, info in listing.items():
        if path.endswith(_MAP):
            stem = path.removesuffix(_MAP)
            yield Candidate(path, stem, (info, *shards.get(stem, ())))


class ShardedReader(KerasReader):
    def _load(self) -> None:
        present = {posixpath.basename(path): path for path in self.files[1:]}
        names = self._listed_shards()
        if missing := [name for name in names if name not in present]:
            raise UnreadableError(f"{self.path} lists {missing[0]!r}, which is not beside it. Copy that too.")
        sources = [self._open(present[name]) for name in names]
        self._load_weights(sources)
        self.fingerprint = digest([file_fingerprint(self.folder, source) for source in sources])

    def _listed_shards(self) -> list[str]:
        with parsing(self.path, TypeError, AttributeError, RecursionError):
            content = json.loads(self.folder.read_bytes(self.path, limits.MAX_CONFIG_BYTES))
            if len(self.files) == 1 and "weight_map" not in content:
                raise NoModelError(self.path)
            lists = ([names] if isinstance(names, str) else names for names in content["weight_map"].values())
            listed = {str(name) for names in lists for name in names}
        # The first shard names the layers without weights, even where it holds no weight itself.
        return sorted(listed.union(posixpath.basename(path) for path in self.files[1:2]))
