"""Operators that work value by value."""

from dataclasses import replace

import numpy as np

from tb_featimp.checkpoints.file_reader import numpy_dtype
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.onnx.values import (
    Batched,
    Call,
    OnnxValue,
    OnnxWeight,
    Shared,
    Static,
    kind_of,
    require,
)
from tb_featimp.network import ops
from tb_featimp.network.ops.base import NO_WEIGHTS

_SAME_NAME = (
    "Abs Ceil Cos Erf Exp Floor Log Mish Not Reciprocal Relu Round Sigmoid Sign Sin Softplus Softsign"
)
FUNCTIONS = {name: name.lower() for name in [*_SAME_NAME.split(), "Sqrt", "Tan", "Tanh"]} | {
    "HardSwish": "hard_silu",
    "IsNaN": "is_nan",
    "Neg": "negative",
}
WITH_ALPHA = {"Celu": ("celu", 1.0), "Elu": ("elu", 1.0), "LeakyRelu": ("leaky_relu", 0.01)}
OPERATORS = {
    "Add": "add",
    "Div": "divide",
    "Max": "maximum",
    "Min": "minimum",
    "Mod": "modulo",
    "Mul": "multiply",
    "Pow": "power",
    "Sub": "subtract",
    "Sum": "add",
}
COMPARISONS = {
    "And": "and",
    "Equal": "equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Or": "or",
}
_SELU = {"alpha": 1.67326319, "gamma": 1.05070102}


def elementwise(call: Call, op: ops.Op, *values: OnnxValue, dtype: str | None = None) -> OnnxValue:
    """Applies an operation to tensors that broadcast together. The result has the first one's type."""
    context, dtype = call.context, dtype or values[0].dtype
    if any(isinstance(value, Batched) for value in values):
        rank = max(map(context.rank, values))
        return Batched(call.add(op, *(context.row(value, rank) for value in values)), dtype)
    if not all(isinstance(value, Static) for value in values):
        return Shared(call.add(op, *map(context.whole, values)), dtype)
    require(dtype != "string")
    results = []
    for arrays in zip(*(value.arrays for value in values if isinstance(value, Static)), strict=True):
        try:
            context.afford(np.broadcast_shapes(*(array.shape for array in arrays)))
            with np.errstate(all="ignore"):
                results.append(
                    op.run([x[None] for x in arrays], NO_WEIGHTS)[0, ...].astype(numpy_dtype(dtype))
                )
        except (ValueError, TypeError) as error:  # NumPy refuses the shapes or the types.
            raise UnsupportedError from error
    return Static(tuple(results))


def number(call: Call, value: float) -> Static:
    return call.context.known(np.array(value, np.float32))


def function(call: Call) -> OnnxValue:
    dtype = "bool" if call.op_type == "IsNaN" else None
    return elementwise(call, ops.Apply(FUNCTIONS[call.op_type]), call[0], dtype=dtype)


def function_with_alpha(call: Call) -> OnnxValue:
    name, default = WITH_ALPHA[call.op_type]
    return elementwise(call, ops.Apply(name, (call.get("alpha", default),)), call[0])


def gelu(call: Call) -> OnnxValue:
    return elementwise(
        call, ops.Apply("gelu_tanh" if call.get("approximate", "") == "tanh" else "gelu"), call[0]
    )


def selu(call: Call) -> OnnxValue:
    require(all(abs(call.get(name, usual) - usual) < 1e-6 for name, usual in _SELU.items()))
    return elementwise(call, ops.Apply("selu"), call[0])


def hard_sigmoid(call: Call) -> OnnxValue:
    require(call.get("beta", 0.5) == 0.5)
    return elementwise(call, ops.Apply("hard_sigmoid", (call.get("alpha", 0.2),)), call[0])


def prelu(call: Call) -> OnnxValue:
    below = elementwise(call, ops.Combine("minimum"), call[0], number(call, 0))
    scaled = elementwise(call, ops.Combine("multiply"), below, call[1])
    return elementwise(call, ops.Combine("add"), elementwise(call, ops.Apply("relu"), call[0]), scaled)


def clip(call: Call) -> OnnxValue:
    value = call[0]
    for position, name, operator in ((1, "min", "maximum"), (2, "max", "minimum")):
        bound = number(call, call.get(name, 0.0)) if name in call.attributes else call.optional(position)
        value = elementwise(call, ops.Combine(operator), value, bound) if bound else value
    return value


def combine(call: Call) -> OnnxValue:
    values = [call[0], *(call[i] for i in range(1, len(call.inputs)))]
    require(not any(call.attributes.values()))  # Those of the first operator sets change how they broadcast.
    if call.op_type in COMPARISONS:
        return elementwise(call, ops.Combine(COMPARISONS[call.op_type]), *values, dtype="bool")
    if call.op_type == "Add" and len(values) == 2:
        return add(call, *values)
    # Division of integers rounds towards zero, as the cast of a known result does.
    require(call.op_type != "Div" or "float" in call[0].dtype or all(isinstance(v, Static) for v in values))
    return elementwise(call, ops.Combine(OPERATORS[call.op_type]), *values)


def add(call: Call, first: OnnxValue, second: OnnxValue) -> OnnxValue:
    """Makes a vector that is added to a dense layer its bias, whose gradients tell about the inputs."""
    for product, bias in ((first, second), (second, first)):
        if isinstance(product, Batched) and isinstance(bias, OnnxWeight):
            node = call.context.builder.nodes[product.node]
            if isinstance(node.op, ops.Dense) and not node.op.bias and bias.shape == node.sizes()[-1:]:
                return Batched(call.add(replace(node.op, bias=bias.key), *node.inputs), product.dtype)
    return elementwise(call, ops.Combine("add"), first, second)


def where(call: Call) -> OnnxValue:
    return elementwise(call, ops.Select(), call[0], call[1], call[2], dtype=call[1].dtype)


def cast(call: Call) -> OnnxValue:
    value = call[0]
    dtype = call[1].dtype if call.op_type == "CastLike" else messages.TYPES.get(call.get("to", 0))
    if dtype == value.dtype:
        return value
    if dtype == "string" and isinstance(value, Batched) and value.dtype in ("int32", "int64"):
        return elementwise(call, ops.Cast("string"), value, dtype=dtype)
    if dtype is None or "string" in (dtype, value.dtype):
        raise UnsupportedError
    if dtype == "bool":
        return elementwise(call, ops.Combine("not_equal"), value, number(call, 0), dtype=dtype)
    if isinstance(value, Static):
        call.context.afford(value.arrays[-1].shape)
        with np.errstate(all="ignore"):
            return Static(tuple(array.astype(numpy_dtype(dtype)) for array in value.arrays))
    require(dtype in ("float32", "float64", "int32", "int64"))  # The shorter types round or wrap around.
    if kind_of(dtype) == kind_of(value.dtype) and value.dtype != "bool":
        return replace(value, dtype=dtype)
    return elementwise(call, ops.Cast(kind_of(dtype)), value, dtype=dtype)


def identity(call: Call) -> OnnxValue:
    """Returns the input. This also serves for dropout, which does nothing once training is over."""
    return call[0]
