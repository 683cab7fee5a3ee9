"""A small cache that makes each value once, however many threads ask."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class _Cell:
    lock: threading.Lock = field(default_factory=threading.Lock)
    filled: bool = False
    version: object = None
    value: Any = None


class Memo:
    """Drops the least recently used value once it is full."""

    def __init__(self, capacity: int = 16) -> None:
        self._capacity = capacity
        self._cells: OrderedDict[Hashable, _Cell] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T], version: object = None) -> T:
        """Returns the key's value, which is made again if it was made for another `version`."""
        with self._lock:
            cell = self._cells.setdefault(key, _Cell())
            self._cells.move_to_end(key)
            if len(self._cells) > self._capacity:
                self._cells.popitem(last=False)
        with cell.lock:
            if not cell.filled or cell.version != version:
                cell.value, cell.version, cell.filled = make(), version, True
            value: T = cell.value
            return value
