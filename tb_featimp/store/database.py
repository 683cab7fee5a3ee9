"""The SQLite file, and how work carries on when it cannot be used."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

FORMAT_VERSION = 1

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS checkpoints (
        model TEXT NOT NULL, signature TEXT NOT NULL, training INTEGER NOT NULL, origin TEXT NOT NULL,
        step INTEGER NOT NULL, path TEXT NOT NULL, fingerprint TEXT NOT NULL, modified REAL NOT NULL,
        PRIMARY KEY (model, signature, training, step))""",
    """CREATE TABLE IF NOT EXISTS results (
        fingerprint TEXT NOT NULL, kind TEXT NOT NULL, recipe TEXT NOT NULL, name TEXT NOT NULL,
        payload BLOB NOT NULL,
        PRIMARY KEY (fingerprint, kind, recipe, name))""",
)
_BUSY_SECONDS = 30

Row: TypeAlias = tuple[Any, ...]
Statement: TypeAlias = tuple[str, Sequence[Row]]


class Database:
    """One connection shared by threads. Once the file fails, new rows go to memory and `warning` says why.

    It uses SQLite's rollback journal, which unlike the write-ahead log is safe on network home folders.
    """

    def __init__(self, path: Path | None) -> None:
        """With no path, it is in memory from the start."""
        self.warning: str | None = None
        self._lock = threading.Lock()
        self._file: sqlite3.Connection | None = None
        self._memory: sqlite3.Connection | None = None
        try:
            self._file = _open(path) if path else _create(_connect(":memory:"))
        except (sqlite3.Error, OSError) as error:
            self._degrade(error)

    def query(self, sql: str, *arguments: object) -> list[Row]:
        """Rows from the file, then any from memory, so that the newer ones come last."""
        with self._lock:
            try:
                rows = self._file.execute(sql, arguments).fetchall() if self._file else []
            except sqlite3.Error as error:
                self._degrade(error)
                rows = []
            return rows + (self._memory.execute(sql, arguments).fetchall() if self._memory else [])

    def write(self, *statements: Statement) -> None:
        """All of the statements or, if the process is killed, none."""

        def transact(connection: sqlite3.Connection) -> None:
            with connection:
                for sql, rows in statements:
                    connection.executemany(sql, rows)

        self._change(transact)

    def compact(self) -> None:
        self._change(lambda connection: connection.execute("VACUUM"))

    def close(self) -> None:
        with self._lock:
            for connection in filter(None, (self._file, self._memory)):
                connection.close()
            self._file = self._memory = None

    def _change(self, action: Callable[[sqlite3.Connection], object]) -> None:
        with self._lock:
            if self._file and not self._memory:
                try:
                    action(self._file)
                except sqlite3.Error as error:
                    self._degrade(error)
            if self._memory:
                action(self._memory)

    def _degrade(self, error: Exception) -> None:
        if not self._memory:
            self._memory = _create(_connect(":memory:"))
            self.warning = (
                f"The history store cannot be used ({error}). New results are kept only until this process "
                "ends. Make room, make the file writable or move it aside, or choose another folder with "
                "TB_FEATIMP_CACHE."
            )


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = _connect(path)
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        connection.close()
        raise sqlite3.NotSupportedError(f"its format {version} needs a newer tb-featimp")
    return connection if version else _create(connection)


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False)


def _create(connection: sqlite3.Connection) -> sqlite3.Connection:
    script = ["BEGIN IMMEDIATE", *_SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}", "COMMIT"]
    connection.executescript(";".join(script))
    return connection
