"""The node's SQLite database and its schema. Each part keeps its own queries."""

import errno
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from relay_node.errors import first_in
from relay_node.storage.home import write_private
from relay_protocol import ErrorCode, RelayError

# The schema version is the number of these that have run. Never edit a released one; add another.
MIGRATIONS = [file.read_text() for file in sorted(Path(__file__).with_name("migrations").glob("*.sql"))]

_DAMAGED = "Nothing was changed. Run `relay-node restore` with a backup, or move the file away to start afresh."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Database(sqlite3.Connection):
    _on_commit: list[Callable[[], object]] | None = None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit several statements together. Every task shares the connection, so never await inside."""
        if self._on_commit is not None:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        waiting = self._on_commit = []
        try:
            with self:
                yield
        finally:
            self._on_commit = None
        for action in waiting:
            action()

    def once_stored(self, action: Callable[[], object]) -> None:
        """For what is kept in memory too: inside a transaction, that changes only if it commits."""
        action() if self._on_commit is None else self._on_commit.append(action)


@contextmanager
def open_database(file: Path) -> Iterator[Database]:
    """Open and upgrade the database. A statement commits by itself unless it is in a `transaction`."""
    if file.exists():
        check_database(file)
    else:
        _create(file)
    with closing(sqlite3.connect(file, isolation_level=None, factory=Database)) as database:
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(f"PRAGMA journal_size_limit = {4 * 2**20}")
        database.execute("PRAGMA cache_size = -256")
        database.execute("PRAGMA foreign_keys = ON")
        _upgrade(database)
        yield database


def check_database(file: Path) -> None:
    """Refuse a database that is damaged or too new, without writing to it."""
    with closing(read_only(file)) as database:
        try:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > len(MIGRATIONS):
                raise RelayError(
                    ErrorCode.CANNOT_START,
                    f"{file} was written by a newer relay-node and is untouched. Upgrade relay-node. To go back to "
                    "this one, run `relay-node down` and restore a `before-upgrade` file from the home's `backups`.",
                    reason="newer",
                )
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone() if version else ("it has no tables",)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            verdict = str(error)
    if verdict != "ok":
        raise damaged(file, verdict.splitlines()[-1])


def version_if_behind(file: Path) -> int | None:
    """The schema's version, if opening the database would migrate it."""
    with suppress(sqlite3.DatabaseError), closing(read_only(file)) as database:  # Opening it says what is wrong.
        (version,) = database.execute("PRAGMA user_version").fetchone()
        return int(version) if 0 < version < len(MIGRATIONS) else None
    return None


def read_only(file: Path) -> sqlite3.Connection:
    # Even a reader makes side files, unless it is told that nobody writes. Nobody does where there is no log.
    mode = "mode=ro" if file.with_name(f"{file.name}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{file.as_uri()}?{mode}", uri=True)


def damaged(file: Path | str, reason: object) -> RelayError:
    return RelayError(ErrorCode.CANNOT_START, f"{file} is damaged: {reason}. {_DAMAGED}")


def storage_problem(error: BaseException) -> str | None:
    """Explain a failure of the disk or the database. Any other error gives None."""
    if isinstance(error, sqlite3.DatabaseError) and _is_damage(error):
        return f"The node's database is damaged: {error}. Run `relay-node restore` with a backup."
    if isinstance(error, sqlite3.OperationalError) or (isinstance(error, OSError) and error.errno in _NO_ROOM):
        reason = error.strerror if isinstance(error, OSError) else error
        return f"The node cannot write to its disk ({reason}). Free some space on the computer, then try again."
    return None


@contextmanager
def storage_explained() -> Iterator[None]:
    """Raise a failure of the disk or the database as a RelayError."""
    try:
        yield
    except Exception as error:
        if problem := storage_problem(first_in(error)):
            raise RelayError(ErrorCode.STORAGE_FAILED, problem) from None
        raise


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def _create(file: Path) -> None:
    """All or nothing, so that an empty file can only mean damage."""
    with closing(sqlite3.connect(":memory:")) as database:
        _upgrade(database)
        if (log := file.with_name(f"{file.name}-wal")).exists():  # Of a database that was moved away.
            log.replace(log.with_name(f"{log.name}.old"))
        write_private(file, database.serialize())  # SQLite gives its side files the same mode.


def _upgrade(database: sqlite3.Connection) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
        database.executescript(f"BEGIN; {migration}; PRAGMA user_version = {number}; COMMIT;")
