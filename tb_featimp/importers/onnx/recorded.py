"""Traces a recording: its graph, with the names and distributions of its columns."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from tb_featimp.checkpoints.damage import damaged
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.onnx import messages, recordings
from tb_featimp.checkpoints.onnx.neighbours import is_recording
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.files.pickles import read_next
from tb_featimp.importers.onnx.inputs import declared_inputs
from tb_featimp.importers.onnx.translation import translate
from tb_featimp.importers.onnx.values import OnnxWeight
from tb_featimp.importers.preprocessors.columns import Preparation
from tb_featimp.importers.preprocessors.scikit import preparation_of
from tb_featimp.importers.preprocessors.splice import Placement, with_preprocessing
from tb_featimp.importers.trace import Sources, Trace
from tb_featimp.network import ops
from tb_featimp.network.description import Description, Variable
from tb_featimp.network.graph import Network
from tb_featimp.network.layout import derive_features
from tb_featimp.phrases import RECORD_ADVICE

COLUMNS_KEY = "tb_featimp.columns"
_OWN_WEIGHTS = "No checkpoint here fits this recording, so these are the weights as they were when recorded."
_MOST_INTEGERS = 1 << 22  # Of a buffer that is copied into the graph.


class RecordedInput(msgspec.Struct, frozen=True):
    name: str
    axis: int
    """The axis of a row along which its columns lie."""
    columns: list[str] | None
    """The feature that each column belongs to, where the columns have names."""


class Preprocessor(msgspec.Struct, frozen=True):
    pickled: bytes
    """It is only ever parsed as data."""
    columns: list[str] | None
    """The names of the raw columns, which one that was fitted on an array lacks."""

    def preparation(self) -> Preparation:
        found = preparation_of(read_next(io.BytesIO(self.pickled), "The recorded preprocessor"))
        names: dict[Any, Any] = dict(enumerate(self.columns or ()))
        columns = (
            replace(column, source=names.get(column.source, column.source)) for column in found.columns
        )
        return Preparation(tuple(names.get(source, source) for source in found.sources), tuple(columns))


class RecordedColumns(msgspec.Struct, frozen=True, omit_defaults=True):
    inputs: list[RecordedInput]
    distributions: dict[str, tuple[ops.Marginal, ...]] = {}
    """By feature, one for each of its values in a row."""
    preprocessor: Preprocessor | None = None
    """With one, the features are the raw columns that it takes."""


@dataclass(frozen=True)
class Recording:
    path: str
    model: Any
    header: recordings.Header
    columns: RecordedColumns

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {key: weight.shape for key, weight in self.header.weights.items()}

    @classmethod
    def of(cls, reader: Reader, path: str) -> "Recording | None":
        record = reader.record("onnx_model")
        model = messages.parse(messages.Model, record or b"", path)
        header = recordings.header_of(model, path)
        columns = recordings.entry_of(model, COLUMNS_KEY, RecordedColumns, path)
        return cls(path, model, header, columns) if header and columns else None


def trace_recording(sources: Sources) -> Trace | None:
    """Returns the trace of the recording that the checkpoint is, or that lies beside or above it."""
    reader = sources.reader
    if recording := Recording.of(reader, "The recording"):
        keys = {name: name for name in recording.header.weights if name in reader.tensors}
        return replace(_trace(recording, keys, sources, "the recording"), notes=(_OWN_WEIGHTS,))
    for checkpoint in filter(is_recording, reader.graphs):
        with open_checkpoint(checkpoint) as recorded:
            recording = Recording.of(recorded, checkpoint.path)
        if recording:
            try:
                keys = recordings.fitted_keys(
                    recording.header, sources.shapes, list(reader.structural_keys())
                )
            except UnreadableError as error:
                return Trace(None, "", (f"{checkpoint.path} does not fit: {error}. {RECORD_ADVICE}",))
            _take_integers(recording, keys, reader)
            return _trace(recording, keys, sources, checkpoint.path)
    return None


def _trace(recording: Recording, keys: Mapping[str, str], sources: Sources, title: str) -> Trace:
    network = network_of(recording, keys, sources.shapes)
    return Trace(network, f"From {title}.", has_preprocessing=bool(recording.columns.preprocessor))


def _take_integers(recording: Recording, keys: Mapping[str, str], reader: Reader) -> None:
    """Makes the checkpoint's buffers of integers constants of the graph, since they steer the layout."""
    for tensor in recording.model.graph.initializer:
        info = reader.tensors[keys[tensor.name]] if tensor.name in keys else None
        if info and "float" not in info.dtype and info.numeric and info.size <= _MOST_INTEGERS:
            tensor.CopyFrom(messages.tensor_of(reader.read(keys[tensor.name]), tensor.name))


def network_of(
    recording: Recording, keys: Mapping[str, str], shapes: Mapping[str, tuple[int, ...]]
) -> Network:
    """Returns the recorded network, over the weights that a checkpoint of these shapes has under `keys`."""
    model, columns = recording.model, recording.columns
    weights = {
        name: OnnxWeight(keys[name], weight.dtype, shapes[keys[name]])
        for name, weight in recording.header.weights.items()
        if name in keys and "float" in weight.dtype and weight.dtype in messages.TYPE_NUMBERS
    }
    declared, inputs = declared_inputs(model.graph, recording.header.weights), []
    if len(declared) != len(columns.inputs) or any(own.axis not in (0, -1) for own in columns.inputs):
        raise damaged(recording.path, "its columns are not those of its graph")
    for one, own in zip(declared, columns.inputs, strict=True):
        inputs.append((replace(one, name=own.name, axis=own.axis), own.columns))
        if own.columns is not None and len(own.columns) != inputs[-1][0].width:
            raise damaged(recording.path, f"it names the wrong number of columns for {own.name}")
    network = translate(model, weights, shapes, inputs)
    if columns.preprocessor:
        preparation, nodes = columns.preprocessor.preparation(), tuple(network.inputs.values())
        if len(preparation.columns) != len(nodes):
            raise UnreadableError(
                f"its preprocessor makes {len(preparation.columns):,} columns for {len(nodes):,}"
            )
        spliced = with_preprocessing(bare_description(network, shapes), [Placement(preparation, nodes)])
        network = spliced.network or network
    return with_distributions(network, columns.distributions)


def bare_description(network: Network, shapes: Mapping[str, tuple[int, ...]]) -> Description:
    """Returns a description that holds the features, and of the variables only their shapes."""
    variables = {key: Variable(shape, "float32", "weight", "") for key, shape in shapes.items()}
    return Description(variables, derive_features(network, shapes)[0], network, "")


def with_distributions(network: Network, distributions: Mapping[str, tuple[ops.Marginal, ...]]) -> Network:
    nodes = list(network.nodes)
    for i, node in enumerate(nodes):
        if isinstance(node.op, ops.Input) and len(own := distributions.get(node.op.name, ())) == node.width:
            if not all(each.fits(node.dtype) for each in own):
                raise UnreadableError(f"the recorded distribution of {node.op.name} is damaged")
            nodes[i] = replace(node, op=replace(node.op, recorded=own))
    return replace(network, nodes=tuple(nodes))


def preferred(recorded: Trace, other: Trace) -> Trace:
    """Returns the recording's trace or, with its columns, another that is complete.

    A framework's own record knows more, such as the edges of buckets, and needs no ONNX Runtime.
    """
    ours, theirs = recorded.network, other.network
    if ours is None:
        return replace(other, notes=(*recorded.notes, *other.notes))
    if theirs is None or theirs.opaque or other.cannot_run or recorded.has_preprocessing:
        return recorded
    by_name = ours.inputs.keys() == theirs.inputs.keys()
    matrices = {getattr(theirs.nodes[i].op, "matrix", None) for i in theirs.inputs.values()}
    is_one_matrix = len(matrices) == 1 and None not in matrices and len(ours.inputs) == len(theirs.inputs)
    is_plain = all(ours.nodes[j].op == ops.Concat() for i in ours.inputs.values() for j in ours.consumers[i])
    if not (by_name or (is_one_matrix and is_plain)):
        return recorded
    nodes = list(theirs.nodes)
    for name, i in zip(theirs.inputs if by_name else ours.inputs, theirs.inputs.values(), strict=True):
        own, op = ours.nodes[ours.inputs[name]], nodes[i].op
        if (own.width, own.dtype) != (nodes[i].width, nodes[i].dtype) or not nodes[i].is_fixed:
            return recorded
        assert isinstance(op, ops.Input)
        assert isinstance(own.op, ops.Input)
        nodes[i] = replace(nodes[i], op=replace(own.op, default=op.default))
    source = f"{other.source} Columns f{recorded.source[1:]}"
    return replace(other, network=replace(theirs, nodes=tuple(nodes)), source=source)
