"""Results by checkpoint content, as compressed MessagePack."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from tb_featimp.store.database import Database, Statement

T = TypeVar("T")


@dataclass(frozen=True)
class Shelf(Generic[T]):
    """One kind of result. `recipe` stands for whatever it depends on besides the checkpoint."""

    database: Database
    kind: str
    type: type[T]
    recipe: str = ""

    def get(self, fingerprint: str, name: str = "") -> T | None:
        return self._select(fingerprint, "AND name = ?", name).get(name)

    def all(self, fingerprint: str) -> dict[str, T]:
        return self._select(fingerprint)

    def insertion(self, fingerprint: str, values: Mapping[str, T]) -> Statement:
        """For `Database.write`, so that results which belong together are stored together."""
        rows = [
            (fingerprint, self.kind, self.recipe, name, zlib.compress(msgspec.msgpack.encode(value), 1))
            for name, value in values.items()
        ]
        return "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?)", rows

    def put(self, fingerprint: str, value: T, name: str = "") -> None:
        self.database.write(self.insertion(fingerprint, {name: value}))

    def _select(self, fingerprint: str, condition: str = "", *arguments: str) -> dict[str, T]:
        sql = (
            f"SELECT name, payload FROM results WHERE fingerprint = ? AND kind = ? AND recipe = ? {condition}"
        )
        return dict(self._decoded(self.database.query(sql, fingerprint, self.kind, self.recipe, *arguments)))

    def _decoded(self, rows: Iterable[tuple[str, bytes]]) -> Iterable[tuple[str, T]]:
        for name, payload in rows:
            try:
                yield name, msgspec.msgpack.decode(zlib.decompress(payload), type=self.type)
            except (zlib.error, msgspec.DecodeError, TypeError):
                continue  # A damaged row counts as missing, and is computed again.
