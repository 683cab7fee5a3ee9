"""Makes a preprocessor the first nodes of a network."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tb_featimp.errors import LimitError
from tb_featimp.importers.preprocessors.columns import OTHER, Categories, Column, ColumnKey, Preparation
from tb_featimp.importers.preprocessors.recorded import raw_distribution
from tb_featimp.limits import MAX_CONSTANT_VALUES
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError, NetworkBuilder
from tb_featimp.network.description import Description, Feature, Part
from tb_featimp.network.graph import Network, Node
from tb_featimp.network.layout import derive_features
from tb_featimp.phrases import listed

RAW_MATRIX = "raw"
"""Names a table whose columns no file names, where they are not simply those of the model's own matrix."""


@dataclass(frozen=True)
class Placement:
    """A preparation, and the `Input` nodes that its columns fill."""

    preparation: Preparation
    nodes: tuple[int, ...]
    in_order: bool = field(default=False, kw_only=True)
    """True where rows fill the raw columns in order, whatever those are called."""


def with_preprocessing(description: Description, placements: Sequence[Placement]) -> Description:
    """Returns the description of a network that takes raw columns. Their former names become aliases.

    Raises `UnreadableError` where a preparation cannot stand before the network.
    """
    network = description.network
    assert network is not None
    shapes = {key: variable.shape for key, variable in description.variables.items()}
    splicer = _Splicer(network, shapes, id_parts(description))
    for placement in placements:
        splicer.add(placement)
    spliced = splicer.finish()
    features = tuple(map(splicer.labelled, derive_features(spliced, shapes)[0]))
    columns = [column for placement in placements for column in placement.preparation.columns]
    unknown = list(dict.fromkeys(filter(None, (column.unknown_step for column in columns))))
    refusal = (
        f"The preprocessing has a step that cannot be repeated here ({listed(unknown, str)}), so raw rows "
        "cannot be run. Give rows as the model takes them, with --rows prepared."
    )
    return replace(
        description.with_aliases(splicer.aliases),
        network=spliced,
        features=features,
        cannot_run=description.cannot_run or (refusal if unknown else None),
    )


def with_columns(description: Description, vectors: Collection[int]) -> Description:
    """Returns the description with some `Input` nodes of several numbers split into unnamed columns."""
    network = description.network
    assert network is not None
    shapes = {key: variable.shape for key, variable in description.variables.items()}
    builder = NetworkBuilder(shapes)
    moved: list[int] = []
    for i, node in enumerate(network.nodes):
        if i in vectors and isinstance(node.op, ops.Input):
            moved.append(builder.matrix(node.op.name, node.dtype, node.sizes()))
        else:
            moved.append(builder.append(replace(node, inputs=tuple(moved[j] for j in node.inputs))))
    outputs = tuple(replace(output, node=moved[output.node]) for output in network.outputs)
    network = replace(network, nodes=tuple(builder.nodes), outputs=outputs)
    return replace(description, network=network, features=derive_features(network, shapes)[0])


def id_parts(description: Description) -> dict[int, Part]:
    """Returns by `Input` node the table or one-hot of each column that holds ids, with no vocabulary."""
    network = description.network
    assert network is not None
    makers = [i for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Categorize | ops.Opaque)]
    made = set(network.downstream(makers))
    return {
        feature.nodes[0]: feature.parts[0]
        for feature in description.features
        if feature.parts and feature.nodes and not feature.sources
        if all(part.categories and network.ids_source(part.node or 0) not in made for part in feature.parts)
    }


class _Splicer:
    def __init__(
        self, network: Network, shapes: Mapping[str, tuple[int, ...]], ids: Mapping[int, Part]
    ) -> None:
        self._network, self._ids, self._builder = network, ids, NetworkBuilder(shapes)
        self.aliases: dict[str, str] = {}
        self._inputs: dict[str, int] = {}
        self._moved: dict[int, int] = {}
        self._places: dict[int, tuple[int, int]] = {}
        """For a former input that is one of several values of a new node: that node, and its place there."""
        self._labels: dict[str, dict[int, str]] = {}

    def add(self, placement: Placement) -> None:
        preparation = placement.preparation
        uses: dict[ColumnKey | None, list[tuple[int, Column]]] = defaultdict(list)
        for node, column in zip(placement.nodes, preparation.columns, strict=True):
            uses[column.source].append((node, column))
        for place, source in enumerate(preparation.sources):
            is_unnamed = isinstance(source, int)
            if not (uses[source] or is_unnamed or placement.in_order):
                continue
            former = self._op(placement.nodes[place if preparation.keeps_columns else 0])
            op = replace(former, name=str(source), matrix=former.matrix if placement.in_order else None)
            if is_unnamed and preparation.keeps_columns:
                op = former
            elif is_unnamed:
                op = replace(former, name=f"{RAW_MATRIX}[{source}]", matrix=RAW_MATRIX)
            recorded = [(own, column) for node, column in uses[source] for own in self._op(node).recorded]
            is_whole = recorded and len(recorded) == len(uses[source])
            self._add_source(
                replace(op, recorded=raw_distribution(recorded) if is_whole else ()), uses[source]
            )

    def finish(self) -> Network:
        network = self._network
        for i, node in enumerate(network.nodes):
            if i in self._moved or i in self._places:
                continue
            if isinstance(node.op, ops.Input) and node.op.name in self._inputs:
                raise MismatchError(f"the model has another input called {node.op.name!r}")
            self._moved[i] = self._builder.append(replace(node, inputs=self._inputs_of(node)))
        outputs = tuple(replace(output, node=self._node(output.node)) for output in network.outputs)
        return replace(network, nodes=tuple(self._builder.nodes), outputs=outputs)

    def labelled(self, feature: Feature) -> Feature:
        """Labels the rows of a table whose ids pass through a matrix, where the layout cannot follow them."""
        labels = self._labels.get(feature.name)
        parts = (
            replace(part, labels=labels) if labels and part.categories else part for part in feature.parts
        )
        return replace(feature, parts=tuple(parts))

    def _add_source(self, op: ops.Input, uses: Sequence[tuple[int, Column]]) -> None:
        encoded: dict[Categories, list[tuple[int, Column]]] = defaultdict(list)
        for node, column in uses:
            if column.categories:
                encoded[column.categories].append((node, column))
            self.aliases |= dict.fromkeys(filter(None, (self._op(node).name, column.name)), op.name)
        numbers = [(node, column) for node, column in uses if not column.categories]
        raw = self._input(op, next(iter(encoded), None), numbers)
        for node, column in numbers:
            value = raw
            for step, operands in column.steps:
                value = self._builder.add(step, value, *map(self._builder.constant, operands))
            self._put(node, value)
        for categories, own in encoded.items():
            self._encode(op.name, raw, categories, own)

    def _input(
        self, op: ops.Input, categories: Categories | None, numbers: Sequence[tuple[int, Column]]
    ) -> int:
        if categories and isinstance(categories.words[0], str) and numbers:
            raise MismatchError(f"it takes {op.name!r} both as words and as a number")
        if categories and not numbers:
            is_text = isinstance(categories.words[0], str)
            op = replace(op, dtype="string" if is_text else "int", default=categories.default)
        elif not numbers:  # A dropped column only keeps its place, and may hold anything.
            op = replace(op, dtype="string")
        elif any(column.steps for _, column in numbers):
            op = replace(op, dtype="float")
        if op.name not in self._inputs:
            self._inputs[op.name] = self._builder.column(op, (1,))
        if self._builder.nodes[self._inputs[op.name]].dtype != op.dtype:
            raise MismatchError(f"it takes {op.name!r} as values of two types")
        return self._inputs[op.name]

    def _encode(
        self, name: str, raw: int, categories: Categories, uses: Sequence[tuple[int, Column]]
    ) -> None:
        builder, count = self._builder, len(categories.words)
        nodes, columns = [node for node, _ in uses], [column for _, column in uses]
        if len(nodes) == 1 and nodes[0] in self._ids:
            *rows, other = (
                np.nan_to_num(columns[0].scale(columns[0].code_table()), nan=-1).astype(int).tolist()
            )
            lookup = ops.Lookup(dict(zip(categories.words, rows, strict=True)), default=max(other, -1))
            self._labels[name] = dict(lookup.labels())
            self._put(nodes[0], builder.add(lookup, raw))
            return
        words = {word: place for place, word in enumerate(categories.words)}
        ids = builder.add(ops.Lookup(words, default=OTHER), raw)
        is_plain = [(column.codes, column.steps) for column in columns] == [
            ({i: 1}, ()) for i in range(count)
        ]
        is_run = nodes == list(range(nodes[0], nodes[0] + count))
        whole = builder.add(ops.OneHot(count, "any") if is_plain and is_run else codes_of(columns), ids)
        self._places |= {node: (whole, place) for place, node in enumerate(nodes)}

    def _put(self, node: int, value: int) -> None:
        former = self._network.nodes[node]
        if self._builder.nodes[value].dtype != former.dtype and node not in self._ids:
            value = self._builder.add(ops.Cast(former.dtype), value)
        self._moved[node] = (
            value if former.shape == (1,) else self._builder.add(ops.Reshape(former.sizes()), value)
        )

    def _node(self, former: int) -> int:
        if former not in self._moved:
            whole, place = self._places[former]
            self._put(former, self._builder.add(ops.Index((slice(place, place + 1),)), whole))
        return self._moved[former]

    def _inputs_of(self, node: Node) -> tuple[int, ...]:
        """Joins a category's values as they are, where the former inputs stood side by side."""
        inputs, at = [], 0
        while at < len(node.inputs):
            whole = self._places.get(node.inputs[at], (0, 0))[0]
            run = [(whole, place) for place in range(self._builder.nodes[whole].width)] if whole else []
            is_joined = isinstance(node.op, ops.Concat) and node.is_vector and node.dtype == "float"
            if run and is_joined and list(map(self._places.get, node.inputs[at : at + len(run)])) == run:
                inputs.append(whole)
                at += len(run)
            else:
                inputs.append(self._node(node.inputs[at]))
                at += 1
        return tuple(inputs)

    def _op(self, node: int) -> ops.Input:
        op = self._network.nodes[node].op
        assert isinstance(op, ops.Input)
        return op


def codes_of(columns: Sequence[Column]) -> ops.Codes:
    """Returns the operation that makes these columns from the place of a word among their categories."""
    categories = columns[0].categories
    assert categories
    if len(categories.words) * len(columns) > MAX_CONSTANT_VALUES:
        raise LimitError(f"it scales or drops dummies of a column with {len(categories.words):,} categories")
    table = np.column_stack([column.scale(column.code_table()) for column in columns]).astype(np.float32)
    spreads = [column.spread for column in columns]
    moments = [(s.centre, s.width**2) if s and s.kind == "moments" else (np.nan, np.nan) for s in spreads]
    return ops.Codes(len(categories.words), "any", table=table, moments=np.array(moments))
