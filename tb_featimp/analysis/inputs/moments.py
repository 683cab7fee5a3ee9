"""The mean and deviation of numbers that enter a first layer with nothing stated about them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.analysis.inputs.layer import FirstLayer
from tb_featimp.analysis.inputs.numeric import CENTRED, Moments
from tb_featimp.analysis.inputs.usage import Basis
from tb_featimp.arrays import Array

T = dict(
    tol=0.22, var=0.6, sgd=0.5, sgdtol=1.0, mtol=0.5, lock=0.8, flip=-0.6, pw=4, uv=0.5, mean=0.5, centre=0.1
)


@dataclass(frozen=True, eq=False)
class _Sizes:
    """Root mean squares of the columns."""

    values: Array
    tolerance: float
    """How far off they usually are, in logs."""
    source: str


def from_gradients(layer: FirstLayer, rows: Array, assumed: Sequence[Moments]) -> Sequence[Moments]:
    """`assumed` is what holds for each row with no evidence from training."""
    clues = layer.clues(rows)
    sizes = _Sizes(np.exp(clues.size), T["tol"], layer.state) if clues else _rough_sizes(layer, rows)
    if sizes is None:
        return assumed
    # A column's weights move in step with the biases as far as it is constant.
    steps = np.array([_cosines(*pair) for pair in (layer.momenta(rows), layer.changes(rows)) if pair])
    steps = steps.reshape(-1, len(rows))
    votes = np.vstack([steps, clues.tilt]) if clues else steps
    signs = np.where((len(votes) > 1) & (votes < 0).all(0) & (votes.sum(0) < T["flip"] * len(votes)), -1, 1)
    if clues:
        variation, mean = np.exp(clues.log_variation()), clues.mean_share(signs)
        basis = Basis(f"scale from {sizes.source}", "medium")
    else:
        variation = np.where(sizes.values > 1, T["uv"], 0.7)
        mean = np.sqrt(1 - variation**2) * signs * np.where(sizes.values > 1, 1, T["mean"])
        basis = Basis(f"rough scale from {sizes.source}", "low")
    # A standardised flag that is set half the time has a constant square, so it too looks constant.
    in_step = (np.abs(steps) > T["lock"]).any(0)
    varies = np.minimum(variation / T["var"], 1) ** T["pw"] if clues else np.ones(len(rows))
    varies = np.where(in_step | (np.abs(np.log(sizes.values)) > 0.15), varies, 1)
    centred = np.array([moments.basis is CENTRED for moments in assumed])
    standard = _standardised(sizes, varies, centred)
    confirmed = Basis(f"standardised, by {sizes.source}", "high" if sizes.tolerance <= T["tol"] else "medium")
    return [
        Moments(0, 1, CENTRED if centred[i] else confirmed)
        if standard[i]
        else Moments(float(size * mean[i]), float(size * variation[i]), basis)
        for i, size in enumerate(sizes.values)
    ]


def _rough_sizes(layer: FirstLayer, rows: Array) -> _Sizes | None:
    if (squares := layer.mean_squares(rows)) is not None:
        return _Sizes(np.sqrt(squares) + 1e-30, T["tol"], layer.state)
    if (kernel := layer.squares(rows)) is not None and np.median(kernel.sum(1)) > 0:
        # With no bias to compare with, the median column is taken to be standardised.
        return _Sizes(np.sqrt(kernel.sum(1) / np.median(kernel.sum(1))) + 1e-30, 0.3, layer.state)
    if momenta := layer.momenta(rows):
        return _Sizes(_ratio(*momenta), T["mtol"], "the optimizer's momentum")
    if layer.slots.plain_descent and (changes := layer.changes(rows)):
        return _Sizes(_ratio(*changes) ** T["sgd"], T["sgdtol"], "how far weights moved")
    return None


def _ratio(kernel: Array, bias: Array) -> Array:
    return np.asarray(np.sqrt(np.square(kernel).sum((0, 2)) / np.square(bias).sum()) + 1e-30)


def _standardised(sizes: _Sizes, varies: Array, centred: Array) -> Array:
    """Which columns have mean 0 and deviation 1. People standardise many columns or none, so they vote.

    Gradients weigh rows unevenly, which puts such a column's size near 1 but not at it: a Student's t, against
    a wide normal for the size of a raw column.
    """
    logs = np.log(sizes.values)
    likely = (
        0.37 / sizes.tolerance / (1 + np.square((logs + T["centre"]) / sizes.tolerance) / 3) ** 2 * varies
    )
    otherwise = 0.22 * np.exp(-0.5 * np.square((logs - 0.5) / 1.8)) + 0.01
    share = 0.5
    for _ in range(10):
        prior = np.where(centred, 0.97, share)
        chance = prior * likely / (prior * likely + (1 - prior) * otherwise)
        share = (chance.sum() + 0.5) / (len(chance) + 1)
    return np.asarray(chance > 0.5)


def _cosines(kernel: Array, bias: Array) -> Array:
    sizes = np.sqrt(np.square(kernel).sum((0, 2)) * np.square(bias).sum())
    return np.asarray(np.einsum("cru,cu->r", kernel, bias) / np.where(sizes > 0, sizes, 1))
