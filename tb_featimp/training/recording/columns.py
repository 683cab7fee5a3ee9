"""Works out a recording's features: which columns each one has, and how those are distributed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import msgspec
import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import UsageError
from tb_featimp.importers.onnx.inputs import Declared, cells_by_feature, declared_inputs
from tb_featimp.importers.onnx.recorded import RecordedColumns, RecordedInput, Recording
from tb_featimp.network.graph import Network
from tb_featimp.network.layout import derive_features
from tb_featimp.network.ops.base import NUMPY_TYPES
from tb_featimp.phrases import listed
from tb_featimp.training.recording.distributions import summarise
from tb_featimp.training.recording.rows import InputRows


def describe_columns(recording: Recording, batch: InputRows, names: Sequence[str] | None) -> Recording:
    """Returns the recording with the names of its inputs and their columns."""
    found = declared_inputs(recording.model.graph, recording.header.weights)
    inputs = [replace(one, name=part.name) for one, part in zip(found, batch.parts, strict=True)]
    columns = [part.columns for part in batch.parts]
    inputs = [
        replace(one, axis=0) if own and len(own) != one.width else one
        for one, own in zip(inputs, columns, strict=True)
    ]
    if names is not None:
        inputs, columns = _named(inputs, [str(name) for name in names])
    features = Counter(
        name for one, own in zip(inputs, columns, strict=True) for name in cells_by_feature(one, own)
    )
    if repeated := [name for name, count in features.items() if count > 1]:
        raise UsageError(f"Columns of different inputs cannot share a name, as with {listed(repeated)}.")
    recorded = [RecordedInput(one.name, one.axis, own) for one, own in zip(inputs, columns, strict=True)]
    return replace(recording, columns=RecordedColumns(recorded))


def _named(inputs: list[Declared], names: list[str]) -> tuple[list[Declared], list[list[str] | None]]:
    """Deals the names out to the columns. Their number may show that a series has its variables first."""
    for layout in (inputs, *([replace(one, axis=axis) for one in inputs] for axis in (-1, 0))):
        if sum(one.width for one in layout) == len(names):
            waiting = iter(names)
            return layout, [list(islice(waiting, one.width)) for one in layout]
    if len(names) == len(inputs):
        return inputs, [[name] * one.width for name, one in zip(names, inputs, strict=True)]
    widths = listed([f"{one.width:,} in {one.name}" for one in inputs], str)
    total = sum(one.width for one in inputs)
    raise UsageError(f"The model has {total:,} columns ({widths}), but {len(names):,} names were given.")


def feeds(recording: Recording, network: Network, batch: InputRows) -> dict[int, Array]:
    """Returns the rows as the values of the network's `Input` nodes."""
    found: dict[int, Array] = {}
    for name, values in _by_feature(recording, batch):
        node = network.nodes[i := network.inputs[name]]
        found[i] = values.astype(NUMPY_TYPES[node.dtype]).reshape(len(batch), *node.sizes())
    return found


def _by_feature(recording: Recording, batch: InputRows) -> Iterator[tuple[str, Array]]:
    declared = declared_inputs(recording.model.graph, recording.header.weights)
    for one, own, part in zip(declared, recording.columns.inputs, batch.parts, strict=True):
        for name, cells in cells_by_feature(replace(one, name=own.name, axis=own.axis), own.columns).items():
            yield name, part.values.reshape(len(batch), -1)[:, np.array(cells)]


def with_rows(recording: Recording, network: Network, rows: dict[int, Array]) -> Recording:
    """Returns the recording with the distributions of some values of the network's inputs."""
    features = derive_features(network, recording.shapes)[0]
    ids = {f.name for f in features if any(part.kind in ("embedding", "one_hot") for part in f.parts)}
    distributions = summarise(
        {name: rows[i] for name, i in network.inputs.items() if network.consumers[i]}, ids
    )
    return replace(recording, columns=msgspec.structs.replace(recording.columns, distributions=distributions))
