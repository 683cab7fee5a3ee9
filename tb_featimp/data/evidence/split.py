"""Splits a raw column's mean square into its mean and its deviation.

Each unit of a first layer is active on different rows, and so sees a different mean square of the column. A
column that hardly varies looks the same to all of them. That and a few lesser clues are weighed by three
small regressions, which `python -m benchmarks.fidelity.calibrate` fits.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.ops.arithmetic import sigmoid

Coefficients = Mapping[str, float]

VARIATION: Coefficients = {"one": 1.54, "disagreement": 0.81, "near_one": 0.37}
CORRECTION: Coefficients = {
    "one": 0.14,
    "usual": -0.3,
    "size": -0.22,
    "weight": -0.28,
    "swing": -0.57,
    "reach": -0.43,
}
MEAN: Coefficients = {"one": -6.25, "variation": -6.07, "usual": -1.6, "tilt": 4.62, "influence": -0.27}

_FEWEST_UNITS = 5  # Fewer give no median to disagree with.
_USUAL_DISAGREEMENT, _USUAL_REACH = -2.0, 0.2  # What a layer with very few columns is taken to show.


@dataclass(frozen=True, eq=False)
class ColumnEvidence:
    """A value for each column, or one for the layer."""

    size: Array
    """The log of the root mean square that the median unit sees."""
    disagreement: Array
    """The log of how far the units are from that."""
    usual: Array
    """The disagreement of the layer's more variable columns, as a yardstick."""
    reach: Array
    """How far above the median their highest units lie."""
    weight: Array
    """The log of its weights' size, against the other columns'."""
    influence: Array
    """The log of its share of the units' input. A column that switches them divides them more."""
    swing: Array
    """Negative if busier units see less of it: swings shared by a batch carry only a column's mean."""
    tilt: Array
    """Positive if units that weigh it up see more of it, as they do when its mean is positive."""

    def log_variation(
        self, variation: Coefficients = VARIATION, correction: Coefficients = CORRECTION
    ) -> Array:
        """Estimates the log of each column's standard deviation over its root mean square."""
        return np.asarray(self._weigh(correction) - np.logaddexp(0, -self._weigh(variation)))

    def mean_share(self, signs: Array, mean: Coefficients = MEAN) -> Array:
        """Estimates each column's mean over its root mean square, given the mean's sign."""
        return np.asarray(
            signs * sigmoid(self._weigh(mean, variation=self.log_variation(), tilt=signs * self.tilt))
        )

    def _weigh(self, weights: Coefficients, **others: Array) -> Array:
        terms = {**vars(self), "one": 1, "near_one": np.exp(-8 * np.square(self.size + 0.1)), **others}
        return np.asarray(sum(weight * terms[name] for name, weight in weights.items()))


def live_units(bias_squares: Array) -> Array:
    """Marks the units that still get a gradient."""
    return np.asarray(bias_squares > 1e-3 * np.quantile(bias_squares, 0.9))


def find_clues(kernel_squares: Array, bias_squares: Array, kernel: Array) -> ColumnEvidence | None:
    """Compares what the units see of each column, or returns None where too few are alive."""
    live = live_units(bias_squares)
    if live.sum() < _FEWEST_UNITS:
        return None
    ratios, kernel = kernel_squares[:, live] / bias_squares[live], np.nan_to_num(kernel[:, live])
    logs = np.log(ratios + 1e-6 * ratios.mean(1, keepdims=True) + 1e-60) / 2
    shares = np.sqrt(bias_squares[live]) / np.sqrt(bias_squares[live]).sum()
    size = np.array([_weighted_median(row, shares) for row in logs])
    disagreement = np.log(np.abs(logs - np.median(logs, 1, keepdims=True)).mean(1) + 1e-4)
    weight = np.log(np.square(kernel) @ shares + 1e-30) / 2
    pull = np.exp(2 * (weight + size))
    return ColumnEvidence(
        size=size,
        disagreement=disagreement,
        usual=_upper_quartile(disagreement, _USUAL_DISAGREEMENT),
        reach=_upper_quartile(np.minimum(np.quantile(logs, 0.9, axis=1) - size, 2), _USUAL_REACH),
        weight=np.clip(weight - np.median(weight), -2, 2),
        influence=np.log(pull / pull.sum() + 1e-4),
        swing=_correlation(logs, np.log(bias_squares[live]), shares),
        tilt=_correlation(logs, kernel, shares),
    )


def _weighted_median(values: Array, shares: Array) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(shares[order]), 0.5)]])


def _upper_quartile(values: Array, usual: float) -> Array:
    """Returns the upper quartile, drawn toward a usual value that counts as one more column."""
    return np.asarray((len(values) * np.quantile(values, 0.75) + usual) / (len(values) + 1))


def _correlation(one: Array, other: Array, shares: Array) -> Array:
    one, other = (values - np.expand_dims(values @ shares, -1) for values in (one, other))
    return np.asarray((one * other) @ shares / np.sqrt((one**2 @ shares) * (other**2 @ shares) + 1e-30))
