"""Activations, arithmetic and normalization."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.ops.base import NUMPY_TYPES, DType, Op, WeightSource, aligned, present, with_batch

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_SHORT_AXIS = 64  # NumPy is slow to reduce one so short where it comes last in memory.


def sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def softmax(x: Array, axis: int = -1) -> Array:
    x = np.moveaxis(x, axis, 0)
    x = np.ascontiguousarray(x) if len(x) <= _SHORT_AXIS else x
    powers = np.exp(x - x.max(axis=0))
    return np.asarray(np.moveaxis(powers / powers.sum(axis=0), 0, axis))


def _relu(x: Array) -> Array:
    zeros = np.zeros_like(x)  # Twice as fast as against the scalar 0.
    return np.asarray(np.maximum(x, zeros, out=zeros))


def _erf(x: Array) -> Array:
    """Computes the error function by Abramowitz and Stegun's 7.1.26, which is as exact as float32."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return np.asarray(np.copysign(1 - series * np.exp(-x * x), x))


def _elu(x: Array, alpha: float = 1.0) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _box_cox(x: Array, power: float) -> Array:
    return np.asarray(np.expm1(power * np.log(x)) / power if power else np.log(x))


def _yeo_johnson(x: Array, power: float) -> Array:
    return np.where(x >= 0, _box_cox(1 + np.abs(x), power), -_box_cox(1 + np.abs(x), 2 - power))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "box_cox": _box_cox,
    "ceil": np.ceil,
    "celu": lambda x, alpha=1.0: alpha * _elu(x / alpha),
    "clip": np.clip,
    "cos": np.cos,
    "elu": _elu,
    "erf": _erf,
    "erfc": lambda x: 1 - _erf(x),
    "exp": np.exp,
    "expm1": np.expm1,
    "floor": np.floor,
    "gelu": lambda x: 0.5 * x * (1 + _erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "hard_sigmoid": lambda x, slope=1 / 6: np.clip(slope * x + 0.5, 0, 1),
    "hard_silu": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "is_nan": np.isnan,
    "leaky_relu": lambda x, slope=0.2: np.where(x > 0, x, slope * x),
    "log": np.log,
    "log1p": np.log1p,
    "log_sigmoid": lambda x: -np.logaddexp(0, -x),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "negative": np.negative,
    "not": np.logical_not,
    "reciprocal": lambda x: 1 / x,
    "relu": _relu,
    "relu6": lambda x: np.clip(x, 0, 6),
    "round": np.round,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "selu": lambda x: _SELU_SCALE * _elu(x, _SELU_ALPHA),
    "sigmoid": sigmoid,
    "sign": np.sign,
    "silu": lambda x: x * sigmoid(x),
    "sin": np.sin,
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "sqrt": np.sqrt,
    "square": np.square,
    "tan": np.tan,
    "tanh": np.tanh,
    "yeo_johnson": _yeo_johnson,
}

OPERATORS: dict[str, Callable[[Array, Array], Any]] = {
    "add": np.add,
    "and": np.logical_and,
    "divide": np.divide,
    "divide_no_nan": lambda a, b: np.where(b == 0, 0, a / b),
    "equal": np.equal,
    "floor_divide": np.floor_divide,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "modulo": np.mod,
    "multiply": np.multiply,
    "not_equal": np.not_equal,
    "or": np.logical_or,
    "power": np.power,
    "squared_difference": lambda a, b: np.square(a - b),
    "subtract": np.subtract,
}


@dataclass(frozen=True)
class Apply(Op):
    """One of `FUNCTIONS`."""

    function: str
    arguments: tuple[float, ...] = ()
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return np.asarray(FUNCTIONS[self.function](inputs[0], *self.arguments))


@dataclass(frozen=True)
class Combine(Op):
    """One of `OPERATORS`, folded over the inputs from the left."""

    operator: str
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return np.asarray(reduce(OPERATORS[self.operator], aligned(inputs)))


@dataclass(frozen=True)
class Select(Op):
    """The second input where the first is true, else the third."""

    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        condition, chosen, other = aligned(inputs)
        return np.where(condition, chosen, other)


@dataclass(frozen=True)
class Cast(Op):
    dtype: DType
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        values = inputs[0]
        if self.dtype == "string":
            return np.where(present(values), values.astype(str).astype(object), np.array(None))
        return values.astype(NUMPY_TYPES[self.dtype], copy=False)


@dataclass(frozen=True)
class Standardize(Op):
    """(x - mean) / sqrt(variance + epsilon), where mean and variance are x's own, as training saw it."""

    epsilon: float = 0.0
    least_deviation: float = 0.0
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        x, mean, variance = aligned(inputs)
        return np.asarray((x - mean) / np.maximum(np.sqrt(variance + self.epsilon), self.least_deviation))


@dataclass(frozen=True)
class Affine(Op):
    """x * scale + offset."""

    scale: float
    offset: float
    bounds: tuple[float, float] | None = None
    """The least and the greatest result in training, where a scaler records them."""
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return inputs[0].astype(np.float64) * self.scale + self.offset


@dataclass(frozen=True)
class Impute(Op):
    """Puts `value` in place of every `missing` one."""

    value: float
    missing: float = math.nan
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        x = inputs[0]
        return np.where(np.isnan(x) if math.isnan(self.missing) else x == self.missing, self.value, x)


@dataclass(frozen=True)
class Rescale(Op):
    """Scales the values along some axes by a figure of all of them together."""

    method: Literal["softmax", "log_softmax", "layer_norm", "rms_norm", "unit_norm"]
    axes: tuple[int, ...] = (-1,)
    epsilon: float = 0.0

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        x, axes = inputs[0], tuple(map(with_batch, self.axes))
        if self.method in ("softmax", "log_softmax"):
            shares = softmax(x, axes[0])
            return shares if self.method == "softmax" else np.asarray(np.log(shares))
        if self.method == "unit_norm":
            return np.asarray(x / np.sqrt(np.maximum(np.square(x).sum(axes, keepdims=True), self.epsilon)))
        if self.method == "layer_norm":
            x = x - x.mean(axes, keepdims=True)
        return np.asarray(x / np.sqrt(np.square(x).mean(axes, keepdims=True) + self.epsilon))


@dataclass(frozen=True)
class Reduce(Op):
    method: Literal["sum", "mean", "max", "min", "prod"]
    axes: tuple[int, ...]
    keep: bool = False

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        axes = tuple(map(with_batch, self.axes))
        return np.asarray(getattr(inputs[0], self.method)(axes, keepdims=self.keep))


@dataclass(frozen=True)
class Contract(Op):
    """An einsum within each row: "d,d->" is the dot product of two vectors."""

    equation: str

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        operands, result = self.equation.split("->")
        batched = ",".join(f"...{operand}" for operand in operands.split(","))
        # Products of matrices, as in attention, then go to BLAS and are many times as fast.
        return np.asarray(np.einsum(f"{batched}->...{result}", *inputs, optimize=len(result) > 1))
