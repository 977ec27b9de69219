"""What has been read from each transcript, so that none is read twice. It can be deleted at any time."""

import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import msgspec
import structlog

from relay_node import __version__
from relay_node.harnesses.history import History, Summary, Transcript

log = structlog.get_logger()


class File(msgspec.Struct, frozen=True, gc=False):
    """A transcript as a scan found it. `modified` is in nanoseconds."""

    transcript: Transcript
    path: str
    inode: int
    size: int
    modified: int


def files_of(transcripts: Iterable[Transcript]) -> Iterator[File]:
    for transcript in transcripts:
        try:
            status = transcript.status()
        except OSError:
            continue
        yield File(transcript, str(transcript.path), *status)


class _Entry(msgspec.Struct, array_like=True):
    inode: int
    size: int
    modified: int
    summary: Summary


_ENTRY = msgspec.json.Decoder(_Entry)


class Index:
    """Its methods block, and may run in several threads at once. With no file, it keeps nothing."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] | None = None
        self._unsaved: set[str] = set()

    def summary(self, file: File, reader: History) -> Summary:
        entries = self._entries or self._loaded()
        entry, earlier = entries.get(file.path), None
        if entry and entry.inode == file.inode:
            if entry.size == file.size and entry.modified == file.modified:
                return entry.summary
            if entry.size < file.size:
                earlier = entry.summary
        summary = reader.summarize(file.transcript, earlier)
        with self._lock:
            entries[file.path] = _Entry(file.inode, file.size, file.modified, summary)
            self._unsaved.add(file.path)
        return summary

    def knows(self, file: File) -> bool:
        return file.path in (self._entries or self._loaded())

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
        if self._file is None:
            return
        try:
            self._file.touch(mode=0o600)
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS summaries (path BLOB PRIMARY KEY, version, entry)")
                use(database)
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            log.warning("index.dropped", error=str(error))
            self._file.unlink(missing_ok=True)
