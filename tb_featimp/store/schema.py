"""The store's tables, and the migration of each earlier format to them."""

import sqlite3

from tb_featimp.store.keys import digest

FORMAT_VERSION = 2
FORMAT_1 = "format 1/"
"""Starts the setting of a result that format 1 held. That format's digest of the layout follows."""

_TABLES = (
    """CREATE TABLE models (
        id TEXT PRIMARY KEY, location TEXT NOT NULL, signature TEXT NOT NULL, training INTEGER NOT NULL,
        origin TEXT NOT NULL)""",
    "CREATE INDEX models_by_location ON models (location)",
    """CREATE TABLE checkpoints (
        id TEXT PRIMARY KEY, model TEXT NOT NULL, step INTEGER NOT NULL, path TEXT NOT NULL,
        fingerprint TEXT NOT NULL, modified REAL NOT NULL, state TEXT NOT NULL)""",
    "CREATE INDEX checkpoints_by_model ON checkpoints (model)",
    "CREATE INDEX checkpoints_by_fingerprint ON checkpoints (fingerprint)",
    """CREATE TABLE results (
        key TEXT NOT NULL, name TEXT NOT NULL, payload BLOB NOT NULL, PRIMARY KEY (key, name))""",
    """CREATE TABLE refs (
        checkpoint TEXT NOT NULL, topic TEXT NOT NULL, setting TEXT NOT NULL, key TEXT NOT NULL,
        PRIMARY KEY (checkpoint, topic, setting))""",
    "CREATE INDEX refs_by_key ON refs (key)",
)

# Payloads are copied as they are, so that even one that cannot be decoded is still there.
_FROM_FORMAT_1 = (
    """INSERT INTO models
       SELECT digest(model, signature, training), model, signature, training, origin
       FROM (SELECT *, MAX(step) FROM old_checkpoints GROUP BY model, signature, training)""",
    """INSERT INTO checkpoints
       SELECT digest(digest(model, signature, training), step, fingerprint),
              digest(model, signature, training), step, path, fingerprint, modified, 'kept'
       FROM old_checkpoints""",
    """CREATE TEMP VIEW topics AS
       SELECT rowid AS position, fingerprint, recipe, payload,
              CASE WHEN kind IN ('ranking', 'measurement') THEN kind || '/' || name
                   WHEN kind = 'detail' THEN 'trained rows' WHEN kind = 'stamp' THEN 'facts'
                   ELSE kind END AS topic,
              CASE WHEN kind IN ('ranking', 'measurement') THEN '' ELSE name END AS name
       FROM old_results""",
    """INSERT INTO results
       SELECT old_key(topic, fingerprint, recipe), name, payload FROM topics ORDER BY position""",
    f"""INSERT INTO refs
        SELECT id, topic, '{FORMAT_1}' || recipe, old_key(topic, fingerprint, recipe)
        FROM (SELECT fingerprint, topic, recipe, MAX(position) AS written FROM topics GROUP BY 1, 2, 3)
        JOIN checkpoints USING (fingerprint) ORDER BY written""",
    "DROP VIEW topics",
    "DROP TABLE old_checkpoints",
    "DROP TABLE old_results",
)


def bring_up_to_date(connection: sqlite3.Connection) -> None:
    """Creates or migrates the tables in one transaction, so that a failure leaves the file as it was."""
    if _version(connection) == FORMAT_VERSION:
        return
    connection.create_function("digest", -1, digest)
    connection.create_function("old_key", 3, _old_key)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        version = _version(connection)  # Another process may have got here first.
        if version == FORMAT_VERSION:
            return
        aside = [f"ALTER TABLE {table} RENAME TO old_{table}" for table in ("checkpoints", "results")]
        for statement in (*aside, *_TABLES, *_FROM_FORMAT_1) if version else _TABLES:
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def weights_key(topic: str, algorithm: int, fingerprint: str) -> str:
    """Returns the key of a result that rests on one checkpoint's weights and nothing else."""
    return f"{fingerprint}/{topic[0]}{algorithm}"


def _old_key(topic: str, fingerprint: str, recipe: str) -> str:
    """Returns a key that still spares a scan, or else one that no new computation asks for."""
    return f"{fingerprint}/{topic}/{recipe}" if recipe else weights_key(topic, 1, fingerprint)


def _version(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise sqlite3.NotSupportedError(f"its format {version} needs a newer tb-featimp")
    return version
