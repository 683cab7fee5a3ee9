"""Applies a mapping to a model whose files record no network; with `layers`, it makes one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tb_featimp.errors import UsageError
from tb_featimp.importers.advice import STARTER_HINT
from tb_featimp.importers.mapping.chain import build_network
from tb_featimp.importers.mapping.encoding import Variables, labels_of, short_key, with_labels
from tb_featimp.importers.mapping.schema import UNKNOWN, FeatureMapping, MappingEntry
from tb_featimp.network.description import Description, Feature, Part
from tb_featimp.network.layout import derive_features
from tb_featimp.results.report import PartKind

SOURCE = "From the mapping file."


def describe_untraced(mapping: FeatureMapping, description: Description) -> Description:
    variables = Variables(description.variables)
    if mapping.layers:
        network, unused = build_network(mapping.layers, place_all(mapping, variables, description), variables)
        features = with_labels(derive_features(network, variables.shapes)[0], mapping.features)
        note = f"Results may be wrong, since the mapping file's layers leave out {', '.join(unused)}."
        return Description(description.variables, features, network, SOURCE, (note,) if unused else ())
    placed = list(_placed(mapping, variables, _first_kernel(mapping, variables, description)))
    _check_rows(placed, variables, must_fill=False)
    notes = [note for note in description.notes if STARTER_HINT not in note]
    notes.append(
        "Add the `layers` to the mapping file to estimate importance through the network, or to run it."
    )
    features = _features(placed, description.features)
    return replace(description, features=features, network=None, source=SOURCE, notes=tuple(notes))


def place_all(
    mapping: FeatureMapping, variables: Variables, description: Description
) -> list[tuple[MappingEntry, Part]]:
    """Returns each entry with its part. Raises `UsageError` unless they take every row of their kernel."""
    placed = list(_placed(mapping, variables, _first_kernel(mapping, variables, description)))
    _check_rows(placed, variables, must_fill=True)
    return placed


def _features(placed: Sequence[tuple[MappingEntry, Part]], found: Sequence[Feature]) -> tuple[Feature, ...]:
    """Returns the mapping's features, then those found without it that it says nothing about."""
    parts: dict[str, list[Part]] = defaultdict(list)
    tables = {part.table for _, part in placed}
    rows = {(part.kernel, row) for _, part in placed if part.rows for row in range(*part.rows)}
    for entry, part in placed:
        parts[entry.name].append(part)
    for feature in found:
        for part in feature.parts:
            if not ((part.kernel, part.rows[0]) in rows if part.rows else part.table in tables):
                parts[feature.name].append(part)
    return tuple(Feature(name, tuple(owned)) for name, owned in parts.items())


def _first_kernel(mapping: FeatureMapping, variables: Variables, description: Description) -> str | None:
    if given := next((layer.kernel for layer in mapping.layers if layer.kernel), mapping.kernel):
        return variables.find(given, "kernel", rank=2)
    return next((part.kernel for feature in description.features for part in feature.parts), None)


def _placed(
    mapping: FeatureMapping, variables: Variables, first: str | None
) -> Iterator[tuple[MappingEntry, Part]]:
    """Yields each entry with its part. An entry with no rows takes those after the entry before it."""
    next_row: dict[str, int] = defaultdict(int)
    for entry in mapping.features:
        table = entry.table and variables.find(entry.table, "table", rank=2)
        kind = _kind(entry)
        kernel = variables.find(entry.kernel, "kernel", rank=2) if entry.kernel else first
        is_linear = table and kind != "embedding"
        if table and (is_linear or entry.rows == UNKNOWN or (kernel is None and entry.rows is None)):
            kernel, rows = None, None
        elif kernel is None or entry.rows == UNKNOWN:
            raise entry.error(
                "nothing says where it enters. Give its `rows`, and the first `kernel` at the top."
            )
        else:
            width = variables.shapes[table][1] if table else entry.width
            start = next_row[kernel]
            rows = entry.rows if isinstance(entry.rows, tuple) else (start, start + (width or 1))
            if table and rows[1] - rows[0] != width:
                raise entry.error(
                    f"its table is {width} wide, but rows {list(rows)} are {rows[1] - rows[0]}."
                )
            next_row[kernel] = rows[1]
        categories = variables.shapes[table][0] if table else rows[1] - rows[0] if rows else 0
        axis = variables.all[kernel].axis if kernel else 0
        if kind == "numeric":
            yield entry, Part(kind, kernel, rows, table, axis=axis)
        else:
            categories += (is_coded := entry.drop_first is True)
            labels = labels_of(entry, categories)
            yield entry, Part(kind, kernel, rows, table, categories, labels, axis=axis, is_coded=is_coded)


def _kind(entry: MappingEntry) -> PartKind:
    if entry.kind:
        return entry.kind
    if entry.table:
        return "embedding"
    return "bucketized" if entry.edges is not None else "one_hot" if entry.is_categorical else "numeric"


def _check_rows(placed: Sequence[tuple[MappingEntry, Part]], variables: Variables, must_fill: bool) -> None:
    spans = defaultdict(list)
    for entry, part in placed:
        if part.kernel and part.rows:
            spans[part.kernel].append((part.rows, entry))
    for kernel, owned in spans.items():
        owned.sort(key=lambda span: span[0])
        for (before, first), (after, second) in pairwise(owned):
            if after[0] < before[1]:
                raise UsageError(
                    f"Features {first.name!r} and {second.name!r} overlap: rows {list(before)} and "
                    f"{list(after)}. The second number is the row after the last."
                )
        height, covered = (
            variables.shapes[kernel][variables.all[kernel].axis],
            sum(stop - start for (start, stop), _ in owned),
        )
        # Rows that follow from the order alone are trusted only if they add up.
        if (must_fill or any(entry.rows is None for _, entry in owned)) and covered != height:
            raise UsageError(
                f"The features take {covered:,} rows, but {short_key(kernel)} has {height:,}. "
                "List every input once, and leave out the label."
            )
        if (last := owned[-1])[0][1] > height:
            raise last[1].error(f"rows {list(last[0])} lie beyond the {height:,} of {short_key(kernel)}.")
