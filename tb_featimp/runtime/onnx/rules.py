"""What ONNX Runtime may be given. A logdir can come from anyone, so a graph may only compute."""

from functools import lru_cache
from typing import Any

from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import CannotRunError, UnreadableError
from tb_featimp.network.ops import Opaque

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_WAY_OUT = "To measure this model, call tb_featimp.log_importance from the code that builds it."


def check_recipe(op: Opaque) -> None:
    checked(op.recipe)


@lru_cache(16)
def checked(recipe: bytes) -> Any:
    """Returns the model with only the fields that we know, which leaves out functions and sparse tensors."""
    try:
        model = messages.parse(messages.Model, recipe, "The graph")
    except UnreadableError as error:
        raise CannotRunError(str(error)) from error
    tensors = list(model.graph.initializer)
    for node in messages.with_nested(model.graph.node):
        if node.domain not in _STANDARD_DOMAINS:
            raise CannotRunError(
                f"This model uses {messages.text(node.domain)}::{messages.text(node.op_type)}, which is not "
                f"a standard ONNX operator and is never run from a logdir. {_WAY_OUT}"
            )
        tensors += (tensor for each in node.attribute for tensor in (each.t, *each.g.initializer))
    if any(map(messages.is_external, tensors)):
        raise CannotRunError(f"This model has a node that reads a file, which is never run. {_WAY_OUT}")
    kept = [opset for opset in model.opset_import if opset.domain in _STANDARD_DOMAINS]
    return messages.Model(ir_version=model.ir_version, graph=model.graph, opset_import=kept)
