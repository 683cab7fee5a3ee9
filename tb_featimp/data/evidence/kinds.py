"""Tells standardised columns from 0/1 flags, from ones scaled to between 0 and 1, and from raw ones.

People prepare many columns alike and keep those together, so each column's prior comes from the others.
Gradients weigh rows unevenly, which puts a column's size near its root mean square but not at it.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tb_featimp.arrays import Array


class ColumnKind(IntEnum):
    STANDARDISED = 0
    FLAG = 1
    UNIT = 2
    RAW = 3


CLOSE, ROUGH = 0.27, 0.5
"""How far a standardised column's size usually is from 1, in logs, by the evidence."""
UNIT = {"one": -1.06, "size": 0.47, "disagreement": 0.1}
"""A regression for the log of such a column's deviation. `benchmarks.fidelity.calibrate` fits it."""
_USUAL_UNIT_DISAGREEMENT = -3.5  # Stands in for that clue where a layer has too few units to give it.
_MOST_SET = 0.9  # Nearer to 1, a small error in a column's size would leave it no deviation.
_ROUNDS = 15  # The priors and the chances depend on each other, so they are refined in turns.
_NEIGHBOURS = 0.4  # The weight of the two columns beside it in a column's prior, against that of all columns.
_SCALED = [ColumnKind.STANDARDISED, ColumnKind.UNIT]
_ONE_SCALER = 4.0  # People use one scaler, so each of these kinds makes the other less likely by this rate.
_START = np.array([0.4, 0.15, 0.05, 0.4])
# Swings that a whole batch shares reach the biases but not centred columns, which then all look smaller.
_SHRINKINGS = (1.0, 0.85, 0.72, 0.6)
_COST_OF_SHRINKING = 8.0  # In log likelihood, for each unit of its log.
# The centre and width of two clues on the fidelity benchmark, for each kind in turn.
_DISAGREEMENT = (-2.4, 0.9), (-2.75, 0.6), (-4.9, 0.85), (-3.0, 1.4)
_IN_STEP = (0.0, 0.3), (0.55, 0.32), (0.9, 0.2), (0.5, 0.6)
_BY_CHANCE = 0.15  # Where the last few batches rule the momentum, any cosine has about this density.


class KindEvidence(NamedTuple):
    """What tells the kinds apart, for each column."""

    sizes: Array
    """The root mean squares."""
    tolerance: float
    varies: Array
    """From 1 for a column that surely varies, down to 0 for one that looks constant."""
    centred: Array
    """Whether the graph subtracts a constant from it."""
    disagreement: Array | None
    """As in `ColumnEvidence`, where there are enough units."""
    in_step: Array | None
    """The cosine between its weights' momentum and the biases', which is about its mean over its size."""


def chances(signs: KindEvidence) -> Array:
    """Returns for each column the chance of each `ColumnKind`."""
    logs, tolerance = np.log(signs.sizes), signs.tolerance
    # A bounded column's size is at most 1, but for the noise.
    below_one = (tolerance == CLOSE) / (1 + np.exp(np.minimum((logs + 0.03) / 0.04, 50)))
    share = np.minimum(np.square(signs.sizes), 1)  # Of ones, in a flag. Small shares are the commoner.
    others = (
        2 * share * (1.6 - 1.2 * share) * below_one,
        _student(logs, -0.9, 0.55) * below_one,
        0.22 * np.exp(-0.5 * np.square((logs - 0.5) / 1.8)) + 0.01,
    )
    by_clues = np.ones((len(logs), len(ColumnKind)))
    if signs.disagreement is not None:
        by_clues *= _student((signs.disagreement + logs)[:, None], *np.transpose(_DISAGREEMENT))
    if signs.in_step is not None:
        by_clues *= _student(signs.in_step[:, None], *np.transpose(_IN_STEP)) + _BY_CHANCE
    fits = []
    for shrinking in np.log(_SHRINKINGS if tolerance == CLOSE else _SHRINKINGS[:1]):
        near, wide = (
            _student(logs - shrinking, -0.04, 0.35 * tolerance),
            _student(logs - shrinking, -0.1, tolerance),
        )
        # Two allowances at once would pass any flag for a standardised column.
        densities = (
            np.column_stack(
                [(0.9 * near + 0.1 * wide if shrinking else (near + wide) / 2) * signs.varies, *others]
            )
            * by_clues
        )
        likelihood, found = _voted(densities + 1e-300, signs.centred)
        fits.append((likelihood + _COST_OF_SHRINKING * shrinking, found))
    likelihoods = np.array([likelihood for likelihood, _ in fits])
    return np.asarray(np.average([found for _, found in fits], 0, np.exp(likelihoods - likelihoods.max())))


def _voted(densities: Array, centred: Array) -> tuple[float, Array]:
    """Returns the log likelihood and the chances, once each prior agrees with the others' chances."""
    priors = np.tile(_START, (len(densities), 1))
    for _ in range(_ROUNDS):
        priors[centred] = 0.97, 0, 0, 0.03
        totals = (priors * densities).sum(1, keepdims=True)
        found = priors * densities / totals
        shares = (found.sum(0) - found + _START) / len(found)
        shares[:, _SCALED] *= np.exp(-_ONE_SCALER * shares[:, _SCALED[::-1]])
        beside = np.vstack([shares[:1], found[:-1]]) + np.vstack([found[1:], shares[-1:]])
        priors = (1 - _NEIGHBOURS) * shares + _NEIGHBOURS * beside / 2
    return float(np.log(totals).sum()), found


def flag_moments(size: float) -> tuple[float, float]:
    """Returns the mean and deviation of a 0/1 column. One that is nearly always set cannot be sized."""
    share = min(size**2, _MOST_SET)
    return share, (share * (1 - share)) ** 0.5


def unit_moments(size: float, disagreement: float | None) -> tuple[float, float]:
    """Returns the mean and deviation of a column whose least value is 0 and whose greatest is 1."""
    size = min(size, _MOST_SET)
    spread = _USUAL_UNIT_DISAGREEMENT if disagreement is None else disagreement
    deviation = np.exp(UNIT["one"] + UNIT["size"] * np.log(size) + UNIT["disagreement"] * spread)
    deviation = min(float(deviation), _MOST_SET * size, flag_moments(size)[1])
    return (size**2 - deviation**2) ** 0.5, deviation


def _student(values: Array, centre: Array | float, width: Array | float) -> Array:
    """Returns the density of a Student's t with three degrees of freedom."""
    return np.asarray(0.37 / width / (1 + np.square((values - centre) / width) / 3) ** 2)
