"""Layers that join several inputs."""

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import UNKNOWN_MASK, KerasTensor, LayerCall, Rule
from tb_featimp.importers.keras.config import (
    leaves,
)
from tb_featimp.importers.keras.layers.normalization import unit_length
from tb_featimp.network import ops

_AXIS_LETTERS = ("abcdefgh", "ijklmnop")


def concatenate(call: LayerCall) -> KerasTensor:
    axis = call.axis(call.setting("axis", int, -1))
    node = join(call, call.inputs, axis)
    if not _is_masked(call):
        return KerasTensor(node)
    return KerasTensor(node, _common_mask(call) if axis in (-1, len(call.shape(node)) - 1) else UNKNOWN_MASK)


def join(call: LayerCall, nodes: list[int], axis: int = -1) -> int:
    if any(call.dtype(node) == "float" for node in nodes):
        nodes = [call.cast(node, "float") for node in nodes]
    return call.add(ops.Concat(axis), *nodes)


def folded(operator: str) -> Rule:
    def rule(call: LayerCall) -> KerasTensor:
        # What the other merges do with masked steps differs between releases.
        if _is_masked(call) and operator not in ("add", "subtract"):
            raise UnsupportedError
        return KerasTensor(call.combine(operator, *call.inputs), _common_mask(call))

    return rule


def average(call: LayerCall) -> KerasTensor:
    total = call.combine("add", *call.inputs)
    return KerasTensor(
        call.combine("divide", total, call.constant(float(len(call.inputs)))), _common_mask(call)
    )


def dot(call: LayerCall) -> int:
    axes = call.setting("axes", int | tuple[int, int])
    if len(call.inputs) != 2 or max(len(call.shape(node)) for node in call.inputs) > len(_AXIS_LETTERS[0]):
        raise UnsupportedError
    operands, letters = [], []
    for node, given, alphabet in zip(
        call.inputs, (axes, axes) if isinstance(axes, int) else axes, _AXIS_LETTERS, strict=True
    ):
        axis = call.axis(given, len(call.shape(node)))
        operands.append(unit_length(call, node, (axis,)) if call.setting("normalize", bool, False) else node)
        letters.append([alphabet[i] for i in range(len(call.shape(node)))])
        letters[-1][axis] = "z"
    left, right = ("".join(each) for each in letters)
    kept = (left + right).replace("z", "")
    product = call.add(ops.Contract(f"{left},{right}->{kept}"), *operands)
    return product if kept else call.add(ops.Reshape((1,)), product)


def _common_mask(call: LayerCall) -> int | None:
    """Releases differ in how they merge masks, but not where all inputs have the same one."""
    masks = {call.tensor(tensor).mask for tensor in leaves(call.given)}
    if len(masks) == 1:
        return masks.pop()
    if UNKNOWN_MASK in masks or not call.context.is_recent or call.layer.kind == "Concatenate":
        return UNKNOWN_MASK
    return None if None in masks else call.combine("or", *sorted(mask for mask in masks if mask))


def _is_masked(call: LayerCall) -> bool:
    return any(tensor.mask is not None for tensor in call.tensors)
