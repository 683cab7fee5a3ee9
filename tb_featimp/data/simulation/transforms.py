"""Undoes the arithmetic between a raw number and the place where its distribution is known."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.network.provenance import Cell

_MAGNITUDES = np.logspace(-6, 14, 161, dtype=np.float32)
_GRID = np.concatenate([-_MAGNITUDES[::-1], [0], _MAGNITUDES], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Transform:
    """A strictly monotone function, by points sorted by their result."""

    raw: Array
    results: Array

    def forward(self, raw: Array) -> Array:
        order = np.argsort(self.raw)
        return np.asarray(np.interp(raw, self.raw[order], self.results[order]))

    def inverse(self, results: Array) -> Array:
        return results if self is IDENTITY else np.asarray(np.interp(results, self.results, self.raw))

    def centres(self) -> bool:
        """Says whether it is (x - a) / b with some a, which people write to standardise a column."""
        points = [0, len(self.raw) // 2, -1]
        low, high = np.diff(self.results[points]) / np.diff(self.raw[points])
        return math.isclose(low, high, rel_tol=1e-3) and bool(self.inverse(np.zeros(1))[0] != 0)


IDENTITY = Transform(np.array([-1.0, 0, 1]), np.array([-1.0, 0, 1]))


class Transforms:
    """Found by running the arithmetic on a wide grid of values, so that any mix of operations will do."""

    def __init__(self, network: Network, weights: ops.WeightSource) -> None:
        self._network, self._weights = network, weights
        self._responses: dict[int, Array | None] = {}

    def to(self, cell: Cell) -> Transform | None:
        """Returns the function from a cell's one raw value to the cell, if that can be undone."""
        if cell.node in self._network.provenance.sources:
            return IDENTITY
        if cell.node not in self._responses:
            self._responses[cell.node] = self._respond(cell.node)
        response = self._responses[cell.node]
        if response is None:
            return None
        results = response[:, cell.position].astype(np.float64)
        return _monotone(_GRID, results) or _monotone(_GRID[_GRID >= 0], results[_GRID >= 0])

    def _respond(self, target: int) -> Array | None:
        network = self._network
        encoders = [i for i in network.upstream([target]) if not _is_arithmetic(network.nodes[i].op)]
        if any(network.nodes[i].dtype == "string" for i in network.upstream([target], stop_at=encoders)):
            return None
        try:
            return Evaluation(network, self._weights, dict(self._feeds(encoders)), targets=[target]).output
        except CannotRunError:
            return None

    def _feeds(self, nodes: Iterable[int]) -> Iterable[tuple[int, Array]]:
        for i in nodes:
            shape = self._network.nodes[i].sizes()
            yield i, np.broadcast_to(_GRID.reshape(-1, *[1] * len(shape)), (len(_GRID), *shape))


def _is_arithmetic(op: ops.Op) -> bool:
    return not isinstance(op, ops.Input | ops.Opaque | ops.Embed | ops.OneHot | ops.Categorize)


def _monotone(raw: Array, results: Array) -> Transform | None:
    """Returns the function through these points if it is monotone, without its flat stretches."""
    finite = np.isfinite(results)
    raw, results = raw[finite].astype(np.float64), results[finite]
    steps = np.diff(results)
    if not steps.any() or ((steps > 0).any() and (steps < 0).any()):
        return None
    moving = np.flatnonzero(steps)
    kept = np.append(moving[0], moving + 1)[:: 1 if steps[moving[0]] > 0 else -1]
    return Transform(raw[kept], results[kept])
