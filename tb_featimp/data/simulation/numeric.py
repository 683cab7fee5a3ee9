"""Draws numeric columns, at the raw input so that every use of a column sees the same value."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.usage import NO_USAGE, Basis
from tb_featimp.data.simulation.categorical import Encoding
from tb_featimp.data.simulation.ranges import from_ranges, normal_quantiles, typical_values
from tb_featimp.data.simulation.sample import Dial, Place, Sample, Scale
from tb_featimp.data.simulation.transforms import IDENTITY, Curve, Curves
from tb_featimp.data.simulation.wiring import Cell, Tap, Wiring
from tb_featimp.data.simulation.words import Words
from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation

ASSUMED = Basis("assumed standardised", "low")
STATED = Basis("scale from the model's normalization", "high")
CENTRED = Basis("scale from constants in the graph", "medium")


@dataclass(frozen=True)
class Moments:
    mean: float
    deviation: float
    basis: Basis


@dataclass(eq=False)
class Number:
    """One raw value of a column. `moments` describe it after `curve`."""

    feature: str
    cell: Cell
    normal: Array
    """Its draws, as standard normal values."""
    curve: Curve = IDENTITY
    moments: Moments = Moments(0, 1, ASSUMED)
    tap: Tap | None = None
    """Where it enters a first layer."""
    ranges: Encoding | None = None

    @property
    def entering(self) -> Scale:
        """As the first layer gets it."""
        return (
            Scale(0, 1) if self.moments.basis is STATED else Scale(self.moments.mean, self.moments.deviation)
        )


class NumericColumns:
    def __init__(
        self, wiring: Wiring, weights: ops.Weights, sample: Sample, random: np.random.Generator
    ) -> None:
        self._random = random
        self.numbers: list[Number] = []
        self._wiring, self._weights, self._sample = wiring, weights, sample
        self._nodes = wiring.network.nodes
        self._curves = Curves(wiring, weights)
        self._stated: dict[int, tuple[Array, Array]] = {}
        self._normal = normal_quantiles((np.arange(sample.rows) + 0.5) / sample.rows)
        self._bucketed: dict[Cell, Sequence[Encoding]] = {}

    def add(self, feature: str, source: int, bucketed: Sequence[Encoding] = ()) -> None:
        """Notes what the network itself says about a column's values."""
        node = self._nodes[source]
        self._sample.feeds[source] = np.zeros((self._sample.rows, *node.sizes()), np.float32)
        self._sample.places[feature].append(Place(source))
        for position in range(node.width):
            number = Number(feature, Cell(source, position), self._random.permutation(self._normal))
            self._read_taps(number)
            own = [e for e in bucketed if self._raw_edges(number.cell, e) is not None]
            known = [e for e in own if e.usage is not NO_USAGE]
            if known or number.moments.basis is ASSUMED:
                number.ranges = max(known or own, key=lambda e: len(e.ids), default=None)
            self._bucketed[number.cell] = own
            self.numbers.append(number)

    def by_layer(self) -> Mapping[int, list[Number]]:
        """By the first layer that they enter."""
        found = defaultdict(list)
        for number in self.numbers:
            if number.tap:
                found[number.tap.reader].append(number)
        return found

    def draw(self, number: Number) -> None:
        normal = number.normal
        values = number.curve.inverse(number.moments.mean + number.moments.deviation * normal)
        if number.ranges and (edges := self._raw_edges(number.cell, number.ranges)) is not None:
            rows = self._rows_of(number.cell, number.ranges)
            shares = np.nan_to_num(number.ranges.usage.frequency_of(np.array(rows))) + 1e-12
            values = from_ranges(normal, edges, shares, values, sure=number.moments.basis.trust == "high")
        self.put(number, values)
        self._add_dials(number, values)

    def report(self, number: Number) -> None:
        """Enters what the number's values rest on, once that is settled."""
        basis = number.moments.basis
        if number.ranges:
            basis = Basis(f"bucket edges, {number.ranges.usage.basis.text}", number.ranges.usage.basis.trust)
        self._sample.bases[number.feature].append(basis)
        known = self._sample.scales.get(number.feature, Scale(0, 0))
        scale = number.entering
        if number.moments.basis is not ASSUMED and _size(scale) >= _size(known):
            self._sample.scales[number.feature] = scale

    def put(self, number: Number, values: Array) -> None:
        self._sample.feeds[number.cell.node].reshape(self._sample.rows, -1)[:, number.cell.position] = values

    def _read_taps(self, number: Number) -> None:
        taps = self._wiring.taps.get(number.cell, ())
        # More units give more evidence, so a deep part goes before a linear one.
        dense = [tap for tap in taps if isinstance(self._nodes[tap.reader].op, ops.Dense)]
        dense.sort(key=lambda tap: -self._nodes[tap.reader].width)
        for tap in (tap for tap in taps if isinstance(self._nodes[tap.reader].op, ops.Standardize)):
            mean, variance = (values[tap.position] for values in self._statistics(tap.reader))
            if np.isfinite(mean + variance) and (curve := self._curves.to(tap.computed_at)):
                number.curve, number.moments = curve, Moments(mean, max(variance, 0) ** 0.5, STATED)
                number.tap = next(iter(dense), None)
                return
        for tap in dense:
            if curve := self._curves.to(tap.computed_at):
                number.curve, number.tap = curve, tap
                number.moments = Moments(0, 1, CENTRED if curve.centres() else ASSUMED)
                return

    def _statistics(self, standardize: int) -> tuple[Array, Array]:
        if standardize not in self._stated:
            node = self._nodes[standardize]
            self._stated[standardize] = stated_moments(self._wiring, self._weights, standardize, node.sizes())
        return self._stated[standardize]

    def _raw_edges(self, cell: Cell, encoding: Encoding) -> Array | None:
        op = self._nodes[encoding.node].op
        taps = (tap for tap in self._wiring.taps.get(cell, ()) if tap.reader == encoding.node)
        curve = next((self._curves.to(tap.computed_at) for tap in taps), None)
        if not curve or not isinstance(op, ops.Bucketize) or not op.edges:
            return None
        edges = curve.inverse(np.array(op.edges))
        return edges if edges[0] <= edges[-1] else None

    def _rows_of(self, cell: Cell, encoding: Encoding) -> range:
        position = next(tap.position for tap in self._wiring.taps[cell] if tap.reader == encoding.node)
        start = position * len(encoding.ids) if encoding.by_position else 0
        return range(start, start + len(encoding.ids))

    def _add_dials(self, number: Number, values: Array) -> None:
        for encoding in self._bucketed[number.cell]:
            edges = self._raw_edges(number.cell, encoding)
            if edges is not None and encoding.part and encoding.part.node is not None:
                place = Place(number.cell.node, np.array([number.cell.position]))
                typical = Words(np.append(typical_values(values, edges), np.nan))
                dial = Dial(place, typical, self._rows_of(number.cell, encoding))
                self._sample.dials[number.feature, encoding.part.node].append(dial)


def stated_moments(
    wiring: Wiring, weights: ops.Weights, standardize: int, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """The mean and variance that a `Standardize` holds, for each value of its flat row."""
    targets = wiring.network.nodes[standardize].inputs[1:]
    values = Evaluation(wiring.network, weights, {}, targets=targets).values
    mean, variance = (np.broadcast_to(values[i][0], shape).ravel().astype(np.float64) for i in targets)
    return mean, variance


def _size(scale: Scale) -> float:
    return float(np.hypot(scale.mean, scale.deviation))
