"""Activations, as layers and as a layer's `activation` setting."""

from typing import Any

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import KerasTensor, LayerCall
from tb_featimp.importers.keras.layer import KerasLayer
from tb_featimp.network import ops
from tb_featimp.network.ops.arithmetic import FUNCTIONS

_ALIASES = {"exponential": "exp", "hard_swish": "hard_silu", "softmax_v2": "softmax", "swish": "silu"}


def activation_op(name: str, is_keras3: bool = True) -> ops.Op | None:
    """Returns the operation for one of Keras's activations, or None for no activation."""
    name = _ALIASES.get(name, name)
    if name == "linear":
        return None
    if name == "softmax" or name == "log_softmax":
        return ops.Rescale("softmax" if name == "softmax" else "log_softmax")
    if name == "hard_sigmoid" and not is_keras3:
        return ops.Apply(name, (0.2,))
    if name not in FUNCTIONS:
        raise UnsupportedError
    return ops.Apply(name)


def activate(call: LayerCall, node: int, setting: Any) -> int:
    """Applies an `activation` setting. An unknown one is opaque by itself, so its layer is still traced."""
    if isinstance(setting, dict) and isinstance(setting.get("config"), dict):
        (layer,) = call.layer.adopt([setting], [call.layer.state.attribute("activation")])
        return call.inner(layer, KerasTensor(node))
    is_builtin = not isinstance(setting, dict) or str(setting.get("module")).startswith(
        ("keras", "tensorflow")
    )
    name = str((setting.get("config") if isinstance(setting, dict) else setting) or "linear")
    try:
        op = activation_op(name if is_builtin else "", call.context.is_keras3)
    except UnsupportedError:
        entry = {"module": "keras.layers", "class_name": "Activation", "config": {"activation": setting}}
        recipe = KerasLayer(entry, call.layer.state).recipe()
        return call.context.builder.opaque(
            ops.Opaque("keras", name, recipe), [node], call.context.builder.nodes[node].shape
        )
    return node if op is None else call.add(op, node)


def activation(call: LayerCall) -> int:
    return activate(call, call.input, call.setting("activation", object))


def elu(call: LayerCall) -> int:
    return call.add(ops.Apply("elu", (call.setting("alpha", float),)), call.input)


def leaky_relu(call: LayerCall) -> int:
    slope = call.setting("negative_slope" if "negative_slope" in call.layer.settings else "alpha", float)
    return call.add(ops.Apply("leaky_relu", (slope,)), call.input)


def relu(call: LayerCall) -> int:
    slope, threshold = call.setting("negative_slope", float, 0.0), call.setting("threshold", float, 0.0)
    if threshold:
        below = call.combine("subtract", call.input, call.constant(threshold))
        node = _above(call, threshold, call.combine("multiply", below, call.constant(slope)))
    else:
        node = call.add(ops.Apply("leaky_relu", (slope,)) if slope else ops.Apply("relu"), call.input)
    top = call.setting("max_value", float | None)
    return node if top is None else call.combine("minimum", node, call.constant(top))


def thresholded_relu(call: LayerCall) -> int:
    return _above(call, call.setting("theta", float), call.constant(0.0))


def prelu(call: LayerCall) -> int:
    slopes = call.parameter(call.variables("alpha")["alpha"])
    return _above(call, 0.0, call.combine("multiply", call.input, slopes))


def softmax(call: LayerCall) -> int:
    axes = call.axes(call.setting("axis", object))
    if len(axes) > 1 or any(tensor.mask is not None for tensor in call.tensors) or len(call.tensors) > 1:
        raise UnsupportedError
    return call.add(ops.Rescale("softmax", axes), call.input)


def _above(call: LayerCall, threshold: float, otherwise: int) -> int:
    passes = call.combine("greater", call.input, call.constant(threshold))
    return call.add(ops.Select(), passes, call.input, otherwise)
