"""Puts a recording together from an exporter's graph, and writes it."""

import math
import os
from collections.abc import Mapping

import msgspec
from fsspec.core import url_to_fs

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.onnx import messages, recordings
from tb_featimp.errors import UsageError
from tb_featimp.importers.onnx.recorded import COLUMNS_KEY, RecordedColumns, Recording
from tb_featimp.importers.onnx.remainder import reads
from tb_featimp.training.recording.live import ExportError, LiveWeight
from tb_featimp.training.recording.rows import InputRows

MOST_STORED_VALUES = 1 << 23
"""32 MB. Beyond that, a second copy of the weights costs more than it is worth until the first checkpoint."""


def assemble(
    serialized: bytes, batch: InputRows, outputs: Mapping[str, Array], weights: Mapping[str, LiveWeight]
) -> Recording:
    """Returns a recording whose graph takes the rows and then the weights, and holds every other constant."""
    model = messages.parse(messages.Model, serialized, "The exported graph")
    graph = model.graph
    for node in messages.with_nested(graph.node):
        node.ClearField("name")
    rows = [info for info in graph.input if info.name not in weights]
    if len(rows) != len(batch.parts) or len(graph.output) != len(outputs):
        raise ExportError("the graph does not have the model's inputs and outputs; leave out unused inputs")
    nodes = [messages.make_node("Constant", [], [tensor.name]) for tensor in graph.initializer]
    for node, tensor in zip(nodes, graph.initializer, strict=True):
        node.attribute.add(name="value", type=4, t=tensor)
    ends = zip(graph.output, outputs, strict=True)
    nodes += [
        *graph.node,
        *(messages.make_node("Identity", [info.name], [f"{name}:0"]) for info, name in ends),
    ]
    read = {name for node in nodes for name in reads(node)}
    used = {key: weight for key, weight in weights.items() if key in read}
    inputs = [
        messages.value_info(
            info.name, messages.TYPES[info.type.tensor_type.elem_type], (None, *part.values.shape[1:])
        )
        for info, part in zip(rows, batch.parts, strict=True)
    ]
    assembled = type(graph)(
        name="recording",
        node=nodes,
        input=[*inputs, *(messages.value_info(key, w.dtype, w.shape) for key, w in used.items())],
        output=[
            messages.value_info(
                f"{name}:0", messages.TYPES[info.type.tensor_type.elem_type], (None, *values.shape[1:])
            )
            for info, (name, values) in zip(graph.output, outputs.items(), strict=True)
        ],
        initializer=[messages.tensor_of(w.read(), key) for key, w in used.items() if "float" not in w.dtype],
    )
    listed = {key: recordings.RecordedWeight(w.shape, w.dtype, w.aliases) for key, w in weights.items()}
    model = messages.Model(ir_version=model.ir_version, opset_import=model.opset_import, graph=assembled)
    return Recording(
        "The recording", model, recordings.Header(recordings.VERSION, listed), RecordedColumns([])
    )


def write(log_dir: str, recording: Recording, weights: Mapping[str, LiveWeight] | None) -> str:
    """Writes the file whole or not at all, and returns its path."""
    model, header = recording.model, recording.header
    floats = {key: weight for key, weight in (weights or {}).items() if "float" in weight.dtype}
    if sum(math.prod(weight.shape) for weight in floats.values()) > MOST_STORED_VALUES:
        header, floats = msgspec.structs.replace(header, is_too_large=True), {}
    model.graph.initializer.extend(messages.tensor_of(weight.read(), key) for key, weight in floats.items())
    model.metadata_props.add(key=recordings.HEADER_KEY, value=msgspec.json.encode(header))
    model.metadata_props.add(key=COLUMNS_KEY, value=msgspec.json.encode(recording.columns))
    (files, folder), name = url_to_fs(log_dir), recordings.file_name(header)
    unfinished = f"{folder}/.{name}.{os.getpid()}"
    try:
        files.makedirs(folder, exist_ok=True)
        files.pipe_file(unfinished, model.SerializeToString())
        files.mv(unfinished, f"{folder}/{name}")
    except OSError as error:
        raise UsageError(f"The recording cannot be written to {log_dir}: {error}") from error
    return f"{log_dir.rstrip('/')}/{name}"
