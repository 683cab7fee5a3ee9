"""Describes blocks of a checkpoint."""

from collections.abc import Callable, Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.results.statistics import Block, Distribution, Histogram, Statistics


def scan_checkpoint(
    reader: Reader, blocks: Sequence[Block], progress: Callable[[int], None] | None = None
) -> dict[Block, Distribution]:
    found = {}
    for key in dict.fromkeys(block.variable for block in blocks):
        info = reader.tensors[key]
        matrix = reader.read(key).reshape(info.rows, info.width)
        for block in blocks:
            if block.variable == key:
                found[block] = describe_values(matrix[slice(*block.rows or (None,))])
        if progress:
            progress(matrix.nbytes)
    return found


def describe_values(values: Array) -> Distribution:
    matrix = np.atleast_1d(values).astype(np.float64)
    kept = matrix[np.isfinite(matrix)]
    if not kept.size:
        return Distribution(Statistics(matrix.size, matrix.size, *[None] * 8), Histogram((), ()))
    rows = np.where(np.isfinite(matrix), matrix, 0).reshape(len(matrix), -1)
    figures = (
        kept.mean(), kept.std(), kept.min(), kept.max(), np.abs(kept).mean(), np.linalg.norm(kept),
        np.linalg.norm(rows, axis=1).max(), (kept == 0).mean(),
    )  # fmt: skip
    counts, edges = np.histogram(kept, 60)
    return Distribution(
        Statistics(matrix.size, matrix.size - kept.size, *map(float, figures)),
        Histogram(tuple(edges.tolist()), tuple(counts.tolist())),
    )
