"""Dense layers, embeddings, dropout and reshapes."""

from typing import Any

from tb_featimp.importers.keras.call import Call, Tensor, UnsupportedError
from tb_featimp.importers.keras.layers.activations import activate
from tb_featimp.network import ops

_MAX_REPEATS = 1_000


def dense(call: Call) -> int:
    own = call.variables("kernel", *(["bias"] if call.get("use_bias", True) else []))
    call.expect(own["kernel"], None, call["units"])
    if "bias" in own:
        call.expect(own["bias"], call["units"])
    return activate(
        call, call.add(ops.Dense(own["kernel"], own.get("bias")), call.input), call.get("activation")
    )


def embedding(call: Call) -> Tensor:
    table = call.variables("embeddings")["embeddings"]
    call.expect(table, call["input_dim"], call["output_dim"])
    ids = call.cast(call.input, "int")
    mask = call.combine("greater", ids, call.constant(0)) if call.get("mask_zero") else None
    return Tensor(call.add(ops.Embed(table), ids), mask)


def unchanged(call: Call) -> Any:
    return call.given


def dropout(call: Call) -> int:
    """Off, as are all kinds of noise."""
    return call.input


def flatten(call: Call) -> int:
    if call.get("data_format") == "channels_first" and len(call.shape(call.input)) > 1:
        raise UnsupportedError
    return call.add(ops.Reshape((-1,)), call.input)


def reshape(call: Call) -> int:
    return call.add(ops.Reshape(tuple(map(int, call["target_shape"]))), call.input)


def permute(call: Call) -> int:
    return call.add(ops.Transpose(call.axes(call["dims"])), call.input)


def repeat_vector(call: Call) -> int:
    if call["n"] > _MAX_REPEATS:
        raise UnsupportedError
    return call.add(ops.Index(([0] * call["n"],)), call.add(ops.Index((None,)), call.input))
