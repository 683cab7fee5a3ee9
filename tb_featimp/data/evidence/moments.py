"""The mean and deviation of numbers that enter a first layer with nothing stated about them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence import kinds
from tb_featimp.data.evidence.kinds import CLOSE, ROUGH, ColumnKind
from tb_featimp.data.evidence.layer import FirstLayer
from tb_featimp.data.evidence.usage import Basis
from tb_featimp.data.simulation.numeric import CENTRED, ColumnMoments
from tb_featimp.results.importance import Trust

_SURE = 0.9  # Below this chance of being standardised, a column may be a flag, which spreads half as far.
_IN_STEP, _LOCKED = 0.8, 0.95
"""Cosines between the movements of a column's weights and of the biases."""
_FEWEST_MOVEMENTS = 3
"""Fewer are in step by chance: one unit's single movement always is."""
_AGAINST = -0.6  # The mean cosine that it takes, since a wrong sign costs more than a missed one.
_FULL_VARIATION = 0.6  # A standardised column is all deviation, but its estimate can fall this low.
# A centred column has no mean to cause a tilt, so a strong one comes from a long tail of large values.
# A response that levels off causes a weaker one.
_SKEWED_TILT = 0.75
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


def from_gradients(
    layer: FirstLayer, rows: Array, assumed: Sequence[ColumnMoments]
) -> Sequence[ColumnMoments]:
    """Estimates the moments of each row's input. `assumed` holds where training gives no evidence."""
    runs = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / _ROWS_AT_ONCE))
    return [each for run in runs for each in _from_gradients(layer, rows[run], [assumed[i] for i in run])]


def _from_gradients(
    layer: FirstLayer, rows: Array, assumed: Sequence[ColumnMoments]
) -> Sequence[ColumnMoments]:
    clues = layer.clues(rows)
    # A column's weights move in step with the biases as far as the column is constant.
    pairs = (layer.momenta(rows), layer.changes(rows))
    cosines = [_cosines(*pair) for pair in pairs if pair and pair[1].size >= _FEWEST_MOVEMENTS]
    steps = np.reshape(cosines, (len(cosines), len(rows)))
    lockstep = np.abs(steps).min(0) if cosines else np.zeros(len(rows))
    sizes = _Sizes(np.exp(clues.size), CLOSE, layer.state) if clues else _rough_sizes(layer, rows, lockstep)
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
        basis = Basis(f"rough scale from {sizes.source}", "low", is_rough=True)
    centred = np.array([moments.basis is CENTRED for moments in assumed])
    values, disagreement = sizes.values / layer.inflation, clues.disagreement if clues else None
    in_step = _in_step(layer, pairs[0])
    chances = kinds.chances(
        kinds.KindEvidence(values, sizes.tolerance, varies, centred, disagreement, in_step)
    )
    # Without momentum, flags look much like standardised columns.
    is_unsure = (chances[:, [ColumnKind.FLAG, ColumnKind.UNIT]].sum(1) < _SURE) | (
        (in_step is None) & (values > 0.5)
    )
    is_close, standard = sizes.tolerance == CLOSE, chances[:, ColumnKind.STANDARDISED] > 0.5
    found = []
    for i, size in enumerate(sizes.values):
        spread = None if disagreement is None else float(disagreement[i])
        if assumed[i].bounds:
            found.append(
                _within_bounds(assumed[i], values[i], spread, sizes.source) if is_close else assumed[i]
            )
        elif standard[i] and centred[i]:
            found.append(ColumnMoments(0, 1, replace(CENTRED, trust="high")))
        elif standard[i]:
            # Among raw columns, one that has a size near 1 may just happen to.
            is_sure = chances[i, ColumnKind.STANDARDISED] > _SURE and chances[:, ColumnKind.RAW].mean() < 0.5
            trust: Trust = (
                "high" if is_sure and is_close else "medium" if is_close or standard.all() else "low"
            )
            found.append(
                ColumnMoments(
                    0,
                    1,
                    Basis(f"standardised, by {sizes.source}", trust, is_rough=not (is_close and is_sure)),
                    is_skewed=bool(clues and clues.tilt[i] > _SKEWED_TILT),
                )
            )
        elif (kind := chances[i].argmax()) == ColumnKind.FLAG:
            flag = Basis(f"0 or 1, by {sizes.source}", "medium", is_rough=bool(is_unsure[i]))
            found.append(ColumnMoments(*kinds.flag_moments(values[i]), flag, (0, 1), is_flag=True))
        elif kind == ColumnKind.UNIT:
            unit = Basis(f"between 0 and 1, by {sizes.source}", "medium", is_rough=bool(is_unsure[i]))
            found.append(ColumnMoments(*kinds.unit_moments(values[i], spread), unit, (0, 1)))
        else:
            found.append(ColumnMoments(float(size * mean[i]), float(size * variation[i]), basis))
    return found


def _within_bounds(
    known: ColumnMoments, size: float, disagreement: float | None, source: str
) -> ColumnMoments:
    """Returns the moments of a column whose bounds a scaler records."""
    assert known.bounds
    low, high = known.bounds
    if low != 0 or high <= 0:  # A mean square does not say on which side of 0 the values lie.
        return known
    mean, deviation = (
        kinds.flag_moments(size / high) if known.is_flag else kinds.unit_moments(size / high, disagreement)
    )
    basis = Basis(f"range from the scaler, spread from {source}", "medium")
    return replace(known, mean=mean * high, deviation=deviation * high, basis=basis)


def _in_step(layer: FirstLayer, momenta: tuple[Array, Array] | None) -> Array | None:
    """Returns the cosines of the momenta, with each unit's weighed alike however large its gradients are."""
    squares = layer.bias_squares
    if momenta is None or squares is None or momenta[1].size < _FEWEST_MOVEMENTS:
        return None
    scales = np.sqrt(squares + 1e-3 * squares.max())
    return _cosines(momenta[0] / scales, momenta[1] / scales)


def _rough_sizes(layer: FirstLayer, rows: Array, lockstep: Array) -> _Sizes | None:
    if (squares := layer.mean_squares(rows)) is not None:
        return _Sizes(np.sqrt(squares) + 1e-30, CLOSE, layer.state)
    if (kernel := layer.squares(rows)) is not None and np.median(kernel.sum(1)) > 0:
        # With no bias to compare with, the median column is taken to be standardised.
        return _Sizes(np.sqrt(kernel.sum(1) / np.median(kernel.sum(1))) + 1e-30, ROUGH, layer.state)
    if (momenta := layer.momenta(rows)) and momenta[1].any():
        return _Sizes(_ratio(*momenta), ROUGH, "the optimizer's momentum")
    if layer.slots.plain_descent and (changes := layer.changes(rows)):
        ratios = _ratio(*changes)
        alike = _DESCENT_RANGE[0] < ratios.min() and ratios.max() < _DESCENT_RANGE[1]
        powers = 0 if alike else np.where(lockstep > _LOCKED, 1, _DESCENT_POWER)
        return _Sizes(ratios**powers, ROUGH, "how far weights moved")
    return None


def _rough_split(sizes: Array, lockstep: Array) -> tuple[Array, Array]:
    """Returns the usual deviation and mean, as shares of size: large columns are mostly amounts."""
    variation = np.where(lockstep > _LOCKED, np.sqrt(1.001 - lockstep**2), np.where(sizes > 1, 0.5, 0.7))
    return variation, np.sqrt(1 - variation**2) * np.where((sizes > 1) | (lockstep > _LOCKED), 1, 0.5)


def _signs(votes: Array) -> Array:
    """Returns the signs of the means. Negative ones are rare, so several clues must agree on one."""
    negative = (len(votes) > 1) & (votes < 0).all(0) & (votes.sum(0) < _AGAINST * len(votes))
    return np.where(negative, -1, 1)


def _ratio(kernel: Array, bias: Array) -> Array:
    return np.asarray(np.sqrt(np.square(kernel).sum((0, 2)) / np.square(bias).sum()) + 1e-30)


def _cosines(kernel: Array, bias: Array) -> Array:
    sizes = np.sqrt(np.square(kernel).sum((0, 2)) * np.square(bias).sum())
    return np.asarray(np.einsum("cru,cu->r", kernel, bias) / np.where(sizes > 0, sizes, 1))
