"""Stands in for a layer that no rule can express, with what Keras needs to run it where that is possible."""

from dataclasses import replace
from typing import Any

from tb_featimp.importers.errors import MalformedError, UnsupportedError
from tb_featimp.importers.keras.call import UNKNOWN_MASK, ColumnInputs, KerasTensor, LayerCall
from tb_featimp.importers.keras.config import checked_entry, leaves
from tb_featimp.importers.keras.layer import KerasLayer
from tb_featimp.importers.keras.vocabulary import saved_words
from tb_featimp.network import ops

# A damaged config may ask for result number one billion, and each result before it takes a node.
_MAX_UNUSED_RESULTS = 1_000
_WITH_VOCABULARY = ("IntegerLookup", "StringLookup", "TextVectorization")


def opaque_result(call: LayerCall, can_run: bool = True) -> Any:
    """Returns an opaque node for each result. `can_run` is false where Keras must not be asked either."""
    layer, builder = call.layer, call.context.builder
    if isinstance(call.given, ColumnInputs):
        raise UnsupportedError(f"{layer.kind} takes the raw columns, and nothing records what they are")
    if not call.tensors:
        raise MalformedError(f"layer {layer.name!r} is called with no input")
    found, ordered = layer.state.all_variables(), _in_keras_order(layer)
    is_ordered = sorted(ordered) == sorted(found)
    keys = ordered if is_ordered else found
    layer.members, layer.variables = [], {str(i): key for i, key in enumerate(keys)}
    is_masked = any(tensor.mask is not None for tensor in call.tensors)
    op = ops.Opaque("keras", _title(layer))
    if can_run and is_ordered and _is_plain(call) and not is_masked and (recipe := _recipe(call)):
        op = replace(op, recipe=recipe, variables=tuple(keys))
    nodes = [tensor.node for tensor in call.tensors]
    makes_mask = is_masked or _may_make_mask(layer)
    results = []
    for i in range(min(max([0, *call.results]), len(call.results) + _MAX_UNUSED_RESULTS) + 1):
        recorded, dtype = call.results.get(i, (None, None))
        shape = _result_shape(call, recorded, has_weights=bool(keys))
        dtype = dtype or ("float" if keys or shape is None else call.dtype(nodes[0]))
        node = builder.opaque(replace(op, output=i), nodes, shape, dtype)
        results.append(KerasTensor(node, UNKNOWN_MASK if makes_mask and len(shape or (0, 0)) > 1 else None))
    return results[0] if len(results) == 1 else results


def _title(layer: KerasLayer) -> str:
    if layer.kind == "TFOpLambda":
        return str(layer.settings.get("function") or layer.kind)
    return f"{layer.kind} with LoRA" if layer.settings.get("lora_rank") else layer.kind


def _may_make_mask(layer: KerasLayer) -> bool:
    return any(each.kind == "Masking" or each.settings.get("mask_zero") for each in layer.walk())


def _in_keras_order(layer: KerasLayer) -> list[str]:
    """Returns the keys of a layer's variables in the order in which Keras takes them.

    Files sort the layers of a wrapped model by class or by trainability instead.
    """
    inner = layer.entry["config"].get("layer")
    if layer.kind == "TimeDistributed" and layer.is_builtin and isinstance(inner, dict):
        wrapped = KerasLayer(checked_entry(inner), layer.state.wrapped(), layer)
        wrapped.unfold()
        return _in_keras_order(wrapped) or layer.state.all_variables()
    if layer.is_model:
        return list(dict.fromkeys(key for member in layer.members for key in _in_keras_order(member)))
    return layer.state.all_variables()


def _recipe(call: LayerCall) -> bytes | None:
    """Returns None where the layer has state that its config and variables do not restore."""
    layer = call.layer
    if layer.settings.get("lora_rank") or (layer.is_operation and "module" not in layer.entry):
        return None
    if layer.kind not in _WITH_VOCABULARY or isinstance(layer.settings.get("vocabulary"), list):
        return layer.recipe()
    words = saved_words(call)
    if words is None or layer.state.all_variables():
        return None
    if layer.kind != "IntegerLookup":
        return layer.recipe(vocabulary=list(words))
    numbers = [int(word) for word in map(str, words) if word.removeprefix("-").isdecimal()]
    return layer.recipe(vocabulary=numbers) if len(numbers) == len(words) else None


def _is_plain(call: LayerCall) -> bool:
    """Returns whether the call can be repeated from its tensors alone."""
    given = call.given if isinstance(call.given, list) else [call.given]
    others = [value for name, value in call.keywords.items() if name != "training"]
    return (
        len(call.arguments) == 1
        and all(isinstance(value, KerasTensor) for value in given)
        and not any(leaves(others))
        and not call.layer.kind.endswith("OpLambda")
    )


def _result_shape(call: LayerCall, recorded: ops.Shape | None, has_weights: bool) -> ops.Shape | None:
    """Returns the shape of an unknown layer's result, as far as it can be told.

    A size that the config leaves open is not always one that varies: Keras may just not know it.
    """
    shapes = [call.context.builder.nodes[tensor.node].shape for tensor in call.tensors]
    first, assumes = shapes[0], call.context.assumes_shapes
    if recorded is None:
        is_common_vector = len(set(shapes)) == 1 and first is not None and len(first) <= 1
        return first if assumes and is_common_vector and not has_weights else None
    if call.layer.kind == "TextVectorization" and len(recorded) == 2 and recorded[0] == 1:
        return recorded[1:]  # Keras records the axis of a column of texts, but drops it when it runs.
    if None not in recorded or any(None in (shape or ()) for shape in shapes):
        return recorded
    if not assumes:
        return None
    if first is None or len(first) != len(recorded) or len(first) < 2:
        return recorded
    return tuple(given if size is None else size for size, given in zip(recorded, first, strict=True))
