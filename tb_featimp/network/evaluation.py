"""Runs a network in NumPy, and runs it again cheaply when only a few values change."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.graph import Network, Node
from tb_featimp.network.ops import Apply, Concat, Dense, Opaque, Weights

OpaqueRunner: TypeAlias = Callable[[Opaque, Sequence[Array], Weights], Array]

_RELU = Apply("relu")


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's threads wait for each other by spinning, which cripples small products on a busy machine."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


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
        self.network, self.weights, self._run_opaque = network, weights, run_opaque
        self._targets = [output.node for output in network.outputs] if targets is None else targets
        self._fed = frozenset(feeds)
        self.values: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for i in network.upstream(self._targets, stop_at=feeds):
                node = network.nodes[i]
                self.values[i] = (
                    feeds[i] if i in feeds else self.run(node, [self.values[j] for j in node.inputs])
                )
        self.columns = {i: self._column_ranges(i) for i in self.values if self._joins_columns(i)}
        """For each concatenation, where its inputs lie in it."""

    @property
    def output(self) -> Array:
        """The targets as one [rows, values] matrix."""
        return _side_by_side([self.values[i] for i in self._targets])

    def with_changes(self, changes: Mapping[int, Array]) -> Array:
        """The output when some nodes take other values.

        They may hold several versions of the batch, one after another; so then does the output.
        """
        rerun = _Rerun(self, changes)
        with np.errstate(all="ignore"):
            for i in self.network.downstream(rerun.changed):
                if i in self.values and i not in self._fed and i not in rerun.changed:
                    rerun.update(i, self._targets)
        return _side_by_side([rerun.current(i) for i in self._targets])

    def run(self, node: Node, inputs: Sequence[Array]) -> Array:
        if isinstance(node.op, Opaque) and self._run_opaque:
            return self._run_opaque(node.op, inputs, self.weights)
        value = node.op.run(inputs, self.weights)
        # Integers that meet floats would otherwise promote all that follows to float64.
        return value.astype(np.float32) if value.dtype == np.float64 else value

    def _joins_columns(self, i: int) -> bool:
        node = self.network.nodes[i]
        is_fixed_vector = node.shape is not None and len(node.shape) == 1 and node.shape[0] is not None
        return isinstance(node.op, Concat) and is_fixed_vector and i not in self._fed

    def _column_ranges(self, i: int) -> dict[int, list[slice]]:
        ranges: dict[int, list[slice]] = {}
        start = 0
        for source in self.network.nodes[i].inputs:
            stop = start + self.values[source].shape[1]
            ranges.setdefault(source, []).append(slice(start, stop))
            start = stop
        return ranges


@dataclass(frozen=True)
class _Patch:
    """A matrix that equals the base run's, apart from some ranges of columns."""

    pieces: list[tuple[slice, Array]]


class _Rerun:
    """The values that differ from a base run's. A change stays a patch until a dense layer spreads it."""

    def __init__(self, base: Evaluation, changes: Mapping[int, Array]) -> None:
        self._base, self._given = base, changes
        self.changed: dict[int, Array | _Patch] = {
            i: value for i, value in changes.items() if i in base.values
        }
        self._rows = max((len(value) for value in changes.values()), default=1)

    def update(self, i: int, targets: Sequence[int]) -> None:
        node = self._base.network.nodes[i]
        moved = [source for source in node.inputs if source in self.changed]
        if not moved:
            return
        first = self.changed[moved[0]]
        if i in self._base.columns:
            self.changed[i] = self._joined(i, moved)
        elif len(moved) == 1 and isinstance(first, _Patch) and isinstance(node.op, Dense):
            self.changed[i] = self._through_dense(i, node.op, first)
        elif len(moved) == 1 and isinstance(first, _Patch) and self._keeps_columns(i, moved[0]):
            self.changed[i] = _Patch(
                [(s, self._on_columns(node, moved[0], s, piece)) for s, piece in first.pieces]
            )
        elif node.op == _RELU and moved[0] not in targets and self._is_spare(moved[0]):
            value = self.current(moved[0])
            # In place, and against an array: four times as fast as against the scalar 0.
            self.changed[i] = np.maximum(value, _zeros(value.shape), out=value)
        else:
            self.changed[i] = self._base.run(node, [self._operand(j) for j in node.inputs])

    def current(self, i: int) -> Array:
        value = self.changed.get(i)
        if isinstance(value, np.ndarray):
            return value
        whole = self._repeated(self._base.values[i])
        for columns, piece in value.pieces if value else ():
            whole[:, columns] = piece
        return whole

    def _joined(self, i: int, moved: Sequence[int]) -> _Patch:
        pieces = []
        for source in dict.fromkeys(moved):
            value = self.changed[source]
            for columns in self._base.columns[i][source]:
                if isinstance(value, _Patch):
                    start = columns.start
                    pieces += [(slice(start + s.start, start + s.stop), piece) for s, piece in value.pieces]
                else:
                    pieces.append((columns, value))
        return _Patch(pieces)

    def _through_dense(self, i: int, op: Dense, patch: _Patch) -> Array:
        """Only the kernel's rows under the patch are multiplied."""
        kernel, after = self._base.weights.read(op.kernel), self._base.values[i]
        before = self._base.values[self._base.network.nodes[i].inputs[0]]
        steps = [
            np.subtract(piece.reshape(-1, len(before), piece.shape[1]), before[:, columns], dtype=np.float32)
            for columns, piece in patch.pieces
        ]
        rows = np.concatenate([kernel[columns] for columns, _ in patch.pieces])
        result: Array = np.dot(np.concatenate(steps, axis=2).reshape(-1, len(rows)), rows)
        versions = result.reshape(-1, *after.shape)
        versions += after
        return result

    def _on_columns(self, node: Node, source: int, columns: slice, piece: Array) -> Array:
        operands = []
        for j in node.inputs:
            value = self._base.values[j]
            part = value[:, columns] if value.ndim == 2 and value.shape[1] > 1 else value
            operands.append(piece if j == source else part if len(part) == 1 else self._repeated(part))
        return self._base.run(node, operands)

    def _operand(self, i: int) -> Array:
        value = self._base.values[i]
        return self.current(i) if i in self.changed or len(value) not in (1, self._rows) else value

    def _repeated(self, value: Array) -> Array:
        """A copy, with as many versions as the changes have."""
        return np.concatenate([value] * max(1, self._rows // len(value)))

    def _keeps_columns(self, i: int, source: int) -> bool:
        values = self._base.values
        return self._base.network.nodes[i].op.elementwise and values[i].shape == values[source].shape

    def _is_spare(self, i: int) -> bool:
        """True for an array that was made in this rerun and that only one node reads."""
        network = self._base.network
        return (
            isinstance(network.nodes[i].op, Dense) and i not in self._given and len(network.consumers[i]) == 1
        )


@lru_cache(8)
def _zeros(shape: tuple[int, ...]) -> Array:
    return np.zeros(shape, np.float32)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _side_by_side(values: Sequence[Array]) -> Array:
    matrices = [value.reshape(len(value), -1) for value in values]
    return matrices[0] if len(matrices) == 1 else np.hstack(matrices)
