"""Reads the members of a zip archive where they lie, as Keras and PyTorch leave them uncompressed."""

import io
import shutil
import struct
import tempfile
import threading
import zipfile
from contextlib import AbstractContextManager, ExitStack

from tb_featimp.checkpoints.checksums import CRC32, ChecksummedWindow
from tb_featimp.checkpoints.damage import check_expansion, damaged, parsing
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import require_within
from tb_featimp.files.local import LocalSource
from tb_featimp.files.source import MemorySource, Paged, Source, SourceFile, Window
from tb_featimp.files.storage import access_error

_LOCAL_HEADER = struct.Struct("<26xHH")
# Smaller members unpack into memory, so that an archive of many needs no file for each.
_IN_MEMORY_BYTES = 4 << 20


class Zip:
    def __init__(self, source: Source, resources: ExitStack) -> None:
        """Lists the archive's members.

        `resources` takes over the temporary files that compressed members need.
        """
        self._source, self._resources = source, resources
        self._lock = threading.RLock()
        self._opened: dict[str, Source] = {}
        try:
            self._archive = zipfile.ZipFile(SourceFile(Paged(source)))
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            raise damaged(source.name, "it is cut short, or its list of contents is broken") from error
        self.members = {member.filename.replace("\\", "/"): member for member in self._archive.infolist()}

    def open(self, name: str) -> Source:
        """Returns a member for random access, whose `verify` checks its checksum."""
        with self._lock, self._unzipping():
            if name not in self._opened:
                member = self._member(name)
                is_stored = member.compress_type == zipfile.ZIP_STORED
                self._opened[name] = self._in_place(member) if is_stored else self._unpacked(member)
            return self._opened[name]

    def read(self, name: str, limit: int) -> bytes:
        require_within(f"{name} in {self._source.name}", self._member(name).file_size, limit)
        source = self.open(name)
        source.verify()
        return source.read(0, source.size)

    def _in_place(self, member: zipfile.ZipInfo) -> Source:
        lengths = _LOCAL_HEADER.unpack(self._source.read(member.header_offset, _LOCAL_HEADER.size))
        start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
        if not any(other.CRC for other in self.members.values()):  # PyTorch can be told to skip them.
            return Window(self._source, start, member.file_size)
        return ChecksummedWindow(self._source, start, member.file_size, CRC32, member.CRC)

    def _unpacked(self, member: zipfile.ZipInfo) -> Source:
        with self._archive.open(member) as packed:
            if member.file_size <= _IN_MEMORY_BYTES:
                return MemorySource(self._source.name, packed.read(member.file_size + 1))
            try:
                copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(packed, copy)
                copy.flush()
            except OSError as error:
                raise access_error(self._source.name, error) from error
        return LocalSource(self._source.name, io.FileIO(copy.fileno(), closefd=False))

    def _member(self, name: str) -> zipfile.ZipInfo:
        path = self._source.name
        if name not in self.members:
            raise damaged(path, f"it lacks {name}")
        member = self.members[name]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
            raise UnreadableError(
                f"{name} in {path} is encrypted or oddly compressed. Unzip the file into a folder."
            )
        check_expansion(f"{name} in {path}", min(member.compress_size, self._source.size), member.file_size)
        return member

    def _unzipping(self) -> AbstractContextManager[None]:
        return parsing(self._source.name, zipfile.BadZipFile, NotImplementedError, OSError)
