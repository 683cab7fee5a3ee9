"""Traces a call of any layer: a model by its layers, a known layer by its rule, and the rest as opaque."""

from itertools import pairwise
from typing import Any

from tb_featimp.errors import LimitError
from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.keras.call import KerasTensor, LayerCall
from tb_featimp.importers.keras.config import ResultReference, leaves, map_leaves
from tb_featimp.importers.keras.identity import is_plain_model, require_known_settings
from tb_featimp.importers.keras.layers import RULES
from tb_featimp.importers.keras.layers.operations import operation
from tb_featimp.importers.keras.masks import (
    kept_mask,
    record_removed_masks,
    removes_masks,
    without_removed_masks,
)
from tb_featimp.importers.keras.opaque import opaque_result
from tb_featimp.importers.keras.precision import check_precision
from tb_featimp.importers.keras.topology import Topology, built_for
from tb_featimp.limits import MAX_NETWORK_NODES
from tb_featimp.network import ops


def trace_call(call: LayerCall) -> Any:
    """Returns the layer's result: a `KerasTensor`, or a list or dict of them."""
    layer, context = call.layer, call.context
    context.calls += 1
    if context.calls > MAX_NETWORK_NODES:
        raise LimitError(f"the model calls its layers more than {MAX_NETWORK_NODES:,} times")
    if layer.is_model:
        return _model(call)
    call = without_removed_masks(call)
    result = _layer(call)
    record_removed_masks(call, result)
    return result


def _layer(call: LayerCall) -> Any:
    layer, context = call.layer, call.context
    rule = operation if layer.is_operation else RULES.get(layer.kind)
    if rule is None or not layer.is_builtin:
        return opaque_result(call)
    first_node = len(context.builder.nodes)
    try:
        result = rule(call)
        require_known_settings(layer)
    except CrossesRowsError:
        return opaque_result(call, can_run=False)
    except UnsupportedError:
        return opaque_result(call)
    except MalformedError:
        # Where the config does not name the module, odd settings may be those of a user's namesake.
        return opaque_result(call, can_run="module" in layer.entry)
    mask, exact_type = kept_mask(call), check_precision(call, first_node)
    return map_leaves(lambda x: x if isinstance(x, KerasTensor) else KerasTensor(x, mask, exact_type), result)


def _model(call: LayerCall) -> Any:
    layer, builder = call.layer, call.context.builder
    is_plain = is_plain_model(layer, call.context.is_keras3)
    if not is_plain and layer.parent:
        return opaque_result(call, can_run=False)
    result = _functional(call) if "output_layers" in layer.settings else _sequential(call)
    if is_plain:
        return result

    # The layers still give the layout, but the class may have a `call` of its own, which no file records.
    def through_own_call(output: KerasTensor) -> KerasTensor:
        unknown = ops.Opaque("keras", f"the subclassed model {layer.kind}")
        return KerasTensor(builder.opaque(unknown, [output.node], builder.nodes[output.node].shape))

    return map_leaves(lambda output: through_own_call(call.tensor(output)), result)


def _sequential(call: LayerCall) -> Any:
    value = call.given
    layers = [layer for layer in call.layer.members if layer.kind != "InputLayer"]
    for layer, following in pairwise([*layers, None]):
        assert layer is not None
        results = {0: (built_for(following), None)} if following else call.results
        value = call.context.run(LayerCall(call.context, layer, [value], results=results))
    return value


def _functional(call: LayerCall) -> Any:
    topology = Topology(call.layer, call.context.is_keras3)
    inputs = list(leaves(topology.inputs))
    given = call.given
    if isinstance(given, dict):
        names = sorted(topology.inputs) if isinstance(topology.inputs, dict) else [i.layer for i in inputs]
        given = [given[name] for name in names if name in given]
    tensors = list(leaves(given))
    if len(tensors) != len(inputs):
        raise MalformedError(f"the model {call.layer.name!r} is not called with the inputs that it takes")
    values = {(i.layer, i.call): [tensor] for i, tensor in zip(inputs, tensors, strict=True)}

    def value_of(reference: ResultReference) -> Any:
        results = values.get((reference.layer, reference.call), [])
        if not 0 <= reference.result < len(results):
            raise MalformedError(f"layer {reference.layer!r} does not give a result that is used")
        return results[reference.result]

    def resolved(structure: Any) -> Any:
        return map_leaves(lambda x: value_of(x) if isinstance(x, ResultReference) else x, structure)

    recorded = topology.results()
    for key in topology.order(early=removes_masks if removes_masks(call.layer) else None):
        site = topology.sites[key]
        inner = LayerCall(
            call.context, site.layer, resolved(site.arguments), resolved(site.keywords), recorded[key]
        )
        values[key] = list(leaves(call.context.run(inner)))
    outputs = resolved(topology.outputs)
    return outputs[0] if isinstance(outputs, list) and len(outputs) == 1 else outputs
