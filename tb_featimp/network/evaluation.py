"""Runs the operations of a network in order, in NumPy."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.network.graph import Network, Node
from tb_featimp.network.ops import Opaque, WeightSource

RunOpaque: TypeAlias = Callable[[Opaque, Sequence[Array], WeightSource], Array]


class Evaluation:
    """Runs one batch through a network, and keeps the value of every node on the way.

    `feeds` gives values by node: the raw columns, or any later node, whose inputs are then not needed.
    `targets` are the nodes wanted, by default the network's outputs.
    """

    def __init__(
        self,
        network: Network,
        weights: WeightSource,
        feeds: Mapping[int, Array],
        *,
        targets: Sequence[int] | None = None,
        run_opaque: RunOpaque | None = None,
    ) -> None:
        self.network, self.weights, self._run_opaque = network, weights, run_opaque
        self.targets = [output.node for output in network.outputs] if targets is None else targets
        self.fed = frozenset(feeds)
        self.values: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for i in network.upstream(self.targets, stop_at=feeds):
                node = network.nodes[i]
                self.values[i] = (
                    feeds[i] if i in feeds else self.run(node, [self.values[j] for j in node.inputs])
                )

    @property
    def output(self) -> Array:
        """Returns the targets as one [rows, values] matrix."""
        return side_by_side([self.values[i] for i in self.targets])

    def run(self, node: Node, inputs: Sequence[Array]) -> Array:
        if isinstance(node.op, Opaque) and self._run_opaque:
            return _as_traced(node, node.op, self._run_opaque(node.op, inputs, self.weights))
        try:
            value = node.op.run(inputs, self.weights)
        except (ValueError, IndexError) as error:
            sources = [self.network.nodes[j] for j in node.inputs]
            # The builder has tried every operation on numbers of a fixed shape, so a failure there is a bug.
            if all(source.is_fixed and source.dtype != "string" for source in sources):
                raise
            raise CannotRunError(f"The rows do not fit the model: {error}") from error
        # Integers that meet floats would otherwise promote all that follows to float64.
        return value.astype(np.float32) if value.dtype == np.float64 else value


def side_by_side(values: Sequence[Array]) -> Array:
    matrices = [value.reshape(len(value), -1) for value in values]
    return matrices[0] if len(matrices) == 1 else np.hstack(matrices)


def _as_traced(node: Node, op: Opaque, value: Array) -> Array:
    """Checks a result against the shape that the importer recorded or assumed for it."""
    found = value.shape[1:]
    if node.shape is not None and (
        len(found) != len(node.shape)
        or any(a not in (None, b) for a, b in zip(node.shape, found, strict=True))
    ):
        raise CannotRunError(
            f"{op.name} gives rows of shape {list(found)}, where {list(node.shape)} was traced."
        )
    return value
