"""Layers that shift and scale."""

import numpy as np

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import LayerCall
from tb_featimp.network import ops

_KERAS_EPSILON = 1e-7
"""The default of `keras.config.epsilon`, which no file records."""

LEAST_SQUARED_LENGTH_IN_TENSORFLOW = 1e-12
"""The default epsilon of `tf.math.l2_normalize`."""


def batch(call: LayerCall) -> int:
    call.require_last_axis(call.setting("axis", object))
    if call.setting("renorm", bool, False) or call.setting("virtual_batch_size", int, 0):
        raise UnsupportedError
    own = call.variables(*_learnt(call), "moving_mean", "moving_variance")
    moments = (call.parameter(own[name]) for name in ("moving_mean", "moving_variance"))
    return _scale_and_shift(
        call, call.add(ops.Standardize(call.setting("epsilon", float)), call.input, *moments)
    )


def layer(call: LayerCall) -> int:
    call.require_last_axis(call.setting("axis", object))
    if call.setting("rms_scaling", bool, False):
        raise UnsupportedError
    call.variables(*_learnt(call))
    rescale = ops.Rescale("layer_norm", epsilon=call.setting("epsilon", float))
    return _scale_and_shift(call, call.add(rescale, call.input))


def root_mean_square(call: LayerCall) -> int:
    call.require_last_axis(call.setting("axis", object))
    scale = call.parameter(call.variables("scale")["scale"])
    rescale = ops.Rescale("rms_norm", epsilon=call.setting("epsilon", float))
    return call.combine("multiply", call.add(rescale, call.input), scale)


def unit(call: LayerCall) -> int:
    # Keras 3 bounds the length by 1e-12, and Keras 2 its square.
    least = 1e-24 if call.context.is_keras3 else LEAST_SQUARED_LENGTH_IN_TENSORFLOW
    return call.add(ops.Rescale("unit_norm", call.axes(call.setting("axis", object)), least), call.input)


def unit_length(call: LayerCall, node: int, axes: tuple[int, ...]) -> int:
    least = _KERAS_EPSILON**2 if call.context.is_keras3 else LEAST_SQUARED_LENGTH_IN_TENSORFLOW
    return call.add(ops.Rescale("unit_norm", axes, least), node)


def adapted(call: LayerCall) -> int:
    if axes := call.setting("axis", object):
        call.require_last_axis(axes)
    if call.setting("mean", object, None) is None:
        own = call.variables("mean", "variance", "count")
        mean, variance = call.parameter(own["mean"]), call.parameter(own["variance"])
    else:
        mean, variance = (call.constant(call.setting(n, object), np.float32) for n in ("mean", "variance"))
    values = call.cast(call.input, "float")
    if call.setting("invert", bool, False):
        spread = call.combine("multiply", values, call.add(ops.Apply("sqrt"), variance))
        return call.combine("add", spread, mean)
    return call.add(ops.Standardize(least_deviation=_KERAS_EPSILON), values, mean, variance)


def rescaling(call: LayerCall) -> int:
    scale, offset = (call.constant(call.setting(name, object), np.float32) for name in ("scale", "offset"))
    return call.combine("add", call.combine("multiply", call.cast(call.input, "float"), scale), offset)


def _learnt(call: LayerCall) -> list[str]:
    return [name for name, setting in (("gamma", "scale"), ("beta", "center")) if call.setting(setting, bool)]


def _scale_and_shift(call: LayerCall, node: int) -> int:
    for name, operator in (("gamma", "multiply"), ("beta", "add")):
        if name in call.layer.variables:
            node = call.combine(operator, node, call.parameter(call.layer.variables[name]))
    return node
