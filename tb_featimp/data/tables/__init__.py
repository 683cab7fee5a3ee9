"""Rows of data, from files and from memory, behind one interface."""

import os

from tb_featimp.data.tables.files import read_file
from tb_featimp.data.tables.memory import read_memory
from tb_featimp.data.tables.table import Chunk, Table

__all__ = ["Chunk", "Table", "read_table"]


def read_table(source: object) -> Table:
    """Reads a path, a data frame, a dict of arrays, a matrix, a `tf.data` dataset or an (x, y) pair."""
    if isinstance(source, Table):
        return source
    return read_file(os.fspath(source)) if isinstance(source, str | os.PathLike) else read_memory(source)
