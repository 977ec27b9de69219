"""The node's SQLite database and its schema. Each part keeps its own queries."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from relay_protocol import ErrorCode, RelayError

# The schema version is the number of these that have run. Never edit a released one; add another.
MIGRATIONS = [
    """
    CREATE TABLE agents (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        folded_name TEXT NOT NULL UNIQUE,
        cli TEXT NOT NULL,
        harness_home TEXT NOT NULL,
        session_id TEXT,
        cwd TEXT NOT NULL,
        profile TEXT NOT NULL,
        forked_from TEXT,
        ready INTEGER NOT NULL,
        paused INTEGER NOT NULL,
        has_history INTEGER NOT NULL,
        last_turn TEXT,
        last_words TEXT NOT NULL,
        pins TEXT NOT NULL,
        terminal TEXT,
        brief_compacted INTEGER NOT NULL,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL
    );
    CREATE TABLE devices (
        id TEXT PRIMARY KEY,
        key BLOB NOT NULL UNIQUE,
        name TEXT NOT NULL,
        role TEXT NOT NULL,
        token_hash BLOB NOT NULL,
        paired_at REAL NOT NULL,
        last_seen_at REAL NOT NULL
    );
    CREATE TABLE outcomes (
        caller TEXT NOT NULL,
        request_id TEXT NOT NULL,
        params_hash BLOB NOT NULL,
        result BLOB NOT NULL,
        created_at REAL NOT NULL,
        PRIMARY KEY (caller, request_id)
    );
    CREATE INDEX outcomes_by_age ON outcomes (created_at);
    CREATE TABLE push_subscriptions (
        device_id TEXT PRIMARY KEY REFERENCES devices ON DELETE CASCADE,
        subscription TEXT NOT NULL
    );
    CREATE TABLE push_mutes (
        device_id TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
        subject TEXT NOT NULL,
        PRIMARY KEY (device_id, subject)
    );
    """,
]

Database = sqlite3.Connection


@contextmanager
def open_database(file: Path) -> Iterator[Database]:
    """Open and upgrade the database. A statement commits by itself unless it is in a `transaction`."""
    if not file.exists():
        file.touch(mode=0o600)  # SQLite gives its side files the same mode.
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        try:
            _upgrade(database, file)
        except sqlite3.DatabaseError as error:
            raise RelayError(
                ErrorCode.CANNOT_START, f"Cannot open {file}: {error}. Restore it, or move it away to start afresh."
            ) from error
        yield database


def _upgrade(database: Database, file: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise RelayError(
            ErrorCode.CANNOT_START, f"{file} was written by a newer relay-node and is untouched. Upgrade relay-node."
        )
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA foreign_keys = ON")
    for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
        database.executescript(f"BEGIN; {migration}; PRAGMA user_version = {number}; COMMIT;")


@contextmanager
def transaction(database: Database) -> Iterator[None]:
    """Commit several statements together. Every task shares the connection, so never await inside."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield
