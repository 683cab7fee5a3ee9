"""Matches label encoders to the inputs that a model looks up in tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tb_featimp.data.evidence.lookups import UsageFinder
from tb_featimp.data.preparation.candidates import column_of, encoder_for
from tb_featimp.data.preparation.expected import Expected
from tb_featimp.importers.preprocessors.columns import Column, Preparation, Step
from tb_featimp.importers.preprocessors.contents import Saved, words_in
from tb_featimp.importers.preprocessors.encoders import label_encoded
from tb_featimp.importers.preprocessors.splice import Placement
from tb_featimp.network import ops
from tb_featimp.network.description import Part

_ROWS_LISTED = 1 << 20  # Bounds the memory that listing a huge table's used rows takes.


class _Encoder(NamedTuple):
    file: Saved
    column: Column
    """Its source is a position where nothing names the column."""

    @property
    def size(self) -> int:
        return len(self.column.categories.words) if self.column.categories else 0


def ids_placements(
    expected: Expected, parts: Mapping[int, Part], saved: Sequence[Saved]
) -> Iterator[tuple[Placement, Saved]]:
    """Yields the encoders that fit a table and belong to it by name, or by a size that nothing else has."""
    network, encoders = expected.description.network, list(_encoders(saved)) if parts else []
    assert network
    fitting = {
        node: [e for e in encoders if (part.categories or 0) - e.size in (0, 1)]
        for node, part in parts.items()
    }
    # An encoder with as many values as the model has classes may well be the label's.
    classes = {max(network.nodes[output.node].width, 2) for output in network.outputs}
    takers = Counter(id(encoder) for own in fitting.values() for encoder in own)
    for node, own in fitting.items():
        op = network.nodes[node].op
        assert isinstance(op, ops.Input)
        if not own or network.nodes[node].width != 1 or not network.nodes[node].is_fixed:
            continue
        called = encoder_for(op.name, [e.file for e in own])
        named = [e for e in own if e.file is called or e.column.source == op.name]
        if not named and (len(own) > 1 or takers[id(own[0])] > 1 or own[0].size in classes):
            continue
        encoder = (named or own)[0]
        if (first := _first_row(expected, parts[node], encoder.size)) is not None:
            is_unnamed = bool(op.matrix) or "input" in words_in(op.name)
            source = (
                encoder.column.source if is_unnamed and isinstance(encoder.column.source, str) else op.name
            )
            column = replace(encoder.column, source=source, name=source)
            column = column.then(Step(ops.Affine(1, first))) if first else column
            yield Placement(Preparation((source,), (column,)), (node,)), encoder.file


def _encoders(saved: Sequence[Saved]) -> Iterator[_Encoder]:
    for file in saved:
        if file.classes:
            yield _Encoder(file, label_encoded(column_of(file) or 0, file.classes))
        elif file.preparation and file.preparation.keeps_columns:
            yield from (
                _Encoder(file, c) for c in file.preparation.columns if c.categories and not c.is_scaled
            )


def _first_row(expected: Expected, part: Part, count: int) -> int | None:
    """Returns the row of code 0. A table with one row to spare has it first or last, as training shows."""
    if part.categories == count:
        return 0
    block = part.category_block
    usage = block and UsageFinder(expected.description, [expected.reader]).usage(block, _ROWS_LISTED)
    if not usage:
        return None
    is_first_used, is_last_used = usage.frequency_of(np.array([0, count])) > 0
    return None if is_first_used == is_last_used else int(is_last_used)
