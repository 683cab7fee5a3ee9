"""Reads a block of rows in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.results.statistics import Block

_VALUES_AT_ONCE = 1 << 21
_PROBED_VALUES, _PROBED_ROWS = 1 << 16, 2048


def row_range(reader: Reader, block: Block) -> range:
    return range(*block.rows) if block.rows else range(reader.tensors[block.variable].rows)


def spans(reader: Reader, block: Block) -> Iterator[range]:
    """A block's rows, in runs small enough to hold in memory."""
    rows = row_range(reader, block)
    step = max(1, _VALUES_AT_ONCE // max(reader.tensors[block.variable].width, 8))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def map_rows(reader: Reader, key: str, rows: range, function: Callable[[Array], Array] = np.copy) -> Array:
    """Applies a function, which must not return a view, to a run of rows chunk by chunk."""
    results: list[Array] = []

    def visit(_: int, chunk: Array) -> None:
        results.append(function(chunk.astype(np.float32, copy=False)))

    reader.stream(key, rows.start, rows.stop, visit)
    return np.concatenate(results or [function(np.zeros((0, reader.tensors[key].width), np.float32))])


def probe(reader: Reader, block: Block) -> Array:
    """A few evenly spread rows, the same for every tensor of one shape."""
    rows, width = row_range(reader, block), reader.tensors[block.variable].width
    count = min(len(rows), _PROBED_ROWS, max(1, _PROBED_VALUES // max(width, 1)))
    chosen = np.linspace(rows.start, rows.stop - 1, count).round().astype(np.int64)
    return reader.gather(block.variable, chosen).astype(np.float32)


def squared_norms(rows: Array) -> Array:
    return np.asarray(np.einsum("rd,rd->r", rows, rows))
