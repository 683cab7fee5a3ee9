"""Draws numeric columns, at the raw input so that every use of a column sees the same value."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.usage import NO_USAGE, Basis
from tb_featimp.data.simulation.categorical import Encoding
from tb_featimp.data.simulation.ranges import from_ranges, normal_quantiles, typical_values
from tb_featimp.data.simulation.result import CategorySetter, Scale, Simulation, strata
from tb_featimp.data.simulation.transforms import IDENTITY, Transform, Transforms
from tb_featimp.data.simulation.words import Words
from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.network.provenance import Cell
from tb_featimp.runtime.rows import Location

ASSUMED = Basis("assumed standardised", "low")
STATED = Basis("scale from a normalization or a scaler", "high")
BOUNDED = Basis("range from the scaler, spread assumed", "low")
CENTRED = Basis("scale from constants in the graph or a scaler", "medium")

_ROUNDING = 2e-3  # Stated figures are often rounded, so they need to agree only this closely.
_MOST_SET = 1.25  # The estimated shares of one column's dummies add up to 1 within about this factor.
# The mean and deviation of a typical flag, and of a typical number, as shares of the range.
_USUAL_FLAG, _USUAL_IN_RANGE = (0.35, 0.48), (0.35, 0.18)
# Summing a constant in float32 leaves a deviation of up to this share of it. Unix times spread as little for
# their size, but by whole units.
_NO_SPREAD, _LEAST_SPREAD = 2e-5, 0.1
_SKEW = 0.9  # The deviation of the log of a skewed column, which is typical of prices and counts.


@dataclass(frozen=True)
class ColumnMoments:
    mean: float
    deviation: float
    basis: Basis
    bounds: tuple[float, float] | None = None
    is_flag: bool = False
    """True where it takes no values but its bounds."""
    is_skewed: bool = False
    """True where it has a long tail of large values, as amounts and counts do."""

    @property
    def is_stated_constant(self) -> bool:
        if self.bounds:
            return self.bounds[0] == self.bounds[1]
        return self.basis is STATED and self.deviation <= min(_NO_SPREAD * abs(self.mean), _LEAST_SPREAD)

    def values(self, normal: Array) -> Array:
        """Returns values with these moments that rise with some standard normal ones."""
        if self.is_skewed:
            normal = np.expm1(_SKEW * normal - _SKEW**2 / 2) / np.sqrt(np.expm1(_SKEW**2))
        if self.bounds is None:
            return self.mean + self.deviation * normal
        low, high = self.bounds
        if self.is_flag and high > low:
            edge = normal_quantiles(np.array([(high - self.mean) / (high - low)]))
            return np.where(normal > edge, high, low)
        return np.clip(self.mean + self.deviation * normal, low, high)


@dataclass(frozen=True)
class Use:
    """A `Standardize`, `Bucketize` or `Dense` that reads a function of one raw value."""

    node: int
    position: int
    """Within that node's input: for a `Dense`, the kernel's row."""
    computed_at: Cell
    """Where the value read was last changed; the raw cell itself if it never was."""


@dataclass(eq=False)
class Number:
    """One raw value of a column. `moments` describe it after `transform`."""

    feature: str
    cell: Cell
    normal: Array
    """Its draws, as standard normal values."""
    transform: Transform = IDENTITY
    moments: ColumnMoments = ColumnMoments(0, 1, ASSUMED)
    use: Use | None = None
    """Where it enters a first layer."""
    ranges: Encoding | None = None

    @property
    def entering(self) -> Scale:
        """Returns its scale as the first layer gets it."""
        return (
            Scale(0, 1) if self.moments.basis is STATED else Scale(self.moments.mean, self.moments.deviation)
        )


class NumericColumns:
    def __init__(
        self, network: Network, weights: ops.WeightSource, simulation: Simulation, random: np.random.Generator
    ) -> None:
        self._random = random
        self.numbers: list[Number] = []
        self._network, self._weights, self._simulation = network, weights, simulation
        self._nodes = network.nodes
        self._uses = _uses_of_raw_values(network)
        self._transforms = Transforms(network, weights)
        self._stated: dict[int, tuple[Array, Array]] = {}
        self._normal = normal_quantiles((np.arange(simulation.count) + 0.5) / simulation.count)
        self._bucketed: dict[Cell, Sequence[Encoding]] = {}

    def add(self, feature: str, source: int, bucketed: Sequence[Encoding] = ()) -> None:
        """Notes what the network itself says about a column's values."""
        node = self._nodes[source]
        self._simulation.values[source] = np.zeros((self._simulation.count, *node.sizes()), np.float32)
        self._simulation.locations[feature].append(Location(source))
        for position in range(node.width):
            number = Number(feature, Cell(source, position), self._random.permutation(self._normal))
            self._read_uses(number)
            own = [e for e in bucketed if self._raw_edges(number.cell, e) is not None]
            known = [e for e in own if e.usage is not NO_USAGE]
            if known or number.moments.basis is ASSUMED:
                number.ranges = max(known or own, key=lambda e: len(e.ids), default=None)
            self._bucketed[number.cell] = own
            self.numbers.append(number)

    def by_layer(self) -> Mapping[int, list[Number]]:
        """Groups the numbers by the first layer that they enter."""
        found = defaultdict(list)
        for number in self.numbers:
            if number.use:
                found[number.use.node].append(number)
        return found

    def draw(self, number: Number) -> None:
        normal = number.normal
        values = number.transform.inverse(number.moments.values(normal))
        if number.ranges and (edges := self._raw_edges(number.cell, number.ranges)) is not None:
            rows = self._rows_of(number.cell, number.ranges)
            shares = np.nan_to_num(number.ranges.usage.frequency_of(np.array(rows))) + 1e-12
            values = from_ranges(normal, edges, shares, values, sure=number.moments.basis.trust == "high")
        self.put(number, values)
        self._add_setters(number, values)

    def make_exclusive(self, numbers: Sequence[Number]) -> None:
        """Redraws the values of one wide column so that a row has one set at most, if they are dummies."""
        shares = np.array([number.moments.mean**2 + number.moments.deviation**2 for number in numbers])
        flags = sum(number.moments.is_flag for number in numbers)
        if (
            2 * flags <= len(numbers)
            or shares.sum() > _MOST_SET
            or any(n.transform is not IDENTITY for n in numbers)
        ):
            return
        edges = np.cumsum(shares) / (shares.sum() if shares.sum() > 1 / _MOST_SET else 1)
        chosen = np.searchsorted(edges, strata(self._simulation.count, self._random))
        for place, number in enumerate(numbers):
            self.put(number, chosen == place)

    def report(self, number: Number) -> None:
        """Enters what the number's values rest on, once that is settled."""
        basis = number.moments.basis
        if number.ranges:
            basis = Basis(f"bucket edges, {number.ranges.usage.basis.text}", number.ranges.usage.basis.trust)
        self._simulation.bases[number.feature].append(basis)
        known = self._simulation.scales.get(number.feature, Scale(0, 0))
        scale = number.entering
        if number.moments.basis is not ASSUMED and _size(scale) >= _size(known):
            self._simulation.scales[number.feature] = scale

    def constants(self) -> dict[str, str]:
        """Returns the features whose every number a normalization or a scaler has met with one value."""
        varying = {number.feature for number in self.numbers if not number.moments.is_stated_constant}
        return {
            number.feature: "its normalization or scaler was fitted on a single value"
            for number in self.numbers
            if number.feature not in varying
        }

    def put(self, number: Number, values: Array) -> None:
        self._simulation.values[number.cell.node].reshape(self._simulation.count, -1)[
            :, number.cell.position
        ] = values

    def _read_uses(self, number: Number) -> None:
        uses = self._uses.get(number.cell, ())
        # More units give more evidence, so a deep part goes before a linear one.
        dense = [use for use in uses if isinstance(self._nodes[use.node].op, ops.Dense)]
        dense.sort(key=lambda use: -self._nodes[use.node].width)
        for use in (use for use in uses if isinstance(self._nodes[use.node].op, ops.Standardize)):
            mean, variance = (values[use.position] for values in self._statistics(use.node))
            if np.isfinite(mean + variance) and (transform := self._transforms.to(use.computed_at)):
                number.transform, number.moments = transform, _stated(mean, variance)
                number.use = next(iter(dense), None)
                return
        for use in dense:
            if transform := self._transforms.to(use.computed_at):
                number.transform, number.use = transform, use
                assumed = ColumnMoments(0, 1, CENTRED if transform.centres() else ASSUMED)
                number.moments = self._bounded(use.computed_at.node, transform) or assumed
                # A number that is spread over a learnt vector is standard before that, not after.
                if (
                    sum(
                        other.computed_at.node == use.computed_at.node
                        for other in dense
                        if other.node == use.node
                    )
                    > 1
                ):
                    low, high = transform.forward(np.array([-1.0, 1.0]))
                    number.moments = ColumnMoments((low + high) / 2, abs(high - low) / 2, ASSUMED)
                return

    def _bounded(self, node: int, transform: Transform) -> ColumnMoments | None:
        """Returns what holds of a value that a scaler has put within bounds, for all else that is known."""
        while isinstance(op := self._nodes[node].op, ops.Apply) and op.function == "clip":
            node = self._nodes[node].inputs[0]
        if not isinstance(op, ops.Affine) or op.bounds is None:
            return None
        low, high = op.bounds
        is_flag = bool(np.allclose(transform.inverse(np.array(op.bounds)), [0, 1], atol=_ROUNDING))
        mean, deviation = _USUAL_FLAG if is_flag else _USUAL_IN_RANGE
        return ColumnMoments(low + mean * (high - low), deviation * (high - low), BOUNDED, op.bounds, is_flag)

    def _statistics(self, standardize: int) -> tuple[Array, Array]:
        if standardize not in self._stated:
            node = self._nodes[standardize]
            self._stated[standardize] = stated_moments(
                self._network, self._weights, standardize, node.sizes()
            )
        return self._stated[standardize]

    def _raw_edges(self, cell: Cell, encoding: Encoding) -> Array | None:
        op = self._nodes[encoding.node].op
        uses = (use for use in self._uses.get(cell, ()) if use.node == encoding.node)
        transform = next((self._transforms.to(use.computed_at) for use in uses), None)
        if not transform or not isinstance(op, ops.Bucketize) or not op.edges:
            return None
        edges = transform.inverse(np.array(op.edges))
        return edges if edges[0] <= edges[-1] else None

    def _rows_of(self, cell: Cell, encoding: Encoding) -> range:
        position = next(use.position for use in self._uses[cell] if use.node == encoding.node)
        start = position * len(encoding.ids) if encoding.by_position else 0
        return range(start, start + len(encoding.ids))

    def _add_setters(self, number: Number, values: Array) -> None:
        for encoding in self._bucketed[number.cell]:
            edges = self._raw_edges(number.cell, encoding)
            if edges is not None and encoding.part and encoding.part.node is not None:
                location = Location(number.cell.node, (number.cell.position,))
                typical = Words(np.append(typical_values(values, edges), np.nan))
                setter = CategorySetter(location, typical, self._rows_of(number.cell, encoding))
                self._simulation.setters[number.feature, encoding.part.node].append(setter)


def _stated(mean: float, variance: float) -> ColumnMoments:
    """Returns the distribution for a stated mean and variance.

    Only a column of 0 and 1 has the variance that its mean allows at most.
    """
    is_flag = variance > 0 and abs(variance - mean * (1 - mean)) < _ROUNDING * variance
    return ColumnMoments(mean, max(variance, 0) ** 0.5, STATED, (0, 1) if is_flag else None, is_flag)


def stated_moments(
    network: Network, weights: ops.WeightSource, standardize: int, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """Returns the mean and variance that a `Standardize` holds, for each value of its flat row."""
    targets = network.nodes[standardize].inputs[1:]
    values = Evaluation(network, weights, {}, targets=targets).values
    mean, variance = (np.broadcast_to(values[i][0], shape).ravel().astype(np.float64) for i in targets)
    return mean, variance


def _uses_of_raw_values(network: Network) -> dict[Cell, list[Use]]:
    """Finds the places where the checkpoint says something about each raw value."""
    uses = defaultdict(list)
    for i, node in enumerate(network.nodes):
        if isinstance(node.op, ops.Standardize | ops.Bucketize | ops.Dense):
            source = network.nodes[node.inputs[0]]
            # A layer that is applied to every token mixes their evidence.
            if not isinstance(node.op, ops.Dense) or source.sizes()[-1:] == (source.width,):
                for position, raw, changed in network.provenance.raw_cells_at(node.inputs[0]):
                    uses[raw].append(Use(i, position, changed))
    return uses


def _size(scale: Scale) -> float:
    return float(np.hypot(scale.mean, scale.deviation))
