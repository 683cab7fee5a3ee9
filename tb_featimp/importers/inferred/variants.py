"""Other networks that the weights of an inferred chain could belong to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from tb_featimp.network import ops
from tb_featimp.network.graph import Network, Node


def with_activation(network: Network, activation: ops.Apply) -> Network:
    """Returns the network with another activation in its hidden layers."""
    dense = _dense(network)
    hidden = set(network.downstream(dense)) & set(network.upstream(dense))
    nodes = (
        replace(node, op=activation) if i in hidden and isinstance(node.op, ops.Apply) else node
        for i, node in enumerate(network.nodes)
    )
    return replace(network, nodes=tuple(nodes))


def with_skip_connections(network: Network) -> Iterator[Network]:
    """Yields the network with a skip around each layer that keeps its width, and around each such pair."""
    entering = [network.nodes[i].inputs[0] for i in _dense(network)[1:]]
    for ends in (entering, entering[::2], entering[1::2]):
        skips = {b: a for a, b in pairwise(ends) if network.nodes[a].shape == network.nodes[b].shape}
        if skips:
            yield _with_sums(network, skips)


def _with_sums(network: Network, skips: Mapping[int, int]) -> Network:
    nodes: list[Node] = []
    moved: dict[int, int] = {}
    for i, node in enumerate(network.nodes):
        nodes.append(replace(node, inputs=tuple(moved[j] for j in node.inputs)))
        if i in skips:
            nodes.append(replace(node, op=ops.Combine("add"), inputs=(len(nodes) - 1, moved[skips[i]])))
        moved[i] = len(nodes) - 1
    outputs = tuple(replace(output, node=moved[output.node]) for output in network.outputs)
    return replace(network, nodes=tuple(nodes), outputs=outputs)


def _dense(network: Network) -> list[int]:
    return [i for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Dense)]
