"""Ties slots to weights by their names.

| written by          | a slot of `dense/kernel`                |
| ------------------- | --------------------------------------- |
| TensorFlow 1        | `dense/kernel/Adam_1`                   |
| ... partitioned     | `dense/kernel/se/kernel/part_0/Adam_1`  |
| Keras 2 until 2.10  | `training/Adam/dense/kernel/v`          |
| Keras 2 since       | `Adam/v/dense/kernel`                   |
| Keras 3             | `adam/dense_kernel_velocity`            |
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tb_featimp.importers.roles.optimizers import OPTIMIZERS, SLOT_WORDS, make_slot, optimizer_named
from tb_featimp.network.description import Slot

_MAX_SCOPES = 32  # Each scope adds readings to try, and real names have far fewer.
_SUFFIXED = re.compile(rf"(.+?)_({'|'.join(sorted(set(SLOT_WORDS.values())))})")


def is_named_as_slot(name: str) -> bool:
    """Returns whether its name alone marks a variable as an optimizer's, even if its weight is absent."""
    *scopes, last = name.split("/")
    if scopes and last[:1].isupper() and optimizer_named(last):
        return True
    return any(scope[:1].isupper() and optimizer_named(scope) for scope in scopes[:2])


class NameIndex:
    def __init__(
        self,
        names: Mapping[str, tuple[str, ...]],
        shapes: Mapping[str, tuple[int, ...]],
        weights: Collection[str],
    ) -> None:
        self._names, self._shapes = names, shapes
        self._weights: dict[str, set[str]] = defaultdict(set)
        for key in weights:
            for name in names[key]:
                self._weights[name].add(key)
                self._weights[name.replace("/", "_")].add(key)

    def tie(self, key: str, optimizer: str | None, settings: Mapping[str, Any]) -> Slot | None:
        for name in self._names[key]:
            for weight_name, word, named in self._readings(name):
                found = [
                    w for w in self._weights.get(weight_name, ()) if self._shapes[w] == self._shapes[key]
                ]
                if len(found) == 1 and found[0] != key:
                    return make_slot(found[0], word, optimizer or named, settings)
        return None

    def _readings(self, name: str) -> Iterator[tuple[str, str, str | None]]:
        """Yields each reading of a name as a weight's name, a slot's word and optimizer, likeliest first."""
        *scopes, last = name.split("/")
        if not 0 < len(scopes) <= _MAX_SCOPES:
            return
        scoping = next(filter(None, map(optimizer_named, scopes[:2])), None)
        for i, scope in enumerate(scopes[1:3], 1):
            if scope in SLOT_WORDS:
                yield "/".join([*scopes[i + 1 :], last]), scope, scoping
        if suffixed := _SUFFIXED.fullmatch(last):
            yield suffixed[1], suffixed[2], scoping
        if last[:1].isupper() and (named := optimizer_named(last)):
            yield from ((path, self._numbered_word(name, named), named) for path in _paths_within(scopes))
        elif last in SLOT_WORDS and (scoping or len(last) > 1):
            named = scoping or ("Adam" if last.startswith("adam_") else None)
            ends = ("/".join(scopes[start:]) for start in range(len(scopes)))
            yield from ((path, last, named) for path in (ends if scoping else ["/".join(scopes)]))
        elif last[:1].isupper():
            yield "/".join(scopes), last, None

    def _numbered_word(self, name: str, optimizer: str) -> str:
        """Returns the word for a slot of TensorFlow 1, which numbers them under the optimizer's name."""
        stem, _, number = name.rpartition("_") if re.search(r"_\d{1,9}$", name) else (name, "", "0")
        words = list(OPTIMIZERS[optimizer].always)
        if optimizer == "RMSprop":
            is_centered = f"{stem}_2" in self._names and f"{stem}_3" not in self._names
            words += ["average_gradient", "momentum"] if is_centered else ["momentum"]
        return words[int(number) % len(words)]


def _paths_within(scopes: list[str]) -> Iterator[str]:
    for length in range(len(scopes), 0, -1):
        for start in range(len(scopes) - length + 1):
            yield "/".join(scopes[start : start + length])
