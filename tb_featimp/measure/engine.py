"""Runs a network on users' rows: preprocessed once, in blocks that fit the processor's cache."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.measure.binding import Feeds, take
from tb_featimp.measure.objective import Head
from tb_featimp.measure.worker import check_recipe, run_opaque
from tb_featimp.model import ops
from tb_featimp.model.builder import Blanks
from tb_featimp.model.evaluator import Evaluation
from tb_featimp.model.network import Network
from tb_featimp.model.ops.base import present

_BLOCK_ROWS = 4096
_BLOCK_VALUES = 1 << 24
_TYPICAL_LIST = 50


class Engine:
    def __init__(self, network: Network) -> None:
        for op in network.opaque.values():
            check_recipe(op)
        self.network = network
        self._lists = [i for i in network.inputs.values() if None in (network.nodes[i].shape or ())]
        self.minds_padding = self._minds_padding()
        """Whether padding could change an answer, so that each list must be run at its own length."""
        self._from_data = set(network.downstream(network.inputs.values()))
        self.prepared = {i: self._prepared_nodes(i) for i in network.inputs.values()}
        """For each input, the last nodes that depend on it alone and on no weights."""
        width = sum(math.prod(n or _TYPICAL_LIST for n in node.shape or ()) for node in network.nodes)
        self.block_rows = max(1, min(_BLOCK_ROWS, _BLOCK_VALUES // width))

    def prepare(self, feeds: Mapping[int, Array]) -> Feeds:
        """Does for these inputs the lookups, hashing and scaling that are the same at every checkpoint."""
        targets = [node for i in feeds for node in self.prepared[i]]
        values = self.evaluate(Blanks({}), feeds, targets).values
        return {node: values[node] for node in targets}

    def run(self, weights: ops.Weights, feeds: Mapping[int, Array]) -> Array:
        """The raw outputs as [rows, values]."""
        count = len(next(iter(feeds.values())))
        order, outputs = [], []
        for rows, lengths in self._by_length(feeds, count):
            for block in np.array_split(rows, math.ceil(len(rows) / self.block_rows)):
                part = take(feeds, block)
                order.append(block)
                outputs.append(self.evaluate(weights, part | self._trimmed(part, lengths)).output)
        if len({output.shape[1] for output in outputs}) > 1:
            raise CannotRunError("The model gives an output for every item of a list; one per row is needed.")
        return np.concatenate(outputs)[np.argsort(np.concatenate(order))]

    def heads(self, weights: ops.Weights, feeds: Mapping[int, Array]) -> list[Head]:
        values = self.evaluate(weights, take(feeds, slice(1))).values
        return [Head(o.name, values[o.node].size, o.link, o.loss) for o in self.network.outputs]

    def evaluate(
        self, weights: ops.Weights, feeds: Mapping[int, Array], targets: Sequence[int] | None = None
    ) -> Evaluation:
        try:
            return Evaluation(self.network, weights, feeds, targets=targets, run_opaque=run_opaque)
        except (ValueError, IndexError) as error:
            raise CannotRunError(f"The rows do not fit the model: {error}") from error

    def furthest(self, nodes: Iterable[int]) -> list[int]:
        """The last nodes that depend on these alone. Shuffling those has the same effect, at less cost."""
        inside = set(nodes)
        for i in self.network.downstream(inside):
            sources = [j for j in self.network.nodes[i].inputs if j in self._from_data]
            if sources and inside.issuperset(sources):
                inside.add(i)
        return self._edge(inside)

    def _prepared_nodes(self, column: int) -> list[int]:
        inside = {column}
        for i in () if self.minds_padding else self.network.downstream([column]):
            node = self.network.nodes[i]
            is_own = all(
                j in inside or isinstance(self.network.nodes[j].op, ops.Constant) for j in node.inputs
            )
            is_weightless = isinstance(node.op, ops.Opaque) and not node.op.variables
            if is_own and (node.op.elementwise or node.op.rearranges or is_weightless):
                inside.add(i)
        return self._edge(inside)

    def _edge(self, inside: set[int]) -> list[int]:
        outputs = {output.node for output in self.network.outputs}
        return [i for i in sorted(inside) if i in outputs or not inside.issuperset(self.network.consumers[i])]

    def _minds_padding(self) -> bool:
        nodes = self.network.nodes
        padded = (i for i in self.network.downstream(self._lists) if None in (nodes[i].shape or ()))
        return not all(_skips_padding(nodes[j].op) for i in padded for j in self.network.consumers[i])

    def _by_length(self, feeds: Mapping[int, Array], count: int) -> Iterable[tuple[Array, Sequence[int]]]:
        if not self.minds_padding:
            return [(np.arange(count), ())]
        lengths = np.column_stack([_lengths(feeds[i], self._list_axis(i)) for i in self._lists])
        kinds, kind = np.unique(lengths, axis=0, return_inverse=True)
        return [(np.flatnonzero(kind.ravel() == k), kinds[k]) for k in range(len(kinds))]

    def _trimmed(self, feeds: Feeds, lengths: Sequence[int]) -> Feeds:
        cuts = zip(self._lists, lengths, strict=False)
        return {i: feeds[i].take(np.arange(length), self._list_axis(i)) for i, length in cuts}

    def _list_axis(self, column: int) -> int:
        return 1 + (self.network.nodes[column].shape or ()).index(None)


def _lengths(values: Array, axis: int) -> Array:
    filled = np.moveaxis(present(values), axis, 1).reshape(len(values), values.shape[axis], -1).any(axis=2)
    return np.asarray((filled * np.arange(1, filled.shape[1] + 1)).max(axis=1))


def _skips_padding(op: ops.Op) -> bool:
    if isinstance(op, ops.Embed):
        return op.combiner is not None
    if isinstance(op, ops.OneHot):
        return op.combine is not None
    return isinstance(op, ops.Lookup | ops.Hash | ops.Ignore | ops.Cross | ops.Reshape)
