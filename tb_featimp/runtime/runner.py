"""Gives a model's outputs for some rows, and its outputs with any set of features replaced."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.graph import Network
from tb_featimp.runtime.backends import run_opaque
from tb_featimp.runtime.function import Function
from tb_featimp.runtime.incremental import IncrementalEvaluation
from tb_featimp.runtime.narrow import narrow
from tb_featimp.runtime.rows import Location, Rows, written
from tb_featimp.threads import one_blas_thread, thread_count

T = TypeVar("T")

_MOST_BLOCK_ROWS = 8192  # Enough for NumPy's cost per call to vanish.
_MOST_BLOCK_VALUES = 1 << 24  # 64 MB for the values of all nodes together.
# A hidden layer of up to 2 MB stays in the processor's cache, which halves the time.
_CACHED_VALUES = 1 << 19
_TYPICAL_LIST = 50  # Stands in for a length that varies, in sizing blocks.


class Runner:
    """Runs one network with one set of weights. Threads may share it.

    Outputs are raw, as [rows, values]. `targets` puts other nodes in their place.
    """

    def __init__(
        self, network: Network, weights: ops.WeightSource, targets: Sequence[int] | None = None
    ) -> None:
        self.network, self._weights = network, weights
        self.targets = [output.node for output in network.outputs] if targets is None else targets
        self._narrowed = narrow(network, weights)
        nodes = [self._narrowed.nodes[i] for i in self._narrowed.upstream(self.targets)]
        self.row_values = sum(math.prod(node.sizes(_TYPICAL_LIST)) for node in nodes)
        """About how many values one row takes on its way."""
        units = (math.prod(n.sizes(_TYPICAL_LIST)) for n in nodes if isinstance(n.op, ops.Linear))
        most = min(_MOST_BLOCK_VALUES // max(self.row_values, 1), _CACHED_VALUES // max([1, *units]))
        self.block_rows = max(1, min(_MOST_BLOCK_ROWS, most))
        """How many rows are best run at once."""
        self._calls_user = any(isinstance(node.op, Function) for node in nodes)

    def outputs(self, rows: Rows) -> Array:
        order, blocks = [], []
        for positions, alike in rows.unpadded():
            order.append(positions)
            blocks += [alike.take(block) for block in split(len(alike), self.block_rows)]
        outputs = self.map(lambda block: self.evaluate(block).output, blocks)
        if len({output.shape[1] for output in outputs}) > 1:
            raise CannotRunError("The model gives an output for every item of a list; one per row is needed.")
        joined = np.concatenate(outputs)
        return joined[np.argsort(np.concatenate(order))] if rows.ragged else joined

    def batch(self, rows: Rows) -> "Batch":
        """Prepares a block of rows for being run again and again with other values."""
        return _RaggedBatch(self, rows) if rows.ragged else Batch(self, rows)

    def ending_at(self, targets: Sequence[int]) -> "Runner":
        return Runner(self.network, self._weights, targets)

    def values(self, rows: Rows, nodes: Sequence[int]) -> dict[int, Array]:
        """Returns what some nodes hold for these rows."""
        found = self.evaluate(rows, nodes).values
        return {i: found[i] for i in nodes}

    def map(self, work: Callable[[T], Array], blocks: Sequence[T]) -> list[Array]:
        """Works on blocks in threads, unless that would call a user's function from several."""
        if self._calls_user:
            return list(map(work, blocks))
        with one_blas_thread():
            if len(blocks) == 1:
                return [work(blocks[0])]
            with ThreadPoolExecutor(min(len(blocks), thread_count())) as pool:
                return list(pool.map(work, blocks))

    def evaluate(self, rows: Rows, targets: Sequence[int] | None = None) -> IncrementalEvaluation:
        wanted = self.targets if targets is None else targets
        return IncrementalEvaluation(
            self._narrowed, self._weights, rows.values, targets=wanted, run_opaque=run_opaque
        )


class Batch:
    """A block of rows that has been run once, so that running it with other values costs little.

    One call may hold several versions of the block, one after another; so then does its result.
    """

    def __init__(self, runner: Runner, rows: Rows) -> None:
        self._runner, self._rows = runner, rows

    def swapped(self, features: Iterable[str], donors: Array) -> Array:
        """Returns the outputs when each row takes some features from another, the one that `donors` names."""
        return self.replaced(self.taken(features, donors), len(donors))

    def taken(self, features: Iterable[str], donors: Array) -> dict[Location, Array]:
        """Returns the changes that give rows these features of the `donors`, for `replaced`."""
        locations = self._where_to_swap({at for name in features for at in self._rows.features[name]})
        values = self._values([at.node for at in locations])
        return {at: at.read(values[at.node]).take(donors, axis=0) for at in locations}

    def replaced(self, changes: Mapping[Location, Array], count: int) -> Array:
        """Returns the outputs of `count` rows, a whole number of versions, with these values put in."""
        changes = {at: values for at, values in changes.items() if at.node in self._base.values}
        if not changes:
            return np.tile(self._base.output, (count // len(self._rows), 1))
        return self._base.with_changes(written(self._base.values, changes))

    @cached_property
    def _base(self) -> IncrementalEvaluation:
        return self._runner.evaluate(self._rows)

    def _values(self, nodes: Sequence[int]) -> Mapping[int, Array]:
        return self._base.values

    def _where_to_swap(self, locations: set[Location]) -> list[Location]:
        """Moves on to the last values that the features alone decide, which saves computing them again."""
        known, fed = self._base.values, self._base.fed
        whole = (at.node for at in locations if at.positions is None and at.node in known)
        last = self._runner.network.provenance.last_exclusive(whole, lambda i: i in known and i not in fed)
        return [*map(Location, last), *(at for at in locations if at.positions and at.node in known)]


class _RaggedBatch(Batch):
    """Runs every version from its raw lists, since a change of their lengths changes every shape."""

    def replaced(self, changes: Mapping[Location, Array], count: int) -> Array:
        copies = self._rows.take(np.resize(np.arange(len(self._rows)), count))
        return self._runner.outputs(copies.with_values(written(self._rows.values, changes)))

    def _values(self, nodes: Sequence[int]) -> Mapping[int, Array]:
        return self._runner.values(self._rows, nodes)

    def _where_to_swap(self, locations: set[Location]) -> list[Location]:
        return list(locations)


def split(count: int, most: int) -> list[slice]:
    """Cuts a number of rows into blocks of nearly one size, none larger than `most`."""
    blocks = math.ceil(count / most)
    return [slice(count * i // blocks, count * (i + 1) // blocks) for i in range(blocks)]
