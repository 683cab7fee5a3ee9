"""Rewrites a network so that a wide one-hot vector is never built: its kernel rows are looked up instead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network import ops
from tb_featimp.network.graph import Network, Node

_WIDE = 256


@dataclass(frozen=True)
class _KernelRows(ops.Op):
    """A one-hot vector times its rows of a kernel."""

    kernel: str
    start: int
    encoding: ops.OneHot

    def run(self, inputs: Sequence[Array], weights: ops.Weights) -> Array:
        ids = inputs[0].astype(np.int64).reshape(len(inputs[0]), -1)
        if self.encoding.combine == "any":
            ids = np.sort(ids)
            ids[:, 1:][ids[:, 1:] == ids[:, :-1]] = -1
        counted = (ids >= 0) & (ids < self.encoding.depth)
        rows = np.where(counted, ids + self.start, -1)
        return ops.Embed(self.kernel, "sum").run([rows, *inputs[1:]], weights)


def narrow(network: Network, weights: ops.Weights) -> tuple[Network, list[int]]:
    """The new network, and where each old node is in it."""
    nodes: list[Node] = []
    moved: list[int] = []
    constants = dict(network.constants)

    def add(op: ops.Op, inputs: Sequence[int], size: int) -> int:
        nodes.append(Node(op, tuple(inputs), (size,), "float"))
        return len(nodes) - 1

    def split(dense: ops.Dense, pieces: Sequence[int], units: int) -> list[int]:
        terms, kept, kept_rows, start = [], [], [], 0
        for i in pieces:
            size = network.nodes[i].width
            if encoder := _wide_one_hot(network, i):
                assert isinstance(encoder.op, ops.OneHot)
                lookup = _KernelRows(dense.kernel, start, encoder.op)
                terms.append(add(lookup, [moved[j] for j in encoder.inputs], units))
            else:
                kept.append(moved[i])
                kept_rows.append(np.arange(start, start + size))
            start += size
        if not kept:
            return [*terms, add(ops.Parameter(dense.bias), (), units)] if dense.bias else terms
        key = f"{dense.kernel}, narrowed for node {len(moved)}"
        constants[key] = weights.gather(dense.kernel, np.concatenate(kept_rows))
        joined = add(ops.Concat(), kept, len(constants[key]))
        return [add(ops.Dense(key, dense.bias), [joined], units), *terms]

    for node in network.nodes:
        pieces = list(_pieces(network, node.inputs[0])) if _is_vector_dense(node) else []
        if isinstance(node.op, ops.Dense) and any(_wide_one_hot(network, i) for i in pieces):
            add(ops.Combine("add"), split(node.op, pieces, node.width), node.width)
        else:
            nodes.append(replace(node, inputs=tuple(moved[i] for i in node.inputs)))
        moved.append(len(nodes) - 1)
    outputs = tuple(replace(output, node=moved[output.node]) for output in network.outputs)
    return Network(tuple(nodes), outputs, constants), moved


def _is_vector_dense(node: Node) -> bool:
    return isinstance(node.op, ops.Dense) and _is_vector(node)


def _is_vector(node: Node) -> bool:
    return node.is_fixed and len(node.shape or ()) == 1


def _pieces(network: Network, i: int) -> Iterator[int]:
    """The vectors that were joined into node `i`, in order."""
    waiting = [i]
    while waiting:
        i = waiting.pop()
        joined = _unwrapped(network, i)
        if isinstance(joined.op, ops.Concat) and _is_vector(joined):
            waiting.extend(reversed(joined.inputs))
        else:
            yield i


def _wide_one_hot(network: Network, i: int) -> Node | None:
    node = _unwrapped(network, i)
    is_one_vector = isinstance(node.op, ops.OneHot) and node.is_fixed and node.width == node.op.depth
    return node if is_one_vector and node.width > _WIDE else None


def _unwrapped(network: Network, i: int) -> Node:
    node = network.nodes[i]
    while isinstance(node.op, ops.Reshape) or node.op == ops.Cast("float"):
        node = network.nodes[node.inputs[0]]
    return node
