"""Matches the names by which a graph refers to weights with a checkpoint's keys."""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeAlias

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]


def match_keys(names: Shapes, keys: Shapes) -> dict[str, str]:
    """Returns a key of the same shape for as many names as one way of renaming them all allows.

    The model may have been saved with a wrapper around it, or exported with one. Two ways that do equally
    well, as with a model and its moving average, give nothing.
    """
    ways = []
    for dropped, added in {("", ""), *_prefixes(names, keys)}:
        renamed = {name: added + name.removeprefix(dropped) for name in names if name.startswith(dropped)}
        ways.append({name: key for name, key in renamed.items() if keys.get(key) == names[name]})
    best = max(ways, key=len)
    return best if all(way == best or len(way) < len(best) for way in ways) else {}


def _prefixes(names: Shapes, keys: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yields what to drop from a name and what to add, going by the first few names."""
    for name in list(names)[:8]:
        for key in keys:
            if key.endswith((f".{name}", f"/{name}")):
                yield "", key.removesuffix(name)
            elif name.endswith(f".{key}"):
                yield name.removesuffix(key), ""
