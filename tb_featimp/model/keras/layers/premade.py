"""Keras 2's `LinearModel` and `WideDeepModel`."""

from tb_featimp.model.keras.call import Call, Columns, UnsupportedError
from tb_featimp.model.keras.config import leaves
from tb_featimp.model.keras.layers.activations import activate


def linear_model(call: Call) -> int:
    if isinstance(call.given, Columns):
        raise UnsupportedError
    inputs = list(leaves(call.given))
    term = {"class_name": "Dense", "config": {"units": call["units"], "use_bias": False}}
    places = call.layer.place.collection("dense_layers", [("Dense", str(i)) for i in range(len(inputs))])
    layers = call.layer.adopt([term] * len(inputs), places)
    terms = [call.inner(layer, tensor).node for layer, tensor in zip(layers, inputs, strict=True)]
    if call["use_bias"]:
        terms.append(call.parameter(call.variables("bias")["bias"]))
    return activate(call, call.combine("add", *terms), call.get("activation"))


def wide_deep_model(call: Call) -> int:
    names = ("linear_model", "dnn_model")
    halves = call.layer.adopt(
        [call.layer.entry["config"][name] for name in names],
        [call.layer.place.attribute(name) for name in names],
    )
    is_pair = isinstance(call.given, list) and len(call.given) == 2
    inputs = call.given if is_pair else [call.given] * 2
    terms = [call.inner(half, given).node for half, given in zip(halves, inputs, strict=True)]
    return activate(call, call.combine("add", *terms), call.get("activation"))
