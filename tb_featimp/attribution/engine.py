"""Runs a network on users' rows: preprocessed once, in blocks that fit the processor's cache."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.objective import Head
from tb_featimp.data.binding.inputs import Binding, Feeds, take
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.builder import Blanks
from tb_featimp.network.evaluation import Evaluation, one_blas_thread
from tb_featimp.runtime.worker import check_recipe, run_opaque

_BLOCK_ROWS = 8192
_BLOCK_VALUES = 1 << 24
_CACHED_VALUES = 1 << 19
_TYPICAL_LIST = 50


class Engine:
    def __init__(self, binding: Binding) -> None:
        self.network = network = binding.network
        for op in network.opaque.values():
            check_recipe(op)
        self.lists = binding.lists
        self._from_data = set(network.downstream(network.inputs.values()))
        self.prepared = {i: self._prepared_nodes(i) for i in network.inputs.values()}
        """For each input, the last nodes that depend on it alone and on no weights."""
        widths = [math.prod(n or _TYPICAL_LIST for n in node.shape or ()) for node in network.nodes]
        units = max(
            (w for w, node in zip(widths, network.nodes, strict=True) if isinstance(node.op, ops.Dense)),
            default=1,
        )
        self.block_rows = max(1, min(_BLOCK_ROWS, _BLOCK_VALUES // sum(widths), _CACHED_VALUES // units))

    def prepare(self, feeds: Mapping[int, Array]) -> Feeds:
        """Does for these inputs the lookups, hashing and scaling that are the same at every checkpoint."""
        targets = [node for i in feeds for node in self.prepared[i]]
        values = self.evaluate(Blanks({}), feeds, targets).values
        return {node: values[node] for node in targets}

    def run(self, weights: ops.Weights, feeds: Mapping[int, Array]) -> Array:
        """The raw outputs as [rows, values]."""
        order, outputs = [], []
        with one_blas_thread():
            for rows in self.lists.by_length(feeds):
                for block in np.array_split(rows, math.ceil(len(rows) / self.block_rows)):
                    order.append(block)
                    outputs.append(self.evaluate(weights, self.lists.trimmed(take(feeds, block))).output)
        if len({output.shape[1] for output in outputs}) > 1:
            raise CannotRunError("The model gives an output for every item of a list; one per row is needed.")
        return np.concatenate(outputs)[np.argsort(np.concatenate(order))]

    def heads(self, weights: ops.Weights, feeds: Mapping[int, Array]) -> list[Head]:
        values = self.evaluate(weights, self.lists.trimmed(take(feeds, slice(1)))).values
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
        for i in () if self.lists.sensitive else self.network.downstream([column]):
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
