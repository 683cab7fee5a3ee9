"""Layers that join several inputs."""

from tb_featimp.importers.keras.call import UNKNOWN_MASK, Call, Rule, Tensor, UnsupportedError
from tb_featimp.importers.keras.layers.normalization import unit_length
from tb_featimp.network import ops


def concatenate(call: Call) -> Tensor:
    (axis,) = call.axes(call.get("axis", -1))
    return Tensor(join(call, call.inputs, axis), UNKNOWN_MASK if _is_masked(call) else None)


def join(call: Call, nodes: list[int], axis: int = -1) -> int:
    if any(call.dtype(node) == "float" for node in nodes):
        nodes = [call.cast(node, "float") for node in nodes]
    return call.add(ops.Concat(axis), *nodes)


def folded(operator: str) -> Rule:
    return lambda call: call.combine(operator, *_operands(call))


def average(call: Call) -> int:
    return call.combine(
        "divide", call.combine("add", *_operands(call)), call.constant(float(len(call.inputs)))
    )


def dot(call: Call) -> int:
    axes = call.axes(call["axes"])
    operands, letters = [], []
    for node, axis, alphabet in zip(call.inputs, (axes[0], axes[-1]), ("abcdefgh", "ijklmnop"), strict=True):
        operands.append(unit_length(call, node, (axis,)) if call.get("normalize") else node)
        letters.append([alphabet[i] for i in range(len(call.shape(node)))])
        letters[-1][axis] = "z"
    left, right = ("".join(each) for each in letters)
    kept = (left + right).replace("z", "")
    product = call.add(ops.Contract(f"{left},{right}->{kept}"), *operands)
    return product if kept else call.add(ops.Reshape((1,)), product)


def _operands(call: Call) -> list[int]:
    # What a merge does with masked steps differs between releases.
    if _is_masked(call):
        raise UnsupportedError
    return call.inputs


def _is_masked(call: Call) -> bool:
    return any(tensor.mask is not None for tensor in call.tensors)
