"""Results by key, as compressed MessagePack, and the references by which history holds on to them."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from tb_featimp.store.database import Database, Statement

T = TypeVar("T")

_CACHE_KEY = "cache"
_SMALL_PAYLOAD = 2048  # Below this, setting up a compressor costs more than all else, and it saves little.


@dataclass(frozen=True)
class Reference:
    """Says which result was last computed on a topic for one checkpoint of one model."""

    checkpoint: str
    topic: str
    setting: str
    """Stands for the network, features and algorithm that it was computed with."""
    key: str


def read(database: Database, key: str, kind: type[T], name: str | None = None) -> dict[str, T | None]:
    """Returns a result's values by name, or just the named one. One that cannot be decoded is None."""
    if name is None:
        rows = database.query("SELECT name, payload FROM results WHERE key = ?", key)
    else:
        rows = database.query("SELECT name, payload FROM results WHERE key = ? AND name = ?", key, name)
    return {found: _decode(payload, kind) for found, payload in rows}


def insertion(key: str, values: Mapping[str, object]) -> Statement:
    rows = [(key, name, _encode(value)) for name, value in values.items()]
    return "INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows


def references(database: Database, model: str) -> list[Reference]:
    """Returns those of a model's checkpoints, the most recently written last."""
    rows = database.query(
        "SELECT refs.* FROM checkpoints JOIN refs ON checkpoint = id WHERE model = ? ORDER BY refs.rowid",
        model,
    )
    return [Reference(*row) for row in rows]


def referral(new: Reference, replaced: Reference | None) -> list[Statement]:
    """Returns the statements that write a reference, and delete the replaced result unless it has another."""
    return [
        (
            "INSERT OR REPLACE INTO refs VALUES (?, ?, ?, ?)",
            [(new.checkpoint, new.topic, new.setting, new.key)],
        ),
        (
            "DELETE FROM results WHERE key = ? AND NOT EXISTS (SELECT 1 FROM refs WHERE key = ?)",
            [(replaced.key, replaced.key)] if replaced else [],
        ),
    ]


@dataclass(frozen=True)
class Cache:
    """Keeps bytes that only save time. Nothing refers to them, so pruning drops them."""

    database: Database

    def get(self, name: str) -> bytes | None:
        return read(self.database, _CACHE_KEY, bytes, name).get(name)

    def put(self, name: str, content: bytes) -> None:
        self.database.write(insertion(_CACHE_KEY, {name: content}))


def _encode(value: object) -> bytes:
    packed = msgspec.msgpack.encode(value)
    if len(packed) > _SMALL_PAYLOAD:
        return zlib.compress(packed, 1)
    compressor = zlib.compressobj(0, zlib.DEFLATED, 9, 1)  # Still adds zlib's checksum.
    return compressor.compress(packed) + compressor.flush()


def _decode(payload: bytes, kind: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(zlib.decompress(payload), type=kind)
    except (zlib.error, msgspec.DecodeError, TypeError):  # TypeError: SQLite gave something other than bytes.
        return None
