"""Activations, as layers and as a layer's `activation` setting."""

from typing import Any

from tb_featimp.importers.keras.call import Call, Tensor, UnsupportedError
from tb_featimp.importers.keras.layer import Layer
from tb_featimp.network import ops
from tb_featimp.network.ops.arithmetic import FUNCTIONS

_ALIASES = {"exponential": "exp", "hard_swish": "hard_silu", "softmax_v2": "softmax", "swish": "silu"}


def activation_op(name: str, is_keras3: bool = True) -> ops.Op | None:
    """None for no activation."""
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


def activate(call: Call, node: int, setting: Any) -> int:
    """An unknown activation becomes an opaque node of its own, so that its layer is still traced."""
    if isinstance(setting, dict) and isinstance(setting.get("config"), dict):
        (layer,) = call.layer.adopt([setting], [call.layer.place.attribute("activation")])
        return int(call.inner(layer, Tensor(node)).node)
    is_builtin = not isinstance(setting, dict) or str(setting.get("module")).startswith(
        ("keras", "tensorflow")
    )
    name = str((setting["config"] if isinstance(setting, dict) else setting) or "linear")
    try:
        op = activation_op(name if is_builtin else "", call.shop.is_keras3)
    except UnsupportedError:
        entry = {"module": "keras.layers", "class_name": "Activation", "config": {"activation": setting}}
        recipe = Layer(entry, call.layer.place).recipe()
        return call.shop.builder.opaque(
            ops.Opaque("keras", name, recipe), [node], call.shop.builder.nodes[node].shape
        )
    return node if op is None else call.add(op, node)


def activation(call: Call) -> int:
    return activate(call, call.input, call["activation"])


def elu(call: Call) -> int:
    return call.add(ops.Apply("elu", (float(call["alpha"]),)), call.input)


def leaky_relu(call: Call) -> int:
    slope = float(call.get("negative_slope", call.get("alpha")))
    return call.add(ops.Apply("leaky_relu", (slope,)), call.input)


def relu(call: Call) -> int:
    slope, threshold = float(call.get("negative_slope", 0)), float(call.get("threshold", 0))
    if threshold:
        below = call.combine("subtract", call.input, call.constant(threshold))
        node = _above(call, threshold, call.combine("multiply", below, call.constant(slope)))
    else:
        node = call.add(ops.Apply("leaky_relu", (slope,)) if slope else ops.Apply("relu"), call.input)
    top = call.get("max_value")
    return node if top is None else call.combine("minimum", node, call.constant(float(top)))


def thresholded_relu(call: Call) -> int:
    return _above(call, float(call["theta"]), call.constant(0.0))


def prelu(call: Call) -> int:
    slopes = call.parameter(call.variables("alpha")["alpha"])
    return _above(call, 0.0, call.combine("multiply", call.input, slopes))


def softmax(call: Call) -> int:
    axes = call.axes(call["axis"])
    if len(axes) > 1 or any(tensor.mask is not None for tensor in call.tensors) or len(call.tensors) > 1:
        raise UnsupportedError
    return call.add(ops.Rescale("softmax", axes), call.input)


def _above(call: Call, threshold: float, otherwise: int) -> int:
    passes = call.combine("greater", call.input, call.constant(threshold))
    return call.add(ops.Select(), passes, call.input, otherwise)
