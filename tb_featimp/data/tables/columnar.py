"""Parquet and .npz files."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.tables.memory import read_columns
from tb_featimp.data.tables.table import CHUNK_ROWS, Table, numbered, objects
from tb_featimp.errors import LimitError, UsageError
from tb_featimp.limits import MAX_DATA_BYTES


def read_parquet(name: str, open_file: Callable[[], IO[bytes]]) -> Table:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError as error:
        raise UsageError(f"Reading {name} needs pyarrow: pip install 'tb-featimp[parquet]'.") from error

    with open_file() as file:
        schema = ParquetFile(file).schema_arrow
    columns = [column for column in schema.names if not column.startswith("__index_level_")]

    def batches() -> Iterator[dict[str, Array]]:
        with open_file() as file:
            for batch in ParquetFile(file).iter_batches(CHUNK_ROWS, columns=columns):
                yield {column: _cells(batch.column(column)) for column in columns}

    return Table(name, tuple(columns), lambda: numbered(batches()))


def _cells(column: Any) -> Array:
    # Integers with gaps would come as floats, which cannot hold every id.
    return objects(column.to_pylist()) if column.null_count else np.asarray(column)


def read_npz(name: str, open_file: Callable[[], IO[bytes]]) -> Table:
    with open_file() as file, np.load(file, allow_pickle=False) as archive:
        members = archive.zip.infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise UsageError(f"{name} is a workbook or a zip archive. Save its rows as CSV.")
        if sum(member.file_size for member in members) > MAX_DATA_BYTES:
            raise LimitError(f"{name} unpacks to over the limit of {MAX_DATA_BYTES >> 30} GiB.")
        columns = {}
        for column in archive.files:
            try:
                columns[column] = archive[column]
            except (ValueError, MemoryError) as error:
                raise UsageError(
                    f"{column!r} in {name} is damaged, or holds Python objects, which are never unpickled. "
                    "Save text with .astype(str)."
                ) from error
    return read_columns(name, columns)
