"""Operations on each value, and reductions within a row."""

from dataclasses import replace
from typing import Literal

import numpy as np

from tb_featimp.importers.errors import CrossesRowsError
from tb_featimp.importers.graphdef.constants import (
    broadcast,
    integers,
    size_list,
)
from tb_featimp.importers.graphdef.graph import Operation
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.protos import BOOL, FLOAT, kind_of
from tb_featimp.importers.graphdef.values import GraphValue, Known, Size
from tb_featimp.network import ops

FUNCTIONS = {
    name: name.lower()
    for name in [
        "Abs",
        "Ceil",
        "Cos",
        "Elu",
        "Erf",
        "Erfc",
        "Exp",
        "Expm1",
        "Floor",
        "Log",
        "Log1p",
        "Reciprocal",
        "Relu",
        "Relu6",
        "Round",
        "Rsqrt",
        "Selu",
        "Sigmoid",
        "Sign",
        "Sin",
        "Softplus",
        "Softsign",
        "Sqrt",
        "Square",
        "Tan",
        "Tanh",
    ]
} | {"Inv": "reciprocal", "IsNan": "is_nan", "LogicalNot": "not", "Neg": "negative", "Rint": "round"}

OPERATORS = {
    "Add": "add",
    "AddV2": "add",
    "BiasAdd": "add",
    "DivNoNan": "divide_no_nan",
    "Equal": "equal",
    "FloorDiv": "floor_divide",
    "FloorMod": "modulo",
    "Greater": "greater",
    "GreaterEqual": "greater_equal",
    "Less": "less",
    "LessEqual": "less_equal",
    "LogicalAnd": "and",
    "LogicalOr": "or",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Mul": "multiply",
    "NotEqual": "not_equal",
    "Pow": "power",
    "RealDiv": "divide",
    "SquaredDifference": "squared_difference",
    "Sub": "subtract",
}

REDUCTIONS: dict[str, Literal["sum", "mean", "max", "min", "prod"]] = {
    "All": "min",
    "Any": "max",
    "Max": "max",
    "Mean": "mean",
    "Min": "min",
    "Prod": "prod",
    "Sum": "sum",
}


def apply(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    return t.elementwise(ops.Apply(FUNCTIONS[op.type]), x)


def leaky_relu(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    return t.elementwise(ops.Apply("leaky_relu", (op.attr("alpha", 0.2),)), x)


def combine(t: Interpreter, op: Operation, a: GraphValue, b: GraphValue) -> Result:
    if op.attr("data_format", "NHWC") != "NHWC" or (op.type == "Add" and kind_of(op.attr("T")) == "string"):
        return None
    return t.elementwise(ops.Combine(OPERATORS[op.type]), a, b)


def divide(t: Interpreter, op: Operation, a: GraphValue, b: GraphValue) -> Result:
    return t.elementwise(ops.Combine("divide"), a, b) if kind_of(op.attr("T")) == "float" else None


def add_all(t: Interpreter, op: Operation, first: GraphValue, *others: GraphValue) -> Result:
    return t.elementwise(ops.Combine("add"), first, *others) if others else first


def clip(t: Interpreter, op: Operation, x: GraphValue, low: GraphValue, high: GraphValue) -> Result:
    return t.elementwise(ops.Combine("maximum"), t.elementwise(ops.Combine("minimum"), x, high), low)


def select(
    t: Interpreter, op: Operation, condition: GraphValue, chosen: GraphValue, other: GraphValue
) -> Result:
    if op.type == "Select" and len(sizes := t.shape(condition)) == 1:  # A vector picks whole rows.
        condition = t.reshape(condition, sizes + [1] * (len(t.shape(chosen)) - 1))
    return t.elementwise(ops.Select(), condition, chosen, other)


def cast(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    before, after = op.attr("SrcT"), op.attr("DstT")
    kind = kind_of(after)
    if after == BOOL:
        return t.elementwise(ops.Combine("not_equal"), x, Known(np.array(0)))
    if kind is None:
        return None
    return x if kind == kind_of(before) and before != BOOL else t.elementwise(ops.Cast(kind), x)


def as_string(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    is_plain_integer = kind_of(op.attr("T")) == "int" and op.attr("T") != BOOL and op.attr("width", -1) < 0
    return t.elementwise(ops.Cast("string"), x) if is_plain_integer else None


def to_number(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    return t.elementwise(ops.Cast(kind_of(op.attr("out_type", FLOAT)) or "float"), x)


def reduce(t: Interpreter, op: Operation, x: GraphValue, axes: GraphValue) -> Result:
    rows = t.traced(x)
    ours = tuple(sorted(t.axis(rows, axis) for axis in integers(axes)))
    if not ours:
        return x
    if None in (t.node(rows).shape or ()) and t.fuser.is_constant(rows.node):
        raise CrossesRowsError  # It would count the padding too.
    node = t.emit(ops.Reduce(REDUCTIONS[op.type], ours, op.attr("keep_dims", False)), rows.node)
    return replace(rows, node=node, entries=None)


def softmax(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    rows = t.traced(x)
    rescale = ops.Rescale("softmax" if op.type == "Softmax" else "log_softmax")
    if t.node(rows).shape is not None:
        t.axis(rows, -1)  # Raises where the last axis is the batch.
    return replace(rows, node=t.emit(rescale, rows.node))


def constant_like(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    is_one, kind = op.type == "OnesLike", kind_of(op.attr("T", FLOAT))
    value = np.array("" if kind == "string" else is_one, {"string": object, "int": int}.get(kind or "", "f"))
    return filled(t, Known(value), t.shape(x))


def fill(t: Interpreter, op: Operation, first: GraphValue, second: GraphValue) -> Result:
    shape, value = (first, second) if op.type == "Fill" else (second, first)
    return filled(t, value, size_list(shape))


def filled(t: Interpreter, value: GraphValue, shape: list[Size | int]) -> GraphValue:
    if any(isinstance(size, Size) and size.batch for size in shape):
        return t.uniform(value, shape)
    return Known(broadcast(value, shape))


HANDLERS = (
    (FUNCTIONS, apply),
    (["LeakyRelu"], leaky_relu),
    (OPERATORS, combine),
    (["Div"], divide),
    (["AddN"], add_all),
    (["ClipByValue"], clip),
    (["Select", "SelectV2"], select),
    (["Cast"], cast),
    (["AsString"], as_string),
    (["StringToNumber"], to_number),
    (REDUCTIONS, reduce),
    (["Softmax", "LogSoftmax"], softmax),
    (["ZerosLike", "OnesLike"], constant_like),
    (["Fill", "BroadcastTo"], fill),
)
