"""Turns tensors, whose axes count the batch, into nodes of the network, whose axes do not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.constants import broadcast, wrapped
from tb_featimp.importers.graphdef.fusions import Fuser
from tb_featimp.importers.graphdef.values import (
    BATCH,
    LENGTH,
    GraphValue,
    Known,
    Size,
    Traced,
    as_size,
    list_of,
)
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.network import ops
from tb_featimp.network.builder import NetworkBuilder
from tb_featimp.network.graph import Node


class Emitter:
    def __init__(self, shapes: Mapping[str, tuple[int, ...]], batch_sizes: frozenset[int]) -> None:
        self.shapes = shapes
        self.builder = NetworkBuilder(shapes)
        self.fuser = Fuser(self.builder)
        self.batch_sizes = set(batch_sizes)
        """Sizes that the graph may have written out in place of the batch size."""

    def emit(self, op: ops.Op, *inputs: int) -> int:
        return self.fuser.add(op, *inputs)

    def node(self, rows: Traced) -> Node:
        return self.builder.nodes[rows.node]

    def traced(self, value: GraphValue) -> Traced:
        if isinstance(value, Traced):
            return value
        if isinstance(value, Known) and not value.is_symbolic:
            return Traced(self.builder.constant(value.value), 0)
        if (listed := list_of(value)) is not None:
            return Traced(self.emit(ops.Length(), listed), 0)
        if isinstance(value, Weight) and value.extent is None:
            return Traced(self.emit(ops.Parameter(value.key)), 0)
        raise UnsupportedError

    def entries(self, value: GraphValue) -> Traced:
        """Returns the value with its padding marked as absent, as lookups and pooling want it."""
        rows = self.traced(value)
        if rows.entries is None:
            return rows
        node = self.emit(ops.Restrict(), rows.node, rows.entries)
        return replace(rows, node=node, entries=node)

    def shape(self, value: GraphValue) -> list[Size | int]:
        """Returns the tensor's shape."""
        if isinstance(value, Known):
            return list(value.value.shape)
        if isinstance(value, Weight):
            axis, start, stop = value.extent or (-1, 0, 0)
            return [stop - start if i == axis else size for i, size in enumerate(self.shapes[value.key])]
        rows = self.traced(value)
        shape = self.node(rows).shape
        if shape is None:
            raise UnsupportedError
        if rows.lead == 2 and not shape:
            raise MalformedError("a list has no axis")
        length = replace(LENGTH, of=rows.entries)
        sizes: list[Size | int] = [length if size is None else size for size in shape]
        return (
            sizes if rows.lead == 0 else [BATCH, *sizes] if rows.lead == 1 else [BATCH * sizes[0], *sizes[1:]]
        )

    def is_batch(self, size: Size | int) -> bool:
        return size == BATCH or size in self.batch_sizes

    def axis(self, rows: Traced, axis: int, added: int = 0) -> int:
        """Returns the node's axis for one of the tensor's, in a result with `added` more axes."""
        if axis < 0:
            axis = wrapped(axis, len(self.shape(rows)) + added)
        if rows.lead and axis == 0:
            raise CrossesRowsError
        return axis if rows.lead == 0 else axis + rows.lead - 2

    def reshape(self, value: GraphValue, target: Sequence[Size | int]) -> Traced:
        rows = self.traced(value)
        sizes = self.resolved(rows, target)
        lead = min(rows.lead, 1)
        if lead:
            if not sizes or as_size(sizes[0]).batch != 1:
                raise CrossesRowsError
            per_row = as_size(sizes[0]) // BATCH
            lead, sizes = (1, sizes[1:]) if per_row == 1 else (2, [per_row, *sizes[1:]])
        shape = tuple(-1 if isinstance(size, Size) else size for size in sizes)
        return replace(rows, node=self.emit(ops.Reshape(shape), rows.node), lead=lead)

    def resolved(self, rows: Traced, target: Sequence[Size | int]) -> list[Size | int]:
        """Returns a shape for the tensor, with -1 worked out and a literal batch size made symbolic."""
        sizes = list(target)
        if rows.lead and sizes and sizes[0] != -1 and not any(as_size(size).batch for size in sizes):
            if -1 in sizes and sizes[0] not in self.batch_sizes:
                raise CrossesRowsError
            sizes[0] = BATCH if -1 in sizes else -1
        if -1 not in sizes:
            return sizes
        if self.node(rows).shape is None and sizes[0] == BATCH:
            return sizes
        whole = as_size(math.prod(self.shape(rows)))
        rest = math.prod(size for size in sizes if size != -1)
        return [whole // rest if size == -1 else size for size in sizes]

    def elementwise(self, op: ops.Op, *values: GraphValue) -> Traced:
        operands = self.alike([self.traced(value) for value in values])
        node = self.emit(op, *(rows.node for rows in operands))
        shape = self.builder.nodes[node].shape
        lists = [rows for rows in operands if rows.entries is not None and self.node(rows).shape == shape]
        lead = max(rows.lead for rows in operands)
        return replace(lists[0], node=node, lead=lead) if lists else Traced(node, lead)

    def alike(self, operands: Sequence[Traced]) -> list[Traced]:
        """Returns the operands in a form in which their nodes broadcast as the tensors do."""
        lead = max(rows.lead for rows in operands)
        if lead == 0 or any(self.node(rows).shape is None for rows in operands):
            return list(operands)
        ranks = {len(self.shape(rows)) for rows in operands if rows.lead}
        if len(ranks) > 1 or any(len(self.shape(rows)) > min(ranks) for rows in operands):
            raise CrossesRowsError
        return [self._broadcastable(rows, lead, min(ranks)) for rows in operands]

    def uniform(self, value: GraphValue, shape: Sequence[Size | int]) -> Traced:
        """Spreads one constant over a tensor with a batch axis. A list's length is left to broadcasting."""
        first, *rest = shape
        per_row = as_size(first) // BATCH
        sizes = rest if per_row == 1 else [per_row, *rest]
        node = self.builder.nodes[self.builder.constant(broadcast(value, sizes))]
        node = replace(node, shape=tuple(None if isinstance(size, Size) else size for size in sizes))
        return Traced(self.builder.append(node), 1 if per_row == 1 else 2)

    def _broadcastable(self, rows: Traced, lead: int, rank: int) -> Traced:
        node, shape = self.node(rows), self.shape(rows)
        rest = tuple(-1 if isinstance(size, Size) else size for size in shape[1:])
        if 0 < rows.lead < lead:
            return replace(rows, node=self.emit(ops.Reshape((1, *rest)), rows.node), lead=lead)
        if rows.lead or len(shape) < rank:
            return rows
        if shape[0] == 1:
            return Traced(self.emit(ops.Reshape(rest), rows.node), 0)
        if not isinstance(node.op, ops.Constant):
            raise CrossesRowsError
        # With a literal batch size, what is the same for every row is written out once for each.
        value = node.op.value
        counts = (
            [size for size in self.batch_sizes if size > 0 and len(value) % size == 0] if lead == 2 else []
        )
        for count in (len(value), *counts) if value.size else ():
            by_row = value.reshape(count, -1, *value.shape[1:]) if count < len(value) else value
            if (by_row == by_row[:1]).all():
                return Traced(self.builder.constant(by_row[0]), 0)
        raise CrossesRowsError
