"""Layers that shift and scale."""

import numpy as np

from tb_featimp.importers.keras.call import Call, UnsupportedError
from tb_featimp.network import ops

_KERAS_EPSILON = 1e-7


def batch(call: Call) -> int:
    call.require_last_axis(call["axis"])
    if call.get("renorm") or call.get("virtual_batch_size"):
        raise UnsupportedError
    own = call.variables(*_learnt(call), "moving_mean", "moving_variance")
    moments = (call.parameter(own[name]) for name in ("moving_mean", "moving_variance"))
    return _scale_and_shift(call, call.add(ops.Standardize(float(call["epsilon"])), call.input, *moments))


def layer(call: Call) -> int:
    call.require_last_axis(call["axis"])
    if call.get("rms_scaling"):
        raise UnsupportedError
    call.variables(*_learnt(call))
    rescale = ops.Rescale("layer_norm", epsilon=float(call["epsilon"]))
    return _scale_and_shift(call, call.add(rescale, call.input))


def root_mean_square(call: Call) -> int:
    call.require_last_axis(call["axis"])
    scale = call.parameter(call.variables("scale")["scale"])
    rescale = ops.Rescale("rms_norm", epsilon=float(call["epsilon"]))
    return call.combine("multiply", call.add(rescale, call.input), scale)


def unit(call: Call) -> int:
    return unit_length(call, call.input, call.axes(call["axis"]))


def unit_length(call: Call, node: int, axes: tuple[int, ...]) -> int:
    return call.add(ops.Rescale("unit_norm", axes, _KERAS_EPSILON**2), node)


def adapted(call: Call) -> int:
    if call.get("axis"):
        call.require_last_axis(call["axis"])
    if call.get("mean") is None:
        own = call.variables("mean", "variance", "count")
        mean, variance = call.parameter(own["mean"]), call.parameter(own["variance"])
    else:
        mean, variance = (call.constant(np.array(call[name], np.float32)) for name in ("mean", "variance"))
    values = call.cast(call.input, "float")
    if call.get("invert"):
        spread = call.combine("multiply", values, call.add(ops.Apply("sqrt"), variance))
        return call.combine("add", spread, mean)
    return call.add(ops.Standardize(least_deviation=_KERAS_EPSILON), values, mean, variance)


def rescaling(call: Call) -> int:
    scale, offset = (call.constant(np.array(call[name], np.float32)) for name in ("scale", "offset"))
    return call.combine("add", call.combine("multiply", call.cast(call.input, "float"), scale), offset)


def _learnt(call: Call) -> list[str]:
    return [name for name, setting in (("gamma", "scale"), ("beta", "center")) if call.get(setting, True)]


def _scale_and_shift(call: Call, node: int) -> int:
    for name, operator in (("gamma", "multiply"), ("beta", "add")):
        if name in call.layer.variables:
            node = call.combine(operator, node, call.parameter(call.layer.variables[name]))
    return node
