"""Packs what we do not run ourselves, and all that follows from it, into one node for ONNX Runtime.

Inside that node the batch may lie along any axis, and running it takes one call.
"""

from collections.abc import Mapping
from typing import Any

from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.onnx.values import Batched, Context, OnnxValue, OnnxWeight
from tb_featimp.network import ops

_IR_VERSION = 10  # Holds every type that we read, and every ONNX Runtime since 1.18 takes it.


def reads(node: Any) -> list[str]:
    """Lists the tensors that a node reads, with those that its branches and loop bodies do."""
    inner = (
        info.name for each in messages.with_nested([node]) for a in each.attribute for info in a.g.output
    )
    return [*(name for each in messages.with_nested([node]) for name in each.input if name), *inner]


def remainder(
    context: Context,
    model: Any,
    values: Mapping[str, OnnxValue],
    weights: Mapping[str, OnnxWeight],
    output: str,
    width: int | None,
) -> int:
    """Adds a node that computes an output from the last tensors that were traced, as [rows, width]."""
    graph, needed, nodes = model.graph, {output: None}, []
    for node in reversed(graph.node):
        if any(name in needed and not isinstance(values.get(name), Batched) for name in node.output):
            nodes.append(node)
            needed |= dict.fromkeys(reads(node))
    nodes.reverse()
    made = {name for node in nodes for name in node.output}
    given = [name for name in needed if name not in made]
    fed = {name: value for name in given if isinstance(value := values.get(name), Batched)}
    variables = {name: weights[name] for name in given if name in weights}
    if not fed or not nodes:
        raise UnreadableError(f"its output {messages.text(output)} does not follow from its inputs")

    recipe = messages.Model(ir_version=_IR_VERSION, opset_import=model.opset_import)
    part, batch = recipe.graph, context.batches[0] if len(context.batches) == 1 else None
    part.name = "remainder"
    for name, value in fed.items():
        part.input.append(messages.value_info(name, value.dtype, (batch, *context.shapes(value)[0][1:])))
    for name, weight in variables.items():
        stored = weight.shape[::-1] if weight.is_transposed else weight.shape
        part.input.append(messages.value_info(f"{name} as stored", weight.dtype, stored))
        op_type = "Transpose" if weight.is_transposed else "Identity"
        part.node.append(messages.make_node(op_type, [f"{name} as stored"], [name]))
    part.initializer.extend(t for t in graph.initializer if t.name in needed and t.name not in weights)
    part.node.extend(nodes)
    part.output.add(name=output)

    untraced = (node for node in nodes if not all(name in values for name in node.output[:1]))
    name = messages.text(next(untraced, nodes[-1]).op_type)
    keys = tuple(weight.key for weight in variables.values())
    op = ops.Opaque("onnx", name, recipe.SerializeToString(deterministic=True), keys)
    return context.builder.opaque(op, [value.node for value in fed.values()], (width,) if width else None)
