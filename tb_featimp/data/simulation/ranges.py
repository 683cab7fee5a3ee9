"""A number's distribution from the frequencies of its buckets."""

from itertools import product
from statistics import NormalDist

import numpy as np

from tb_featimp.arrays import Array

_LEAST_SHARE = 1e-6  # Keeps the quantile of an empty range finite.
_TAIL_FACTORS = 2.0 ** np.arange(-4, 4)  # The slopes tried for an open range, in deviations.


def normal_quantiles(shares: Array) -> Array:
    inverse = NormalDist().inv_cdf
    return np.array([inverse(share) for share in np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE).tolist()])


def from_ranges(normal: Array, edges: Array, shares: Array, guess: Array, *, sure: bool) -> Array:
    """Bends standard normal values so that each range between the edges gets its share of them.

    How far the two open ranges reach is not recorded. They follow `guess`, another draw of the same number,
    if that is `sure`, and otherwise continue the ranges inside.
    """
    knots = normal_quantiles(np.cumsum(shares / shares.sum())[:-1]) + 1e-9 * np.arange(len(edges))
    inside = np.interp(normal, knots, edges)
    below, above = np.minimum(normal - knots[0], 0), np.maximum(normal - knots[-1], 0)
    if sure:
        slopes = product(_TAIL_FACTORS * guess.std(), repeat=2)
        drawn = (inside + low * below + high * above for low, high in slopes)
        return np.asarray(min(drawn, key=lambda x: abs(x.mean() - guess.mean()) + abs(x.std() - guess.std())))
    if len(edges) < 2:
        return np.asarray(inside + (guess.std() or 1) * (below + above))
    slope = (edges[-1] - edges[0]) / max(knots[-1] - knots[0], 0.5)
    values = inside + slope * (below + above)
    # Edges that are all positive are those of an amount, which has no negative values.
    return np.asarray(
        np.where(below < 0, edges[0] * np.exp(slope * below / edges[0]), values) if edges[0] > 0 else values
    )


def typical_values(values: Array, edges: Array) -> Array:
    """Returns a value for each range: the median of those that fall in it, or else its lower edge."""
    ranges = np.searchsorted(edges.astype(np.float32), values.astype(np.float32), side="right")
    typical = np.append(
        edges[0] - max(abs(edges[0]), 1) * 1e-3, edges + 1e-4 * np.diff(edges, append=edges[-1] + 1)
    )
    for each in np.unique(ranges):
        typical[each] = np.median(values[ranges == each])
    return typical
