"""Turns an ONNX graph into a network, node by node."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.onnx.handlers import HANDLERS
from tb_featimp.importers.onnx.inputs import Declared, declared_inputs, make_input
from tb_featimp.importers.onnx.remainder import reads, remainder
from tb_featimp.importers.onnx.values import Batched, Call, Context, OnnxValue, OnnxWeight
from tb_featimp.network.builder import MismatchError, NetworkBuilder
from tb_featimp.network.graph import Link, Network, Output

_KEEP_THE_ORDER = ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")


def translate(
    model: Any,
    weights: Mapping[str, OnnxWeight],
    shapes: Mapping[str, tuple[int, ...]],
    inputs: Sequence[tuple[Declared, Sequence[str] | None]] | None = None,
) -> Network:
    """Returns the network of a ModelProto.

    `weights` says which of the graph's tensors are variables of the checkpoint, whose `shapes` are given.
    `inputs` are the graph's, each with names for its columns, where those are known.
    """
    graph = model.graph
    _check_names(graph)
    constants = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in weights}
    inputs = inputs or [(one, None) for one in declared_inputs(graph, {**constants, **weights})]
    if len(batches := {one.batch for one, _ in inputs}) > 1:
        raise UnreadableError("its inputs do not have the batch as their first axis")
    opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)
    context = Context(NetworkBuilder(shapes), batches.pop(), opset)
    values: dict[str, OnnxValue] = {one.key: make_input(context.builder, one, names) for one, names in inputs}
    values |= weights
    for name, tensor in constants.items():
        if tensor.data_type in messages.TYPES:
            values[name] = context.known(messages.values_of(tensor))
    columns = len(context.builder.nodes)
    for node in graph.node:
        values |= _outputs_of(context, node, values)

    outputs = []
    for name, tensor, link, width in _raw_outputs(graph, batches=context.batches):
        value = values.get(tensor)
        if isinstance(value, Batched):
            outputs.append(Output(name, value.node, link))
        elif value is None:
            outputs.append(Output(name, remainder(context, model, values, weights, tensor, width), link))
    if not outputs:
        raise UnreadableError("none of its outputs gives numbers for each row")
    return _finished(context.builder, outputs, columns)


def _check_names(graph: Any) -> None:
    names = [each.name for each in (*graph.input, *graph.output, *graph.initializer)]
    names += [name for node in graph.node for name in (*reads(node), *node.output, node.op_type, node.domain)]
    if not all(isinstance(name, str) for name in names):
        raise UnreadableError("a name in it is not text")


def _outputs_of(context: Context, node: Any, values: Mapping[str, OnnxValue]) -> dict[str, OnnxValue]:
    """Returns nothing for a node that is left to ONNX Runtime, which also judges whether it is valid."""
    handler = HANDLERS.get(node.domain, {}).get(node.op_type)
    if handler and all(name in values for name in node.input if name):
        with suppress(UnsupportedError, MismatchError):
            result = handler(Call(context, node, [values.get(name) if name else None for name in node.input]))
            return dict(zip(node.output, result if isinstance(result, Sequence) else [result], strict=False))
    return {}


def _raw_outputs(graph: Any, batches: Sequence[int]) -> Iterator[tuple[str, str, Link | None, int | None]]:
    """Yields each output's name, its tensor before a final sigmoid or softmax, that link, and its width."""
    makers = {name: node for node in graph.node if node.input and not node.domain for name in node.output}

    def before_reshaping(name: str) -> str:
        for node in reversed(graph.node):
            if node.op_type in _KEEP_THE_ORDER and name in makers and name in node.output:
                name = makers[name].input[0]
        return name

    for info in graph.output:
        shape, dtype = messages.declared_shape(info), messages.TYPES.get(info.type.tensor_type.elem_type, "")
        # A predicted class or a penalty for the whole batch is no output to explain.
        if "float" not in dtype or (shape == () and batches != (1,)):
            continue
        width = None if shape is None or None in shape[1:] else math.prod(size or 1 for size in shape[1:])
        if shape and batches == (1,) and width:
            width *= shape[0] or 1  # Squeezing may have taken the batch's axis away.
        tensor = before_reshaping(info.name)
        link = _link(makers[tensor], shape) if tensor in makers else None
        yield info.name.removesuffix(":0"), makers[tensor].input[0] if link else tensor, link, width


def _link(node: Any, shape: tuple[int | None, ...] | None) -> Link | None:
    if node.op_type in ("Softmax", "LogSoftmax"):
        is_over_classes = len(shape or ()) <= 2 and messages.attributes_of(node).get("axis", -1) in (1, -1)
        return "softmax" if is_over_classes else None
    return "sigmoid" if node.op_type == "Sigmoid" else None


def _finished(builder: NetworkBuilder, outputs: Sequence[Output], columns: int) -> Network:
    """Keeps every input, so that a column which the model ignores still takes its place in the data."""
    kept = [Output("", i) for i in range(columns) if not builder.nodes[i].inputs]
    network = builder.finish([*outputs, *kept])
    return replace(network, outputs=network.outputs[: len(outputs)])
