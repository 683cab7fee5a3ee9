"""The operators that we run ourselves: those that decide the layout, and the arithmetic of plain networks."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from tb_featimp.importers.onnx import arithmetic, layers, moves
from tb_featimp.importers.onnx.values import Call, OnnxValue

NodeHandler: TypeAlias = Callable[[Call], OnnxValue | Sequence[OnnxValue]]
"""Returns a node's first outputs, or raises `UnsupportedError`."""

_STANDARD: Mapping[str, NodeHandler] = {
    **dict.fromkeys(moves.MOVES, moves.move),
    **dict.fromkeys(arithmetic.FUNCTIONS, arithmetic.function),
    **dict.fromkeys(arithmetic.WITH_ALPHA, arithmetic.function_with_alpha),
    **dict.fromkeys([*arithmetic.OPERATORS, *arithmetic.COMPARISONS], arithmetic.combine),
    **dict.fromkeys(layers.REDUCTIONS, layers.reduce),
    "BatchNormalization": layers.batch_normalization,
    "Cast": arithmetic.cast,
    "CastLike": arithmetic.cast,
    "Clip": arithmetic.clip,
    "Concat": moves.concat,
    "Constant": moves.constant,
    "ConstantOfShape": moves.constant_of_shape,
    "Dropout": arithmetic.identity,
    "Gather": layers.gather,
    "Gelu": arithmetic.gelu,
    "Gemm": layers.gemm,
    "HardSigmoid": arithmetic.hard_sigmoid,
    "Identity": arithmetic.identity,
    "LayerNormalization": layers.layer_normalization,
    "LogSoftmax": layers.softmax,
    "MatMul": layers.matmul,
    "OneHot": layers.one_hot,
    "PRelu": arithmetic.prelu,
    "Range": moves.number_range,
    "Selu": arithmetic.selu,
    "Shape": moves.shape,
    "Softmax": layers.softmax,
    "Where": arithmetic.where,
}

HANDLERS: Mapping[str, Mapping[str, NodeHandler]] = {
    "": _STANDARD,
    "ai.onnx": _STANDARD,
    "ai.onnx.contrib": {"Bucketize": layers.bucketize, "StringToHashBucketFast": layers.hash_bucket},
    "ai.onnx.ml": {"CategoryMapper": layers.lookup, "LabelEncoder": layers.lookup},
}
"""By domain and operator."""
