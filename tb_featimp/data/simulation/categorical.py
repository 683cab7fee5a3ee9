"""Draws categorical columns: as raw words where the encoding can be undone, and otherwise as ids."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.usage import NO_USAGE, Basis, RowUsage
from tb_featimp.data.simulation.result import CategorySetter, Simulation, strata
from tb_featimp.data.simulation.words import Ids, words_of
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.description import Feature, Part
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.base import NUMPY_TYPES
from tb_featimp.results.importance import TRUST_LEVELS
from tb_featimp.results.statistics import Block
from tb_featimp.runtime.rows import Location

_ONE_VALUE = "training met only one value"
_AGREEING = 0.98  # Short of all, since made-up words cannot reach every id for unknown ones.
_LONGEST_LIST = 64  # Every row is padded to the longest, so this bounds the memory.


@dataclass(frozen=True, eq=False)
class Encoding:
    """A node that yields a feature's ids, and how they are distributed."""

    node: int
    ids: range
    usage: RowUsage
    part: Part | None = None
    """None where the ids only go into a cross."""
    by_position: bool = False
    """True where each value of a wide column has rows of its own, one set after another."""

    def quantiles(self, shares: Array) -> Array:
        """Returns ids by falling frequency, so that two encodings of one column roughly agree."""
        inside = (self.usage.rows >= self.ids.start) & (self.usage.rows < self.ids.stop)
        if not inside.any():
            return self.ids.start + (shares * len(self.ids)).astype(np.int64)
        rows, weights = self.usage.rows[inside], self.usage.weights[inside]
        order = np.argsort(-weights, kind="stable")
        passed = np.cumsum(weights[order])
        return np.asarray(rows[order][np.searchsorted(passed, shares * passed[-1])])


def encodings_of(
    feature: Feature, network: Network, usages: Mapping[Block | int, RowUsage]
) -> list[Encoding]:
    found = []
    for part in feature.parts:
        if part.node is not None and part.categories and part.kind != "numeric":
            usage = NO_USAGE if part.usage_key is None else usages.get(part.usage_key, NO_USAGE)
            found.append(_encoding(network, part.node, part.categories, usage, part))
    if not found and not feature.sources:
        makers = ((i, network.nodes[i].op) for i in network.downstream(feature.nodes))
        found = [
            Encoding(i, range(op.categories), NO_USAGE)
            for i, op in makers
            if isinstance(op, ops.Lookup | ops.Bucketize)
        ]
    return found


def _encoding(network: Network, encoder: int, categories: int, usage: RowUsage, part: Part) -> Encoding:
    i, op = network.ids_source(encoder), network.nodes[encoder].op
    if network.nodes[i].op == ops.Combine("add"):
        # A linear model buckets a wide column and adds an offset to each value's id.
        for j in network.nodes[i].inputs:
            ranges = network.nodes[j].op
            if isinstance(ranges, ops.Bucketize) and ranges.categories * network.nodes[j].width == categories:
                return Encoding(j, range(ranges.categories), usage, part, by_position=True)
    return Encoding(i, range(categories), usage, part, isinstance(op, ops.OneHot) and not op.combine)


class CategoricalColumns:
    def __init__(self, network: Network, weights: ops.WeightSource, simulation: Simulation) -> None:
        self._network, self._weights, self._simulation = network, weights, simulation
        self._nodes = network.nodes

    def draw(
        self, feature: Feature, encodings: list[Encoding], length: float, random: np.random.Generator
    ) -> None:
        """Draws one column. `length` is the mean number of values in a row, where it holds lists."""
        column, name = feature.nodes[0], feature.name
        # A vocabulary goes first, since its words can drive every other encoding.
        lead = max(encodings, key=lambda e: (isinstance(self._nodes[e.node].op, ops.Lookup), self._rank(e)))
        shares = self._shares(lead, column, length, random)
        basis = lead.usage.basis
        self._simulation.bases[name].append(
            replace(basis, text=_ONE_VALUE) if lead.usage.seen == 1 else basis
        )
        if not self._draw_words(name, column, lead, shares, encodings):
            for node in dict.fromkeys(encoding.node for encoding in encodings):
                alike = [e for e in encodings if self._same_ids(e.node, node)]
                self._draw_ids(name, column, node, max(alike, key=self._rank), shares, alike)
        for encoding in encodings:
            self._draw_weights(encoding, shares.shape[1], random)

    @staticmethod
    def _rank(encoding: Encoding) -> tuple[bool, int]:
        return encoding.usage is not NO_USAGE, -TRUST_LEVELS.index(encoding.usage.basis.trust)

    def _same_ids(self, one: int, other: int) -> bool:
        op = self._nodes[one].op
        return one == other or (isinstance(op, ops.Hash) and op == self._nodes[other].op)

    def _shares(self, lead: Encoding, column: int, length: float, random: np.random.Generator) -> Array:
        """Draws a quantile for each place in a row's list, NaN past its end."""
        rows, node = self._simulation.count, self._nodes[lead.node]
        if node.is_fixed:
            longest = len(self._network.provenance.positions_from(lead.node, column)) or node.width
            lengths = 1 + random.binomial(longest - 1, min(1, (length - 1) / max(longest - 1, 1)), rows)
        else:
            lengths = np.minimum(1 + random.poisson(length - 1, rows), _LONGEST_LIST)
            longest = int(lengths.max())
        shares = np.stack([strata(rows, random) for _ in range(longest)], 1)
        return np.where(np.arange(longest) < lengths[:, None], shares, np.nan)

    def _ids(self, encoding: Encoding, shares: Array) -> Array:
        padding = padding_of(encoding, self._network) if self._nodes[encoding.node].is_fixed else None
        ids = encoding.quantiles(np.nan_to_num(shares))
        return np.where(np.isnan(shares), -1 if padding is None else padding, ids)

    def _values_for(self, encoding: Encoding, column: int) -> Callable[[Array], Array] | None:
        """Returns a function from ids to the column's raw values, where those can be told."""
        op, source = self._nodes[encoding.node].op, self._nodes[column]
        if not isinstance(source.op, ops.Input) or not self._network.provenance.only_from(
            encoding.node, column
        ):
            return None
        if isinstance(op, ops.Lookup):
            return words_of(op, source.dtype)
        return None if isinstance(op, ops.Categorize) or source.dtype == "string" else Ids(source.dtype)

    def _draw_words(
        self, name: str, column: int, lead: Encoding, shares: Array, encodings: list[Encoding]
    ) -> bool:
        """Draws raw words, and keeps them if the network turns them back into the ids wanted."""
        if not (values := self._values_for(lead, column)):
            return False
        ids = self._ids(lead, shares)
        shape = self._nodes[column].sizes(ids.shape[1])
        if math.prod(shape) != ids.shape[1]:
            return False
        words = values(ids).reshape(len(ids), *shape)
        try:
            made = Evaluation(self._network, self._weights, {column: words}, targets=[lead.node]).output
        except CannotRunError:
            return False
        if made.shape != ids.shape or np.mean(np.maximum(made, -1) == ids) < _AGREEING:
            return False
        location = Location(column)
        self._simulation.values[column] = words
        self._simulation.locations[name].append(location)
        for encoding in encodings:
            if encoding.part and encoding.part.node is not None:
                own = values if encoding.node == lead.node else self._values_for(encoding, column)
                setter = (
                    CategorySetter(location, own)
                    if own
                    else CategorySetter(Location(encoding.node), Ids("int"))
                )
                self._simulation.setters[name, encoding.part.node] = [setter]
        return True

    def _draw_ids(
        self, name: str, column: int, i: int, encoding: Encoding, shares: Array, alike: list[Encoding]
    ) -> None:
        node, rows = self._nodes[i], self._simulation.count
        positions = self._network.provenance.positions_from(i, column)
        shared = 0 < len(positions) < node.width
        if shared:
            encoding = replace(encoding, ids=self._own_ids(i, int(positions[0]), encoding.ids))
        location = Location(i, tuple(positions.tolist()) if shared else None)
        empty: Array = np.full((rows, *node.sizes(shares.shape[1])), -1, NUMPY_TYPES[node.dtype])
        flat = self._simulation.values.setdefault(i, empty).reshape(rows, -1)
        own = positions if shared else np.arange(flat.shape[1])
        flat[:, own] = self._ids(encoding, shares[:, np.arange(len(own)) % shares.shape[1]])
        self._simulation.locations[name].append(location)
        for node_of_part in {e.part.node for e in alike if e.part and e.part.node is not None}:
            self._simulation.setters[name, node_of_part].append(CategorySetter(location, Ids(node.dtype)))
        if shared and len(encoding.ids) == len(alike[0].ids):
            self._simulation.bases[name].append(Basis("one table's frequencies for several columns", "low"))

    def _own_ids(self, i: int, position: int, ids: range) -> range:
        """Returns a column's range of a shared table's rows, which an added offset often gives it."""
        network = self._network
        columns = [j for j in network.upstream([i]) if j in self._network.provenance.sources]
        if self._nodes[i].op != ops.Combine("add") or any(self._nodes[j].dtype == "string" for j in columns):
            return ids
        zeros = {j: np.zeros((1, *self._nodes[j].sizes()), np.int64) for j in columns}
        offsets = Evaluation(network, self._weights, zeros, targets=[i]).output[0].astype(np.int64)
        start = int(offsets[position])
        return ids[start : int(offsets[offsets > start].min(initial=ids.stop))] or ids

    def _draw_weights(self, encoding: Encoding, length: int, random: np.random.Generator) -> None:
        """Draws a weighted column's second list, which must be as long as the first."""
        if not encoding.part or encoding.part.node is None:
            return
        network = self._network
        for weights in self._nodes[encoding.part.node].inputs[1:]:
            for name, i in network.inputs.items():
                if self._nodes[i].dtype == "float" and self._network.provenance.only_from(weights, i):
                    shape = (self._simulation.count, *self._nodes[i].sizes(length))
                    self._simulation.values[i] = random.uniform(0.5, 1.5, shape).astype(np.float32)
                    self._simulation.locations[name] = [Location(i)]
                    self._simulation.bases[name] = [Basis("weights assumed near 1", "low")]


def padding_of(encoding: Encoding, network: Network) -> int | None:
    """Returns the id that fills up a list of fixed length, if masking keeps it from being trained."""
    if not encoding.part or encoding.part.node is None:
        return None
    op = network.nodes[encoding.part.node].op
    if not isinstance(op, ops.Embed):
        return None
    if op.padding is not None:
        return op.padding
    return 0 if encoding.usage.frequency_of(np.zeros(1, np.int64))[0] == 0 else None
