"""Reads the rows of one block in bounded memory, along whichever axis they run."""

from collections.abc import Callable, Iterator

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader, Visitor
from tb_featimp.results.statistics import Block

_VALUES_AT_ONCE = 1 << 21  # 8 MB, of which a pass holds a few at a time.
_LEAST_ROW_COST = 8  # A pass keeps about this many numbers for each row, however narrow the row.
_PROBED_VALUES, _PROBED_ROWS = 1 << 16, 2048  # Enough to tell a share of the rows to within 1%.


class BlockReader:
    """Presents a block as a matrix, whose rows count from the block's own start."""

    def __init__(self, reader: Reader, block: Block) -> None:
        self._reader, self._key = reader.along(block.axis), block.variable
        info = self._reader.tensors[block.variable]
        self._start, stop = block.rows or (0, info.rows)
        self.rows, self.width = stop - self._start, info.width

    def gather(self, rows: Array, dtype: type = np.float32) -> Array:
        return self._reader.gather(self._key, self._start + rows).astype(dtype)

    def stream(self, visit: Visitor, rows: range | None = None) -> None:
        """Visits some rows, by default all, in order and in chunks."""
        start, stop = (0, self.rows) if rows is None else (rows.start, rows.stop)
        self._reader.stream(
            self._key,
            self._start + start,
            self._start + stop,
            lambda at, chunk: visit(at - self._start, chunk),
        )

    def map(self, function: Callable[[Array], Array] = np.copy, rows: range | None = None) -> Array:
        """Applies a function, which must not return a view, chunk by chunk, and joins its results."""
        results: list[Array] = []
        self.stream(lambda _, chunk: results.append(function(chunk.astype(np.float32, copy=False))), rows)
        return np.concatenate(results or [function(np.zeros((0, self.width), np.float32))])

    def spans(self) -> Iterator[range]:
        """Yields the rows in runs small enough to hold in memory."""
        step = max(1, _VALUES_AT_ONCE // max(self.width, _LEAST_ROW_COST))
        return (range(self.rows)[start : start + step] for start in range(0, self.rows, step))

    def probe(self) -> Array:
        """Returns a few evenly spread rows, the same for every block of one shape."""
        count = min(self.rows, _PROBED_ROWS, max(1, _PROBED_VALUES // max(self.width, 1)))
        return self.gather(np.linspace(0, self.rows - 1, count).round().astype(np.int64))
