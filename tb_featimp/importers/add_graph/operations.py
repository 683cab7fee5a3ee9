"""PyTorch's common operations, each as ONNX nodes. A handler returns the name of its result."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from tb_featimp.checkpoints.onnx import messages
from tb_featimp.importers.add_graph.writer import LoggedCall, is_number
from tb_featimp.importers.onnx.values import require

_SAME_NAME = "Abs Ceil Cos Erf Exp Floor Log Mish Neg Reciprocal Relu Selu Sigmoid Sign Sin Sqrt Tanh"
_FUNCTIONS = {name.lower(): name for name in _SAME_NAME.split()} | {
    "hardswish": "HardSwish",
    "isnan": "IsNaN",
}
_OPERATORS = {"add": "Add", "sub": "Sub", "rsub": "Sub", "mul": "Mul", "div": "Div", "pow": "Pow"}
_COMPARISONS = {"eq": "Equal", "gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual"}
_REDUCTIONS = {"sum": "ReduceSum", "mean": "ReduceMean", "amax": "ReduceMax", "amin": "ReduceMin"}
_SCALAR_TYPES = {3: "int32", 4: "int64", 6: "float32", 7: "float64", 11: "bool"}  # Of c10::ScalarType.
_UNCHANGED = (
    "alpha_dropout clone contiguous detach dropout feature_dropout Int ScalarImplicit prim::NumToTensor"
)
_END = 2**62  # Past the end of any axis, which ONNX's Slice clamps.

VIEWS = {"expand", "flatten", "permute", "reshape", "select", "slice", "squeeze", "t", "transpose"}
VIEWS |= {"unflatten", "unsqueeze", "view", "prim::ListUnpack"}
"""Their results may share memory with their inputs."""


def _constant(call: LoggedCall) -> str:
    text = call.node.printed or ""
    if text.startswith("tensor("):
        return call.writer.printed_tensor(text)
    require(is_number(text))
    is_whole = re.fullmatch(r"-?\d{1,18}", text)
    return call.constant(int(text)) if is_whole else call.constant(float(text), np.float32)


def _arithmetic(call: LoggedCall) -> str:
    """Works in floats unless both sides are whole, as sizes and ids with offsets are."""
    if call.kind == "div" or not all(call[i] in call.writer.integral for i in (0, 1)):
        first, second = (call.add("Cast", call[i], to=messages.TYPE_NUMBERS["float32"]) for i in (0, 1))
    else:
        first, second = (call.add("Cast", call[i], to=messages.TYPE_NUMBERS["int64"]) for i in (0, 1))
    require(not call.has(2) or (call.kind != "div" and call.number(2) == 1))
    first, second = (second, first) if call.kind == "rsub" else (first, second)
    if call.kind == "ne":
        return call.add("Not", call.add("Equal", first, second))
    return call.add((_OPERATORS | _COMPARISONS)[call.kind], first, second)


def _linear(call: LoggedCall) -> str:
    product = call.add("MatMul", call[0], call.add("Transpose", call[1], perm=[1, 0]))
    return call.add("Add", product, call[2]) if call.has(2) else product


def _batch_norm(call: LoggedCall) -> str:
    require(call.has(3) and not call.integer(5))
    scale, shift = _scale_and_shift(call, 1, call.node.shape[1:2])
    return call.add("BatchNormalization", call[0], scale, shift, call[3], call[4], epsilon=call.number(7))


def _layer_norm(call: LoggedCall) -> str:
    axis = -len(call.items(1).node.inputs)
    scale, shift = _scale_and_shift(call, 2, call.node.shape[axis:])
    return call.add("LayerNormalization", call[0], scale, shift, axis=axis, epsilon=call.number(4))


def _scale_and_shift(call: LoggedCall, position: int, shape: tuple[int, ...]) -> list[str]:
    return [
        call[at]
        if call.has(at)
        else call.add("Expand", call.constant(usual, np.float32), call.constant(shape))
        for at, usual in ((position, 1), (position + 1, 0))
    ]


def _reshaped(call: LoggedCall) -> str:
    """Reshapes to the logged shape, which holds since the graph is run at its traced size of batch."""
    return call.add("Reshape", call[0], call.constant(call.node.shape))


def _sliced(call: LoggedCall, source: str, axis: int, start: int, stop: int, step: int = 1) -> str:
    return call.add("Slice", source, *(call.constant([number]) for number in (start, stop, axis, step)))


def _slice(call: LoggedCall) -> str:
    start, stop = (call.integer(at) if call.has(at) else usual for at, usual in ((2, 0), (3, _END)))
    return _sliced(call, call[0], call.integer(1), start, stop, call.integer(4))


def _unpack(call: LoggedCall) -> str:
    """Gives one piece of a `split`, `chunk` or `unbind`, whose pieces follow each other along an axis."""
    maker = LoggedCall(call.writer, call.argument(0))
    require(maker.kind in ("split", "split_with_sizes", "chunk", "unbind"))
    if maker.kind == "unbind":
        return call.add("Gather", maker[0], call.constant(call.node.output), axis=maker.integer(1))
    axis, pieces = maker.integer(2), [n for n in call.writer.nodes.values() if n.inputs == call.node.inputs]
    require(all(-len(piece.shape) <= axis < len(piece.shape) for piece in pieces))
    start = sum(piece.shape[axis] for piece in pieces[: call.node.output])
    return _sliced(call, maker[0], axis, start, start + call.node.shape[axis])


def _index(call: LoggedCall) -> str:
    items = call.items(1)
    given = [i for i in range(len(items.node.inputs)) if items.has(i)]
    require(len(given) == 1)
    return call.add("Gather", call[0], items[given[0]], axis=given[0])


def _transpose(call: LoggedCall) -> str:
    order = list(range(len(call.node.shape)))
    first, second = (0, -1) if call.kind == "t" else (call.integer(1), call.integer(2))
    require(all(-len(order) <= axis < len(order) for axis in (first, second)))
    order[first], order[second] = order[second], order[first]
    return call.add("Transpose", call[0], perm=order)


def _join(call: LoggedCall) -> str:
    pieces, axis = list(call.items(0).node.inputs), call.integer(1)
    if not call.writer.integral.issuperset(pieces):
        pieces = [call.add("Cast", piece, to=messages.TYPE_NUMBERS["float32"]) for piece in pieces]
    if call.kind == "stack":
        pieces = [call.add("Unsqueeze", piece, call.constant([axis])) for piece in pieces]
    return call.add("Concat", *pieces, axis=axis)


def _reduce(call: LoggedCall) -> str:
    source = call.add(
        "Cast", call[0], to=messages.TYPE_NUMBERS["int64" if call[0] in call.writer.integral else "float32"]
    )
    return call.add(_REDUCTIONS[call.kind], source, call.constant(call.integers(1)), keepdims=call.integer(2))


def _to(call: LoggedCall) -> str:
    at = 2 if len(call.node.inputs) == 6 else 1  # The type comes after the device, where both are given.
    if not call.has(at):
        return call[0]
    require(call.integer(at) in _SCALAR_TYPES)
    return call.add("Cast", call[0], to=messages.TYPE_NUMBERS[_SCALAR_TYPES[call.integer(at)]])


def _clamp(call: LoggedCall) -> str:
    return call.add("Clip", call[0], *(call.like(at, call[0]) if call.has(at) else "" for at in (1, 2)))


def _gelu(call: LoggedCall) -> str:
    is_rough = call.has(1) and call.argument(1).printed == "tanh"
    return call.add("Gelu", call[0], approximate="tanh" if is_rough else "none")


def _elu(call: LoggedCall) -> str:
    require(call.number(2) == call.number(3) == 1)
    return call.add("Elu", call[0], alpha=call.number(1))


def _softplus(call: LoggedCall) -> str:
    require(call.number(1) == 1 and call.number(2) >= 20)  # From there on it equals its input in float32.
    return call.add("Softplus", call[0])


def _prelu(call: LoggedCall) -> str:
    along = call.constant([-1, *[1] * (len(call.node.shape) - 2)])
    return call.add("PRelu", call[0], call.add("Reshape", call[1], along))


def _unchanged(call: LoggedCall) -> str:
    require("dropout" not in call.kind or not call.integer(2))
    return call[0]


HANDLERS: Mapping[str, Callable[[LoggedCall], str]] = {
    **dict.fromkeys(_FUNCTIONS, lambda call: call.add(_FUNCTIONS[call.kind], call[0])),
    **dict.fromkeys([*_OPERATORS, *_COMPARISONS, "ne"], _arithmetic),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(_UNCHANGED.split(), _unchanged),
    **dict.fromkeys(("flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view"), _reshaped),
    **dict.fromkeys(("bmm", "matmul", "mm"), lambda call: call.add("MatMul", call[0], call[1])),
    **dict.fromkeys(("cat", "concat", "stack"), _join),
    **dict.fromkeys(("clamp", "clip", "hardtanh"), _clamp),
    **dict.fromkeys(("t", "transpose"), _transpose),
    "batch_norm": _batch_norm,
    "elu": _elu,
    "embedding": lambda call: call.add("Gather", call[0], call[1]),
    "expand": lambda call: call.add("Expand", call[0], call.constant(call.node.shape)),
    "gelu": _gelu,
    "index": _index,
    "layer_norm": _layer_norm,
    "leaky_relu": lambda call: call.add("LeakyRelu", call[0], alpha=call.number(1)),
    "linear": _linear,
    "log_softmax": lambda call: call.add("LogSoftmax", call[0], axis=call.integer(1)),
    "permute": lambda call: call.add("Transpose", call[0], perm=call.integers(1)),
    "prelu": _prelu,
    "prim::Constant": _constant,
    "prim::ListUnpack": _unpack,
    "relu6": lambda call: call.add("Clip", call[0], *(call.constant(x, np.float32) for x in (0, 6))),
    "select": lambda call: call.add("Gather", call[0], call.constant(call.integer(2)), axis=call.integer(1)),
    "silu": lambda call: call.add("Mul", call[0], call.add("Sigmoid", call[0])),
    "size": lambda call: call.add("Gather", call.add("Shape", call[0]), call.constant(call.integer(1))),
    "slice": _slice,
    "softmax": lambda call: call.add("Softmax", call[0], axis=call.integer(1)),
    "softplus": _softplus,
    "square": lambda call: call.add("Mul", call[0], call[0]),
    "to": _to,
}
