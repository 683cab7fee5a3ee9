"""Separates how often a category was looked up from how large its gradient is.

A row's squared-gradient slot is its frequency times the squared gradient of one lookup. The second differs
between categories: it is small where the model is confident, and large for a short vector under layer
normalization. It is the Fisher information of the row, which the network itself gives on simulated rows.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.usage import RowUsage
from tb_featimp.network import ops
from tb_featimp.network.description import Part
from tb_featimp.network.graph import Network, Output
from tb_featimp.network.ops.arithmetic import sigmoid, softmax
from tb_featimp.results.statistics import Block
from tb_featimp.runtime.budget import opaque_nodes
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner, split

_NUDGE = 0.01  # Of the values' size: small enough to be a gradient, and far above float32's rounding.
_MOST_NUDGES = 4  # Each is one random direction, which gives a row's squared gradient only roughly.
_FEWEST_NUDGED_ROWS = 1000  # With fewer, the correction is mostly noise.
_VALUES = 1 << 28  # What may be computed for it, once per model: a few tenths of a second.
_PRIOR_ROWS = 20  # A category drawn less often than this is mostly taken to be like the average one.
_LEAST_INFORMATION = 0.05  # Of the average. A row that now has less got its slot earlier in training.


def corrected_usages(
    runner: Runner, rows: Rows, parts: Sequence[Part], usages: Mapping[Block | int, RowUsage]
) -> dict[Block | int, RowUsage]:
    """Returns better frequencies for tables that one id per row looks up, unless that costs too much."""
    network, users = runner.network, Counter(part.category_block for part in parts)
    probes: dict[Block, tuple[int, int]] = {}
    for part in parts:
        block = part.category_block
        usage = usages.get(block) if block and users[block] == 1 else None
        if block and usage and usage.basis.counts and part.node is not None:
            source = network.ids_source(part.node)
            if network.nodes[source].is_fixed and network.nodes[source].width == 1:
                probes[block] = source, _trained_node(network, part, part.node)
    nodes = sorted({node for _, node in probes.values()})
    affordable = _VALUES // max(len(nodes) * runner.row_values, 1)
    if not nodes or min(affordable, len(rows)) < _FEWEST_NUDGED_ROWS or opaque_nodes(runner, rows):
        return {}
    rows = rows.take(slice(affordable))
    nudges = min(_MOST_NUDGES, affordable // len(rows))
    blocks = split(len(rows), max(1, runner.block_rows // nudges))
    found = np.hstack(runner.map(lambda block: _information(runner, rows.take(block), nodes, nudges), blocks))
    ids = runner.values(rows, [source for source, _ in probes.values()])
    return {
        block: _divided(usages[block], ids[source].ravel(), found[nodes.index(node)])
        for block, (source, node) in probes.items()
    }


def _trained_node(network: Network, part: Part, encoder: int) -> int:
    """Returns the node whose gradient is that of the row looked up: the embedding, or a one-hot's layer."""
    if isinstance(network.nodes[encoder].op, ops.Embed):
        return encoder
    layers = ((i, network.nodes[i].op) for i in network.downstream([encoder]))
    return next(
        i for i, op in layers if isinstance(op, ops.Linear) and op.kernel in (part.kernel, part.table)
    )


def _information(runner: Runner, rows: Rows, nodes: Sequence[int], nudges: int) -> Array:
    """Returns the expected squared gradient of the loss at each node, as [nodes, rows]."""
    batch, random = runner.batch(rows), np.random.default_rng(0)
    values = runner.values(rows, [*nodes, *runner.targets])
    before = [np.tile(values[i].reshape(len(rows), -1), (nudges, 1)) for i in runner.targets]
    stops = np.cumsum([each.shape[1] for each in before])[:-1]
    found = []
    for i in nodes:
        old = np.concatenate([values[i]] * nudges)
        nudged = old + _NUDGE * old.std() * random.choice(np.array([-1, 1], np.float32), old.shape)
        after = np.split(batch.replaced({Location(i): nudged}, len(old)), stops, axis=1)
        terms = map(_fisher, runner.network.outputs, before, after)
        found.append(np.sum(list(terms), axis=0).reshape(nudges, -1).mean(axis=0))
    return np.array(found)


def _fisher(output: Output, before: Array, after: Array) -> Array:
    """Weighs a change of the raw output by how far the labels lie from it, if the model is calibrated."""
    change, loss = (after - before).astype(np.float64), output.loss or ""
    if output.link == "softmax" or "categorical_crossentropy" in loss:
        chances = softmax(before)
        return np.asarray((chances * np.square(change - (chances * change).sum(1, keepdims=True))).sum(1))
    if output.link == "sigmoid" or loss == "binary_crossentropy":
        return np.asarray((sigmoid(before) * sigmoid(-before) * np.square(change)).sum(axis=1))
    return np.asarray(np.square(change).sum(axis=1))


def _divided(usage: RowUsage, ids: Array, information: Array) -> RowUsage:
    """Divides each row's frequency by the mean information of the simulated rows that have its category."""
    places = np.searchsorted(usage.rows, ids).clip(max=len(usage.rows) - 1)
    known = (usage.rows[places] == ids) & np.isfinite(information)
    if not information[known].any():
        return usage
    relative = information[known] / information[known].mean()
    sums, counts = (np.bincount(places[known], weights, len(usage.rows)) for weights in (relative, None))
    means = np.maximum(sums / np.maximum(counts, 1), _LEAST_INFORMATION)
    factors = means ** (-counts / (counts + _PRIOR_ROWS))
    total = float(usage.weights @ factors)
    return replace(
        usage, frequency=usage.frequency * factors / total, least_weight=usage.least_weight / total
    )
