"""Which column of a table is which input of a model."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise

from tb_featimp.data.tables import Table
from tb_featimp.data.tables.cells import CellError, length_of
from tb_featimp.errors import UsageError
from tb_featimp.importers.blocks import blocks_of, split_blocks
from tb_featimp.network.description import Description
from tb_featimp.network.graph import Network
from tb_featimp.network.ops import Input
from tb_featimp.phrases import listed


@dataclass(frozen=True)
class ColumnMatch:
    """A column of the table, and the inputs that it fills: one, or every column of a matrix."""

    column: str
    nodes: tuple[int, ...]


def label_columns(table: Table, label: str | None, inputs: Iterable[str] = ()) -> tuple[str, ...]:
    """Finds the label's columns. `label` names one column or, with commas, one for each output."""
    if label is None:
        return table.labels
    names = [label] if table.find(label) else [name.strip() for name in label.split(",")]
    found = {name: table.find(name) for name in names}
    if missing := [name for name, column in found.items() if column is None]:
        taken = [column for name in inputs if (column := table.find(name))]
        raise UsageError(
            f"{table.lacks(missing, 'to take the label from', taken)} {_label_hint(table, taken)}"
        )
    return tuple(column for column in found.values() if column)


def _label_hint(table: Table, taken: Collection[str]) -> str:
    spare = [column for column in table.columns if column not in taken]
    remedy = "Name the label with --label (in TensorBoard, --featimp_label)"
    if not spare:
        return "Every column is an input of the model. Add the label to the rows, or leave out --label."
    return f"{remedy}; the model does not take {listed(spare)}." if taken else f"{remedy}."


def name_columns(description: Description, table: Table, label: str | None) -> Description:
    """Gives the columns of an unnamed matrix the names of the table's columns, in order.

    A named input of several numbers that the table has no column for is such a matrix too.
    """
    description = split_blocks(description, _blocks_to_fill(description, table))
    network = description.network
    if network is None or not _matrices(network):
        return description
    names = {
        source.nodes[0]: source.column
        for source in match_columns(network, table, label_columns(table, label, network.inputs))
        if len(source.nodes) == 1 and input_at(network, source.nodes[0]).matrix
    }
    return rename_inputs(description, names)


def _blocks_to_fill(description: Description, table: Table) -> list[str]:
    lacking = {name: width for name, width in blocks_of(description).items() if not table.find(name)}
    in_order = [name for name, width in lacking.items() if len(_numbered_after(table, name)) != width]
    if len(in_order) > 1:
        lack, first = table.lacks(in_order, "for the model's input"), in_order[0]
        raise UsageError(
            f"{lack} Their order cannot say which input each fills. Call them {first}_0, {first}_1 and so "
            f"on, or name them in a mapping file, with `column: {first}[0]`."
        )
    return list(lacking)


def rename_inputs(description: Description, names: Mapping[int, str]) -> Description:
    """Renames some inputs, and their features and crosses with them."""
    network = description.network
    assert network is not None
    nodes = [
        replace(node, op=replace(input_at(network, i), name=names[i])) if i in names else node
        for i, node in enumerate(network.nodes)
    ]
    renamed = {input_at(network, i).name: name for i, name in names.items()}
    features = []
    for feature in description.features:
        sources = tuple(sorted(renamed.get(source, source) for source in feature.sources))
        name = "_X_".join(sources) if sources != feature.sources else renamed.get(feature.name, feature.name)
        features.append(replace(feature, name=name, sources=sources))
    network = replace(network, nodes=tuple(nodes))
    return replace(description.with_aliases(renamed), network=network, features=tuple(features))


def match_columns(network: Network, table: Table, labels: Sequence[str]) -> list[ColumnMatch]:
    """Matches columns to inputs by name; unnamed matrices take those that are left, in order."""
    found = {i: table.find(name) for name, i in network.inputs.items()}
    unnamed = {name: nodes for name, nodes in _matrices(network).items() if not all(found[i] for i in nodes)}
    sources = [
        ColumnMatch(c, (i,)) for i, c in found.items() if c and input_at(network, i).matrix not in unnamed
    ]
    is_lone = not sources and len(unnamed) == 1
    for name in list(unnamed):
        column = table.find(name)
        if (
            column
            and column not in labels
            and _width(table, column) == sum(network.nodes[i].width for i in unnamed[name])
        ):
            sources.append(ColumnMatch(column, unnamed.pop(name)))
        elif not is_lone and len(numbered := _numbered_after(table, name, labels)) == len(unnamed[name]) > 1:
            sources += [ColumnMatch(c, (i,)) for c, i in zip(numbered, unnamed.pop(name), strict=True)]
    taken = {source.column for source in sources}
    if clash := taken.intersection(labels):
        hint = _label_hint(table, taken)
        raise UsageError(
            f"{listed(sorted(clash))} is an input of the model, so it cannot be the label. {hint}"
        )
    missing = [name for name, i in network.inputs.items() if not found[i] and not input_at(network, i).matrix]
    spare = [column for column in table.columns if column not in taken and column not in labels]
    if len(network.inputs) == len(missing) == len(spare) == 1 and table.form == "array":
        return [ColumnMatch(spare[0], tuple(found))]
    if missing:
        lack = table.lacks(missing, "for the model's input", [*taken, *labels])
        raise UsageError(f"{lack} Rename the column, or rename the input in a mapping file.")
    nodes = tuple(chain.from_iterable(unnamed.values()))
    beside_others = next(iter(unnamed)) if sources and len(unnamed) == 1 else None
    return (
        sources + _in_order(network, table, spare, nodes, bool(labels), beside_others) if nodes else sources
    )


def _numbered_after(table: Table, name: str, labels: Collection[str] = ()) -> list[str]:
    """Returns the columns called like `name_0` or `name1`, in the order of their numbers."""
    pattern = re.compile(rf"{re.escape(name)}[ _.\[-]?(\d+)\]?", re.IGNORECASE)
    matches = filter(None, (pattern.fullmatch(column) for column in table.columns if column not in labels))
    return [match[0] for match in sorted(matches, key=lambda match: int(match[1]))]


def _in_order(
    network: Network,
    table: Table,
    spare: Sequence[str],
    nodes: tuple[int, ...],
    has_label: bool,
    name: str | None,
) -> list[ColumnMatch]:
    widths = [_width(table, column) for column in spare]
    ends = list(accumulate(network.nodes[i].width for i in nodes))
    takes = f"The model{f' input {name!r}' if name else ''} takes {ends[-1]:,} unnamed columns in order"
    besides = "the other inputs and the label" if name else "the label"
    if table.form == "records" and len(spare) > 1:
        raise UsageError(f"{takes}, and a tf.Example's have no order. Name them in a mapping file.")
    if sum(widths) != ends[-1]:
        remedy = "Give it exactly those" if has_label else "Name the label, or give it exactly those"
        raise UsageError(
            f"{takes}, but {table.name} has {sum(widths):,}{f' besides {besides}' * has_label}: "
            f"{listed(spare, limit=20)}. {remedy}, or name the model's columns in a mapping file."
        )
    if not set(ends).issuperset(accumulate(widths)):
        raise UsageError(
            f"Give the model's series as one array, or as one list for each variable, in {table.name}."
        )
    cuts = pairwise([0, *(bisect_right(ends, end) for end in accumulate(widths))])
    return [ColumnMatch(column, nodes[start:stop]) for column, (start, stop) in zip(spare, cuts, strict=True)]


def _width(table: Table, column: str) -> int:
    cells = table.first.columns[column]
    try:
        return max(length_of(cells[0]), 1)
    except CellError:
        return 1


def _matrices(network: Network) -> dict[str, tuple[int, ...]]:
    matrices: dict[str, list[int]] = {}
    for i in network.inputs.values():
        if matrix := input_at(network, i).matrix:
            matrices.setdefault(matrix, []).append(i)
    return {name: tuple(nodes) for name, nodes in matrices.items()}


def input_at(network: Network, node: int) -> Input:
    op = network.nodes[node].op
    assert isinstance(op, Input)
    return op
