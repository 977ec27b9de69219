"""A database of what has been read from whole transcripts. It can be deleted at any time. It all blocks."""

import os
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import structlog

from relay_node.conversations.index import File
from relay_node.conversations.pacing import Pause
from relay_node.harnesses.history import History

T = TypeVar("T")
log = structlog.get_logger()
_NO_DAMAGE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_NOMEM", "SQLITE_CANTOPEN")
_FILES = """
    CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE, inode, size, modified, seam, about
    );
    CREATE TABLE IF NOT EXISTS places (file INTEGER PRIMARY KEY, place);
"""


class Digest(ABC):
    """`files` has a row for each transcript, with how it was when it was last read."""

    schema: str
    version: int
    """A database of another version is built again."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._opening = threading.Lock()

    @abstractmethod
    def take_in(
        self, database: sqlite3.Connection, id: int, file: File, reader: History, place: bytes | None, pause: Pause
    ) -> bytes | None:
        """Read on from the `place` that the last call returned, or afresh.

        A pause may commit what has been written so far, or raise Overdue. Then, as after a crash, the old place stays.
        """

    @abstractmethod
    def leave_out(self, database: sqlite3.Connection, id: int, pause: Pause) -> None:
        """For a transcript that is gone."""

    def use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """A damaged database is begun again. Raises sqlite3.Error or OSError where that cannot help."""
        try:
            with self._opened() as database:
                return work(database)
        except (sqlite3.Error, msgspec.DecodeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_NO_DAMAGE):
                raise
            log.warning("index.dropped", file=self._file.name, error=str(error))
        self._delete("-wal", "-shm", "")
        with self._opened() as database:
            return work(database)

    def read(self, database: sqlite3.Connection, file: File, reader: History, pause: Pause) -> None:
        path = os.fsencode(file.path)
        database.execute("INSERT OR IGNORE INTO files (path) VALUES (?)", (path,))
        id, inode, size, modified, seam, place = database.execute(
            "SELECT id, inode, size, modified, seam, place FROM files LEFT JOIN places ON file = id WHERE path = ?",
            (path,),
        ).fetchone()
        if (inode, size, modified) == (str(file.inode), file.size, file.modified):
            return
        try:
            has_grown = inode == str(file.inode) and size < file.size
            has_only_grown = has_grown and seam is not None and seam == file.transcript.seam(size)
            seam = file.transcript.seam(file.size)
            place = self.take_in(database, id, file, reader, place if has_only_grown else None, pause)
        except (sqlite3.Error, msgspec.DecodeError):
            raise
        except Exception as error:  # One transcript must not hold up the rest.
            log.warning("index.passed_over", file=file.path, error=type(error).__name__)
            self.leave_out(database, id, pause)
            place = None
        stamp = (str(file.inode), file.size, file.modified, seam, id)  # An inode can be too large for SQLite.
        database.execute("UPDATE files SET inode = ?, size = ?, modified = ?, seam = ? WHERE id = ?", stamp)
        database.execute("INSERT OR REPLACE INTO places VALUES (?, ?)", (id, place))

    def try_again(self, database: sqlite3.Connection) -> None:
        """Have those that could not be read count as changed."""
        with database:
            database.execute("UPDATE files SET modified = 0 WHERE id IN (SELECT file FROM places WHERE place IS NULL)")

    def forget(self, database: sqlite3.Connection, path: str, pause: Pause) -> None:
        for (id,) in database.execute("SELECT id FROM files WHERE path = ?", (os.fsencode(path),)).fetchall():
            self.leave_out(database, id, pause)
            database.execute("DELETE FROM files WHERE id = ?", (id,))
            database.execute("DELETE FROM places WHERE file = ?", (id,))

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with ExitStack() as stack:
            with self._opening:
                if not self._file.exists():
                    self._delete("-wal", "-shm")
                    self._file.touch(mode=0o600)
                database = stack.enter_context(closing(sqlite3.connect(self._file, 30, isolation_level="IMMEDIATE")))
                self._prepare(database)
            with database:
                yield database

    def _prepare(self, database: sqlite3.Connection) -> None:
        database.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        [version] = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            made = f"{_FILES} {self.schema} PRAGMA user_version = {self.version};"
            database.executescript(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {made} COMMIT")
        elif version != self.version:
            raise sqlite3.DatabaseError("another version wrote it")

    def _delete(self, *endings: str) -> None:
        for ending in endings:
            Path(f"{self._file}{ending}").unlink(missing_ok=True)
