"""The inert records that stand for a pickle's objects, and a bounded walk over them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from tb_featimp import limits

KeyPath: TypeAlias = tuple[Any, ...]
"""The keys, attribute names and positions that lead to a value."""


class MalformedPickleError(Exception):
    """The bytes break the pickle format. The parser reports it with the file's name."""


@dataclass(frozen=True)
class Global:
    """A class or function that the pickle refers to."""

    module: str
    name: str


@dataclass(eq=False, repr=False)
class Instance:
    """What calling the class or function `module.name` would have made."""

    module: str
    name: str
    args: tuple[Any, ...] = ()
    kwargs: dict[Any, Any] = field(default_factory=dict)
    state: Any = None
    """What `__setstate__` would have been given."""
    elements: list[Any] = field(default_factory=list)
    """What was appended, if the class is a kind of list."""
    entries: dict[Any, Any] = field(default_factory=dict)
    """What was stored by key, if the class is a kind of dict."""

    @property
    def attributes(self) -> dict[Any, Any]:
        """Returns the object's `__dict__`, or its slots, or nothing if its state has another form."""
        parts = self.state if isinstance(self.state, tuple) and len(self.state) == 2 else (self.state,)
        return next((part for part in parts if isinstance(part, dict) and part), {})

    def __repr__(self) -> str:
        return f"<{self.module}.{self.name}>"


class OrderedItems(dict[Any, Any]):
    """An `OrderedDict`, which may have attributes too: PyTorch lists a state dict's modules in one."""

    state: Any = None


@dataclass(eq=False, repr=False)
class PersistentId:
    """A reference to something stored outside the pickle."""

    value: Any


def walk(root: Any, enter: Callable[[Any], bool] = lambda _: True) -> Iterator[tuple[KeyPath, Any]]:
    """Yields each value with its path, the shallowest first, and looks inside those that `enter` accepts.

    A container is entered once, however often it occurs, and none deeper than `MAX_NESTING`. So the walk
    takes time in proportion to the pickle's size.
    """
    entered: set[int] = set()
    queue: deque[tuple[KeyPath, Iterable[tuple[Any, Any]]]] = deque()

    def visit(path: KeyPath, value: Any) -> tuple[KeyPath, Any]:
        inside = _children(value)
        if (
            inside is not None
            and id(value) not in entered
            and len(path) < limits.MAX_NESTING
            and enter(value)
        ):
            entered.add(id(value))
            queue.append((path, inside))
        return path, value

    def parts(instance: Instance) -> Iterator[tuple[Any, Any]]:
        # Many instances may share one state or one tuple of arguments.
        for part in (instance.attributes or instance.state, instance.args, instance.kwargs):
            if id(part) not in entered and (inside := _children(part)) is not None:
                entered.add(id(part))
                yield from [("state", part)] if isinstance(part, Instance) else inside
        yield from instance.entries.items()
        yield from enumerate(instance.elements)

    def _children(value: Any) -> Iterable[tuple[Any, Any]] | None:
        return parts(value) if isinstance(value, Instance) else _items(value)

    yield visit((), root)
    while queue:
        path, children = queue.popleft()
        for key, child in children:
            yield visit((*path, key), child)


def _items(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return enumerate(value.flat)
    return None
