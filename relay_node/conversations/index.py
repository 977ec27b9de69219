"""What has been read from each transcript, so that none is read twice. It can be deleted at any time."""

import os
import sqlite3
import threading
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path

import msgspec
import structlog

from relay_node import __version__
from relay_node.harnesses.interface import Summary, Transcript, Transcripts

log = structlog.get_logger()


class _Entry(msgspec.Struct, array_like=True):
    inode: int
    size: int
    modified: int
    summary: Summary


_ENTRY = msgspec.json.Decoder(_Entry)


class Index:
    """Its methods block, and may run in several threads at once."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] | None = None
        self._unsaved: set[str] = set()

    def summary(self, transcript: Transcript, reader: Transcripts, status: os.stat_result) -> Summary:
        entries, path = self._entries or self._loaded(), str(transcript.path)
        entry = entries.get(path)
        same_file = entry is not None and entry.inode == status.st_ino
        if entry and same_file and (entry.size, entry.modified) == (status.st_size, status.st_mtime_ns):
            return entry.summary
        grown = entry and same_file and entry.size < status.st_size
        summary = reader.summarize(transcript, entry.summary if entry and grown else None)
        with self._lock:
            entries[path] = _Entry(status.st_ino, status.st_size, status.st_mtime_ns, summary)
            self._unsaved.add(path)
        return summary

    def save(self, existing: Collection[Transcript]) -> None:
        """Store what is new, and forget the transcripts that no longer exist."""
        entries = self._loaded()
        with self._lock:
            gone = entries.keys() - {str(transcript.path) for transcript in existing}
            rows = [(os.fsencode(p), __version__, msgspec.json.encode(entries[p])) for p in self._unsaved - gone]
            self._unsaved.clear()
            for path in gone:
                del entries[path]

            def write(database: sqlite3.Connection) -> None:
                database.executemany("DELETE FROM summaries WHERE path = ?", [(os.fsencode(path),) for path in gone])
                database.executemany("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?)", rows)

            if rows or gone:
                self._with_database(write)

    def _loaded(self) -> dict[str, _Entry]:
        def read(database: sqlite3.Connection) -> None:
            # Another version may read a transcript differently.
            rows = database.execute("SELECT path, entry FROM summaries WHERE version = ?", (__version__,))
            self._entries = {os.fsdecode(path): _ENTRY.decode(entry) for path, entry in rows}

        with self._lock:
            if self._entries is None:
                self._entries = {}
                self._with_database(read)
            return self._entries

    def _with_database(self, use: Callable[[sqlite3.Connection], None]) -> None:
        """A failure only costs time: the file starts afresh."""
        try:
            self._file.touch(mode=0o600)
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS summaries (path BLOB PRIMARY KEY, version, entry)")
                use(database)
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            log.warning("index.dropped", error=str(error))
            self._file.unlink(missing_ok=True)
