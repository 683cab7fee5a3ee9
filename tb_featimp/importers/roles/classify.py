"""Decides each variable's role, from what a tracer found, what the checkpoint records, and its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from tb_featimp.importers.roles.by_name import NameIndex, is_named_as_slot
from tb_featimp.importers.roles.by_position import tie_by_position
from tb_featimp.importers.roles.groups import Group, optimizer_groups
from tb_featimp.importers.roles.names import recorded_names
from tb_featimp.importers.roles.state import optimizer_state, other_state
from tb_featimp.importers.trace import Fact, Sources, Trace
from tb_featimp.network import ops
from tb_featimp.network.description import Slot, Variable
from tb_featimp.network.graph import Network

# "part_0", of which TensorFlow may have cut off any amount.
_PART = re.compile(r"/(?:part_|art_|rt_|t_|_)?\d+(?=/[A-Z]\w*$)")
_COPY = Fact("optimizer", explanation="Loss scaling's own state, or its copy of the inner optimizer's.")


def classify(sources: Sources, trace: Trace) -> dict[str, Variable]:
    """Returns each variable with its role.

    Weights and slots are left without a sentence, which needs the features.
    """
    if trace.variables:
        return dict(trace.variables)
    tensors, recorded = sources.reader.tensors, recorded_names(sources.saved)
    stated = {key: trace.facts.get(key, Fact()) for key in tensors}
    names = {key: _ordered(key, stated[key].names, recorded[key]) for key in tensors}
    groups = optimizer_groups(sources.saved, trace)
    found = _optimizer_variables(sources, groups, names)
    certain = _kernels_and_tables(trace.network) | {
        key for key, fact in stated.items() if fact.role == "weight"
    }
    for key in tensors.keys() - found.keys():
        if key in certain:
            found[key] = Fact("weight")
        elif is_named_as_slot(names[key][0]):
            found[key] = optimizer_state(names[key], tensors[key])
        else:
            found[key] = other_state(key, names[key], tensors[key]) or Fact("weight")
    weights = {key: None for key in tensors if found[key].role == "weight"}
    for key, slot in _slots(sources, groups, names, weights, tensors.keys() - certain).items():
        found[key] = Fact("optimizer", slot)
    facts = _mark_partial_slots({key: _merged(stated[key], found[key], tensors) for key in tensors})
    variables = {}
    for key, info in tensors.items():
        fact = facts[key]
        role = fact.role or "weight"
        variables[key] = Variable(
            info.shape, info.dtype, role, fact.explanation or "", fact.slot, fact.counts_updates, names[key]
        )
    return variables


def _ordered(key: str, stated: tuple[str, ...], recorded: tuple[str, ...]) -> tuple[str, ...]:
    """Returns a variable's names, the most telling first, which in a name-based checkpoint is the key."""
    return tuple(dict.fromkeys([*recorded, *stated] if recorded == (key,) else [*stated, *recorded]))


def _optimizer_variables(
    sources: Sources, groups: list[Group], names: Mapping[str, tuple[str, ...]]
) -> dict[str, Fact]:
    found = {}
    for group in sorted(groups, key=lambda group: not group.is_wrapper):
        is_numbered = not sources.saved.objects and not sources.saved.listed
        unnamed = dict(zip(group.keys, ("iteration", "learning_rate"), strict=False)) if is_numbered else {}
        for key in group.keys:
            called = (unnamed[key],) if key in unnamed else names[key]
            found[key] = _COPY if group.is_wrapper else optimizer_state(called, sources.reader.tensors[key])
    return found


def _slots(
    sources: Sources,
    groups: list[Group],
    names: Mapping[str, tuple[str, ...]],
    weights: Collection[str],
    candidates: Collection[str],
) -> dict[str, Slot]:
    saved, index = sources.saved, NameIndex(names, sources.shapes, weights)
    if not (saved.objects or saved.listed or saved.numbered):
        return {key: slot for key in candidates if (slot := index.tie(key, None, {}))}
    layers = defaultdict(list)
    for path, keys in saved.numbered.items():
        for key in keys:
            if key in weights and sources.shapes[key]:
                layers[path].append(key)
    slots: dict[str, Slot] = {}
    for group in (group for group in groups if not group.is_wrapper):
        loose = [key for key in group.keys if key not in group.slots and not saved.numbered]
        tied = {key: slot for key in loose if (slot := index.tie(key, group.name, group.settings))}
        tied |= group.slots
        if any(sources.shapes[key] and key not in tied for key in group.keys):
            tied = tie_by_position(group, sources.reader, layers, is_legacy=bool(saved.listed)) | tied
        slots |= tied
    return {key: slot for key, slot in slots.items() if sources.shapes[key] == sources.shapes[slot.weight]}


def _merged(stated: Fact, found: Fact, keys: Collection[str]) -> Fact:
    """Merges two accounts of a variable.

    What a tracer states comes first, but it may know only that a slot is not trainable.
    """
    if stated.slot and stated.slot.weight in keys:
        agrees = found.slot and found.slot.kind == stated.slot.kind and not stated.slot.meaning
        meaning = found.slot.meaning if agrees and found.slot else stated.slot.meaning
        return Fact("optimizer", replace(stated.slot, meaning=meaning))
    counts = stated.counts_updates or found.counts_updates
    if stated.role in (None, found.role) or (stated.role == "other" and found.role == "optimizer"):
        return replace(found, counts_updates=counts, explanation=stated.explanation or found.explanation)
    fallback = {"optimizer": "An optimizer's state.", "other": "State that training does not fit."}
    return Fact(stated.role, None, counts, (), stated.explanation or fallback.get(stated.role or ""))


def _mark_partial_slots(facts: dict[str, Fact]) -> dict[str, Fact]:
    """Marks the slots that cover one partition only, so that none serves as evidence.

    TensorFlow 1 may save a partitioned weight's slot under one key per part, each of the whole shape. None of
    them tells about all rows.
    """
    whole = {key: _PART.sub("", key) for key, fact in facts.items() if fact.slot and _PART.search(key)}
    parts = Counter((facts[key].slot, name) for key, name in whole.items())
    for key, name in whole.items():
        if (slot := facts[key].slot) and parts[slot, name] > 1:
            meaning = f"{slot.meaning or 'state'}, in the rows of one partition,"
            facts[key] = Fact("optimizer", replace(slot, kind="other", meaning=meaning))
    return facts


def _kernels_and_tables(network: Network | None) -> set[str]:
    used = (node.op for node in network.nodes) if network else ()
    return {
        op.kernel if isinstance(op, ops.Linear) else op.table
        for op in used
        if isinstance(op, ops.Linear | ops.Embed)
    }
