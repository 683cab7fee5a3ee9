"""Dense layers, embeddings, dropout and reshapes."""

import re
from string import ascii_letters
from typing import Any

from tb_featimp.importers.errors import CrossesRowsError, UnsupportedError
from tb_featimp.importers.keras.call import KerasTensor, LayerCall
from tb_featimp.importers.keras.config import (
    PositiveInt,
    map_leaves,
)
from tb_featimp.importers.keras.layers.activations import activate
from tb_featimp.network import ops

# Each repeat is a position in an index; more than this are cheaper to leave to Keras.
_MAX_REPEATS = 1_000
_EQUATION = re.compile(r"([a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*),([a-zA-Z]+)->([a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*)")


def dense(call: LayerCall) -> int:
    units, activation = call.setting("units", PositiveInt), call.setting("activation", object)
    own = call.variables("kernel", *(["bias"] if call.setting("use_bias", bool, True) else []))
    call.expect(own["kernel"], None, units)
    if "bias" in own:
        call.expect(own["bias"], units)
    return activate(call, call.add(ops.Dense(own["kernel"], own.get("bias")), call.input), activation)


def einsum_dense(call: LayerCall) -> int:
    equation = _for_one_row(call.setting("equation", str), len(call.shape(call.input)))
    own = call.variables("kernel", *(["bias"] if call.setting("bias_axes", str, "") else []))
    node = call.context.builder.contract(equation, call.input, own["kernel"], own.get("bias"))
    return activate(call, node, call.setting("activation", object))


def _for_one_row(equation: str, rank: int) -> str:
    """Returns an equation without its batch axis, and with letters in place of an ellipsis."""
    match = _EQUATION.fullmatch(equation.replace(" ", ""))
    if not match or ("..." in match[1]) != ("..." in match[3]):
        raise UnsupportedError
    spare = "".join(letter for letter in ascii_letters if letter not in equation)
    elided = spare[: max(rank + 1 - len(match[1].replace("...", "")), 0)]
    given, kernel, result = (term.replace("...", elided) for term in match.groups())
    if not given or given[:1] != result[:1] or given[0] in kernel:
        raise CrossesRowsError
    if any(len(set(term)) < len(term) for term in (given, kernel, result)):
        raise UnsupportedError
    return f"{given[1:]},{kernel}->{result[1:]}"


def embedding(call: LayerCall) -> KerasTensor:
    sizes = call.setting("input_dim", PositiveInt), call.setting("output_dim", PositiveInt)
    table = call.variables("embeddings")["embeddings"]
    call.expect(table, *sizes)
    ids = call.cast(call.input, "int")
    mask = call.combine("greater", ids, call.constant(0)) if call.setting("mask_zero", bool, False) else None
    return KerasTensor(call.add(ops.Embed(table), ids), mask)


def unchanged(call: LayerCall) -> Any:
    return map_leaves(call.tensor, call.given)


def dropout(call: LayerCall) -> int:
    """Leaves its input as it is, as all kinds of noise do outside training."""
    call.setting("stddev" if call.layer.kind == "GaussianNoise" else "rate", float)
    return call.input


def flatten(call: LayerCall) -> int:
    if call.setting("data_format", str, "") == "channels_first" and len(call.shape(call.input)) > 1:
        raise UnsupportedError
    return call.add(ops.Reshape((-1,)), call.input)


def reshape(call: LayerCall) -> int:
    return call.add(ops.Reshape(call.setting("target_shape", tuple[int, ...])), call.input)


def permute(call: LayerCall) -> int:
    return call.add(ops.Transpose(call.axes(call.setting("dims", list[int]))), call.input)


def repeat_vector(call: LayerCall) -> int:
    count = call.setting("n", PositiveInt)
    if count > _MAX_REPEATS:
        raise UnsupportedError
    return call.add(ops.Index(([0] * count,)), call.add(ops.Index((None,)), call.input))
