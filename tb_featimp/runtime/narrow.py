"""Rewrites a network so that a wide one-hot vector is never built: its kernel rows are looked up instead.

Every node keeps its number. The one-hot's node yields its products with the kernels that read it, and those
kernels get, in place of its rows, a block that adds the product to their units.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network import ops
from tb_featimp.network.graph import Network, Node

_WIDE = 256  # Multiplying by a narrower one-hot is as fast as looking its rows up.


class _Product(NamedTuple):
    """A dense layer that reads a one-hot, from one row of its kernel on."""

    node: int
    layer: ops.Dense
    start: int


@dataclass(frozen=True)
class _KernelRows(ops.Op):
    """Multiplies a one-hot vector by its rows of some kernels, and puts the products side by side."""

    encoding: ops.OneHot
    products: tuple[_Product, ...]

    def run(self, inputs: Sequence[Array], weights: ops.WeightSource) -> Array:
        ids = inputs[0].astype(np.int64).reshape(len(inputs[0]), -1)
        if self.encoding.combine == "any":
            ids = np.sort(ids)
            ids[:, 1:][ids[:, 1:] == ids[:, :-1]] = -1
        counted = (ids >= 0) & (ids < self.encoding.depth)
        rows = np.where(counted, ids, 0).ravel()
        vectors = np.hstack([layer.rows(weights, start + rows) for _, layer, start in self.products])
        vectors[~counted.ravel()] = 0
        if self.encoding.combine == "count" and len(inputs) > 1:
            vectors *= np.nan_to_num(inputs[1].reshape(-1, 1))
        return np.asarray(vectors.reshape(*ids.shape, vectors.shape[1]).sum(1))


@dataclass(frozen=True)
class _NarrowedDense(ops.Dense):
    narrowed: Array = field(kw_only=True, compare=False)

    def matrix(self, weights: ops.WeightSource) -> Array:
        return self.narrowed


def narrow(network: Network, weights: ops.WeightSource) -> Network:
    """Returns a network with the same outputs, which is the one given if it has no wide one-hot."""
    products = _products(network)
    if not products:
        return network
    nodes = list(network.nodes)
    for i, own in products.items():
        encoding, units = nodes[i].op, sum(nodes[product.node].width for product in own)
        assert isinstance(encoding, ops.OneHot)
        nodes[i] = replace(nodes[i], op=_KernelRows(encoding, tuple(own)), shape=(units,))
    for i in sorted({j for start in products for j in _path(network, start)}):
        op = nodes[i].op
        if isinstance(op, ops.Dense):
            matrix = np.concatenate(list(_blocks(network, weights, i, op, products)))
            nodes[i] = replace(nodes[i], op=_NarrowedDense(op.kernel, op.bias, narrowed=matrix))
        else:
            nodes[i] = replace(
                nodes[i], op=ops.Concat(), shape=(sum(nodes[j].width for j in nodes[i].inputs),)
            )
    return replace(network, nodes=tuple(nodes))


def _products(network: Network) -> dict[int, list[_Product]]:
    """Finds the one-hots that only dense layers read, and that are much wider than their products."""
    nodes, outputs = network.nodes, {output.node for output in network.outputs}
    layers: dict[int, ops.Dense] = {}
    eligible = set()
    for i in (i for i, node in enumerate(nodes) if _is_wide_one_hot(node)):
        path = _path(network, i)
        dense = {j: op for j in path if isinstance(op := nodes[j].op, ops.Dense) and nodes[j].is_vector}
        if i not in outputs and all(j in dense or (_joins(nodes[j]) and j not in outputs) for j in path):
            eligible.add(i)
            layers |= dense
    found = defaultdict(list)
    for i, layer in layers.items():
        for piece, start in _pieces(network, i):
            if piece in eligible:
                found[piece].append(_Product(i, layer, start))
    return {i: own for i, own in found.items() if nodes[i].width > 2 * sum(nodes[p.node].width for p in own)}


def _blocks(
    network: Network, weights: ops.WeightSource, i: int, layer: ops.Dense, products: dict[int, list[_Product]]
) -> Iterator[Array]:
    """Yields the narrowed kernel of one layer, piece by piece of its input."""
    for piece, start in _pieces(network, i):
        if piece not in products:
            yield layer.rows(weights, start + np.arange(network.nodes[piece].width))
        for product in products.get(piece, ()):
            block = np.eye(network.nodes[product.node].width, network.nodes[i].width, dtype=np.float32)
            yield block if product == (i, layer, start) else 0 * block


def _path(network: Network, start: int) -> set[int]:
    """Returns the nodes that join a vector to others, and the first nodes after them."""
    found, waiting = set[int](), list(network.consumers[start])
    while waiting:
        if (i := waiting.pop()) not in found:
            found.add(i)
            waiting += network.consumers[i] if _joins(network.nodes[i]) else ()
    return found


def _pieces(network: Network, layer: int) -> Iterator[tuple[int, int]]:
    """Yields the nodes that were joined into a layer's input, each with its first kernel row."""
    waiting, start = list(network.nodes[layer].inputs), 0
    while waiting:
        node = network.nodes[i := waiting.pop()]
        if _joins(node) and all(network.nodes[j].is_fixed for j in node.inputs):
            waiting.extend(reversed(node.inputs))
        else:
            yield i, start
            start += node.width


def _joins(node: Node) -> bool:
    """Says whether a node's flat row is its inputs' flat rows, one after another."""
    is_reshape = isinstance(node.op, ops.Reshape) or node.op == ops.Cast("float")
    return (is_reshape and node.is_fixed) or (isinstance(node.op, ops.Concat) and node.is_vector)


def _is_wide_one_hot(node: Node) -> bool:
    return type(node.op) is ops.OneHot and node.is_fixed and node.width == node.op.depth > _WIDE
