"""Says which way the output moves as a number rises."""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.results.importance import Direction

_ONE_WAY = 0.8  # The share of all movement that must go the same way.


def directions(rises: Array, falls: Array) -> tuple[Direction | None, ...]:
    """Returns each output's direction, from how far in all it rose and fell as the number rose."""
    return tuple(map(_direction, rises.tolist(), falls.tolist()))


def movement(steps: Array, changes: Array) -> Array:
    """Sums [rises, falls] for each output, given the number's steps and the changes [steps, outputs]."""
    along = np.sign(steps)[:, None] * changes
    along[~np.isfinite(along)] = 0
    net, gross = along.sum(axis=0, dtype=np.float64), np.abs(along).sum(axis=0, dtype=np.float64)
    return np.array([(gross + net) / 2, (gross - net) / 2])


def _direction(rise: float, fall: float) -> Direction | None:
    if not rise + fall:
        return None
    return "mixed" if max(rise, fall) < _ONE_WAY * (rise + fall) else "up" if rise > fall else "down"
