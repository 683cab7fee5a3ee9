"""Undoes what only training does: dropout and noise are off, and batch norm uses its moving statistics."""

import numpy as np

from tb_featimp.importers.errors import CrossesRowsError, UnsupportedError
from tb_featimp.importers.graphdef.constants import integers
from tb_featimp.importers.graphdef.graph import Operation, Tensor, in_position, reach
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.values import BATCH, DROPOUT_MASK, NOISE, GraphValue, Known, Traced
from tb_featimp.importers.graphdef.variables import ASSIGNMENTS, Weight
from tb_featimp.network import ops

UNIFORM = ("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")
_NORMAL = ("RandomStandardNormal", "TruncatedNormal", "StatelessRandomNormal", "StatelessRandomNormalV2")
_UPDATES = {*ASSIGNMENTS, "AssignSub", "AssignSubVariableOp"}
_AVERAGING = {
    "Add",
    "AddV2",
    "Cast",
    "Identity",
    "Merge",
    "Mul",
    "Reshape",
    "Squeeze",
    "Sub",
    "Switch",
    "_Choose",
}


def uniform(t: Interpreter, op: Operation, *_: GraphValue) -> Result:
    return NOISE


def normal(t: Interpreter, op: Operation, *_: GraphValue) -> Result:
    """Replaces noise by its mean."""
    return Known(np.array(0, np.float32))


def shifted_noise(t: Interpreter, op: Operation, *inputs: GraphValue) -> Result:
    return NOISE if NOISE in inputs and not any(isinstance(value, Traced) for value in inputs) else None


def threshold(t: Interpreter, op: Operation, first: GraphValue, *_: GraphValue) -> Result:
    return DROPOUT_MASK if first is NOISE or (first is DROPOUT_MASK and op.type == "Cast") else None


def dropout(t: Interpreter, op: Operation, *inputs: GraphValue) -> Result:
    """Returns what enters a dropout.

    Dropout masks its input after scaling it up, by a rate that may be a placeholder.
    """
    if DROPOUT_MASK not in inputs:
        return None
    scaling = op.input(1 if inputs[0] is DROPOUT_MASK else 0).origin.op
    if scaling.type not in ("Mul", "RealDiv", "Div"):
        raise UnsupportedError
    data = [value for value in map(t.value, scaling.inputs) if isinstance(value, Traced)]
    if len(data) != 1:
        raise CrossesRowsError
    return data[0]


def batch_moment(t: Interpreter, op: Operation, x: GraphValue, axes: GraphValue) -> Result:
    if not isinstance(x, Traced) or not x.lead or 0 not in integers(axes):
        return None
    moving = _moving_average(t, Tensor(op))
    if not op.attr("keep_dims"):
        return moving
    return t.reshape(moving, [1 if i in integers(axes) else size for i, size in enumerate(t.shape(x))])


def fused_batch_norm(
    t: Interpreter, op: Operation, x: GraphValue, gain: GraphValue, offset: GraphValue, *moments: GraphValue
) -> Result:
    epsilon = op.attr("epsilon", 1e-4)
    if op.attr("data_format", "NHWC") != "NHWC":
        return _layer_norm(t, op, epsilon)
    if op.attr("is_training", True):
        moments = _moving_average(t, Tensor(op, 1)), _moving_average(t, Tensor(op, 2))
    standard = t.elementwise(ops.Standardize(epsilon), x, *moments)
    return t.elementwise(ops.Combine("add"), t.elementwise(ops.Combine("multiply"), standard, gain), offset)


def _layer_norm(t: Interpreter, op: Operation, epsilon: float) -> GraphValue:
    """Traces Keras 2's layer normalization.

    It makes each row a channel of one image, and reshapes the result back.
    """
    reshape = op.input(0).origin.op
    x, target = t.value(reshape.input(0)), t.value(reshape.input(1))
    if reshape.type != "Reshape" or not isinstance(x, Traced) or not isinstance(target, Known):
        raise UnsupportedError
    if x.lead != 1 or target.value.tolist() != [1, BATCH, *t.shape(x)[-1:], 1]:
        raise CrossesRowsError
    return Traced(t.emit(ops.Rescale("layer_norm", (-1,), epsilon), x.node))


def _moving_average(t: Interpreter, moment: Tensor) -> Weight:
    """Returns the variable in which training keeps an average of this figure of the batch."""
    consumers = t.graph.consumers
    after = reach(t.graph.users(moment), lambda op: consumers[op] if op.type in _AVERAGING else ())
    for op in in_position(after):
        if op.type in _UPDATES and (weight := t.weights.get(op.input(0).origin.op)):
            return weight
    raise CrossesRowsError


HANDLERS = (
    (UNIFORM, uniform),
    (_NORMAL, normal),
    (["Add", "AddV2", "Mul"], shifted_noise),
    (["Floor", "GreaterEqual", "Greater", "Less", "Cast"], threshold),
    (["Mul", "Select", "SelectV2"], dropout),
    (["Mean"], batch_moment),
    (["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], fused_batch_norm),
)
