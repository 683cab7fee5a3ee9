"""Follows the masks of sequences from layer to layer, as Keras does.

In Keras 3, `MultiHeadAttention` takes the masks off the very tensors that it is given, so a layer that
reads one of them afterwards sees no mask.
"""

from dataclasses import replace
from typing import Any

from tb_featimp.importers.keras.call import UNKNOWN_MASK, KerasTensor, LayerCall
from tb_featimp.importers.keras.config import leaves, map_leaves
from tb_featimp.importers.keras.layer import KerasLayer
from tb_featimp.importers.keras.layers import KEEPING_MASKS, KEEPING_MASKS_IN_KERAS_3
from tb_featimp.network.graph import Network


def kept_mask(call: LayerCall) -> int | None:
    """Returns the mask of a result whose rule gave it none."""
    kind = call.layer.kind
    keeps = kind in KEEPING_MASKS or (call.context.is_keras3 and kind in KEEPING_MASKS_IN_KERAS_3)
    return call.tensors[0].mask if keeps and call.tensors and not call.layer.is_operation else None


def removes_masks(layer: KerasLayer) -> bool:
    return any(each.kind == "MultiHeadAttention" for each in layer.walk())


def record_removed_masks(call: LayerCall, result: Any) -> None:
    if call.context.is_keras3 and call.layer.kind == "MultiHeadAttention":
        masked = (tensor.node for tensor in call.tensors if tensor.mask is not None)
        call.context.unmasked |= dict.fromkeys(masked, call.tensor(next(leaves(result))).node)


def without_removed_masks(call: LayerCall) -> LayerCall:
    """Returns the call as Keras makes it. Where the release or the order is in doubt, so is the mask."""
    context = call.context
    if not any(tensor.node in context.unmasked for tensor in call.tensors):
        return call
    earlier = set(Network(tuple(context.builder.nodes), ()).upstream(tensor.node for tensor in call.tensors))

    def current(value: Any) -> Any:
        if not isinstance(value, KerasTensor) or value.node not in context.unmasked:
            return value
        is_sure = context.is_recent and context.unmasked[value.node] in earlier
        return replace(value, mask=None if is_sure else UNKNOWN_MASK)

    arguments, keywords = map_leaves(current, [list(call.arguments), dict(call.keywords)])
    return replace(call, arguments=arguments, keywords=keywords)
