"""Runs a checkpoint on the simulated rows, with one feature changed at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from tb_featimp.analysis.inputs.narrow import narrow
from tb_featimp.analysis.inputs.sample import Dial, Place, Sample
from tb_featimp.analysis.inputs.wiring import sizes, width
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.model import ops
from tb_featimp.model.evaluator import Evaluation
from tb_featimp.model.network import Network
from tb_featimp.model.weights import CheckpointWeights

_VALUES_IN_MEMORY = 1 << 24
_FEWEST_ROWS = 32


class Simulator:
    """Where an unknown layer stands before the outputs, the first layer takes their place.

    A network that does not fit its own weights raises `ValueError`.
    """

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
        row_size = sum(width(narrowed.nodes[i]) for i in narrowed.upstream(targets, stop_at=fed))
        self.rows = min(rows, sample.rows, max(_FEWEST_ROWS, _VALUES_IN_MEMORY // max(row_size, 1)))
        weights = CheckpointWeights(reader, narrowed.constants)
        feeds = {i: value[: self.rows] for i, value in fed.items()}
        self._evaluation = Evaluation(narrowed, weights, feeds, targets=targets)
        self.output = self._evaluation.output

    def reaches(self, feature: str) -> bool:
        return any(place.node in self._reaching for place in self._sample.places.get(feature, ()))

    def value(self, node: int) -> Array | None:
        return self._evaluation.values.get(self._moved[node])

    def shuffled(self, feature: str) -> Array:
        """The output when each row takes the feature from the row before, which is a random one."""
        changes: dict[int, Array] = {}
        for place, flat in self._copies(self._sample.places.get(feature, ()), changes):
            own = slice(None) if place.positions is None else place.positions
            flat[:, own] = np.roll(self._flat(place.node)[:, own], 1, axis=0)
        return self._evaluation.with_changes(changes)

    def with_category(self, dials: Sequence[Dial], category: int) -> Array:
        """The output when every row has this category, and it alone where the feature is a list."""
        changes: dict[int, Array] = {}
        by_place = {dial.place: dial for dial in dials}
        for place, flat in self._copies(list(by_place), changes):
            own = np.arange(flat.shape[1]) if place.positions is None else place.positions
            flat[:, own] = by_place[place].values(np.where(np.arange(len(own)) == 0, category, -1))
        return self._evaluation.with_changes(changes)

    def _copies(self, places: Sequence[Place], changes: dict[int, Array]) -> Iterator[tuple[Place, Array]]:
        for place in places:
            if (value := self.value(place.node)) is not None:
                copy = changes.setdefault(self._moved[place.node], value.copy(order="C"))
                yield place, copy.reshape(len(copy), -1)

    def _flat(self, node: int) -> Array:
        value = self._evaluation.values[self._moved[node]]
        return value.reshape(len(value), -1)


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
    zeros = {i: np.zeros((sample.rows, *sizes(network.nodes[i])), np.float32) for i in unknown}
    return first, zeros
