"""Finds the ONNX graph of a checkpoint, and ties its weights to the checkpoint's variables."""

import math
from collections.abc import Iterator, Mapping
from itertools import filterfalse
from typing import Any

import msgspec

from tb_featimp import limits
from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.onnx import messages, recordings
from tb_featimp.checkpoints.onnx.keys import match_keys
from tb_featimp.checkpoints.onnx.neighbours import is_recording
from tb_featimp.checkpoints.pytorch.contents import Contents
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.coverage import best_trace, until_complete
from tb_featimp.importers.onnx.translation import translate
from tb_featimp.importers.onnx.values import OnnxWeight
from tb_featimp.importers.trace import Fact, Sources, Trace
from tb_featimp.phrases import listed

_CONSTANT = Fact("other", explanation="A single number that the graph computes with.")
_STATISTICS = {
    3: Fact("other", explanation="Batch normalization's running mean of its input."),
    4: Fact("other", explanation="Batch normalization's running variance of its input."),
}


def trace_onnx(sources: Sources) -> Trace | None:
    if record := sources.reader.record("onnx_model"):
        model = messages.parse(messages.Model, record, "The ONNX file")
        if recordings.header_of(model, "The ONNX file"):
            return None
        weights = {
            key: OnnxWeight(key, info.dtype, info.shape) for key, info in sources.reader.tensors.items()
        }
        facts = _facts(model, weights)
        try:
            return Trace(translate(model, weights, sources.shapes), "From the ONNX graph.", facts=facts)
        except UnreadableError as error:
            return Trace(
                None, "", (f"The ONNX graph could not be used: {str(error).rstrip('.')}.",), facts=facts
            )
    return best_trace(until_complete(_of_neighbours(sources), sources), sources)


def _facts(model: Any, weights: Mapping[str, OnnxWeight]) -> dict[str, Fact]:
    facts = {key: _CONSTANT for key, weight in weights.items() if not weight.shape}
    for node in model.graph.node:
        if node.op_type == "BatchNormalization":
            facts |= {name: _STATISTICS[i] for i, name in enumerate(node.input) if i in _STATISTICS}
    return {key: fact for key, fact in facts.items() if key in weights}


def _of_neighbours(sources: Sources) -> Iterator[Trace]:
    for export in filterfalse(is_recording, sources.reader.graphs):
        try:
            yield _of_export(export, sources)
        except UnreadableError as error:
            yield Trace(None, "", (f"{export.path} is not used as its graph: {str(error).rstrip('.')}.",))


def _of_export(export: Checkpoint, sources: Sources) -> Trace:
    with open_checkpoint(export) as reader:
        model = messages.parse(messages.Model, reader.record("onnx_model") or b"", export.path)
        weights = _tied(model, reader, sources)
        for tensor in model.graph.initializer:
            if tensor.name in reader.tensors and tensor.name not in weights:
                if reader.tensors[tensor.name].size > limits.MAX_CONSTANT_VALUES:
                    raise UnreadableError(f"the checkpoint lacks {tensor.name}")
                tensor.raw_data = reader.read(tensor.name).tobytes()
    source = f"From the graph in {export.path}, whose weights have this checkpoint's names and shapes."
    return Trace(translate(model, weights, sources.shapes), source)


def _tied(model: Any, export: Reader, sources: Sources) -> dict[str, OnnxWeight]:
    """Returns the variable for each of the export's weights. All of the checkpoint's must be among them."""
    own = state_dict_shapes(sources)
    keys = match_keys({name: info.shape for name, info in export.tensors.items()}, own)
    weights = {name: OnnxWeight(key, export.tensors[name].dtype, own[key]) for name, key in keys.items()}
    spare = {key: shape for key, shape in own.items() if key not in keys.values()}
    for node in model.graph.node:
        name = node.input[1] if node.op_type == "MatMul" and len(node.input) == 2 else ""
        if name in export.tensors and name not in weights and (key := _transposed(node, export, spare)):
            weights[name] = OnnxWeight(
                key, export.tensors[name].dtype, spare.pop(key)[::-1], is_transposed=True
            )
    # The exporter has folded such a weight into others, or it is another model.
    if lacking := [key for key, shape in spare.items() if math.prod(shape) > 1 or key.endswith("bias")]:
        raise UnreadableError(f"it has no weight for {listed(lacking)}")
    if len(weights) < sum(len(info.shape) > 1 for info in export.tensors.values()) / 2:
        raise UnreadableError("the checkpoint lacks most of its weights")
    return weights


def _transposed(node: Any, export: Reader, spare: Mapping[str, tuple[int, ...]]) -> str | None:
    """Finds the kernel that an exporter has stored transposed, under a name of its own making."""
    shape = export.tensors[node.input[1]].shape
    alike = [key for key, own in spare.items() if len(own) == 2 and own[::-1] == shape]
    module = messages.text(node.name).rpartition("/")[0].rpartition("/")[2]  # As in "/block/fc/MatMul".
    named = [key for key in alike if f".{key}".endswith(f".{module}.weight")]
    # A square kernel fits either way round, so only the node's name can vouch for it.
    found = named or (alike if shape[0] != shape[-1] else [])
    return found[0] if len(found) == 1 else None


def state_dict_shapes(sources: Sources) -> dict[str, tuple[int, ...]]:
    """Returns the shapes of a PyTorch model's own floating-point weights and buffers, each once."""
    record = sources.reader.record("torch_contents")
    contents = msgspec.json.decode(record, type=Contents) if record else Contents([], is_ordered=False)
    tensors = sources.reader.tensors
    return {key: tensors[key].shape for key in contents.model if "float" in tensors[key].dtype}
