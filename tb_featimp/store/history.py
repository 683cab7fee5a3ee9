"""Which checkpoints a model has had, including those since deleted."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from itertools import takewhile

from tb_featimp.store.database import Database


@dataclass(frozen=True)
class ModelKey:
    location: str
    """Absolute, so that history is found whichever folder above it is the logdir."""
    signature: str


@dataclass(frozen=True)
class Remembered:
    training: int
    """Counts the models trained into the same place; only the latest is shown."""
    origin: str
    """The oldest event file at the time, which is gone if the folder has been wiped since."""
    step: int
    location: str
    fingerprint: str
    modified: float


@dataclass(frozen=True)
class Holding:
    """What the store holds for one model."""

    model: str
    folder: str
    """Where its checkpoints are written."""
    checkpoints: int
    bytes: int


def remembered(database: Database, key: ModelKey) -> list[Remembered]:
    """In order of training, then step."""
    rows = database.query(
        "SELECT training, origin, step, path, fingerprint, modified FROM checkpoints "
        "WHERE model = ? AND signature = ?",
        *astuple(key),
    )
    latest = {(row[0], row[2]): Remembered(*row) for row in rows}
    return [latest[position] for position in sorted(latest)]


def revise(database: Database, key: ModelKey, add: Iterable[Remembered], drop: Iterable[Remembered]) -> None:
    database.write(
        (
            "DELETE FROM checkpoints WHERE model = ? AND signature = ? AND training = ? AND step = ?",
            [(*astuple(key), entry.training, entry.step) for entry in drop],
        ),
        (
            "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(*astuple(key), *astuple(entry)) for entry in add],
        ),
    )


def holdings(database: Database) -> list[Holding]:
    rows = database.query(
        """SELECT model, MAX(path), COUNT(*),
                  TOTAL((SELECT TOTAL(LENGTH(payload)) FROM results WHERE fingerprint = c.fingerprint))
           FROM checkpoints c GROUP BY model ORDER BY model"""
    )
    return [
        Holding(model, _shared_folder(model, path), count, int(size)) for model, path, count, size in rows
    ]


def prune(database: Database, models: Iterable[str]) -> None:
    """Forgets these models, and every result that no remembered checkpoint refers to."""
    database.write(
        ("DELETE FROM checkpoints WHERE model = ?", [(model,) for model in models]),
        ("DELETE FROM results WHERE fingerprint NOT IN (SELECT fingerprint FROM checkpoints)", [()]),
    )
    database.compact()


def _shared_folder(first: str, second: str) -> str:
    pairs = zip(first.split("/")[:-1], second.split("/")[:-1], strict=False)
    return "/".join(name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) or "/"
