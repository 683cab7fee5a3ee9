"""Finds a checkpoint's optimizers, the variables of each, and the ties that an object graph records."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tb_featimp.errors import UnreadableError
from tb_featimp.importers.roles.optimizers import SLOT_WORDS, make_slot, optimizer_named
from tb_featimp.importers.saved import ObjectGraph, SavedMetadata
from tb_featimp.importers.trace import Trace
from tb_featimp.network.description import Slot

_MARKS = {"_iterations", "iter", "beta1_power"}
_HYPERPARAMETERS = ("beta_1", "beta_2", "rho", "momentum")


@dataclass(frozen=True)
class Group:
    """One optimizer."""

    keys: list[str]
    """All its variables, in the order in which it made them."""
    name: str | None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Empty where they are not recorded."""
    slots: Mapping[str, Slot] = field(default_factory=dict)
    """The ties that the checkpoint states."""
    trained: tuple[str, ...] = ()
    """Its weights in order, where a config tells."""
    is_wrapper: bool = False
    """True for loss scaling, which saves copies of the inner optimizer's variables."""


def optimizer_groups(saved: SavedMetadata, trace: Trace) -> list[Group]:
    if saved.objects:
        return list(_tracked(saved, saved.objects, trace))
    if listed := saved.listed.get("optimizer_weights"):
        return [_as_compiled(Group(list(listed), _named_in(listed.values())), trace)]
    groups = []
    for path, keys in saved.numbered.items():
        name = optimizer_named(saved.name_of(path) or "") or optimizer_named(path.rpartition("/")[2])
        is_counted = "int" in saved.reader.tensors[keys[0]].dtype and not saved.reader.tensors[keys[0]].shape
        if "optimizer" in path.rpartition("/")[2] or (is_counted and (name or "optimizer" in path)):
            group = Group(keys, name, is_wrapper=f"{path}/inner_optimizer" in saved.numbered)
            groups.append(
                _as_compiled(group, trace) if path in ("optimizer", "optimizer/inner_optimizer") else group
            )
    return groups


def _as_compiled(group: Group, trace: Trace) -> Group:
    """Adds what the config says, unless that is of another optimizer."""
    compiled = trace.optimizer or {"class_name": "", "config": {}}
    name = optimizer_named(compiled["class_name"])
    if name is None or group.name not in (None, name):
        return replace(group, trained=trace.trained)
    return replace(group, name=name, settings={**compiled["config"], **group.settings}, trained=trace.trained)


def _tracked(saved: SavedMetadata, graph: ObjectGraph, trace: Trace) -> Iterator[Group]:
    with_slots = {optimizer for optimizer, *_ in graph.slots}
    for node, children in enumerate(graph.children):
        is_marked = graph.items(node).keys() & _MARKS or "inner_optimizer" in children
        if node not in with_slots and not (is_marked and node):
            continue
        own = graph.items(node)
        stated = [slot[1:] for slot in graph.slots if slot[0] == node] + list(_aligned(graph, node))
        made = graph.items(children.get("_variables")).values()
        keys = list(dict.fromkeys([*made, *own.values(), *(key for _, _, key in stated)]))
        settings = {name: _scalar(saved, own[name]) for name in _HYPERPARAMETERS if name in own}
        group = _as_compiled(Group(keys, _named_in(graph.names[key] for key in keys), settings), trace)
        slots = {key: make_slot(weight, word, group.name, group.settings) for weight, word, key in stated}
        yield replace(group, slots=slots)


def _aligned(graph: ObjectGraph, optimizer: int) -> Iterator[tuple[str, str, str]]:
    """Yields each slot's weight, word and key.

    Keras 3 keeps a list for each kind of slot, parallel to its list of weights.
    """
    weights = graph.items(graph.follow(optimizer, "_trainable_variables"))
    for attribute, node in graph.children[optimizer].items():
        if (word := attribute.lstrip("_")) in SLOT_WORDS:
            yield from ((weights[i], word, key) for i, key in graph.items(node).items() if i in weights)


def _named_in(names: Iterable[str]) -> str | None:
    """Returns the optimizer that scopes these names, or ends them as in TensorFlow 1."""
    for name in names:
        *scopes, last = name.split("/")
        candidates = [*scopes[:2], *([last] if last[:1].isupper() else [])]
        if found := next(filter(None, map(optimizer_named, candidates)), None):
            return found
    return None


def _scalar(saved: SavedMetadata, key: str) -> float | None:
    info = saved.reader.tensors[key]
    try:
        return float(saved.reader.read(key)) if info.numeric and not info.shape else None
    except UnreadableError:
        return None  # The scan reports the damage.
