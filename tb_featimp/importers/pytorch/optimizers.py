"""Ties the state of PyTorch's optimizers to its weights.

The state numbers the parameters group by group. Within a group they nearly always keep the model's order,
but any may be left out, and one that never got a gradient has no state to show its shape.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from tb_featimp.checkpoints.pytorch.contents import ParameterGroup, Setting
from tb_featimp.checkpoints.reader import TensorInfo
from tb_featimp.network.description import Slot, SlotKind, Variable

_Shape: TypeAlias = tuple[int, ...]
_Place: TypeAlias = tuple[int, int]
"""A group's number, and a parameter's within it."""

# By PyTorch's word for a slot: its kind, its meaning, and the setting that holds its decay.
_SLOTS: dict[str, tuple[SlotKind, str, str]] = {
    "acc_delta": ("other", "running mean of squared updates", ""),
    "exp_avg": ("momentum", "first moment", "beta1"),
    "exp_avg_sq": ("mean_square", "second moment", "beta2"),
    "exp_inf": ("other", "decaying maximum of the gradient's size", ""),
    "grad_avg": ("momentum", "running mean of gradients", "alpha"),
    "max_exp_avg_sq": ("other", "largest second moment so far", ""),
    "momentum_buffer": ("momentum", "momentum", "momentum"),
    "square_avg": ("mean_square", "running mean of squared gradients", "alpha"),
    "sum": ("sum_square", "sum of squared gradients", ""),
}
# The class is not saved, but each has a setting or a slot that none after it in this list has.
_MARKS = {
    "amsgrad": "Adam",
    "momentum_decay": "NAdam",
    "exp_inf": "Adamax",
    "acc_delta": "Adadelta",
    "centered": "RMSprop",
    "lr_decay": "Adagrad",
    "ns_steps": "Muon",
    "dampening": "SGD",
}


def optimizer_variables(
    optimizers: Sequence[Sequence[ParameterGroup]], weights: Sequence[str], tensors: Mapping[str, TensorInfo]
) -> dict[str, Variable]:
    """Returns the optimizers' variables by key.

    `weights` are the model's parameters in order, and may hold some buffers too.
    """
    groups = [group for optimizer in optimizers for group in optimizer]
    ties, variables = _tie(groups, {key: tensors[key].shape for key in weights}, tensors), {}
    for g, group in enumerate(groups):
        for p, parameter in enumerate(group.parameters):
            marks = {*group.settings, *parameter.state}
            optimizer = next((name for mark, name in _MARKS.items() if mark in marks), None)
            for word, key in parameter.state.items():
                info, weight = tensors[key], ties.get((g, p))
                slot, sentence = None, "An optimizer's state for a weight; the files do not settle which."
                if word == "step":
                    sentence = f"The number of updates that the optimizer has made to {weight or 'a weight'}."
                elif weight:
                    slot, sentence = _slot(weight, word, optimizer, group.settings), ""
                counts = word == "step" and info.numeric
                variables[key] = Variable(info.shape, info.dtype, "optimizer", sentence, slot, counts, (key,))
    return variables


def _slot(weight: str, word: str, optimizer: str | None, settings: Mapping[str, Setting]) -> Slot:
    numbers = {name: float(value) for name, value in settings.items() if isinstance(value, int | float)}
    if isinstance(betas := settings.get("betas"), list):
        numbers |= dict(zip(("beta1", "beta2"), betas, strict=False))
    kind, meaning, decay = _SLOTS.get(word, ("other", f"slot {word!r}", ""))
    if (optimizer, word) == ("RMSprop", "momentum_buffer"):
        kind, meaning = "other", "momentum of updates"
    penalty: float | None = numbers.get("weight_decay", 0.0)
    if numbers.get("decoupled_weight_decay") or optimizer == "Muon":
        optimizer, penalty = "AdamW" if optimizer == "Adam" else optimizer, 0.0
    # Before release 2.6, Adam and AdamW saved the same settings.
    is_certain = optimizer not in ("Adam", None) or "decoupled_weight_decay" in numbers or not penalty
    initial = numbers.get("initial_accumulator_value", 0.0) if kind.endswith("square") else None
    decay_rate = numbers.get("rho" if optimizer == "Adadelta" else decay)
    return Slot(
        weight, kind, optimizer, initial, decay_rate, meaning, penalty or 0.0, is_certain, numbers.get("lr")
    )


def _tie(
    groups: Sequence[ParameterGroup], weights: Mapping[str, _Shape], tensors: Mapping[str, TensorInfo]
) -> dict[_Place, str]:
    """Returns only the ties that leave no choice."""
    shapes: dict[_Place, _Shape | None] = {}
    ties: dict[_Place, str] = {}
    for g, group in enumerate(groups):
        for p, parameter in enumerate(group.parameters):
            shapes[g, p] = next((tensors[k].shape for w, k in parameter.state.items() if w in _SLOTS), None)
            name = parameter.name or ""
            if name in weights and shapes[g, p] in (None, weights[name]):
                ties[g, p] = name
    in_order = dict(zip(shapes, weights, strict=False))
    if (
        not ties
        and len(shapes) == len(weights)
        and all(shapes[at] in (None, weights[in_order[at]]) for at in shapes)
    ):
        return in_order
    for _ in range(len(groups) + 1):
        known = len(ties)
        for g, group in enumerate(groups):
            taken = set(ties.values())
            free = {key: shape for key, shape in weights.items() if key not in taken}
            waiting = {(g, p): shapes[g, p] for p in range(len(group.parameters)) if (g, p) not in ties}
            ties |= _by_order(waiting, free) or _by_shape(waiting, free)
        if len(ties) == known:
            break
    return ties


def _by_order(waiting: Mapping[_Place, _Shape | None], free: Mapping[str, _Shape]) -> dict[_Place, str]:
    """Ties the places that get the same weight whether they are matched from the front or from the back."""

    def match(places: Sequence[_Place], keys: Sequence[str]) -> dict[_Place, str | None]:
        remaining = iter(keys)
        return {
            at: next((key for key in remaining if waiting[at] in (None, free[key])), None) for at in places
        }

    first, last = match([*waiting], [*free]), match([*waiting][::-1], [*free][::-1])
    if None in first.values():
        return {}
    return {at: key for at, key in first.items() if key and key == last[at]}


def _by_shape(waiting: Mapping[_Place, _Shape | None], free: Mapping[str, _Shape]) -> dict[_Place, str]:
    alike: dict[_Shape | None, list[str]] = defaultdict(list)
    for key, shape in free.items():
        alike[shape].append(key)
    return {at: alike[shape][0] for at, shape in waiting.items() if len(alike[shape]) == 1}
