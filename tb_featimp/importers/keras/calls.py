"""Traces a call of any layer: a model by its layers, a known layer by its rule, and the rest as opaque."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from tb_featimp.errors import LimitError
from tb_featimp.importers.keras.call import UNKNOWN_MASK, Call, Columns, Tensor, UnsupportedError
from tb_featimp.importers.keras.config import MALFORMED, Reference, leaves, map_leaves
from tb_featimp.importers.keras.layers import KEEPING_MASKS, RULES
from tb_featimp.importers.keras.layers.operations import operation
from tb_featimp.importers.keras.wiring import Wiring, built_for
from tb_featimp.limits import MAX_NETWORK_NODES
from tb_featimp.network import ops

_MAX_UNUSED_RESULTS = 1_000


def trace_call(call: Call, assume_shapes: bool) -> Any:
    """The layer's result: a `Tensor`, or a list or dict of them.

    With `assume_shapes`, an unknown layer whose result's shape is not recorded is taken to keep its input's.
    """
    layer = call.layer
    call.shop.calls += 1
    if call.shop.calls > MAX_NETWORK_NODES:
        raise LimitError(f"the model calls its layers more than {MAX_NETWORK_NODES:,} times")
    if layer.is_model:
        return _functional(call) if "output_layers" in layer.settings else _sequential(call)
    rule = operation if layer.is_operation else RULES.get(layer.kind)
    try:
        if rule is None or not layer.is_builtin:
            raise UnsupportedError
        result = rule(call)
    except (UnsupportedError, *MALFORMED):
        return _opaque(call, assume_shapes)
    mask = call.tensors[0].mask if layer.kind in KEEPING_MASKS and not layer.is_operation else None
    return map_leaves(lambda value: value if isinstance(value, Tensor) else Tensor(value, mask), result)


def _sequential(call: Call) -> Any:
    value = call.given
    layers = [layer for layer in call.layer.members if layer.kind != "InputLayer"]
    for layer, following in pairwise([*layers, None]):
        assert layer is not None
        results = {0: (built_for(following), None)} if following else call.results
        value = call.shop.run(Call(call.shop, layer, [value], results=results))
    return value


def _functional(call: Call) -> Any:
    wiring = Wiring(call.layer, call.shop.is_keras3)
    inputs = list(leaves(wiring.inputs))
    if isinstance(call.given, dict):
        names = sorted(wiring.inputs) if isinstance(wiring.inputs, dict) else [i.layer for i in inputs]
        given = list(leaves([call.given[name] for name in names]))
    else:
        given = list(leaves(call.given))
    values = {(i.layer, i.call): [tensor] for i, tensor in zip(inputs, given, strict=True)}

    def resolved(structure: Any) -> Any:
        return map_leaves(
            lambda x: values[x.layer, x.call][x.result] if isinstance(x, Reference) else x, structure
        )

    results = wiring.results()
    for key in wiring.order():
        step = wiring.steps[key]
        inner = Call(call.shop, step.layer, resolved(step.arguments), resolved(step.keywords), results[key])
        values[key] = list(leaves(call.shop.run(inner)))
    outputs = resolved(wiring.outputs)
    return outputs[0] if isinstance(outputs, list) and len(outputs) == 1 else outputs


def _opaque(call: Call, assume_shapes: bool) -> Any:
    if isinstance(call.given, Columns):
        raise UnsupportedError(f"{call.layer.kind} takes the raw columns, and nothing records what they are")
    layer, builder = call.layer, call.shop.builder
    keys = layer.place.everything()
    layer.members, layer.variables = [], {str(i): key for i, key in enumerate(keys)}
    is_masked = any(tensor.mask is not None for tensor in call.tensors)
    op = ops.Opaque(
        "keras", str(call.get("function") or layer.kind) if layer.kind == "TFOpLambda" else layer.kind
    )
    if _is_plain(call) and not is_masked:
        op = replace(op, recipe=layer.recipe(), variables=tuple(keys))
    nodes = [tensor.node for tensor in call.tensors]
    makes_mask = is_masked or layer.kind == "Masking" or layer.settings.get("mask_zero")
    results = []
    for i in range(min(max(call.results, default=0), len(call.results) + _MAX_UNUSED_RESULTS) + 1):
        shape, dtype = call.results.get(i, (None, None))
        if shape is None and assume_shapes and not keys:
            shape = _common_vector(call)
        dtype = dtype or ("float" if keys or shape is None else call.dtype(nodes[0]))
        node = builder.opaque(replace(op, output=i), nodes, shape, dtype)
        results.append(Tensor(node, UNKNOWN_MASK if makes_mask and len(shape or (0, 0)) > 1 else None))
    return results[0] if len(results) == 1 else results


def _is_plain(call: Call) -> bool:
    """Whether the call can be repeated from its tensors alone."""
    given = call.given if isinstance(call.given, list) else [call.given]
    others = [value for name, value in call.keywords.items() if name != "training"]
    return (
        len(call.arguments) == 1
        and all(isinstance(value, Tensor) for value in given)
        and not any(leaves(others))
        and not call.layer.kind.endswith("OpLambda")
    )


def _common_vector(call: Call) -> ops.Shape | None:
    shapes = {call.shop.builder.nodes[tensor.node].shape for tensor in call.tensors}
    shape = shapes.pop() if len(shapes) == 1 else None
    return shape if shape is not None and len(shape) <= 1 else None
