"""Tells a data file's format by its first bytes, whatever it is called."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, cast

from tb_featimp.data.tables.columnar import read_npz, read_parquet
from tb_featimp.data.tables.delimited import read_delimited
from tb_featimp.data.tables.table import Chunk, Table
from tb_featimp.data.tables.tfrecord import is_tfrecord, read_tfrecord
from tb_featimp.errors import LimitError, UsageError
from tb_featimp.limits import MAX_DATA_BYTES

_FORMATS: tuple[tuple[Callable[[bytes], bool], Callable[[str, Callable[[], IO[bytes]]], Table]], ...] = (
    (lambda head: head.startswith(b"PAR1"), read_parquet),
    (lambda head: head.startswith(b"PK\3\4"), read_npz),
    (is_tfrecord, read_tfrecord),
)


def read_file(path: str) -> Table:
    location = os.path.expanduser(path)
    with _naming_damage(path):
        if os.path.exists(location) and not os.path.isfile(location):
            raise UsageError(f"{path} is not a file. Name a CSV, Parquet, .npz or TFRecord file.")
        if os.path.getsize(location) > MAX_DATA_BYTES:
            raise LimitError(f"{path} is over the limit of {MAX_DATA_BYTES >> 30} GiB. Split or sample it.")
        with _open(location) as file:
            head = file.read(16)
        read = next((read for matches, read in _FORMATS if matches(head)), read_delimited)
        table = read(path, partial(_open, location))

    def chunks() -> Iterator[Chunk]:
        with _naming_damage(path):
            yield from table.chunks()

    return replace(table, chunks=chunks)


def _open(location: str) -> IO[bytes]:
    with open(location, "rb") as file:
        compressed = file.read(3) == b"\x1f\x8b\x08"
    return cast(IO[bytes], gzip.open(location)) if compressed else open(location, "rb")


@contextmanager
def _naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise UsageError(f"{path} cannot be read: {cause.rstrip('.')}.") from error
