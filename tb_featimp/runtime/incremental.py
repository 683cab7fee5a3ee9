"""Runs a batch again cheaply when only a few of its values change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.evaluation import Evaluation, side_by_side
from tb_featimp.network.graph import Node
from tb_featimp.network.ops import Apply, Concat, Dense

_RELU = Apply("relu")


class IncrementalEvaluation(Evaluation):
    """Recomputes only what a change reaches and, in a first layer, only the kernel rows under it."""

    def with_changes(self, changes: Mapping[int, Array]) -> Array:
        """Returns the output when some nodes take other values.

        They may hold several versions of the batch, one after another; so then does the output.
        """
        rerun = _Rerun(self, changes)
        with np.errstate(all="ignore"):
            for i in self.network.downstream(rerun.changed):
                if i in self.values and i not in self.fed and i not in rerun.changed:
                    rerun.update(i)
        return side_by_side([rerun.current(i) for i in self.targets])

    @cached_property
    def columns(self) -> dict[int, dict[int, list[slice]]]:
        """Says for each concatenation of vectors where its inputs lie in it."""
        return {i: self._column_ranges(i) for i in self.values if self._joins_columns(i)}

    def _joins_columns(self, i: int) -> bool:
        node = self.network.nodes[i]
        return isinstance(node.op, Concat) and node.is_vector and i not in self.fed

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
    """Holds the values that differ from a base run's. A change is a patch up to a dense layer."""

    def __init__(self, base: IncrementalEvaluation, changes: Mapping[int, Array]) -> None:
        self._base, self._given = base, changes
        self.changed: dict[int, Array | _Patch] = {
            i: value for i, value in changes.items() if i in base.values
        }
        self._rows = max((len(value) for value in changes.values()), default=1)

    def update(self, i: int) -> None:
        node = self._base.network.nodes[i]
        if i in self._base.columns:  # It may join thousands of inputs, of which few have changed.
            moved = [source for source in self.changed if source in self._base.columns[i]]
        else:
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
        elif node.op == _RELU and moved[0] not in self._base.targets and self._is_spare(moved[0]):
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
        for source in moved:
            value = self.changed[source]
            for columns in self._base.columns[i][source]:
                if isinstance(value, _Patch):
                    start = columns.start
                    pieces += [(slice(start + s.start, start + s.stop), piece) for s, piece in value.pieces]
                else:
                    pieces.append((columns, value))
        return _Patch(pieces)

    def _through_dense(self, i: int, op: Dense, patch: _Patch) -> Array:
        """Multiplies only the kernel's rows under the patch."""
        kernel, after = op.matrix(self._base.weights), self._base.values[i]
        before = self._base.values[self._base.network.nodes[i].inputs[0]]
        steps = [
            np.subtract(piece.reshape(-1, len(before), piece.shape[1]), before[:, columns], dtype=np.float32)
            for columns, piece in patch.pieces
        ]
        rows = np.concatenate([kernel[columns] for columns, _ in patch.pieces])
        if len(rows) == 1:  # BLAS multiplies by two rows in half the time that it takes for one.
            rows, steps = np.concatenate([rows, np.zeros_like(rows)]), steps * 2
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
        """Returns a copy with as many versions as the changes have."""
        return np.concatenate([value] * max(1, self._rows // len(value)))

    def _keeps_columns(self, i: int, source: int) -> bool:
        values = self._base.values
        return self._base.network.nodes[i].op.elementwise and values[i].shape == values[source].shape

    def _is_spare(self, i: int) -> bool:
        """Says whether an array was made in this rerun and only one node reads it."""
        network = self._base.network
        return (
            isinstance(network.nodes[i].op, Dense) and i not in self._given and len(network.consumers[i]) == 1
        )


@lru_cache(8)
def _zeros(shape: tuple[int, ...]) -> Array:
    return np.zeros(shape, np.float32)
