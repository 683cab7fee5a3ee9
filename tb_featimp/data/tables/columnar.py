"""Parquet files and folders, Feather and other Arrow files, and .npz files."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.tables.memory import read_columns
from tb_featimp.data.tables.table import CHUNK_ROWS, Opener, Table, numbered, objects
from tb_featimp.errors import LimitError, UsageError
from tb_featimp.limits import MAX_DATA_BYTES
from tb_featimp.phrases import listed


def read_parquet(name: str, open_file: Opener) -> Table:
    def batches() -> Iterator[Any]:
        with open_file() as file:
            yield from ParquetFile(file).iter_batches(CHUNK_ROWS)

    with _using_pyarrow(name), open_file() as file:
        from pyarrow.parquet import ParquetFile

        return _table(name, ParquetFile(file).schema_arrow, batches)


def read_parquet_folder(name: str, location: str) -> Table:
    """Reads the parts that Spark, Dask or pandas wrote, with the columns that their folders' names hold."""
    if any(os.path.isdir(os.path.join(location, log)) for log in ("_delta_log", ".hoodie", "metadata")):
        raise UsageError(f"{name} is a versioned table, whose files hold old rows too. Export it as Parquet.")
    parts = [path for path in folder_files(location) if _is_parquet(path)]
    if not parts:
        raise UsageError(f"{name} is a folder with no Parquet files. Name the data file itself.")
    if sum(map(os.path.getsize, parts)) > MAX_DATA_BYTES:
        raise LimitError(f"{name} is over the limit of {MAX_DATA_BYTES >> 30} GiB. Name one of its parts.")
    with _using_pyarrow(name):
        from pyarrow import dataset, unify_schemas

        layout = {"format": "parquet", "partitioning": "hive", "partition_base_dir": location}
        found = dataset.dataset(parts, **layout)
        stored = unify_schemas(
            [p.physical_schema for p in found.get_fragments()], promote_options="permissive"
        )
        keys = [field for field in found.schema if field.name not in stored.names]
        for field in keys:
            stored = stored.append(field)
        whole = dataset.dataset(parts, schema=stored, **layout)
        table = _table(name, stored, lambda: whole.to_batches(batch_size=CHUNK_ROWS))
    note = f"The folders of {name} give {listed([key.name for key in keys], str)}, after the other columns."
    return replace(table, notes=(note,) if keys else ())


def folder_files(location: str) -> list[str]:
    """Returns the files under a folder in order, without the writers' own such as _SUCCESS."""
    found = []
    for folder, inner, names in os.walk(location):
        inner[:] = [name for name in inner if not name.startswith((".", "_")) or "=" in name]
        found += [os.path.join(folder, name) for name in names if not name.startswith((".", "_"))]
    return sorted(filter(os.path.isfile, found))


def read_arrow(name: str, open_file: Opener) -> Table:
    with _using_pyarrow(name), open_file() as file:
        from pyarrow import BufferReader, feather, ipc

        data = file.read(MAX_DATA_BYTES)
        is_stream = data.startswith(b"\xff")
        whole = ipc.open_stream(data).read_all() if is_stream else feather.read_table(BufferReader(data))
        whole.validate(full=True)  # Arrow trusts its offsets, so a damaged file would be read out of bounds.
        return _table(name, whole.schema, lambda: whole.to_batches(CHUNK_ROWS))


def _table(name: str, schema: Any, batches: Callable[[], Iterable[Any]]) -> Table:
    columns = [column for column in schema.names if not column.startswith(("__index_level_", "__null_dask"))]
    if not columns or len(set(columns)) < len(columns):
        raise UsageError(f"{name} needs columns with different names, and has {listed(columns) or 'none'}.")

    def converted() -> Iterator[dict[str, Array]]:
        with _using_pyarrow(name):
            for batch in batches():
                yield {column: _cells(batch.column(column)) for column in columns}

    return Table(name, tuple(columns), lambda: numbered(converted()))


def _is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return path.endswith(".parquet") or file.read(4) == b"PAR1"


@contextmanager
def _using_pyarrow(name: str) -> Iterator[None]:
    try:
        from pyarrow import ArrowException
    except ImportError as error:
        raise UsageError(f"Reading {name} needs pyarrow: pip install 'tb-featimp[parquet]'.") from error
    try:
        yield
    except ArrowException as error:
        raise UsageError(f"{name} cannot be read: {str(error).rstrip('.')}.") from error


def _cells(column: Any) -> Array:
    # Integers with gaps would come as floats, which cannot hold every id.
    return objects(column.to_pylist()) if column.null_count else np.asarray(column)


def read_npz(name: str, open_file: Opener) -> Table:
    with open_file() as file, np.load(file, allow_pickle=False) as archive:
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
