"""Splits the bins of a known histogram, by counting its values again."""

from collections.abc import Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.diagnostics.scan.moments import working_type
from tb_featimp.results.statistics import Histogram


class Refinement:
    """Takes the values in chunks. The old edges stay, so the result never tells less than the old one did."""

    def __init__(self, histogram: Histogram, edges: Sequence[float]) -> None:
        first, last = histogram.edges[0], histogram.edges[-1]
        self._edges = np.union1d(histogram.edges, [edge for edge in edges if first < edge < last])
        self._counts = np.zeros(len(self._edges) - 1, np.int64)

    def add(self, chunk: Array) -> None:
        self._counts += np.histogram(chunk.astype(working_type(chunk.dtype), copy=False), self._edges)[0]

    def histogram(self) -> Histogram:
        return Histogram(tuple(self._edges.tolist()), tuple(self._counts.tolist()))
