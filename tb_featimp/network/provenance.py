"""The one pass that says which input each value in a network comes from.

Every value of a row gets three tags, which travel through the operations in place of data:

- its *origin*: the column, cross, table or one-hot that it stands for, up to the first kernel;
- its *raw cell*: the one raw value that it is a function of;
- the cell where it was *last changed*, after which it was only moved about.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network import ops
from tb_featimp.network.ops.base import NO_WEIGHTS, aligned, with_batch

if TYPE_CHECKING:
    from tb_featimp.network.graph import Network, Node

CONSTANT, MIXED = -1, -2
"""The tags of a value that comes from no input, and of one that comes from several."""
_POSITIONS = 1 << 32  # A cell's tag is its node times this, plus its position. No row is so wide.
_SCALINGS = (ops.Select(), *map(ops.Combine, ("multiply", "divide", "divide_no_nan")))


class Origin(NamedTuple):
    """One way in which a feature enters the network."""

    encoder: int
    """The node that makes the values: an `Embed`, a `OneHot`, a `Cross` or, for a number, the `Input`."""
    owner: int
    """The node that stands for the feature: its `Input`, or where several columns become one id."""


class Cell(NamedTuple):
    """One value of a node's row, which is counted as flat."""

    node: int
    position: int


class _Tags(NamedTuple):
    """Each has the shape of a batch of one row."""

    origin: Array
    raw: Array
    changed: Array


class Provenance:
    """Says where the values of every node come from. `Network.provenance` keeps one for each network."""

    def __init__(self, network: "Network") -> None:
        self._network = network
        self.origins: list[Origin] = []
        """What the numbers from `origins_at` stand for."""
        self.columns: list[frozenset[int]] = []
        """For each node, the `Input` nodes that it is computed from."""
        self.sources: set[int] = set()
        """The nodes whose values count as raw: the columns, and preprocessing that cannot be looked into."""
        layers = (i for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Linear | ops.Embed))
        self._learned = set(network.downstream(layers))
        self._tags: list[_Tags] = []
        for i, node in enumerate(network.nodes):
            self.columns.append(self._columns(i, node))
            self._tags.append(_Tags(self._origin(i, node), *self._cells(i, node)))

    def origins_at(self, node: int) -> Array:
        """Returns the origin of each value in a node's row, or else `CONSTANT` or `MIXED`."""
        return np.asarray(self._tags[node].origin[0])

    def raw_cells_at(self, node: int) -> list[tuple[int, Cell, Cell]]:
        """Lists the values that depend on one raw value: their position, it, and where they last changed."""
        raw, changed = self._tags[node].raw.ravel(), self._tags[node].changed.ravel()
        return [(at, _cell(raw[at]), _cell(changed[at])) for at in np.flatnonzero(raw >= 0).tolist()]

    def positions_from(self, node: int, source: int) -> Array:
        """Returns the positions in a node's row that each depend on one value of a source alone."""
        return np.flatnonzero(self._tags[node].raw.ravel() // _POSITIONS == source)

    def only_from(self, node: int, source: int) -> bool:
        return len(self.positions_from(node, source)) == self._tags[node].raw.size

    def last_exclusive(self, nodes: Iterable[int], may_pass: Callable[[int], bool]) -> list[int]:
        """Returns the last nodes that the data reaches through these alone, passing only those allowed.

        Replacing them has the effect of replacing the nodes given, at less cost.
        """
        network, inside = self._network, set(nodes)
        waiting = sorted({j for i in inside for j in network.consumers[i]})
        while waiting:
            i = heapq.heappop(waiting)
            is_own = all(j in inside or not self.columns[j] for j in network.nodes[i].inputs)
            if i not in inside and is_own and may_pass(i):
                inside.add(i)
                for j in network.consumers[i]:
                    heapq.heappush(waiting, j)
        outputs = {output.node for output in network.outputs}
        return [i for i in sorted(inside) if i in outputs or not inside.issuperset(network.consumers[i])]

    def _columns(self, i: int, node: "Node") -> frozenset[int]:
        if isinstance(node.op, ops.Input):
            return frozenset([i])
        found = {self.columns[j] for j in node.inputs if self.columns[j]}
        # Sharing one set along a chain keeps this small for a model with thousands of columns.
        return found.pop() if len(found) == 1 else frozenset().union(*found)

    def _cells(self, i: int, node: "Node") -> tuple[Array, Array]:
        is_unknown_step = (
            isinstance(node.op, ops.Opaque) and node.shape is not None and i not in self._learned
        )
        if is_unknown_step or isinstance(node.op, ops.Input):
            self.sources.add(i)
            return _own_cells(i, node), _own_cells(i, node)
        incoming = [self._tags[j] for j in node.inputs]
        if not (node.op.elementwise or node.op.rearranges):
            raw = _filled(node, CONSTANT if _common([t.raw for t in incoming]) == CONSTANT else MIXED)
            return raw, raw
        raw = self._carried(node, [tags.raw for tags in incoming])
        if node.op.rearranges and self._is_fixed(node):
            return raw, self._carried(node, [tags.changed for tags in incoming])
        return raw, _own_cells(i, node) if raw.max(initial=MIXED) >= 0 else raw

    def _origin(self, i: int, node: "Node") -> Array:
        incoming = [self._tags[j].origin for j in node.inputs]
        if isinstance(node.op, ops.Input | ops.Cross):
            return _filled(node, self._new_origin(i, i))
        if isinstance(node.op, ops.Linear):
            return _filled(node, MIXED)
        if isinstance(node.op, ops.Embed | ops.OneHot):
            return self._encoded(i, node, incoming[0])
        if isinstance(node.op, ops.Restrict):
            return incoming[0]
        if isinstance(node.op, ops.Places):
            return _filled(node, CONSTANT)
        if node.op in _SCALINGS and any(map(self._is_encoded, incoming)):
            # A mask, a length or a weight scales an embedding, whose values they stay.
            incoming = [np.full_like(tags, CONSTANT) if self._is_number(tags) else tags for tags in incoming]
        return self._carried(node, incoming)

    def _carried(self, node: "Node", incoming: list[Array]) -> Array:
        """Returns the tags of an operation's result, given those of its inputs."""
        if self._is_fixed(node):
            if node.op.rearranges:
                return node.op.run(incoming, NO_WEIGHTS)
            if node.op.elementwise:
                return merged(np.stack(np.broadcast_arrays(*aligned(incoming))), (0,))
            if isinstance(node.op, ops.Rescale):
                return incoming[0]
            if isinstance(node.op, ops.Reduce):
                return merged(incoming[0], tuple(map(with_batch, node.op.axes))).reshape(1, *node.sizes())
        return _filled(node, _common(incoming))

    def _encoded(self, i: int, node: "Node", ids: Array) -> Array:
        """Gives each feature among the ids an origin of its own, since a matrix may feed a single table."""
        owners = {tag: self.origins[tag].owner for tag in np.unique(ids).tolist() if tag >= 0}
        if (ids == MIXED).any() and self.columns[node.inputs[0]]:
            owners[MIXED] = self._network.ids_source(i)
        tags = {tag: self._new_origin(i, owner) for tag, owner in owners.items()}
        encoded = np.array([tags.get(tag, tag) for tag in ids.ravel().tolist()], np.int64)
        is_pooled = getattr(node.op, "combiner", None) or getattr(node.op, "combine", None)
        if is_pooled or not node.is_fixed:
            return _filled(node, _common([encoded]))
        return np.repeat(encoded, node.width // max(len(encoded), 1)).reshape(1, *node.sizes())

    def _is_encoded(self, tags: Array) -> bool:
        return bool(tags.max(initial=CONSTANT) >= 0) and not self._is_number(tags)

    def _is_number(self, tags: Array) -> bool:
        """Says whether every value is a column's own, or is computed from that column alone."""
        nodes = self._network.nodes
        return all(
            tag >= 0 and isinstance(nodes[self.origins[tag].encoder].op, ops.Input)
            for tag in np.unique(tags).tolist()
        )

    def _is_fixed(self, node: "Node") -> bool:
        return node.is_fixed and all(self._network.nodes[j].is_fixed for j in node.inputs)

    def _new_origin(self, encoder: int, owner: int) -> int:
        self.origins.append(Origin(encoder, owner))
        return len(self.origins) - 1


def merged(tags: Array, axes: tuple[int, ...]) -> Array:
    """Returns the one tag that the values along some axes share, constants aside, or else `MIXED`."""
    highest = tags.max(axes, initial=CONSTANT)
    above_all = np.iinfo(np.int64).max
    lowest = np.where(tags == CONSTANT, above_all, tags).min(axes, initial=above_all)
    return np.where(lowest < highest, MIXED, highest)


def _common(tags: Sequence[Array]) -> int:
    return int(merged(np.concatenate([each.ravel() for each in tags]), (0,))) if tags else CONSTANT


def _filled(node: "Node", tag: int) -> Array:
    return np.broadcast_to(np.int64(tag), (1, *node.sizes()))


def _own_cells(i: int, node: "Node") -> Array:
    return (i * _POSITIONS + np.arange(node.width, dtype=np.int64)).reshape(1, *node.sizes())


def _cell(tag: np.integer) -> Cell:
    return Cell(*divmod(int(tag), _POSITIONS))
