"""Follows each raw value through the network, to the places where the checkpoint says something about it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network import ops
from tb_featimp.network.builder import Blanks
from tb_featimp.network.graph import Network, Node
from tb_featimp.network.ops.base import aligned

_CONSTANT, _MIXED = -1, -2
_POSITIONS = 1 << 32


class Cell(NamedTuple):
    """One value of a node's row, which is counted as flat."""

    node: int
    position: int


@dataclass(frozen=True)
class Tap:
    """A `Standardize`, `Bucketize` or `Dense` that reads a function of one raw value."""

    reader: int
    position: int
    """Within the reader's input: for a `Dense`, the kernel's row."""
    computed_at: Cell
    """Where the value read was last changed; the raw cell itself if it never was."""


class Wiring:
    """Raw values are those of the columns, and of unknown preprocessing, which cannot be looked behind."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.sources: set[int] = set()
        self.taps: dict[Cell, list[Tap]] = defaultdict(list)
        self._origins: list[Array] = []
        self._makers: list[Array] = []
        layers = (i for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Dense | ops.Embed))
        self._learned = set(network.downstream(layers))
        self._encoders = {
            i for i, n in enumerate(network.nodes) if isinstance(n.op, ops.Lookup | ops.Bucketize)
        }
        for i, node in enumerate(network.nodes):
            origins, makers = self._follow(i, node)
            self._origins.append(origins)
            self._makers.append(makers)
            self._note_taps(i, node)

    def positions_from(self, node: int, source: int) -> Array:
        """The node's values that depend on one source alone."""
        return np.flatnonzero(self._origins[node].ravel() // _POSITIONS == source)

    def only_from(self, node: int, source: int) -> bool:
        return len(self.positions_from(node, source)) == self._origins[node].size

    def encoders_of(self, columns: Iterable[int]) -> list[int]:
        """The vocabularies and ranges that read these columns."""
        return [i for i in self.network.downstream(columns) if i in self._encoders]

    def _follow(self, i: int, node: Node) -> tuple[Array, Array]:
        if self._is_source(i, node):
            self.sources.add(i)
            return _cells(i, node), _cells(i, node)
        origins = [self._origins[j] for j in node.inputs]
        fixed = all(self.network.nodes[j].is_fixed for j in (i, *node.inputs))
        if node.op.rearranges and fixed:
            makers = [self._makers[j] for j in node.inputs]
            return node.op.run(origins, Blanks({})), node.op.run(makers, Blanks({}))
        if node.op.elementwise and fixed:
            return _common(np.stack(np.broadcast_arrays(*aligned(origins)))), _cells(i, node)
        tag = _common(np.concatenate([[_CONSTANT], *(tags.ravel() for tags in origins)]))
        if tag != _CONSTANT and not (node.op.rearranges or node.op.elementwise):
            tag = np.asarray(_MIXED)
        return np.broadcast_to(tag, (1, *node.sizes())), _cells(i, node)

    def _is_source(self, i: int, node: Node) -> bool:
        unknown_step = isinstance(node.op, ops.Opaque) and node.shape is not None and i not in self._learned
        return unknown_step or isinstance(node.op, ops.Input)

    def _note_taps(self, i: int, node: Node) -> None:
        if not isinstance(node.op, ops.Standardize | ops.Bucketize | ops.Dense):
            return
        origins, makers = self._origins[node.inputs[0]], self._makers[node.inputs[0]].ravel()
        if isinstance(node.op, ops.Dense) and origins.size != origins.shape[-1]:
            return
        origins = origins.ravel()
        for position in np.flatnonzero(origins >= 0).tolist():
            self.taps[_cell(origins[position])].append(Tap(i, position, _cell(makers[position])))


def _cells(i: int, node: Node) -> Array:
    return (i * _POSITIONS + np.arange(node.width, dtype=np.int64)).reshape(1, *node.sizes())


def _cell(tag: np.integer) -> Cell:
    return Cell(*divmod(int(tag), _POSITIONS))


def _common(tags: Array) -> Array:
    """The one tag along the first axis, constants aside."""
    highest = tags.max(0)
    agree = ((tags == highest) | (tags == _CONSTANT)).all(0)
    return np.where(agree, highest, _MIXED)
