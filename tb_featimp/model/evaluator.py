"""Runs a network in NumPy, and runs it again cheaply when only a few values change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.model.network import Network, Node
from tb_featimp.model.ops import Concat, Dense, Opaque, Weights

OpaqueRunner: TypeAlias = Callable[[Opaque, Sequence[Array], Weights], Array]


@dataclass(frozen=True)
class _Patch:
    """A matrix that equals the base run's, apart from some ranges of columns."""

    pieces: list[tuple[slice, Array]]


class Evaluation:
    """One batch, run through a network.

    `feeds` gives values by node: the raw columns, or any later node, whose inputs are then not needed.
    `targets` are the nodes wanted, by default the network's outputs.
    """

    def __init__(
        self,
        network: Network,
        weights: Weights,
        feeds: Mapping[int, Array],
        *,
        targets: Sequence[int] | None = None,
        run_opaque: OpaqueRunner | None = None,
    ) -> None:
        self._network, self._weights, self._run_opaque = network, weights, run_opaque
        self._targets = [output.node for output in network.outputs] if targets is None else targets
        self._fed = frozenset(feeds)
        self.values: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for i in network.upstream(self._targets, stop_at=feeds):
                node = network.nodes[i]
                self.values[i] = feeds[i] if i in feeds else self._run(node, self._base_inputs(node))
        self._columns = {i: self._column_ranges(i) for i in self.values if self._joins_columns(i)}
        self.output = _side_by_side([self.values[i] for i in self._targets])
        """The targets as one [rows, values] matrix."""

    def with_changes(self, changes: Mapping[int, Array]) -> Array:
        """The output when some nodes take other values, for the same number of rows."""
        changed: dict[int, Array | _Patch] = {i: value for i, value in changes.items() if i in self.values}
        with np.errstate(all="ignore"):
            for i in self._network.downstream(changed):
                if i in self.values and i not in self._fed and i not in changed:
                    self._update(i, changed)
        return _side_by_side([self._current(i, changed) for i in self._targets])

    def _update(self, i: int, changed: dict[int, Array | _Patch]) -> None:
        node = self._network.nodes[i]
        if i in self._columns:
            self._patch_concat(i, changed)
        elif moved := [source for source in node.inputs if source in changed]:
            patch = changed[moved[0]]
            through = (
                self._through(i, moved[0], patch) if len(moved) == 1 and isinstance(patch, _Patch) else None
            )
            changed[i] = (
                self._run(node, [self._current(j, changed) for j in node.inputs])
                if through is None
                else through
            )

    def _patch_concat(self, i: int, changed: dict[int, Array | _Patch]) -> None:
        pieces = []
        for source, value in changed.items():
            for columns in self._columns[i].get(source, ()):
                if isinstance(value, _Patch):
                    start = columns.start
                    pieces += [(slice(start + s.start, start + s.stop), piece) for s, piece in value.pieces]
                else:
                    pieces.append((columns, value))
        if pieces:
            changed[i] = _Patch(pieces)

    def _through(self, i: int, source: int, patch: _Patch) -> Array | _Patch | None:
        """Node `i` computed from the changed columns alone, where its operation allows that."""
        node, before = self._network.nodes[i], self.values[source]
        if isinstance(node.op, Dense):
            kernel = self._weights.read(node.op.kernel)
            steps = np.hstack([piece - before[:, columns] for columns, piece in patch.pieces])
            rows = np.vstack([kernel[columns] for columns, _ in patch.pieces])
            result: Array = np.dot(steps.astype(np.float32, copy=False), rows)
            result += self.values[i]
            return result
        if not node.op.elementwise or self.values[i].shape != before.shape:
            return None
        pieces = []
        for columns, piece in patch.pieces:
            operands = [piece if j == source else _columns_of(self.values[j], columns) for j in node.inputs]
            pieces.append((columns, self._run(node, operands)))
        return _Patch(pieces)

    def _current(self, i: int, changed: Mapping[int, Array | _Patch]) -> Array:
        value = changed.get(i, self.values[i])
        if not isinstance(value, _Patch):
            return value
        whole = self.values[i].copy()
        for columns, piece in value.pieces:
            whole[:, columns] = piece
        return whole

    def _run(self, node: Node, inputs: Sequence[Array]) -> Array:
        if isinstance(node.op, Opaque) and self._run_opaque:
            return self._run_opaque(node.op, inputs, self._weights)
        value = node.op.run(inputs, self._weights)
        # Integers that meet floats would otherwise promote all that follows to float64.
        return value.astype(np.float32) if value.dtype == np.float64 else value

    def _base_inputs(self, node: Node) -> list[Array]:
        return [self.values[i] for i in node.inputs]

    def _joins_columns(self, i: int) -> bool:
        node = self._network.nodes[i]
        is_fixed_vector = node.shape is not None and len(node.shape) == 1 and node.shape[0] is not None
        return isinstance(node.op, Concat) and is_fixed_vector and i not in self._fed

    def _column_ranges(self, i: int) -> dict[int, list[slice]]:
        ranges: dict[int, list[slice]] = {}
        start = 0
        for source in self._network.nodes[i].inputs:
            stop = start + self.values[source].shape[1]
            ranges.setdefault(source, []).append(slice(start, stop))
            start = stop
        return ranges


def _columns_of(value: Array, columns: slice) -> Array:
    return value[:, columns] if value.ndim == 2 and value.shape[1] > 1 else value


def _side_by_side(values: Sequence[Array]) -> Array:
    matrices = [value.reshape(len(value), -1) for value in values]
    return matrices[0] if len(matrices) == 1 else np.hstack(matrices)
