"""The mean and deviation of numbers that enter a first layer with nothing stated about them."""

from collections.abc import Sequence

import numpy as np

from tb_featimp.analysis.inputs.layer import FirstLayer
from tb_featimp.analysis.inputs.numeric import CENTRED, Moments
from tb_featimp.analysis.inputs.split import find_clues
from tb_featimp.analysis.inputs.usage import Basis
from tb_featimp.arrays import Array

T = dict(tol=0.22, prior=0.5, cv=0.5, var=0.6, shrink=2, sgd=0.5, sgdtol=1.0)
_USUAL_VARIATION = 0.5


def from_gradients(layer: FirstLayer, rows: Array, assumed: Sequence[Moments]) -> Sequence[Moments]:
    """`assumed` is what holds for each row with no evidence from training."""
    kernel, bias = layer.squares(rows), layer.bias_squares
    centred = np.array([moments.basis is CENTRED for moments in assumed])
    clues = None if kernel is None or bias is None else find_clues(kernel, bias, layer.weights(rows))
    if clues:
        size, deviation, tolerance = clues.size, clues.split(), T["tol"]
        basis = Basis(f"scale from {layer.owner} state", "medium")
    elif (rough := _rough_sizes(layer, rows)) is not None:
        size, tolerance, source = rough
        deviation = size * np.where(size > 1, _USUAL_VARIATION, 0.7)
        basis = Basis(f"rough scale from {source}", "low")
    else:
        return assumed
    variation = np.minimum(deviation / size, 1)
    standard = _standardised(size, variation if clues else np.ones(len(rows)), centred, tolerance)
    mean = size * np.sqrt(1 - variation**2) * _signs(layer, rows, variation)
    confirmed = Basis(f"standardised, by {layer.owner} state", "high") if tolerance == T["tol"] else None
    found = []
    for i, moments in enumerate(assumed):
        if standard[i]:
            found.append(Moments(0, 1, moments.basis if centred[i] else confirmed or moments.basis))
        else:
            found.append(Moments(float(mean[i]), float(deviation[i]), basis))
    return found


def _rough_sizes(layer: FirstLayer, rows: Array) -> tuple[Array, float, str] | None:
    """Root mean squares where they cannot be split, how far off they may be in logs, and their source."""
    if (squares := layer.mean_squares(rows)) is not None:
        return np.sqrt(squares) + 1e-30, T["tol"], f"{layer.owner} state"
    if (kernel := layer.squares(rows)) is not None and np.median(kernel.sum(1)) > 0:
        return np.sqrt(kernel.sum(1) / np.median(kernel.sum(1))) + 1e-30, 0.3, f"{layer.owner} state"
    if momenta := layer.momenta(rows):
        return _ratio(*momenta), 0.5, "the optimizer's momentum"
    if layer.plain_descent and (changes := layer.changes(rows)):
        return _ratio(*changes) ** T["sgd"], T["sgdtol"], "how far weights moved"
    return None


def _ratio(kernel: Array, bias: Array) -> Array:
    return np.asarray(np.sqrt(np.square(kernel).sum((0, 2)) / np.square(bias).sum()) + 1e-30)


def _standardised(size: Array, variation: Array, centred: Array, tolerance: float) -> Array:
    """Which columns have mean 0 and deviation 1. People standardise many columns or none, so they vote.

    The gradient weighs rows unevenly, which puts such a column's size near 1 but not at it.
    """
    logs = np.log(size)
    off = (logs + 0.1) / tolerance
    likely = 0.37 / tolerance / (1 + off**2 / 3) ** 2 * np.minimum(variation / T["var"], 1) ** 4
    otherwise = 0.22 * np.exp(-0.5 * np.square((logs - 0.5) / 1.8)) + 0.01
    share = T["prior"]
    for _ in range(10):
        prior = np.where(centred, 0.97, share)
        chance = prior * likely / (prior * likely + (1 - prior) * otherwise)
        share = (chance.sum() + 0.5) / (len(chance) + 1)
    return np.asarray(chance > 0.5)


def _signs(layer: FirstLayer, rows: Array, variation: Array) -> Array:
    """From -1 to 1 for each column's mean. Its weights move with the biases if that is positive."""
    votes = [_cosines(*pair) for pair in (layer.momenta(rows), layer.changes(rows)) if pair]
    lean = np.mean(votes, axis=0) if votes else np.full(len(rows), 0.4)
    return np.asarray(
        np.where(variation < T["cv"], np.where(lean < -0.5, -1, 1), np.clip(T["shrink"] * lean, -1, 1))
    )


def _cosines(kernel: Array, bias: Array) -> Array:
    sizes = np.sqrt(np.square(kernel).sum((0, 2)) * np.square(bias).sum())
    return np.asarray(np.einsum("cru,cu->r", kernel, bias) / np.where(sizes > 0, sizes, 1))
