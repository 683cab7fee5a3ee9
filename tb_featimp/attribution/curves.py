"""Finds how the output responds when every row, real or simulated, is given the same value of a feature."""

from collections.abc import Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner, split


def responses(runner: Runner, rows: Rows, points: Mapping[Location, Array], output: int | slice) -> Array:
    """Returns one output as [rows, points], or several along a third axis.

    `points` holds what each location takes at each point.
    """
    count = len(next(iter(points.values())))

    def curves(block: slice) -> Array:
        batch, size = runner.batch(rows.take(block)), block.stop - block.start
        found = []
        for some in split(count, max(1, runner.block_rows // size)):
            changes = {at: np.repeat(values[some], size, axis=0) for at, values in points.items()}
            found.append(batch.replaced(changes, (some.stop - some.start) * size)[:, output])
        joined = np.concatenate(found)
        return joined.reshape(count, size, *joined.shape[1:]).swapaxes(0, 1)

    return np.concatenate(runner.map(curves, split(len(rows), runner.block_rows)))
