"""How many values a list column holds, from how pooling changes the size of what the first layer gets."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.layer import FirstLayer
from tb_featimp.data.evidence.usage import NO_USAGE
from tb_featimp.data.simulation.categorical import Encoding, padding_of
from tb_featimp.network import ops
from tb_featimp.network.graph import Network

_LENGTHS = np.geomspace(1, 32, 21)
_CLEAR_FACTOR = 1.5
"""A column whose length may vary usually holds one value, so only a clear sign says otherwise."""
_PROBES = (np.arange(512) + 0.5) / 512


def list_lengths(
    network: Network,
    weights: ops.WeightSource,
    encodings: Mapping[str, Sequence[Encoding]],
    layer_at: Callable[[int], FirstLayer],
) -> dict[str, float]:
    """Estimates the mean length of each feature's lists, infinite for one that fills all its places."""
    nodes = network.nodes
    lengths = {
        name: np.inf if found and nodes[found[0].node].is_fixed else 1.0 for name, found in encodings.items()
    }
    unknown = {name for name, found in encodings.items() if any(_may_be_short(e, network) for e in found)}
    if not unknown:
        return lengths
    layers = {node.op.kernel: i for i, node in enumerate(nodes) if isinstance(node.op, ops.Dense)}
    ratios = {
        name: found
        for name in encodings
        for found in _ratios(encodings[name], network, weights, layers, layer_at)
    }
    # Swings shared by a whole batch lower every ratio alike. Most columns are single, and show by how much.
    usual = float(np.median([found[0] for found in ratios.values()])) if len(ratios) > 2 else 1.0
    for name in unknown:
        node = nodes[encodings[name][0].node]
        lengths[name] = (1 + node.width) / 2 if node.is_fixed else 1.0
        if name in ratios:
            misfit = np.abs(np.log(ratios[name] / min(usual, 1)))
            if node.is_fixed or misfit[0] - misfit.min() > np.log(_CLEAR_FACTOR):
                lengths[name] = float(_LENGTHS[misfit.argmin()])
    return lengths


def _may_be_short(encoding: Encoding, network: Network) -> bool:
    node = network.nodes[encoding.node]
    return not node.is_fixed or (node.width > 1 and padding_of(encoding, network) is not None)


def _ratios(
    encodings: Sequence[Encoding],
    network: Network,
    weights: ops.WeightSource,
    layers: Mapping[str, int],
    layer_at: Callable[[int], FirstLayer],
) -> Iterator[Array]:
    """Yields the mean square that the slots show, over the one expected at each of `_LENGTHS`."""
    for encoding in encodings:
        part = encoding.part
        if (
            not part
            or part.node is None
            or not part.rows
            or part.kernel not in layers
            or encoding.usage is NO_USAGE
        ):
            continue
        op, ids, rows = network.nodes[part.node].op, encoding.quantiles(_PROBES), np.arange(*part.rows)
        if isinstance(op, ops.Embed):
            expected = _pooled_square(weights.gather(op.table, ids), op.combiner)
        else:
            ids = np.unique(ids)
            rows, expected = rows[ids], _LENGTHS * encoding.usage.frequency_of(ids).sum()
        shown = layer_at(layers[part.kernel or ""]).mean_squares(rows)
        if shown is not None and shown.sum() > 0 and (expected > 0).all():
            yield shown.sum() / expected


def _pooled_square(vectors: Array, combiner: str | None) -> Array:
    centre, variance = np.square(vectors.mean(0)).sum(), vectors.var(0).sum()
    if combiner == "sum":
        return np.asarray(_LENGTHS**2 * centre + _LENGTHS * variance)
    if combiner == "sqrtn":
        return np.asarray(_LENGTHS * centre + variance)
    # The mean of 1 / length, for lengths of one more than a Poisson count.
    extra = np.maximum(_LENGTHS - 1, 1e-9)
    return np.asarray(centre - variance * np.expm1(-extra) / extra)
