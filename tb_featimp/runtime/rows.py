"""Rows as a network takes them, and where in them each feature lies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.ops.base import blanked, present


@dataclass(frozen=True)
class Location:
    """The values of a node that belong to one feature."""

    node: int
    positions: tuple[int, ...] | None = None
    """Within the flat row, where the node also holds other features."""

    def read(self, values: Array) -> Array:
        """Returns this location's share of its node's values."""
        return values if self.positions is None else values.reshape(len(values), -1)[:, self.positions]


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of real or simulated data."""

    values: Mapping[int, Array]
    """By node: the raw columns, or any later node, whose inputs are then not needed."""
    features: Mapping[str, tuple[Location, ...]] = field(default_factory=dict)
    """What to replace in order to replace a feature. A cross lies in a node that is computed."""
    ragged: Mapping[int, int] = field(default_factory=dict)
    """Padded lists whose padding would change an answer, each with the axis that it is padded along."""

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def take(self, rows: Array | slice) -> "Rows":
        return replace(self, values={node: values[rows] for node, values in self.values.items()})

    def with_values(self, values: Mapping[int, Array]) -> "Rows":
        return replace(self, values={**self.values, **values})

    def followed_by(self, other: "Rows") -> "Rows":
        return replace(self, values={i: _stacked(own, other.values[i]) for i, own in self.values.items()})

    def mixed(self, rows: Array, donors: Mapping[Location, Array]) -> "Rows":
        """Returns the given rows, except that each of some locations is taken from rows of its own."""
        whole = {at.node for at in donors if at.positions is None}
        values = {node: old.take(rows, axis=0) for node, old in self.values.items() if node not in whole}
        changes = {at: at.read(self.values[at.node]).take(own, axis=0) for at, own in donors.items()}
        return replace(self, values=values | written(values, changes))

    def unpadded(self) -> Iterator[tuple[Array, "Rows"]]:
        """Yields sets of rows whose ragged lists are equally long, by position and with the padding cut."""
        if not self.ragged:
            yield np.arange(len(self)), self
            return
        lengths = np.column_stack([list_lengths(self.values[i], axis) for i, axis in self.ragged.items()])
        distinct, kinds = np.unique(lengths, axis=0, return_inverse=True)
        for kind, own in enumerate(distinct):
            rows = self.take(positions := np.flatnonzero(kinds.ravel() == kind))
            pairs = zip(self.ragged.items(), own, strict=True)
            yield (
                positions,
                rows.with_values({i: rows.values[i].take(range(n), axis) for (i, axis), n in pairs}),
            )


def written(values: Mapping[int, Array], changes: Mapping[Location, Array]) -> dict[int, Array]:
    """Returns the nodes that some locations lie in, with new values there.

    The new values may hold several versions of the rows, one after another.
    """
    nodes: dict[int, Array] = {at.node: new for at, new in changes.items() if at.positions is None}
    for at, new in changes.items():
        if at.positions is not None:
            old = nodes[at.node] if at.node in nodes else values[at.node]
            nodes[at.node] = np.ascontiguousarray(np.concatenate([old] * (len(new) // len(old))))
            nodes[at.node].reshape(len(new), -1)[:, at.positions] = new
    return nodes


def _stacked(first: Array, rest: Array) -> Array:
    """Joins rows, and pads their lists to one length."""
    if first.shape[1:] == rest.shape[1:]:
        return np.concatenate([first, rest])
    shape = (len(first) + len(rest), *np.maximum(first.shape[1:], rest.shape[1:]))
    both = blanked(np.zeros(shape, rest.dtype), np.zeros(shape, bool))
    both[(slice(len(first)), *map(slice, first.shape[1:]))] = first
    both[(slice(len(first), None), *map(slice, rest.shape[1:]))] = rest
    return both


def list_lengths(values: Array, axis: int) -> Array:
    """Returns how long each row's list is without its padding."""
    items = np.moveaxis(present(values), axis, 1)
    filled = items.reshape(*items.shape[:2], -1).any(axis=2)
    return np.asarray((filled * np.arange(1, items.shape[1] + 1)).max(axis=1))
