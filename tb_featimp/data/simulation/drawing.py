"""Draws simulated rows for a whole network from the best evidence on each column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.association import STRONG
from tb_featimp.data.evidence.cancelling import surviving_share
from tb_featimp.data.evidence.correlation import correlate, correlations
from tb_featimp.data.evidence.layer import FirstLayer, layer_at, normalized_activation
from tb_featimp.data.evidence.moments import from_gradients
from tb_featimp.data.evidence.normalized import from_normalizer
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.data.evidence.usage import NO_USAGE, Basis, RowUsage
from tb_featimp.data.simulation.categorical import CategoricalColumns, Encoding, encodings_of
from tb_featimp.data.simulation.crosses import fit_to_crosses
from tb_featimp.data.simulation.lists import list_lengths
from tb_featimp.data.simulation.numeric import STATED, ColumnMoments, Number, NumericColumns, stated_moments
from tb_featimp.data.simulation.result import CategorySetter, Simulation
from tb_featimp.data.simulation.words import Ids
from tb_featimp.network import ops
from tb_featimp.network.description import Feature
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.base import NUMPY_TYPES
from tb_featimp.results.statistics import Block
from tb_featimp.runtime import backends
from tb_featimp.runtime.rows import Location
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights

_ROWS = 2000  # Puts an effect's standard error near 2% of it, well under that of the evidence.
_FEWEST_ROWS = 32  # For a model whose rows are huge, such as images.
_VALUES_IN_MEMORY = 1 << 23  # 32 MB of float32.


class Drawing:
    """Draws the rows for one network. `readers` come oldest first."""

    def __init__(
        self,
        network: Network,
        features: Sequence[Feature],
        usages: Mapping[Block | int, RowUsage],
        slots: Slots,
        readers: Sequence[Reader],
    ) -> None:
        self._network, self._features, self._slots, self._readers = network, features, slots, readers
        self._steps = _steps_drawn_by_result(network)
        self._weights = CheckpointWeights(readers[-1], network.constants)
        self._random = np.random.default_rng(0)
        self._encodings = {f.name: encodings_of(f, self._network, usages) for f in features}
        row_size = sum(network.nodes[i].width for i in self._network.provenance.sources)
        self._simulation = Simulation(min(_ROWS, max(_FEWEST_ROWS, _VALUES_IN_MEMORY // max(row_size, 1))))
        self._categorical = CategoricalColumns(self._network, self._weights, self._simulation)
        self._numeric = NumericColumns(self._network, self._weights, self._simulation, self._random)
        self._true_to_life: set[str] = set()
        """Columns whose simulated values, or ids, are ones that a cross could really have met."""

    def draw(self) -> Simulation:
        """Raises `CannotRunError` where the network does not take the values drawn."""
        lengths = list_lengths(self._network, self._weights, self._encodings, self._layer)
        columns = [feature for feature in self._features if not feature.sources and feature.nodes]
        for feature in columns:
            self._draw_column(feature, lengths)
        self._draw_unknown_steps()
        layers = {self._layer(node): numbers for node, numbers in self._numeric.by_layer().items()}
        for layer, numbers in layers.items():
            self._simulation.ties += _read_gradients(layer, numbers)
        for number in self._numeric.numbers:
            self._numeric.draw(number)
        self._note_shared_tables()
        for group in self._groups_of_crosses():
            self._draw_crosses(group, lengths)
        self._fill_the_rest()
        for layer, numbers in layers.items():
            self._fit_to_normalizer(layer, [number for number in _unstated(numbers) if not number.ranges])
        for _, own in groupby(self._numeric.numbers, lambda number: number.cell.node):
            if len(numbers := list(own)) > 1:
                self._numeric.make_exclusive(numbers)
        for number in self._numeric.numbers:
            self._numeric.report(number)
        self._simulation.constants = self._numeric.constants()
        return self._simulation

    def _note_shared_tables(self) -> None:
        users = defaultdict(set)
        for name, encodings in self._encodings.items():
            for encoding in encodings:
                users[encoding.usage].add(name)
        for names in (names for usage, names in users.items() if len(names) > 1 and usage is not NO_USAGE):
            for name in names:
                self._simulation.bases[name].append(Basis("its table is shared", "medium"))

    def _fill_the_rest(self) -> None:
        """Fills the columns that are simulated further on, as a list's places may still be counted."""
        feeds, nodes = self._simulation.values, self._network.nodes
        for i in {*self._network.inputs.values(), *self._steps} - feeds.keys():
            later = (feeds[j] for j in self._network.downstream([i]) if j in feeds and not nodes[j].is_fixed)
            shape = (self._simulation.count, *nodes[i].sizes(next((ids[0].size for ids in later), 1)))
            feeds[i] = np.full(shape, "0" if nodes[i].dtype == "string" else 0, NUMPY_TYPES[nodes[i].dtype])

    def _layer(self, node: int) -> FirstLayer:
        layer, network = layer_at(self._network, node, self._slots, self._readers), self._network
        if layer.op.bias and (found := normalized_activation(network, node)):
            activation, normalizer = found
            moments = stated_moments(
                self._network, self._weights, normalizer, network.nodes[node].sizes()[-1:]
            )
            layer.bias_share = surviving_share(activation, *moments)
        return layer

    def _fit_to_normalizer(self, layer: FirstLayer, numbers: Sequence[Number]) -> None:
        if layer.normalizer is None or not numbers or not self._network.nodes[layer.normalizer].is_vector:
            return
        node = self._network.nodes[layer.normalizer]
        for number in numbers:
            self._numeric.put(number, number.transform.inverse(np.zeros(1)))
        needed = self._network.upstream(node.inputs[:1], stop_at=self._simulation.values)
        if self._network.opaque.keys().isdisjoint(set(needed) - self._simulation.values.keys()):
            others = Runner(self._network, self._weights, node.inputs[:1]).outputs(self._simulation.rows)
            moments = stated_moments(self._network, self._weights, layer.normalizer, node.sizes())
            _set_moments(numbers, from_normalizer(layer, _kernel_rows(numbers), *moments, others))
        for number in numbers:
            self._numeric.draw(number)

    def _draw_column(self, feature: Feature, lengths: Mapping[str, float]) -> None:
        column, encodings = feature.nodes[0], self._encodings[feature.name]
        ranges = [e for e in encodings if self._buckets_a_number(e, column)]
        if words := [encoding for encoding in encodings if encoding not in ranges]:
            self._categorical.draw(feature, words, lengths[feature.name], self._random)
        is_number = ranges or any(part.kind == "numeric" for part in feature.parts)
        if (
            is_number
            and column not in self._simulation.values
            and self._network.nodes[column].dtype != "string"
        ):
            self._numeric.add(feature.name, column, ranges)
        if encodings:
            self._true_to_life.add(feature.name)

    def _buckets_a_number(self, encoding: Encoding, column: int) -> bool:
        is_ranges = isinstance(self._network.nodes[encoding.node].op, ops.Bucketize)
        return is_ranges and len(self._network.provenance.positions_from(encoding.node, column)) > 0

    def _draw_unknown_steps(self) -> None:
        """Simulates preprocessing that cannot be run by drawing its results."""
        outputs = (output.node for output in self._network.outputs)
        steps = self._steps
        crosses = {e.node for f in self._features if f.sources for e in self._encodings[f.name]}
        needed = self._network.upstream(outputs, stop_at=[*steps, *crosses, *self._simulation.values])
        for i in sorted(steps.intersection(needed) - crosses - self._simulation.values.keys()):
            owners = self._network.names_of(self._network.provenance.columns[i])
            reason = f"it passes through {self._network.opaque[i].name}, which cannot be simulated"
            if len(owners) == 1:
                if self._network.inputs[owners[0]] not in needed:
                    self._numeric.numbers = [n for n in self._numeric.numbers if n.feature != owners[0]]
                self._simulation.bases[owners[0]].append(
                    Basis(f"after {self._network.opaque[i].name}", "medium")
                )
            else:
                self._simulation.hidden.update(dict.fromkeys(owners, reason))
            if self._network.nodes[i].dtype != "string":
                self._numeric.add(owners[0] if len(owners) == 1 else "", i)

    def _groups_of_crosses(self) -> list[list[Feature]]:
        """Groups the crosses that share a column."""
        groups: list[list[Feature]] = []
        for cross in (feature for feature in self._features if feature.sources):
            linked = [g for g in groups if any(set(cross.sources) & set(other.sources) for other in g)]
            groups = [g for g in groups if g not in linked] + [[*(f for g in linked for f in g), cross]]
        return groups

    def _draw_crosses(self, group: Sequence[Feature], lengths: Mapping[str, float]) -> None:
        computed = [f for f in group if self._can_compute(f)]
        columns = sorted({name for cross in computed for name in cross.sources})
        encodings = list({e.node: e for f in computed for e in self._encodings[f.name]}.values())
        if not computed or not fit_to_crosses(
            self._network, self._weights, self._simulation, encodings, columns, self._random
        ):
            computed = []
        for cross in group:
            if cross in computed:
                self._note_computed(cross)
            elif self._encodings[cross.name]:
                self._draw_alone(cross, lengths[cross.name])

    def _can_compute(self, cross: Feature) -> bool:
        locations = [
            location for name in cross.sources for location in self._simulation.locations.get(name, ())
        ]
        behind = self._network.upstream(cross.nodes, stop_at=[location.node for location in locations])
        return (
            bool(self._encodings[cross.name])
            and self._true_to_life.issuperset(cross.sources)
            and all(location.positions is None for location in locations)
            and all(
                i in {location.node for location in locations}
                for i in behind
                if i in self._network.provenance.sources
            )
        )

    def _note_computed(self, cross: Feature) -> None:
        for encoding in self._encodings[cross.name]:
            location = Location(encoding.node)
            self._simulation.locations[cross.name].append(location)
            self._simulation.bases[cross.name].append(encoding.usage.basis)
            if encoding.part and encoding.part.node is not None:
                self._simulation.setters[cross.name, encoding.part.node] = [
                    CategorySetter(location, Ids("int"))
                ]

    def _draw_alone(self, cross: Feature, length: float) -> None:
        """Gives a cross that cannot be computed ids of its own, which a change to a source redraws."""
        self._categorical.draw(cross, self._encodings[cross.name], length, self._random)
        for name in cross.sources:
            self._simulation.locations[name] += self._simulation.locations[cross.name]
            self._simulation.bases[name].append(Basis("its crosses drawn apart from it", "medium"))


def _steps_drawn_by_result(network: Network) -> set[int]:
    """Returns the unknown preprocessing steps whose results are drawn, since that is what the slots describe.

    One that mixes columns would hide them all, so it is run instead where a back end can.
    """
    steps = network.provenance.sources & network.opaque.keys()
    if backends.runnable(network) != network.opaque.keys():
        return steps
    return {i for i in steps if len(network.provenance.columns[i]) < 2}


def _read_gradients(layer: FirstLayer, numbers: Sequence[Number]) -> list[tuple[str, str]]:
    """Sets the numbers' moments and correlations, and returns the pairs of features that are tied."""
    if layer.normalizer is None and (unstated := _unstated(numbers)):
        _set_moments(unstated, from_gradients(layer, _kernel_rows(unstated), [n.moments for n in unstated]))
    means = np.array([number.entering.mean for number in numbers])
    if (wanted := correlations(layer, _kernel_rows(numbers), means)) is not None:
        normals = correlate(np.stack([number.normal for number in numbers]), wanted)
        for number, normal in zip(numbers, normals, strict=True):
            number.normal = normal
        return [(numbers[i].feature, numbers[j].feature) for i, j in np.argwhere(np.abs(wanted) >= STRONG)]
    return []


def _unstated(numbers: Sequence[Number]) -> list[Number]:
    return [number for number in numbers if number.moments.basis is not STATED]


def _kernel_rows(numbers: Sequence[Number]) -> Array:
    return np.array([number.use.position for number in numbers if number.use])


def _set_moments(numbers: Sequence[Number], found: Sequence[ColumnMoments] | None) -> None:
    for number, moments in zip(numbers, found or (), strict=False):
        number.moments = moments
