"""Works out what lies between each dense layer of a chain and the next: a normalization and an activation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.inferred.gradients import Gradients, misfit
from tb_featimp.importers.inferred.order import dense_op
from tb_featimp.importers.inferred.parts import Weighted
from tb_featimp.network.description import Variable
from tb_featimp.network.ops.arithmetic import FUNCTIONS

ACTIVATIONS = ("relu", "gelu", "silu", "elu", "tanh", "sigmoid")
"""The common ones that differ enough to be told apart, the commonest first."""
# With fewer units, a misfit or a run of positive means may well be chance.
_FEWEST_UNITS = 8
_CANCELLED = 0.3  # Unrelated gaps keep about all of their squares when they are added up.
_NORMAL_VALUES, _NORMAL_SHARES = np.polynomial.hermite_e.hermegauss(40)


class NoChainError(Exception):
    """The weights fit no chain, for the reason given."""


@dataclass
class LayerConnection:
    before: Weighted
    after: Weighted
    norm: Weighted | None = None
    slope: Weighted | None = None
    norm_comes_first: bool = True
    """Whether the normalization comes before the activation."""


def find_links(
    chain: Sequence[Weighted], norms: Sequence[Weighted], slopes: Sequence[Weighted], reader: Reader
) -> list[LayerConnection]:
    links = [LayerConnection(before, after) for before, after in pairwise(chain)]
    for width in {norm.units for norm in norms}:
        places = [link for link in links if link.before.units == width]
        for link, norm in _paired(places, [norm for norm in norms if norm.units == width]):
            link.norm, link.norm_comes_first = norm, _comes_first(norm, link.before, reader)
    for link, slope in _paired(links, list(slopes) * (len(links) if len(slopes) == 1 else 1)):
        link.slope = slope
    return links


def _paired(
    links: Sequence[LayerConnection], layers: Sequence[Weighted]
) -> list[tuple[LayerConnection, Weighted]]:
    """Pairs them in order if they are as many, else by where each was made, else by the numbers in names."""
    if len(links) == len(layers):
        return list(zip(links, layers, strict=True))
    pairs: list[tuple[LayerConnection, Weighted]] = []
    for layer in layers:
        between = [link for link in links if link.before.position < layer.position < link.after.position]
        numbered = [link for link in links if _number(link.before.name) == _number(layer.name) is not None]
        fitting = between or numbered
        if len(fitting) != 1 or any(link is fitting[0] for link, _ in pairs):
            raise NoChainError(f"nothing tells where {layer.name} belongs")
        pairs.append((fitting[0], layer))
    return pairs


def _number(name: str) -> int | None:
    match = re.search(r"\d{1,9}$", name)
    return int(match[0]) if match else None


def _comes_first(norm: Weighted, dense: Weighted, reader: Reader) -> bool:
    # In an nn.Sequential, the activation takes up a number.
    (parent, _, own), (other, _, place) = dense.name.rpartition("."), norm.name.rpartition(".")
    if parent == other and own.isdecimal() and place.isdecimal():
        return _number(place) == (_number(own) or 0) + 1
    if not (norm.layer.mean and norm.layer.variance) or norm.units < _FEWEST_UNITS:
        return True
    # Behind ReLU or one of its kin, no unit's mean lies far below zero, and nearly all lie above it.
    mean, variance = _read(reader, norm.layer.mean), _read(reader, norm.layer.variance)
    return not ((mean > -0.2 * np.sqrt(np.abs(variance)) - 0.1).all() and np.mean(mean >= 0) > 0.85)


def balances(
    links: Sequence[LayerConnection], gradients: Gradients, variables: Mapping[str, Variable]
) -> list[Array]:
    """Returns [2, units] for each link that has momentum: the two sides that ReLU would keep equal."""
    found = []
    for link in links:
        before, after = dense_op(link.before, variables), dense_op(link.after, variables)
        terms = [(before.kernel, 1 - before.axis), (before.bias, 0)]
        if link.norm:
            terms = [(link.norm.layer.scale, 0), (link.norm.layer.offset, 0)]
        sides = [gradients.balance(key, axis) for key, axis in (*terms, (after.kernel, after.axis)) if key]
        known = [side for side in sides if side is not None]
        if 1 < len(known) == len(sides) and link.before.units >= _FEWEST_UNITS:
            found.append(np.stack([np.sum(known[:-1], 0), known[-1]]))
    return found


def shows_skip(sides: Sequence[Array]) -> bool:
    """Tells whether what some links lack in balance turns up at others, as along a skip connection."""
    for width in {each.shape[1] for each in sides}:
        gaps = np.array([each[0] - each[1] for each in sides if each.shape[1] == width])
        if width >= 2 * _FEWEST_UNITS and np.square(gaps.sum(0)).sum() < _CANCELLED * np.square(gaps).sum():
            return True
    return False


def activation_misfits(
    links: Sequence[LayerConnection], variables: Mapping[str, Variable], reader: Reader
) -> dict[str, float]:
    """Returns how badly each activation predicts a batch normalization's means from the one before it.

    A normalized unit is about normal, with the offset for its mean and the scale for its deviation.
    """
    found: dict[str, list[float]] = {}
    for link, following in pairwise(links):
        if not (link.norm and following.norm and link.norm_comes_first and following.norm_comes_first):
            continue
        first, second, dense = link.norm.layer, following.norm.layer, dense_op(link.after, variables)
        if (
            not (first.mean and first.scale and first.offset and second.mean)
            or link.after.units < _FEWEST_UNITS
        ):
            continue
        units = _NORMAL_VALUES[:, None] * _read(reader, first.scale) + _read(reader, first.offset)
        observed = _read(reader, second.mean) - (_read(reader, dense.bias) if dense.bias else 0)
        kernel = _read(reader.along(dense.axis), dense.kernel)
        for name in ACTIVATIONS:
            means = np.average(FUNCTIONS[name](units), 0, _NORMAL_SHARES)
            found.setdefault(name, []).append(float(misfit(means @ kernel, observed)))
    return {name: float(np.mean(values)) for name, values in found.items() if np.isfinite(values).all()}


def _read(reader: Reader, key: str) -> Array:
    return reader.read(key).astype(np.float64)
