"""The mean and deviation of numbers that enter a first layer with nothing stated about them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.layer import FirstLayer
from tb_featimp.data.evidence.usage import Basis
from tb_featimp.data.simulation.numeric import CENTRED, Moments

# How far a standardised column's size usually is from 1, in logs, by the evidence.
_CLOSE, _ROUGH = 0.27, 0.5
_IN_STEP, _LOCKED = 0.8, 0.95
"""Cosines between the movements of a column's weights and of the biases."""
_FEWEST_MOVEMENTS = 3
"""Fewer are in step by chance: one unit's single movement always is."""
_AGAINST = -0.6  # The mean cosine that it takes, since a wrong sign costs more than a missed one.
_FULL_VARIATION = 0.6  # A standardised column is all deviation, but its estimate can fall this low.
_ROWS_AT_ONCE = 2048  # Bounds the memory for a very wide kernel and its slots.
_DESCENT_POWER = 0.6
"""Under plain SGD a weight's movement grows with its column's size, but also with its usefulness."""
_DESCENT_RANGE = (0.4, 3.0)  # Usefulness alone spreads the movements of standardised columns this far.


@dataclass(frozen=True, eq=False)
class _Sizes:
    """Root mean squares of the columns."""

    values: Array
    tolerance: float
    source: str


def from_gradients(layer: FirstLayer, rows: Array, assumed: Sequence[Moments]) -> Sequence[Moments]:
    """Estimates the moments of each row's input. `assumed` holds where training gives no evidence."""
    runs = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / _ROWS_AT_ONCE))
    return [each for run in runs for each in _from_gradients(layer, rows[run], [assumed[i] for i in run])]


def _from_gradients(layer: FirstLayer, rows: Array, assumed: Sequence[Moments]) -> Sequence[Moments]:
    clues = layer.clues(rows)
    # A column's weights move in step with the biases as far as the column is constant.
    pairs = (layer.momenta(rows), layer.changes(rows))
    cosines = [_cosines(*pair) for pair in pairs if pair and pair[1].size >= _FEWEST_MOVEMENTS]
    steps = np.reshape(cosines, (len(cosines), len(rows)))
    lockstep = np.abs(steps).min(0) if cosines else np.zeros(len(rows))
    sizes = _Sizes(np.exp(clues.size), _CLOSE, layer.state) if clues else _rough_sizes(layer, rows, lockstep)
    if sizes is None:
        return assumed
    signs = _signs(np.vstack([steps, clues.tilt]) if clues else steps)
    if clues:
        variation, mean = np.exp(clues.log_variation()), clues.mean_share(signs)
        # A standardised flag that is set half the time has a constant square, so it too looks constant.
        may_be_flag = (np.abs(clues.size) < 0.15) & (np.abs(steps) < _IN_STEP).all(0)
        varies = np.where(may_be_flag, 1, np.minimum(variation / _FULL_VARIATION, 1) ** 4)
        basis = Basis(f"scale from {sizes.source}", "medium")
    else:
        variation, mean = _rough_split(sizes.values, lockstep)
        mean, varies = signs * mean, np.where(lockstep > _LOCKED, 0.2, 1)
        basis = Basis(f"rough scale from {sizes.source}", "low")
    centred = np.array([moments.basis is CENTRED for moments in assumed])
    standard = _standardised(replace(sizes, values=sizes.values / layer.inflation), varies, centred)
    # Among raw columns, one that has a size near 1 may just happen to.
    if sizes.tolerance == _CLOSE:
        confirmed = Basis(f"standardised, by {sizes.source}", "high" if standard.mean() > 0.5 else "medium")
    else:
        confirmed = Basis(f"standardised, by {sizes.source}", "medium" if standard.all() else "low")
    return [
        Moments(0, 1, replace(CENTRED, trust="high") if centred[i] else confirmed)
        if standard[i]
        else Moments(float(size * mean[i]), float(size * variation[i]), basis)
        for i, size in enumerate(sizes.values)
    ]


def _rough_sizes(layer: FirstLayer, rows: Array, lockstep: Array) -> _Sizes | None:
    if (squares := layer.mean_squares(rows)) is not None:
        return _Sizes(np.sqrt(squares) + 1e-30, _CLOSE, layer.state)
    if (kernel := layer.squares(rows)) is not None and np.median(kernel.sum(1)) > 0:
        # With no bias to compare with, the median column is taken to be standardised.
        return _Sizes(np.sqrt(kernel.sum(1) / np.median(kernel.sum(1))) + 1e-30, _ROUGH, layer.state)
    if (momenta := layer.momenta(rows)) and momenta[1].any():
        return _Sizes(_ratio(*momenta), _ROUGH, "the optimizer's momentum")
    if layer.slots.plain_descent and (changes := layer.changes(rows)):
        ratios = _ratio(*changes)
        alike = _DESCENT_RANGE[0] < ratios.min() and ratios.max() < _DESCENT_RANGE[1]
        powers = 0 if alike else np.where(lockstep > _LOCKED, 1, _DESCENT_POWER)
        return _Sizes(ratios**powers, _ROUGH, "how far weights moved")
    return None


def _rough_split(sizes: Array, lockstep: Array) -> tuple[Array, Array]:
    """Returns the usual deviation and mean, as shares of size: large columns are mostly amounts."""
    variation = np.where(lockstep > _LOCKED, np.sqrt(1.001 - lockstep**2), np.where(sizes > 1, 0.5, 0.7))
    return variation, np.sqrt(1 - variation**2) * np.where((sizes > 1) | (lockstep > _LOCKED), 1, 0.5)


def _signs(votes: Array) -> Array:
    """Returns the signs of the means. Negative ones are rare, so several clues must agree on one."""
    negative = (len(votes) > 1) & (votes < 0).all(0) & (votes.sum(0) < _AGAINST * len(votes))
    return np.where(negative, -1, 1)


def _standardised(sizes: _Sizes, varies: Array, centred: Array) -> Array:
    """Marks the columns of mean 0 and deviation 1. People standardise many or none, so they vote.

    Gradients weigh rows unevenly, which puts such a column's size near 1 but not at it. The log size is taken
    to follow a Student's t if so, and a wide normal if not.
    """
    logs = np.log(sizes.values)
    if_so = 0.37 / sizes.tolerance / (1 + np.square((logs + 0.1) / sizes.tolerance) / 3) ** 2 * varies
    if_not = 0.22 * np.exp(-0.5 * np.square((logs - 0.5) / 1.8)) + 0.01
    share = 0.5
    for _ in range(10):
        prior = np.where(centred, 0.97, share)
        chance = prior * if_so / (prior * if_so + (1 - prior) * if_not)
        share = (chance.sum() + 0.5) / (len(chance) + 1)
    return np.asarray(chance > 0.5)


def _ratio(kernel: Array, bias: Array) -> Array:
    return np.asarray(np.sqrt(np.square(kernel).sum((0, 2)) / np.square(bias).sum()) + 1e-30)


def _cosines(kernel: Array, bias: Array) -> Array:
    sizes = np.sqrt(np.square(kernel).sum((0, 2)) * np.square(bias).sum())
    return np.asarray(np.einsum("cru,cu->r", kernel, bias) / np.where(sizes > 0, sizes, 1))
