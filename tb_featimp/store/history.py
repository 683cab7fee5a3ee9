"""Which models there have been, and which checkpoints each has had, including those since deleted."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import takewhile
from typing import Literal

from tb_featimp.store.database import Database, Statement
from tb_featimp.store.keys import digest


@dataclass(frozen=True)
class Training:
    """One training of a model, whose checkpoints descend from one another."""

    location: str
    """The absolute path of its series of checkpoints, as last seen."""
    signature: str
    number: int = 0
    """Counts the trainings into the same place, of which only the latest is shown."""
    origin: str = ""
    """Its oldest event file, which is gone if the folder has been wiped since."""

    @property
    def id(self) -> str:
        return digest(self.location, self.signature, self.number)


@dataclass(frozen=True)
class Remembered:
    """One checkpoint of a training."""

    step: int
    """0 for every version of a file that has no step."""
    path: str
    """Absolute."""
    fingerprint: str
    modified: float
    state: Literal["kept", "abandoned", "erased"] = "kept"
    """Abandoned when training went back to an earlier step; erased when pruning took its results."""

    def id_in(self, training: Training) -> str:
        return digest(training.id, self.step, self.fingerprint)


@dataclass(frozen=True)
class StoredModel:
    """What the store holds for one model."""

    model: str
    folder: str
    """Where its checkpoints are written."""
    checkpoints: int
    bytes: int


_TRAININGS = "SELECT location, signature, training, origin FROM models"


def all_trainings(database: Database) -> list[Training]:
    """Returns them in the order in which they were last written to."""
    return [Training(*row) for row in database.query(f"{_TRAININGS} ORDER BY rowid")]


def trainings_at(database: Database, location: str, signature: str) -> list[Training]:
    """Returns the trainings into one place, the latest last."""
    rows = database.query(
        f"{_TRAININGS} WHERE location = ? AND signature = ? ORDER BY training", location, signature
    )
    return [Training(*row) for row in rows]


def trainings_with(database: Database, fingerprints: Iterable[str]) -> dict[Training, bool]:
    """Returns the trainings that had a checkpoint with one of these contents, and whether each had others."""
    rows = database.query(
        """WITH wanted AS (SELECT value FROM json_each(?))
           SELECT location, signature, training, origin,
                  EXISTS (SELECT 1 FROM checkpoints WHERE model = models.id AND +fingerprint NOT IN wanted)
           FROM models WHERE id IN (SELECT model FROM checkpoints WHERE fingerprint IN wanted)""",
        json.dumps(list(fingerprints)),
    )
    return {Training(*row): bool(has_others) for *row, has_others in rows}


def remembered(database: Database, training: Training) -> list[Remembered]:
    """Returns a training's checkpoints in order of step, and then of writing."""
    rows = database.query(
        "SELECT step, path, fingerprint, modified, state FROM checkpoints WHERE model = ? "
        "ORDER BY step, modified, rowid",
        training.id,
    )
    return [Remembered(*row) for row in rows]


def remembering(training: Training, checkpoints: Iterable[Remembered]) -> list[Statement]:
    return [
        ("INSERT OR REPLACE INTO models VALUES (?, ?, ?, ?, ?)", [(training.id, *astuple(training))]),
        (
            "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(each.id_in(training), training.id, *astuple(each)) for each in checkpoints],
        ),
    ]


def inheriting(pairs: Iterable[tuple[str, str]]) -> Statement:
    """Returns the statement that gives the first checkpoint of each pair of ids the second's results."""
    sql = """INSERT OR IGNORE INTO refs
             SELECT ?, topic, setting, key FROM refs WHERE checkpoint = ? ORDER BY rowid"""
    return sql, list(pairs)


def forgetting(checkpoints: Iterable[str]) -> list[Statement]:
    rows = [(checkpoint,) for checkpoint in checkpoints]
    return [
        ("DELETE FROM refs WHERE checkpoint = ?", rows),
        ("DELETE FROM checkpoints WHERE id = ?", rows),
        (
            "DELETE FROM models WHERE NOT EXISTS (SELECT 1 FROM checkpoints WHERE model = models.id)",
            [()][: len(rows)],
        ),
    ]


def holdings(database: Database) -> list[StoredModel]:
    rows = database.query(
        """SELECT location, path, (SELECT TOTAL(LENGTH(payload)) FROM results
                                   WHERE key IN (SELECT key FROM refs WHERE checkpoint = checkpoints.id))
           FROM models JOIN checkpoints ON model = models.id WHERE state != 'erased'
           ORDER BY location, path"""
    )
    by_model = defaultdict(list)
    for location, path, size in rows:
        by_model[location].append((path, int(size)))
    return [
        StoredModel(location, shared_folder(location, held[-1][0]), len(held), sum(size for _, size in held))
        for location, held in by_model.items()
    ]


def prune(database: Database, erase: Sequence[Training], forget: Sequence[Training]) -> None:
    """Deletes the results of these trainings, and all others that nothing refers to.

    An erased training's list of checkpoints stays, so that its files can tell what was lost if they turn up.
    """
    statements = forgetting(
        each.id_in(one) for one in (*erase, *forget) for each in remembered(database, one)
    )
    for training in erase:
        statements += remembering(
            training, [replace(c, state="erased") for c in remembered(database, training)]
        )
    database.write(*statements, ("DELETE FROM results WHERE key NOT IN (SELECT key FROM refs)", [()]))
    database.compact()


def shared_folder(first: str, second: str) -> str:
    """Returns the deepest folder that holds both paths."""
    pairs = zip(first.split("/")[:-1], second.split("/")[:-1], strict=False)
    return "/".join(name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) or "/"
