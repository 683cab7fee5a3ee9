"""The effect curve of one number, and the two-way effect of two features."""

import numpy as np

from tb_featimp.arrays import Array, finite_means, finite_tuple
from tb_featimp.attribution.context import Context
from tb_featimp.attribution.curves import responses
from tb_featimp.attribution.direction import directions, movement
from tb_featimp.data.samples.grid import Grid, grid_of
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.results.effects import Axis, EffectCurve, TwoWay
from tb_featimp.runtime.budget import rows_for_question

_CURVE_POINTS, _TWO_WAY_POINTS = 32, 12
_FEWEST_ROWS, _MOST_ROWS = 32, 512
_BAND = (0.1, 0.9)


def effect_curve(context: Context, name: str, output: int, step: int | None) -> EffectCurve:
    """Returns partial dependence or, for a number that is tied to others, accumulated local effects."""
    sample = context.sample
    context.check_output(output)
    grid, tied = grid_of(sample, name, _CURVE_POINTS), sample.tied_with(name)
    weights = grid.shares / grid.shares.sum()
    with np.errstate(all="ignore"):
        if tied:
            curves = _accumulated(context, name, grid, output)
            curves -= (curves @ weights)[:, None]
            mean, low, high, curves = curves[0], curves.min(axis=0), curves.max(axis=0), curves[:1]
        else:
            curves = _of_each_row(context, grid, output)
            curves -= (curves @ weights)[:, None]
            mean, (low, high) = curves.mean(axis=0), np.quantile(curves, _BAND, axis=0)
        lower, higher = np.triu_indices(len(weights), 1)
        changes = ((curves[:, higher] - curves[:, lower]) * weights[lower] * weights[higher]).reshape(-1, 1)
        direction = directions(*movement(np.ones(len(changes)), changes))[0]
    return EffectCurve(
        feature=name,
        step=step,
        method="accumulated_local_effects" if tied else "partial_dependence",
        tied_with=tied,
        direction=direction,
        values=grid.values,
        shares=tuple(grid.shares.tolist()),
        effects=finite_tuple(mean),
        low=finite_tuple(low),
        high=finite_tuple(high),
        output=output,
        output_names=context.output_names,
        source=sample.source([name]),
    )


def two_way(context: Context, across: str, down: str, output: int) -> TwoWay:
    context.check_output(output)
    if across == down:
        raise UsageError(f"Choose two different features, not {across} twice.")
    first, second = (grid_of(context.sample, name, _TWO_WAY_POINTS) for name in (across, down))
    rows, columns = np.indices((len(second.values), len(first.values))).reshape(2, -1)
    points = {at: own[columns] for at, own in first.points.items()}
    points |= {at: own[rows] for at, own in second.points.items()}
    count = rows_for_question(context.runner, context.rows, len(rows), _FEWEST_ROWS, _MOST_ROWS, seconds=0.2)
    means = finite_means(responses(context.runner, context.rows.take(slice(count)), points, output))
    means = means.reshape(len(second.values), -1)
    alone = means - np.average(means, axis=1, weights=first.shares)[:, None]
    alone -= np.average(alone, axis=0, weights=second.shares)
    return TwoWay(
        Axis(across, first.values, first.is_number),
        Axis(down, second.values, second.is_number),
        tuple(map(finite_tuple, means)),
        tuple(map(finite_tuple, alone)),
        output,
        context.output_names,
        context.sample.source([across, down]),
    )


def _of_each_row(context: Context, grid: Grid, output: int) -> Array:
    """Returns [rows, points]: each row's output as it is given every value in turn."""
    count = rows_for_question(
        context.runner, context.rows, len(grid.values), _FEWEST_ROWS, _MOST_ROWS, seconds=0.2
    )
    curves = responses(context.runner, context.rows.take(slice(count)), grid.points, output)
    if not len(curves := curves[np.isfinite(curves).all(axis=1)]):
        raise CannotRunError("The model's output is not finite over this feature's range.")
    return curves.astype(np.float64)


def _accumulated(context: Context, name: str, grid: Grid, output: int) -> Array:
    """Returns three curves: those of the mean, a low and a high local effect.

    A row's local effect is the change of its output from the point below its own value to the point above.
    """
    edges, own = np.array(grid.values, np.float64), context.sample.numbers[name][context.kept]
    inside = np.flatnonzero((own >= edges[0]) & (own <= edges[-1]))
    local = np.zeros((3, len(edges)))
    if len(edges) < 2 or not len(inside):
        return local
    above = np.maximum(np.searchsorted(edges, own[inside]), 1)
    changes = {at: values[np.r_[above - 1, above]] for at, values in grid.points.items()}
    ends = context.runner.batch(context.rows.take(inside)).replaced(changes, 2 * len(inside))[:, output]
    steps = ends[len(inside) :] - ends[: len(inside)]
    for point in np.unique(above[np.isfinite(steps)]):
        near = steps[(above == point) & np.isfinite(steps)]
        local[:, point] = near.mean(), *np.quantile(near, _BAND)
    return np.cumsum(local, axis=1)
