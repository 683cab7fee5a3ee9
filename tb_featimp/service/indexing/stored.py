"""One model's results in the store."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from tb_featimp.service.entries import Entry
from tb_featimp.service.indexing.topics import Topic
from tb_featimp.store import results
from tb_featimp.store.database import Database, Statement
from tb_featimp.store.results import Reference

T = TypeVar("T")


class StoredResults:
    """Finds a result by its key while the files exist, and by the model's own reference to it afterwards.

    A key is a digest of all that the result was computed from, so a stored result never changes. What another
    model computes from a copy of the same file gets another key, and leaves this model's references alone.
    """

    def __init__(self, database: Database, model: str, setting: str) -> None:
        self.database, self.setting = database, setting
        self._references: dict[tuple[str, str], dict[str, Reference]] = defaultdict(dict)
        self._lock, self._waiting = threading.Lock(), threading.local()
        for reference in results.references(database, model):
            self._references[reference.checkpoint, reference.topic][reference.setting] = reference

    def references(self, entry: Entry, topic: Topic[T], setting: str | None = None) -> list[Reference]:
        """Returns the one for this setting. For a deleted checkpoint the others follow, the latest first."""
        with self._lock:
            by_setting = dict(self._references.get((entry.id, topic.name), {}))
        own = by_setting.pop(setting or self.setting, None)
        return [*filter(None, [own]), *(() if entry.checkpoint else reversed(by_setting.values()))]

    def key(self, entry: Entry, topic: Topic[T]) -> str | None:
        """Returns the key of the result that the entry has under this setting."""
        return next((r.key for r in self.references(entry, topic) if r.setting == self.setting), None)

    def get(self, entry: Entry, topic: Topic[T], name: str = "") -> T | None:
        found = (self.read(entry, topic, r.key, name).get(name) for r in self.references(entry, topic))
        return next(filter(None, found), None)

    def all(self, entry: Entry, topic: Topic[T]) -> dict[str, T]:
        found = (self.read(entry, topic, reference.key) for reference in self.references(entry, topic))
        return next(filter(None, found), {})

    def read(self, entry: Entry, topic: Topic[T], key: str, name: str | None = None) -> dict[str, T]:
        """Returns the values under a key. One that cannot be decoded is left out, and is reported."""
        found = results.read(self.database, key, topic.type, name)
        values = {name: value for name, value in found.items() if value is not None}
        if len(values) < len(found):
            self.database.undecodable[entry.path] = entry.checkpoint is not None
        return values

    def put(
        self,
        entry: Entry,
        topic: Topic[T],
        key: str,
        values: Mapping[str, object],
        setting: str | None = None,
    ) -> None:
        """Adds the values to those under the key, and has the entry refer to them."""
        new = Reference(entry.id, topic.name, setting or self.setting, key)
        with self._lock:
            old = self._references.get((entry.id, topic.name), {}).get(new.setting)
        if values or old != new:
            with self.together():
                self._waiting.writes.append(
                    (new, [results.insertion(key, values), *results.referral(new, old)])
                )

    @contextmanager
    def together(self) -> Iterator[None]:
        """Stores all that this thread puts meanwhile in one transaction, since each waits for the disk."""
        if getattr(self._waiting, "writes", None) is not None:
            yield
            return
        writes: list[tuple[Reference, list[Statement]]] = []
        self._waiting.writes = writes
        try:
            yield
        finally:
            self._waiting.writes = None
        self.database.write(*(statement for _, statements in writes for statement in statements))
        with self._lock:
            for new, _ in writes:
                self._references[new.checkpoint, new.topic][new.setting] = new

    def ensure(self, entry: Entry, topic: Topic[T], key: str, compute: Callable[[], T]) -> T:
        """Returns the single value under the key, which is computed unless it is there."""
        stored = self.read(entry, topic, key).get("")
        value = compute() if stored is None else stored
        self.put(entry, topic, key, {"": value} if stored is None else {})
        return value
