"""The SQLite file, and how work carries on when it cannot be used."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from tb_featimp.store.schema import FORMAT_VERSION, bring_up_to_date

T = TypeVar("T")

_BUSY_SECONDS = 30  # Outlasts another process's longest write, which is a migration or a compaction.

Row: TypeAlias = tuple[Any, ...]
Statement: TypeAlias = tuple[str, Sequence[Row]]


class Database:
    """Shares one connection between threads. Once the file fails, it works on a copy in memory.

    It uses SQLite's rollback journal, which unlike the write-ahead log is safe on network home folders.
    """

    def __init__(self, path: Path | None) -> None:
        """Opens the store. With no path, it is in memory from the start."""
        self.warning: str | None = None
        """Says why nothing more reaches the file."""
        self.undecodable: dict[str, bool] = {}
        """The checkpoints of which a result could not be decoded, and whether each is still on disk."""
        self._lock = threading.Lock()
        self._connection = _connect(":memory:")
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._connection = _connect(path)
            bring_up_to_date(self._connection)
        except (sqlite3.Error, OSError) as error:
            self._leave_file(error)

    def query(self, sql: str, *arguments: object) -> list[Row]:
        return self._run(lambda connection: connection.execute(sql, arguments).fetchall())

    def write(self, *statements: Statement) -> None:
        """Runs all of the statements or, if the process is killed, none."""

        def transact(connection: sqlite3.Connection) -> None:
            with connection:
                for sql, rows in statements:
                    connection.executemany(sql, rows)

        self._run(transact)

    def check(self) -> None:
        """Reads the whole file and writes to it, so that `warning` tells whether it can be relied on."""

        def examine(connection: sqlite3.Connection) -> None:
            if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("it is damaged")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

        self._run(examine)

    def compact(self) -> None:
        self.query("VACUUM")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _run(self, action: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            # The copy in memory is damaged where the file is, so it may take a second step to an empty one.
            for _ in range(2):
                try:
                    return action(self._connection)
                except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
                    raise  # The fault is ours and not the file's.
                except sqlite3.Error as error:
                    self._leave_file(error)
            return action(self._connection)

    def _leave_file(self, error: Exception) -> None:
        failed, self._connection = (
            self._connection,
            _copy_in_memory(None if self.warning else self._connection),
        )
        failed.close()
        self.warning = self.warning or (
            f"The history store cannot be used ({error}). New results are kept only until this process "
            "ends. Make room, make the file writable or move it aside, or choose another folder with "
            "TB_FEATIMP_CACHE."
        )


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False)


def _copy_in_memory(source: sqlite3.Connection | None) -> sqlite3.Connection:
    """Returns a store in memory, which holds what the source does if that can be read."""
    if source:
        with suppress(sqlite3.Error):
            copy = _connect(":memory:")
            source.execute("SELECT 1 FROM sqlite_master")  # Fails on a lock, where a backup would wait on.
            source.backup(copy)
            bring_up_to_date(copy)
            return copy
    empty = _connect(":memory:")
    bring_up_to_date(empty)
    return empty
