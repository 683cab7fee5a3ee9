"""Splits a raw column's mean square into its mean and its deviation.

Each unit of a first layer is active on different rows, and so sees a different mean square of the column. A
column that hardly varies looks the same to all of them. How much the units disagree therefore tells the
column's deviation over its size. The weights below are fitted by `python -m benchmarks.fidelity.calibrate`.
"""

from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array

VARIATION_WEIGHTS = (2.52, 0.72, 0.94, 0.51)
SIZE_WEIGHTS = (-1.74, -1.14, -0.13, -0.07)

_FEWEST_UNITS = 5
_USUAL_TOP = -2.0


@dataclass(frozen=True, eq=False)
class Clues:
    """One value for each column."""

    size: Array
    """The root mean square that the median unit sees."""
    disagreement: Array
    """The log of the units' mean distance from that, in logs."""
    influence: Array
    """The log of the column's share of the units' input. A column that switches them splits them more."""

    def split(
        self,
        variation_weights: tuple[float, ...] = VARIATION_WEIGHTS,
        size_weights: tuple[float, ...] = SIZE_WEIGHTS,
    ) -> Array:
        """The deviation of each column."""
        count, logs = len(self.size), np.log(self.size)
        top = (count * np.quantile(self.disagreement, 0.75) + _USUAL_TOP) / (count + 1)
        ones, near_one = np.ones(count), np.exp(-8 * np.square(logs + 0.1))
        odds = np.dot(variation_weights, [ones, self.disagreement, top * ones, near_one])
        correction = np.dot(size_weights, [ones, top * ones, self.influence, np.maximum(logs, 0)])
        return np.asarray(self.size * np.exp(correction - np.logaddexp(0, -odds)))


def find_clues(kernel_squares: Array, bias_squares: Array, kernel: Array) -> Clues | None:
    """None where too few units are alive to compare."""
    live = bias_squares > 1e-3 * np.quantile(bias_squares, 0.9)
    if live.sum() < _FEWEST_UNITS:
        return None
    ratios = kernel_squares[:, live] / bias_squares[live]
    logs = np.log(ratios + 1e-6 * ratios.mean(1, keepdims=True) + 1e-60) / 2
    weights = np.sqrt(bias_squares[live]) / np.sqrt(bias_squares[live]).sum()
    middle = np.array([_weighted_median(row, weights) for row in logs])
    disagreement = np.abs(logs - middle[:, None]) @ weights
    pull = np.nan_to_num(np.square(kernel[:, live]) @ weights) * np.exp(2 * middle)
    return Clues(np.exp(middle), np.log(disagreement + 1e-4), np.log(pull / (pull.sum() or 1) + 1e-4))


def _weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(weights[order]), 0.5)]])
