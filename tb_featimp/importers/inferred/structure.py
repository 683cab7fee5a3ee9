"""Infers a network from the weights, for a model whose files do not say how its layers are joined."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.inferred.gradients import Gradients, misfit
from tb_featimp.importers.inferred.graphless import table_features
from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.importers.inferred.links import (
    LayerConnection,
    NoChainError,
    activation_misfits,
    balances,
    find_links,
    shows_skip,
)
from tb_featimp.importers.inferred.order import chain_of, is_order_certain, sign_of_branches
from tb_featimp.importers.inferred.parts import LINEAR_TABLE, Parts, Weighted, sort_parts
from tb_featimp.importers.inferred.stack import PlacedTable
from tb_featimp.importers.inferred.tables import CERTAIN, place_tables
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS
from tb_featimp.network.description import Layer, Variable
from tb_featimp.phrases import listed
from tb_featimp.results.importance import Trust

_MAX_LAYERS = 200  # Far more than a plain chain has, and it bounds the work of ordering them.
_RECURRENT = re.compile("rnn|lstm|gru|recurrent|cell")
# In the fidelity benchmark's models, ReLU and its kin stay below this, and tanh and skip connections above.
_MOMENTUM_MISFIT = 0.4
# The true activation predicts batch normalization's means to within the first; the second fits no chain.
_CLOSE_MEANS, _DISTANT_MEANS = 0.12, 0.3
_LIKELY = 0.7


@dataclass
class Structure:
    layers: list[Layer] = field(default_factory=list)
    tables: list[PlacedTable] | None = None
    """None where the layers form a chain but the tables' rows cannot be told."""
    inferred: list[str] = field(default_factory=lambda: ["the order of the layers, from their shapes"])
    assumed: list[str] = field(default_factory=list)
    assumed_wiring: str | None = None
    trust: Trust = "medium"
    open_activation: str | None = None
    """The activation that was taken because the files name none."""


def infer_structure(variables: Mapping[str, Variable], reader: Reader, hints: Hints) -> Structure:
    """Raises `NoChainError` where the weights fit no chain of dense layers."""
    parts = sort_parts(variables, hints)
    chain = _chain(parts, variables, hints)
    numbers = chain[0].inputs - sum(variables[key].shape[1] for key in parts.tables)
    ahead = _input_norms(parts.norms, chain, numbers)
    found = Structure([norm.layer for norm in ahead])
    with np.errstate(all="ignore"):
        links = find_links(chain, [norm for norm in parts.norms if norm not in ahead], parts.slopes, reader)
        usual = _activation(links, variables, reader, hints, found)
        _place_tables(parts.tables, chain[0], variables, reader, hints, found)
    for link in links:
        found.layers += _layers(
            link, link.slope.layer if link.slope else hints.activations.get(link.before.name, usual)
        )
    last = hints.activations.get(chain[-1].name, Layer("linear"))
    found.layers.append(replace(chain[-1].layer, activation=last.activation, slope=last.slope))
    if not is_order_certain(chain, hints.is_ordered):
        found.assumed.append("that layers of equal width come in the order of their names")
        found.trust = "low"
    found.assumed.append("that the model's code does nothing else, such as adding a skip connection")
    return found


def _chain(parts: Parts, variables: Mapping[str, Variable], hints: Hints) -> list[Weighted]:
    odd = [
        *parts.unexplained,
        *(each.name for each in parts.dense if _RECURRENT.search(each.name.lower())),
        *(key for key in parts.tables if LINEAR_TABLE.search(variables[key].names[0])),
        *(
            key
            for key, v in variables.items()
            if v.role == "weight" and ("float" not in v.dtype or 0 in v.shape)
        ),
    ]
    if odd:
        raise NoChainError(f"{odd[0]} belongs to no plain dense layer, normalization or embedding")
    if not parts.dense:
        raise NoChainError("it has no dense layer")
    if len(parts.dense) + len(parts.norms) > _MAX_LAYERS:
        raise NoChainError(f"it has over {_MAX_LAYERS} layers")
    chain = chain_of(parts.dense, hints.is_ordered)
    if not chain:
        raise NoChainError("the shapes of its dense layers leave branches, or more than one order")
    if sign := sign_of_branches(chain):
        raise NoChainError(sign)
    if chain[0].inputs > MAX_MATRIX_COLUMNS:
        raise NoChainError(f"its first layer takes over {MAX_MATRIX_COLUMNS:,} columns")
    return chain


def _input_norms(norms: Sequence[Weighted], chain: Sequence[Weighted], numbers: int) -> list[Weighted]:
    """Returns those ahead of the first layer: one of the numbers alone, one of all its inputs, or both."""
    found = []
    for width in dict.fromkeys((numbers, chain[0].inputs)):
        alike = [norm for norm in norms if norm.units == width]
        hidden = sum(each.units == width for each in chain[:-1])
        if alike and (len(alike) > hidden or alike[0].position < chain[0].position < alike[-1].position):
            found.append(alike[0])
    return found


def _activation(
    links: Sequence[LayerConnection],
    variables: Mapping[str, Variable],
    reader: Reader,
    hints: Hints,
    found: Structure,
) -> Layer:
    """Returns the activation of the links that have none of their own, and notes how it was chosen."""
    gradients = Gradients(variables, reader)
    readings = [gradients, Gradients(variables, reader, False)][: 1 + gradients.is_penalty_uncertain]
    sides = [balances(links, each, variables) for each in readings]
    if all(map(shows_skip, sides)):
        raise NoChainError("the optimizer's momentum shows a skip connection")
    unknown = [link for link in links if not link.slope and link.before.name not in hints.activations]
    if not unknown:
        return Layer("linear")
    imbalance = min(max((float(misfit(*pair)) for pair in each), default=0) for each in sides)
    means = activation_misfits(links, variables, reader)
    best = min(means, key=means.__getitem__, default=None)
    named = hints.activation.activation if hints.activation else None
    fitting = best if best and means[best] < _CLOSE_MEANS else None
    is_odd = imbalance > _MOMENTUM_MISFIT and (named or fitting) not in ("tanh", "sigmoid", "softsign")
    is_odd = is_odd or bool(best and means[best] > _DISTANT_MEANS)
    if is_odd and any(link.after.inputs == link.after.units for link in links[:-1]):
        witness = (
            "the optimizer's momentum" if imbalance > _MOMENTUM_MISFIT else "batch normalization's means"
        )
        raise NoChainError(f"{witness} would be different if its layers were one chain with ReLU or the like")
    found.trust = "low" if is_odd else found.trust
    if hints.activation:
        found.assumed.append(f"that {named}, which the model names, follows each hidden layer")
        return hints.activation
    name = fitting or ("tanh" if imbalance > _MOMENTUM_MISFIT else "relu")
    if fitting:
        found.inferred.append(f"the activation {name}, from batch normalization's means")
    else:
        why = ", since the optimizer's momentum speaks against relu" * (name != "relu")
        found.assumed.append(f"that {name} follows each hidden layer{why}")
    found.open_activation = name if len(unknown) == len(links) else None
    return Layer(name)


def _layers(link: LayerConnection, activation: Layer) -> Iterator[Layer]:
    layers = [link.before.layer, *([link.norm.layer] if link.norm else [])]
    for i, layer in enumerate(layers):
        is_activated = i == (len(layers) - 1 if link.norm_comes_first else 0)
        if is_activated:
            yield replace(layer, activation=activation.activation, slope=activation.slope)
        else:
            yield replace(layer, activation="linear" if layer.kernel else None)


def _place_tables(
    tables: Sequence[str],
    first: Weighted,
    variables: Mapping[str, Variable],
    reader: Reader,
    hints: Hints,
    found: Structure,
) -> None:
    if not tables:
        found.tables = []
        return
    is_ordered = hints.is_ordered or len({re.sub(r"_?\d+", "", key) for key in tables}) == 1
    placement = place_tables(tables, first.layer.kernel or "", variables, reader, is_ordered)
    if placement is None or placement.chance < _LIKELY:
        return
    # A table of width 1 is mostly a bias for each id, which is added to the output.
    if not placement.evidence and any(
        variables[key].shape[1] == 1 < variables[key].shape[0] - 2 for key in tables
    ):
        return
    names = {part.table: feature.name for feature in table_features(variables) for part in feature.parts}
    found.tables = [
        PlacedTable(names[key], key, start) for key, start in zip(tables, placement.starts, strict=True)
    ]
    if placement.evidence and placement.chance >= CERTAIN:
        found.inferred.append(f"each table's rows of the first kernel, from {placement.evidence}")
        return
    order = [table.column for table in sorted(found.tables, key=lambda table: table.start)]
    where = f"from row {min(placement.starts)}"
    found.assumed_wiring = f"the first kernel takes {listed(order, str)} in that order, {where}"
