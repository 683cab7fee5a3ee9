"""Ties slots that are only numbered, as in `optimizer/vars/7`, to weights by their order and shapes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.roles.groups import Group
from tb_featimp.importers.roles.optimizers import COMMON, OPTIMIZERS, make_slot
from tb_featimp.network.description import Slot

_Shapes: TypeAlias = tuple[tuple[int, ...], ...]

_SAMPLED_VALUES = 4096  # Signs show in a small sample, so a large slot is not read whole.
_ENOUGH_FOR_SIGNS = 24  # So many values of random sign are all positive once in 16 million times.


@dataclass(frozen=True)
class _Reading:
    """One way to split an optimizer's variables into kinds of slot."""

    optimizer: str
    lists: Mapping[str, Sequence[str]]
    """By the slot's word, a key for each weight."""
    shapes: _Shapes


def tie_by_position(
    group: Group, reader: Reader, layers: Mapping[str, Sequence[str]], is_legacy: bool
) -> dict[str, Slot]:
    """Ties an optimizer's variables to weights by their order and shapes.

    `layers` gives the weights of each layer by its path, for when their order is not known.

    A legacy `.h5` file may also be from a Keras that made each kind of slot for all weights in turn.
    """
    keys = [key for key in group.keys if reader.tensors[key].shape]
    trained = [key for key in group.trained if reader.tensors[key].shape]
    weights = trained + [key for layer in layers.values() for key in layer if key not in trained]
    available = Counter(reader.tensors[key].shape for key in weights)
    readings = list(_readings(group, keys, reader, interleaved=True))
    if is_legacy:
        readings += _readings(group, _without_stand_ins(keys, reader), reader, interleaved=False)
    readings = [reading for reading in readings if Counter(reading.shapes) <= available]
    most = max((len(reading.shapes) for reading in readings), default=0)
    readings = [reading for reading in readings if len(reading.shapes) == most]
    if len(readings) > 1:
        readings = [reading for reading in readings if _values_agree(reading, reader)]
    found = []
    for reading in readings:
        is_in_order = reading.shapes == _shapes(trained, reader)
        order = trained if is_in_order else _match_layers(reading.shapes, layers, reader)
        is_average = not group.settings and _follows_weights(reading, order, reader)
        found.append(
            {
                key: make_slot(weight, "average" if is_average else word, reading.optimizer, group.settings)
                for word, slots in reading.lists.items()
                for key, weight in zip(slots, order, strict=True)
                if weight
            }
        )
    agreed = {key: _agreed([slots.get(key) for slots in found]) for key in keys} if found else {}
    return {key: slot for key, slot in agreed.items() if slot}


def _readings(group: Group, keys: list[str], reader: Reader, interleaved: bool) -> Iterator[_Reading]:
    for name in [group.name] if group.name else OPTIMIZERS:
        for rounds in _rounds(name, group):
            rounds = rounds if interleaved else [(word,) for words in rounds for word in words]
            count, spare = divmod(len(keys), sum(map(len, rounds)))
            lists: dict[str, list[str]] = {}
            start = 0
            for words in rounds:
                stop = start + count * len(words)
                lists |= {word: keys[start + i : stop : len(words)] for i, word in enumerate(words)}
                start = stop
            shapes = {_shapes(slots, reader) for slots in lists.values()}
            if count and not spare and len(shapes) == 1:
                yield _Reading(name, lists, shapes.pop())


def _without_stand_ins(keys: list[str], reader: Reader) -> list[str]:
    """Returns the keys without Adam's unused slots.

    Stand-alone Keras 2 gives Adam a third slot for each weight, of one value unless amsgrad is on.
    """
    kept = len(keys) - len(keys) // 3
    return keys[:kept] if set(_shapes(keys[kept:], reader)) == {(1,)} and len(keys) % 3 == 0 else keys


def _rounds(name: str, group: Group) -> Iterator[list[tuple[str, ...]]]:
    """Yields the passes over the weights in which the optimizer may have made its slots."""
    optimizer = OPTIMIZERS[name]
    optional = {**COMMON, **optimizer.optional}
    choices = [
        [bool(group.settings.get(on))] if group.settings else [False, True] for on, _ in optional.values()
    ]
    for choice in product(*choices):
        chosen = list(compress(optional, choice))
        before, after = ([(w,) for w in chosen if (w in COMMON) == is_common] for is_common in (True, False))
        # SGD without momentum keeps nothing of its own.
        is_stateless = name == "SGD" and group.settings.get("momentum") == 0
        if before or not is_stateless:
            yield [*before, *([] if is_stateless else [tuple(optimizer.always)]), *after]


def _follows_weights(reading: _Reading, weights: Sequence[str | None], reader: Reader) -> bool:
    """Says whether the only kind of slot is a moving average, which alone lies near its weight."""
    slots, *others = reading.lists.values()
    pairs = [(slot, weight) for slot, weight in zip(slots, weights, strict=True) if weight]
    if others or not pairs:
        return False
    try:
        slot, weight = (_sample(reader, key) for key in max(pairs, key=lambda p: reader.tensors[p[0]].rows))
    except UnreadableError:
        return False
    return bool(np.linalg.norm(slot - weight) < np.linalg.norm(weight) / 2)


def _values_agree(reading: _Reading, reader: Reader) -> bool:
    """Returns whether the slots' values fit a reading.

    Squares are never negative, means of many gradients are, and a mean cannot exceed a maximum.
    """
    largest = max(range(len(reading.shapes)), key=lambda i: min(np.prod(reading.shapes[i]), _SAMPLED_VALUES))
    try:
        values = {word: _sample(reader, keys[largest]) for word, keys in reading.lists.items()}
    except UnreadableError:
        return True
    for word, sample in values.items():
        slot = make_slot("", word, reading.optimizer, {})
        is_unsigned = slot.kind.endswith("square") or word in (
            "norm",
            "velocity_hat",
            "accumulated_delta_var",
        )
        is_signed = (sample < 0).any()
        if is_unsigned == is_signed and (is_signed or np.count_nonzero(sample) >= _ENOUGH_FOR_SIGNS):
            return False
    return "norm" not in values or bool((np.abs(values["momentum"]) <= 1.1 * values["norm"] + 1e-30).all())


def _sample(reader: Reader, key: str) -> Array:
    info = reader.tensors[key]
    rows = min(info.rows, max(1, _SAMPLED_VALUES // max(info.width, 1)))
    return reader.gather(key, np.arange(rows)).astype(np.float32) if info.numeric else np.zeros(1)


def _match_layers(shapes: _Shapes, layers: Mapping[str, Sequence[str]], reader: Reader) -> list[str | None]:
    """Finds each layer's run of shapes. Like layers are told apart only if their order is known."""
    alike: dict[_Shapes, list[str]] = defaultdict(list)
    for path, keys in layers.items():
        alike[_shapes(keys, reader)].append(path)
    order: list[str | None] = [None] * len(shapes)
    free: list[tuple[int, ...] | None] = list(shapes)
    for run in sorted(alike, key=lambda run: (-len(run), -len(run[0]))):
        starts = []
        for start in range(len(free)):
            if tuple(free[start : start + len(run)]) == run:
                free[start : start + len(run)] = [None] * len(run)
                starts.append(start)
        paths = alike[run]
        if len(starts) == len(paths) and (len(paths) == 1 or _are_in_order(paths)):
            for start, path in zip(starts, paths, strict=True):
                order[start : start + len(run)] = layers[path]
    return order


def _are_in_order(paths: Sequence[str]) -> bool:
    """Returns whether the paths give the order of the weights.

    A model's layers of one class are numbered in the order in which it lists their weights.
    """
    return "layers/" in paths[0] and len({re.sub(r"_\d+$", "", path) for path in paths}) == 1


def _agreed(slots: Sequence[Slot | None]) -> Slot | None:
    first = slots[0]
    if first is None or any(slot is None or slot.weight != first.weight for slot in slots):
        return None
    if any(slot and slot.optimizer != first.optimizer for slot in slots):
        first = replace(first, optimizer=None)
    if any(slot and slot.kind != first.kind for slot in slots):
        return Slot(first.weight, "other", first.optimizer)
    return (
        first
        if all(slot and slot.meaning == first.meaning for slot in slots)
        else replace(first, meaning=None)
    )


def _shapes(keys: Sequence[str], reader: Reader) -> _Shapes:
    return tuple(reader.tensors[key].shape for key in keys)
