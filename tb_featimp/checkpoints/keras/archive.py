"""`.keras` files: a zip of `config.json`, `model.weights.h5` and `assets/`."""

import io
import json
import shutil
import struct
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime, timezone

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import Candidate, Listing
from tb_featimp.checkpoints.checksums import CRC32, Sealed
from tb_featimp.checkpoints.damage import check_expansion, damaged, parsing
from tb_featimp.checkpoints.fingerprints import digest
from tb_featimp.checkpoints.keras.base import starts_with
from tb_featimp.checkpoints.keras.single_file import SingleFileReader
from tb_featimp.checkpoints.reader import RecordName
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import require_within
from tb_featimp.files.local import LocalSource
from tb_featimp.files.source import Paged, Source, SourceFile
from tb_featimp.files.storage import access_error

WEIGHTS, CONFIG, METADATA = "model.weights.h5", "config.json", "metadata.json"
CHECKED_ON_OPENING_BYTES = 32 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")


def claim(listing: Listing) -> Iterator[Candidate]:
    for path, info in listing.items():
        if path.endswith(".keras"):
            yield Candidate(path, path.removesuffix(".keras"), (info,))


class ArchiveReader(SingleFileReader):
    """Falls back on its base class for the plain HDF5 that Keras 2 wrote under this extension."""

    _zip: zipfile.ZipFile | None = None

    def _load_file(self, source: Source) -> None:
        if not starts_with(source, b"PK"):
            super()._load_file(source)
            return
        self._lock = threading.Lock()
        try:
            self._zip = zipfile.ZipFile(SourceFile(Paged(source)))
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            raise damaged(self.path, "it is cut short, or its list of contents is broken") from error
        self._size = source.size
        self._members = {member.filename.replace("\\", "/"): member for member in self._zip.infolist()}
        if not self._members.keys() >= {WEIGHTS, CONFIG}:
            raise UnreadableError(
                f"{self.path} lacks {WEIGHTS} or {CONFIG}. Save the model again with model.save()."
            )
        self._weights = self._open_weights(self._zip, source)
        self._load_weights([self._weights])
        # The metadata holds only the Keras version and the time of saving.
        contents = [(name, m.CRC, m.file_size) for name, m in self._members.items() if name != METADATA]
        self.fingerprint = digest(sorted(contents))

    def _open_weights(self, archive: zipfile.ZipFile, source: Source) -> Source:
        member = self._member(WEIGHTS)
        with self._unzipping():
            if member.compress_type == zipfile.ZIP_STORED:
                lengths = _LOCAL_HEADER.unpack(source.read(member.header_offset, _LOCAL_HEADER.size))
                start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
                return Sealed(source, start, member.file_size, CRC32, member.CRC)
            # Keras does not compress, but people zip a folder again. HDF5 needs random access.
            try:
                copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                with archive.open(member) as packed:
                    shutil.copyfileobj(packed, copy)
                copy.flush()
            except OSError as error:
                raise access_error(self.path, error) from error
            return LocalSource(self.path, io.FileIO(copy.fileno(), closefd=False))

    def _member(self, name: str) -> zipfile.ZipInfo:
        member = self._members[name]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
            raise UnreadableError(
                f"{name} in {self.path} is encrypted or oddly compressed. Unzip the file into a folder."
            )
        check_expansion(f"{name} in {self.path}", min(member.compress_size, self._size), member.file_size)
        return member

    def _read_member(self, name: str) -> bytes | None:
        if self._zip is None or name not in self._members:
            return None
        member = self._member(name)
        require_within(f"{name} in {self.path}", member.file_size, limits.MAX_CONFIG_BYTES)
        with self._lock, self._unzipping(), self._zip.open(member) as file:
            return file.read(member.file_size + 1)

    def _unzipping(self) -> AbstractContextManager[None]:
        return parsing(self.path, zipfile.BadZipFile, NotImplementedError, OSError)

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
