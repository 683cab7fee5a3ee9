"""The few rows that others are compared with, corrected so that they stand for many.

The mean of a hundred rows misses by a tenth of one row's spread. Most of that lies in the features' separate
effects, which are cheap to average over many more rows, and so serve as control variates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.curves import responses
from tb_featimp.runtime.budget import rows_for_question
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner

_FEWEST_ROWS, _MOST_ROWS = 16, 128
_MOST_AVERAGED = 2048
_CONTEXTS = 4  # Rows in which a feature's separate effect is taken.
_SECONDS_PER_ROW, _SECONDS_ONCE = 0.1, 0.2  # A form must answer about so fast.


@dataclass(frozen=True, eq=False)
class Background:
    rows: Rows
    excess: Array
    """[rows, features, outputs]: how far each value's separate effect lies above the mean of many rows."""
    variance: Array
    """[features, outputs]: that of this mean."""


def background_of(
    runner: Runner, rows: Rows, outputs: Array, features: Sequence[str], total: int
) -> Background:
    """Picks rows evenly over the range of their `outputs`. They come in random order, out of `total`."""
    count = rows_for_question(runner, rows, 2 * len(features), _FEWEST_ROWS, _MOST_ROWS, _SECONDS_PER_ROW)
    many = rows_for_question(runner, rows, _CONTEXTS * len(features), count, _MOST_AVERAGED, _SECONDS_ONCE)
    rows, by_output = rows.take(slice(many)), np.argsort(outputs[:many, 0], kind="stable")
    chosen, contexts = (_spread(by_output, size) for size in (count, _CONTEXTS))
    excess, variances = [], []
    for name in features:
        points = {at: at.read(rows.values[at.node]) for at in rows.features[name] if at.node in rows.values}
        with np.errstate(all="ignore"):
            effects = responses(runner, rows.take(contexts), points, slice(None)).mean(
                axis=0, dtype=np.float64
            )
            effects = np.nan_to_num(effects - effects.mean(axis=0), posinf=0, neginf=0)
        excess.append(effects[chosen])
        variances.append(effects.var(axis=0) * (1 / len(rows) - 1 / total))
    return Background(rows.take(chosen), np.stack(excess, axis=1), np.array(variances))


def _spread(order: Array, most: int) -> Array:
    count = min(most, len(order))
    return np.asarray(order[(2 * np.arange(count) + 1) * len(order) // (2 * count)])
