"""Lays out a histogram: even bins over the bulk of the values, and a few wide ones for outliers.

The even bins' width is a power of two and their centres are multiples of it. Each cell of a tally then lies
within one bin and each bin holds equally many steps of an integer or half-precision type, so counts are
exact and show no comb; and the zeros of a sparse table stand at zero.
"""

import math
import sys

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.results.statistics import Histogram

EMPTY = Histogram((), ())

_MIN_BINS = 40  # Enough to show a shape, and few enough to store for every block.
_MAX_WIDE_BINS = 6  # For the outliers on each side, so that they do not crowd out the bulk.
_TAIL_SHARE = 0.05  # Left out at each end when the span is taken, so that outliers do not set it.
_FENCE = 2.0
"""The bulk reaches this many times the span of the middle 90% beyond it: 8 sigma for normal values."""
_TOO_FEW_FOR_OUTLIERS = 6  # So few values have no bulk to stand out from.
_LARGEST = sys.float_info.max


def histogram_of_values(ordered: Array) -> Histogram:
    """Returns the histogram of finite float64 values in rising order."""
    least, lower, upper, most = map(ordered.item, (0, len(ordered) // 4, 3 * len(ordered) // 4, -1))
    if lower == upper and 0 < abs(lower) < math.ulp(_LARGEST) / 2:
        # Centres a bin on a value that fills the block, such as a constant initial one.
        return histogram_of_cells(ordered - lower, np.ones(len(ordered), np.int64), 0.0, lower, (least, most))
    # A fence about the quartiles lies within the real one, and usually shows at once that nothing is outside.
    is_all_bulk = max(lower - least, most - upper) < _FENCE * (upper - lower) < math.inf
    low, high = (least, most) if is_all_bulk else _bulk(ordered, np.arange(len(ordered) + 1))
    width = _width(low, high, origin=0.0)
    edges = _edges(low, high, width, least, most, anchor=low // width * width)
    return _histogram(edges, ordered.searchsorted(edges), len(ordered))


def histogram_of_cells(
    starts: Array, counts: Array, cell_share: float, origin: float, extremes: tuple[float, float]
) -> Histogram:
    """Returns the histogram of counted cells.

    They start at rising offsets from `origin`, and each is `cell_share` of a power of two wide.
    """
    below = np.concatenate([[0], counts.cumsum()])
    low, high = _bulk(starts, below)
    reach = max(-low, high)
    width = max(_width(low, high, origin), 2 * _power_below(reach) * cell_share if reach else 0.0)
    edges = _edges(low, high, width, extremes[0] - origin, extremes[1] - origin, anchor=0.0)
    with np.errstate(over="ignore"):
        shifted = (edges + origin).clip(-_LARGEST, _LARGEST)
    shifted[0], shifted[-1] = min(shifted[0], extremes[0]), max(shifted[-1], extremes[1])
    return _histogram(shifted, below[starts.searchsorted(edges)], int(below[-1]))


def _histogram(edges: Array, below_edge: Array, total: int) -> Histogram:
    below_edge[0], below_edge[-1] = 0, total
    return Histogram(tuple(edges.tolist()), tuple((below_edge[1:] - below_edge[:-1]).tolist()))


def _bulk(points: Array, below: Array) -> tuple[float, float]:
    """Returns the first and last point that is no outlier; `below[i]` values lie before point i."""

    def ranked(rank: int) -> float:
        return float(points[below.searchsorted(rank, "right") - 1])

    total = below.item(-1)
    median = ranked(total // 2)
    # A spike, such as the zeros of a sparse table, would make outliers of all other values.
    spike_start = below.item(points.searchsorted(median))
    spike = below.item(points.searchsorted(median, "right")) - spike_start
    others = total - spike
    if others <= _TOO_FEW_FOR_OUTLIERS:
        return points.item(0), points.item(-1)
    first = math.ceil(others * _TAIL_SHARE)
    last = others - 1 - first
    low = ranked(first) if first < spike_start else median
    high = ranked(last + spike) if last >= spike_start else median
    margin = _FENCE * (high - low)
    start, stop = points.searchsorted(low - margin), points.searchsorted(high + margin, "right")
    return points.item(start), points.item(stop - 1)


def _width(low: float, high: float, origin: float) -> float:
    size = min(max(abs(origin + low), abs(origin + high)), _LARGEST)
    span = min(high - low, _LARGEST) or (size or 1.0) / 1024
    return _power_below(max(span / _MIN_BINS, 4 * math.ulp(size)))


def _power_below(value: float) -> float:
    return math.ldexp(0.5, math.frexp(value)[1])


def _edges(low: float, high: float, width: float, least: float, most: float, anchor: float) -> Array:
    first, last = math.floor(low / width + 0.5), math.floor(high / width + 0.5) + 1
    missing = max(_MIN_BINS - (last - first), 0)
    first, last = first - missing // 2, last + (missing + 1) // 2
    start, stop = (first - 0.5) * width, (last - 0.5) * width
    if -_LARGEST < start <= least and most < stop < _LARGEST:
        return np.arange(first - 0.5, last) * width
    left = [-edge for edge in reversed(_wide_edges(-start, -least, width, -anchor))] if least < start else []
    right = _wide_edges(stop, most, width, anchor) if most >= stop else []
    edges = [*left, *((tick - 0.5) * width for tick in range(first, last + 1)), *right]
    return np.unique(np.clip(edges, -_LARGEST, _LARGEST))


def _wide_edges(start: float, stop: float, width: float, anchor: float) -> list[float]:
    """Returns edges after `start` up to `stop`, for bins of at least twice `width`.

    The inner ones lie a power of two from `anchor`.
    """
    near = math.frexp(max(start - anchor + 2 * width, width))[1]
    far = math.frexp(min(stop - anchor, _LARGEST))[1] - 1
    stride = max(math.ceil((far - near + 1) / (_MAX_WIDE_BINS - 1)), 1)
    inner = (anchor + math.ldexp(1, power) for power in reversed(range(far, near - 1, -stride)))
    return [*(edge for edge in inner if edge + 2 * width <= stop), max(stop, start + 2 * width)]
