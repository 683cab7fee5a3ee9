"""Runs a checkpoint on the simulated rows, with one feature changed at a time."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.simulation.sample import Dial, Place, Sample
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.runtime.narrow import narrow
from tb_featimp.runtime.weights import CheckpointWeights

MISFITS = (ValueError, TypeError, IndexError, CannotRunError)
"""What a network raises when it does not fit its weights or the simulated values."""

_VALUES_IN_MEMORY = 1 << 24
_FEWEST_ROWS = 32
_BATCH_ROWS = 500
"""A batch's hidden layers stay in the processor's cache, which halves the time."""


class Simulator:
    """Where an unknown layer stands before the outputs, the first layer takes their place."""

    def __init__(self, network: Network, reader: Reader, sample: Sample, rows: int) -> None:
        self._sample = sample
        targets = [output.node for output in network.outputs]
        needed = network.upstream(targets, stop_at=sample.feeds)
        unknown = [i for i in needed if i in network.opaque and i not in sample.feeds]
        self.unknown_layers = sorted({network.opaque[i].name for i in unknown})
        blanks: dict[int, Array] = {}
        if unknown:
            targets, blanks = _first_layers(network, sample, needed, unknown)
        self._reaching = set(network.upstream(targets, stop_at=[*sample.feeds, *blanks]))
        narrowed, self._moved = narrow(network, CheckpointWeights(reader, network.constants))
        fed = {self._moved[i]: value for i, value in (sample.feeds | blanks).items()}
        targets = [self._moved[i] for i in targets]
        row_size = sum(narrowed.nodes[i].width for i in narrowed.upstream(targets, stop_at=fed))
        self.rows = min(rows, sample.rows, max(_FEWEST_ROWS, _VALUES_IN_MEMORY // max(row_size, 1)))
        weights = CheckpointWeights(reader, narrowed.constants)
        count = math.ceil(self.rows / _BATCH_ROWS)
        self._batches = [
            Evaluation(narrowed, weights, {i: value[start:stop] for i, value in fed.items()}, targets=targets)
            for start, stop in pairwise(self.rows * batch // count for batch in range(count + 1))
        ]
        self.output = np.concatenate([batch.output for batch in self._batches])

    def reaches(self, feature: str) -> bool:
        return any(place.node in self._reaching for place in self._sample.places.get(feature, ()))

    def shuffled(self, feature: str) -> Array:
        """The output when each row takes the feature from the row before, which is a random one."""
        places = self._sample.places.get(feature, ())
        return self._changed([(place, lambda values: np.roll(values, 1, axis=0)) for place in places])

    def with_category(self, dials: Sequence[Dial], category: int) -> Array:
        """The output when every row has this category, and it alone where the feature is a list."""

        def only_value(dial: Dial, values: Array) -> Array:
            return dial.values(np.where(np.arange(values.shape[1]) == 0, category - dial.rows.start, -1))

        return self._changed(
            [(dial.place, partial(only_value, dial)) for dial in dials if category in dial.rows]
        )

    def _changed(self, edits: Sequence[tuple[Place, Callable[[Array], Array]]]) -> Array:
        """Each edit gets its place's values as [rows, positions]."""
        outputs = []
        for batch in self._batches:
            changes: dict[int, Array] = {}
            for place, edit in edits:
                if (before := batch.values.get(node := self._moved[place.node])) is not None:
                    own = slice(None) if place.positions is None else place.positions
                    after = changes.setdefault(node, before.copy(order="C"))
                    after.reshape(len(after), -1)[:, own] = edit(before.reshape(len(before), -1)[:, own])
            outputs.append(batch.with_changes(changes))
        return np.concatenate(outputs)


def _first_layers(
    network: Network, sample: Sample, needed: Sequence[int], unknown: Sequence[int]
) -> tuple[list[int], dict[int, Array]]:
    """The first dense layers, and zeros for the unknown layers that feed them beside other features."""
    dense = [i for i in needed if isinstance(network.nodes[i].op, ops.Dense)]
    later = network.downstream(j for i in dense for j in network.consumers[i])
    shapeless = network.downstream(i for i in unknown if network.nodes[i].shape is None)
    first = sorted(set(dense) - set(later) - set(shapeless))
    if not first:
        raise ValueError(f"{network.opaque[unknown[0]].name} comes before every dense layer")
    zeros = {i: np.zeros((sample.rows, *network.nodes[i].sizes()), np.float32) for i in unknown}
    return first, zeros
