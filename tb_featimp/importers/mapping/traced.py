"""Applies a mapping to a traced network: renames its columns, groups them, and supplies vocabularies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tb_featimp.errors import UsageError
from tb_featimp.importers.blocks import blocks_of, split_blocks
from tb_featimp.importers.mapping.encoding import Encoder, Variables, id_maker, with_labels
from tb_featimp.importers.mapping.schema import FeatureMapping, MappingEntry
from tb_featimp.importers.trace import MISSING_VOCABULARY
from tb_featimp.network import ops
from tb_featimp.network.description import Description, Feature
from tb_featimp.network.graph import Network
from tb_featimp.network.layout import derive_features
from tb_featimp.phrases import nearest


def amend_traced(mapping: FeatureMapping, description: Description, network: Network) -> Description:
    description = split_blocks(description, _blocks_taken_apart(mapping, description, network))
    network = description.network or network
    variables = Variables(description.variables)
    located = list(_Finder(mapping, description, network, variables).locate())
    _check_distinct(located, network)
    amended = _Rewriter(network, description.features, variables).rewrite(located)
    features, warnings = derive_features(amended, variables.shapes)
    labelled = tuple(f"{entry.name} has " for entry in mapping.features if entry.categories)
    outdated = derive_features(network, variables.shapes)[1]
    notes = (
        *(note for note in description.notes if note not in outdated),
        *(warning for warning in warnings if not warning.startswith(labelled)),
    )
    source = f"{description.source} Amended by the mapping file."
    features = with_labels(features, mapping.features)
    renamed = {column: entry.name for entry, columns in located for column in columns}
    return replace(
        description.with_aliases(renamed), features=features, network=amended, source=source, notes=notes
    )


def _blocks_taken_apart(mapping: FeatureMapping, description: Description, network: Network) -> list[str]:
    """Returns the inputs of several numbers whose columns the entries name: by place, by rows or in order."""
    entries, blocks = mapping.features, blocks_of(description)
    stated = [c for e in entries for c in ([e.column] if isinstance(e.column, str) else e.column or [e.name])]
    spans = [entry.rows for entry in entries if isinstance(entry.rows, tuple)]
    apart = [
        f.name
        for f in description.features
        if f.name in blocks and f.name not in stated
        if any(column.startswith(f"{f.name}[") for column in stated)
        or any(p.rows[0] < edge < p.rows[1] for p in f.parts if p.rows for span in spans for edge in span)
    ]
    loose = [e for e in entries if not (e.column or e.table or e.rows or e.name in network.inputs)]
    unmentioned = [name for name in blocks if name not in stated]
    has_matrix = any(getattr(network.nodes[i].op, "matrix", None) for i in network.inputs.values())
    return apart or (unmentioned if len(loose) > 1 and len(unmentioned) == 1 and not has_matrix else [])


class _Finder:
    """Finds the traced columns that each entry is about."""

    def __init__(
        self, mapping: FeatureMapping, description: Description, network: Network, variables: Variables
    ) -> None:
        self._mapping, self._inputs, self._variables = mapping, network.inputs, variables
        self._parts = [(f.name, part) for f in description.features if not f.sources for part in f.parts]
        matrices = {name: getattr(network.nodes[i].op, "matrix", None) for name, i in network.inputs.items()}
        self._unnamed = [name for name, matrix in matrices.items() if matrix]
        self._is_one_matrix = len(set(matrices.values()) - {None}) == 1

    def locate(self) -> Iterator[tuple[MappingEntry, list[str]]]:
        places = {name: i for i, name in enumerate(self._unnamed)}
        following, counted, is_by_order = 0, 0, False
        for entry in self._mapping.features:
            columns = self._stated(entry)
            if columns is None:
                if not self._is_one_matrix:
                    raise entry.error(
                        "the model has no such column. To rename one, give its present name as `column`."
                        + nearest(entry.name, self._inputs)
                    )
                width, is_by_order = entry.width, True
                columns = self._unnamed[following : following + width]
                following, counted = following + width, counted + width
            elif columns[-1] in places:
                following, counted = places[columns[-1]] + 1, counted + len(columns)
            if columns:
                yield entry, columns
        if is_by_order and (counted != len(places) or following > len(places)):
            raise UsageError(
                f"It names {counted:,} columns, but the model's input has {len(places):,}. "
                "List every column once, in order, and leave out the label."
            )

    def _stated(self, entry: MappingEntry) -> list[str] | None:
        if entry.column:
            given = [entry.column] if isinstance(entry.column, str) else entry.column
            return [self._known(entry, column) for column in given]
        if entry.table:
            table = self._variables.find(entry.table, "table")
            owners = list(dict.fromkeys(name for name, part in self._parts if part.table == table))
            if len(owners) != 1 and entry.name not in owners:
                raise entry.error(f"{len(owners)} columns use the table {entry.table!r}. Give its `column`.")
            return owners if len(owners) == 1 else [entry.name]
        if isinstance(entry.rows, tuple):
            return self._at_rows(entry, *entry.rows)
        return [entry.name] if entry.name in self._inputs else None

    def _known(self, entry: MappingEntry, column: str) -> str:
        if column not in self._inputs:
            raise entry.error(f"the model has no column {column!r}.{nearest(column, self._inputs)}")
        return column

    def _at_rows(self, entry: MappingEntry, start: int, stop: int) -> list[str]:
        given = entry.kernel or self._mapping.kernel
        kernels = (
            [self._variables.find(given, "kernel")]
            if given
            else (p.kernel for _, p in self._parts if p.kernel)
        )
        kernel = next(iter(kernels), None)
        spans = [(part.rows, name) for name, part in self._parts if part.rows and part.kernel == kernel]
        inside = sorted((rows, name) for rows, name in spans if start <= rows[0] and rows[1] <= stop)
        if sum(rows[1] - rows[0] for rows, _ in inside) != stop - start:
            raise entry.error(f"rows {[start, stop]} are not the rows of whole columns of the model.")
        return list(dict.fromkeys(name for _, name in inside))


def _check_distinct(located: Sequence[tuple[MappingEntry, list[str]]], network: Network) -> None:
    owners: dict[str, MappingEntry] = {}
    for entry, columns in located:
        for column in columns:
            if column in owners:
                raise UsageError(
                    f"Features {owners[column].name!r} and {entry.name!r} overlap: both take {column}."
                )
            owners[column] = entry
    names = {name for name in network.inputs if name not in owners}
    for entry, _ in located:
        if entry.name in names:
            raise entry.error("two of the model's columns would have this name.")
        names.add(entry.name)


class _Rewriter:
    """Copies a network, with other nodes in place of the columns and lookups that the entries are about."""

    def __init__(self, network: Network, features: Sequence[Feature], variables: Variables) -> None:
        self._network, self._features = network, {feature.name: feature for feature in features}
        self._encoder = Encoder(variables)
        self._builder = self._encoder.builder
        self._moved: dict[int, int] = {}
        self._replaced: dict[int, ops.Op] = {}

    def rewrite(self, located: Sequence[tuple[MappingEntry, list[str]]]) -> Network:
        network = self._network
        for key, value in network.constants.items():
            self._builder.constant_weights(key, value)
        entries = {
            network.inputs[column]: (entry, columns) for entry, columns in located for column in columns
        }
        for i, node in enumerate(network.nodes):
            if i in entries and i not in self._moved:
                self._amend(*entries[i])
            if i not in self._moved:
                inputs = tuple(self._moved[source] for source in node.inputs)
                op = self._replaced.get(i, node.op)
                self._moved[i] = self._builder.append(replace(node, op=op, inputs=inputs))
        outputs = tuple(replace(output, node=self._moved[output.node]) for output in network.outputs)
        return replace(network, nodes=tuple(self._builder.nodes), outputs=outputs)

    def _amend(self, entry: MappingEntry, columns: Sequence[str]) -> None:
        i = self._network.inputs[columns[0]]
        node = self._network.nodes[i]
        encodings = {
            p.node: p.categories for p in self._features[columns[0]].parts if p.node and p.categories
        }
        assert isinstance(node.op, ops.Input)
        if len(columns) > 1 or (entry.is_categorical and not encodings):
            self._group(entry, columns)
        elif entry.is_categorical and (entry.mean is not None or entry.drop_first is True):
            raise entry.error("the model encodes it itself, so it has no dummies to scale or to drop.")
        elif entry.mean is not None:
            self._moved[i] = self._encoder.number(entry, node.shape or ())
        else:
            if entry.name != node.op.name:
                self._replaced[i] = replace(node.op, name=entry.name, matrix=None)
            if entry.is_categorical:
                self._categorize(entry, i, encodings)

    def _categorize(self, entry: MappingEntry, column: int, encodings: Mapping[int, int]) -> None:
        """Applies an entry's categories to a column.

        Where the model makes the ids itself, the entry only labels them.
        """
        fitting = [i for i, size in encodings.items() if entry.categories in (None, size)] or list(encodings)
        categories, source = encodings[fitting[0]], self._network.ids_source(fitting[0])
        node = self._network.nodes[source]
        maker = id_maker(entry, categories)
        if maker and source == column and not entry.takes_ids:
            self._moved[column] = self._encoder.ids(entry, categories, node.shape or ())
        elif maker and isinstance(node.op, ops.Opaque) and node.op.name == MISSING_VOCABULARY:
            self._replaced[source] = (
                id_maker(entry, categories, self._network.nodes[node.inputs[0]].dtype) or maker
            )

    def _group(self, entry: MappingEntry, columns: Sequence[str]) -> None:
        inputs = [self._network.inputs[column] for column in columns]
        for column, i in zip(columns, inputs, strict=True):
            node = self._network.nodes[i]
            if node.shape not in ((), (1,)) or any(part.categories for part in self._features[column].parts):
                raise entry.error(
                    f"only single numbers can be grouped or given categories, and {column} is none."
                )
        if entry.is_categorical:
            whole = self._encoder.dummies(entry, len(inputs))
        else:
            whole = self._encoder.number(entry, (len(inputs),))
        for place, i in enumerate(inputs):
            index = slice(place, place + 1) if self._network.nodes[i].shape else place
            self._moved[i] = self._builder.add(ops.Index((index,)), whole)
