"""Tells a data file's format by its first bytes, whatever it is called, and unpacks it."""

import bz2
import gzip
import lzma
import os
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, Any

from tb_featimp.data.tables.columnar import read_arrow, read_npz, read_parquet, read_parquet_folder
from tb_featimp.data.tables.delimited import read_delimited
from tb_featimp.data.tables.table import Chunk, Opener, Table
from tb_featimp.data.tables.tfrecord import is_tfrecord, read_tfrecord
from tb_featimp.data.tables.workbook import read_workbook
from tb_featimp.errors import LimitError, UsageError
from tb_featimp.limits import MAX_DATA_BYTES
from tb_featimp.phrases import listed

_HEAD_BYTES = 512  # Reaches a tar file's mark.
_COMPRESSIONS: dict[bytes, Callable[[str, str], Any]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_FORMATS: dict[bytes, Callable[[str, Opener], Table]] = {
    rb"PAR1": read_parquet,
    rb"ARROW1|FEA1|\xff{4}": read_arrow,
    rb"\xd0\xcf\x11\xe0": read_workbook,
}
_UNPACK, _EXPORT = "Unpack it first.", "Save its rows as CSV or Parquet."
_NOT_READ = {
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard. {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \x00]|PK\x03\x04": f"an archive that cannot be read here. {_UNPACK}",
    rb"\x80[\x02-\x05]": f"a pickle, which is never loaded. {_EXPORT}",
    rb"\x93NUMPY": "a single array. Save it and its label with numpy.savez.",
    rb"\x89HDF|SQLite format 3|ORC\n|Obj\x01": f"in a format that is not read. {_EXPORT}",
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_COMPANIONS = re.compile(r"(^|/)(\.|__MACOSX/|(readme|licen[cs]e)[^/]*$)", re.IGNORECASE)


def read_file(path: str) -> Table:
    with _naming_damage(path):
        table = _read(path, os.path.expanduser(path))

    def chunks() -> Iterator[Chunk]:
        with _naming_damage(path):
            yield from table.chunks()

    return replace(table, chunks=chunks)


def _read(name: str, location: str) -> Table:
    if os.path.isdir(location):
        return read_parquet_folder(name, location)
    if os.path.exists(location) and not os.path.isfile(location):
        raise UsageError(f"{name} is not a file. Save the rows to one, and name that.")
    if os.path.getsize(location) > MAX_DATA_BYTES:
        raise LimitError(f"{name} is over the limit of {MAX_DATA_BYTES >> 30} GiB. Split or sample it.")
    with open(location, "rb") as file:
        head = file.read(_HEAD_BYTES)
    unpack: Any = next((own for mark, own in _COMPRESSIONS.items() if re.match(mark, head)), open)
    opener = partial(unpack, location, "rb")
    return _read_zip(name, opener) if _head(opener).startswith(b"PK\3\4") else _read_plain(name, opener)


def _read_plain(name: str, opener: Opener) -> Table:
    head = _head(opener)
    if is_tfrecord(head[:16]):
        return read_tfrecord(name, opener)
    for mark, what in _NOT_READ.items():
        if re.match(mark, head, re.DOTALL):
            raise UsageError(f"{name} is {what}")
    read = next((read for mark, read in _FORMATS.items() if re.match(mark, head)), read_delimited)
    return read(name, opener)


def _read_zip(name: str, opener: Opener) -> Table:
    """Reads a workbook, an .npz file, or the one data file in an archive."""
    with opener() as file, zipfile.ZipFile(file) as archive:
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    if sum(member.file_size for member in members.values()) > MAX_DATA_BYTES:
        raise LimitError(f"{name} unpacks to over the limit of {MAX_DATA_BYTES >> 30} GiB. Sample it.")
    if any(member.flag_bits & 1 for member in members.values()):
        raise UsageError(f"{name} is locked with a password. {_UNPACK}")
    if not _WORKBOOK_MEMBERS.isdisjoint(members):
        return read_workbook(name, opener)
    if members and all(member.endswith(".npy") for member in members):
        return read_npz(name, opener)
    data = [member for member in members if not _COMPANIONS.search(member)]
    if len(data) != 1:
        held = listed([posixpath.basename(member) for member in data]) or "no data file"
        raise UsageError(f"{name} holds {held}. Unpack it, and name the file or Parquet folder to read.")

    @contextmanager
    def member() -> Iterator[IO[bytes]]:
        with opener() as file, zipfile.ZipFile(file) as archive, archive.open(data[0]) as inner:
            yield inner

    return _read_plain(name, member)


def _head(opener: Opener) -> bytes:
    with opener() as file:
        return file.read(_HEAD_BYTES)


@contextmanager
def _naming_damage(path: str) -> Iterator[None]:
    damage = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
    try:
        yield
    except damage as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise UsageError(f"{path} cannot be read: {cause.rstrip('.')}.") from error
