"""Keeps a digest up with the transcripts: a little while someone waits, and the rest in the background."""

import os
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import anyio
import structlog
from anyio.abc import TaskGroup

from relay_node.conversations import pacing
from relay_node.conversations.catalog import Catalog, reading
from relay_node.conversations.digests import Digest
from relay_node.conversations.index import File, files_of
from relay_node.harnesses.history import Transcript
from relay_protocol.messages import IndexProgress

T = TypeVar("T")
log = structlog.get_logger()
AT_ONCE_BYTES = 16 * 2**20
_AT_ONCE_SECONDS = 1.5
"""A size can mislead: a fork's small file may lead into its source's, and a rewind has all read again."""
_BYTES_FOR_A_FILE = 100_000
"""Reading so many takes as long as opening one more."""
_STINT_SECONDS = 1


@dataclass
class Survey:
    """`read` has each transcript that the digest knows, with its id and its `about`, even if it has changed since."""

    read: list[tuple[File, int, str | None]] = field(default_factory=list)
    unread: list[File] = field(default_factory=list)
    behind: dict[str, tuple[File | None, int]] = field(default_factory=dict)
    """By path, what is to be read or else forgotten, with about how many bytes that takes."""
    problem: str | None = None

    @property
    def progress(self) -> IndexProgress:
        total = len(self.read) + len(self.unread)
        return IndexProgress(total - sum(file is not None for file, _ in self.behind.values()), total, self.problem)


class Backlog:
    def __init__(
        self, digest: Digest, catalog: Catalog, list_all: Callable[[], list[Transcript]], tasks: TaskGroup
    ) -> None:
        self._digest = digest
        self._catalog = catalog
        self._list_all = list_all
        self._tasks = tasks
        self._surveying = threading.Lock()
        self._queue: dict[str, File | None] = {}
        """The last is read first."""
        self._in_hand: str | None = None
        self._finished: anyio.Event | None = None
        self._problem: str | None = None

    async def read_ahead(self) -> None:
        """Set the background going, if there is anything to read."""

        def try_again() -> None:
            with self._surveying:  # For which the background lets go of the database.
                self._digest.use(self._digest.try_again)

        await reading(try_again)
        await self._look(lambda database, survey: None, at_once=0)

    async def ask(self, question: Callable[[sqlite3.Connection | None, Survey], T], wait: float) -> T:
        """Catch up, for at most about `wait` seconds, and put a question in a thread.

        The database is None if it cannot be used, and the survey says why.
        """
        deadline = anyio.current_time() + wait

        def unless_behind(database: sqlite3.Connection | None, survey: Survey) -> list[T]:
            return [] if wait and database and not survey.progress.is_complete else [question(database, survey)]

        if answered := await self._look(unless_behind, AT_ONCE_BYTES):
            return answered[0]
        if self._finished:
            with anyio.CancelScope(deadline=deadline):
                await self._finished.wait()
        return await self._look(question, AT_ONCE_BYTES)

    async def _look(self, question: Callable[[sqlite3.Connection | None, Survey], T], at_once: int) -> T:
        def look() -> T:
            try:
                return self._digest.use(lambda database: question(database, self._catch_up(database, at_once)))
            except (sqlite3.Error, OSError) as error:
                return question(None, Survey(unread=list(files_of(self._list_all())), problem=_explained(error)))

        try:
            return await reading(look)
        finally:
            if self._queue and not self._finished:
                self._finished = anyio.Event()
                self._tasks.start_soon(self._work_off, self._finished)

    def _catch_up(self, database: sqlite3.Connection, allowance: int) -> Survey:
        with self._surveying:
            # By an older list, what another question has just read would seem deleted or rewritten.
            files, pause = list(files_of(self._list_all())), pacing.for_at_most(_AT_ONCE_SECONDS)
            in_hand = self._in_hand  # Before the survey, which may or may not see it finished.
            survey, has_read = self._survey(database, files), False
            newest_first = sorted(survey.behind.items(), key=lambda job: -job[1][0].modified if job[1][0] else 0)
            queued, later = self._queue, []
            if sum(cost for _, cost in survey.behind.values()) > allowance:
                allowance //= 4  # The answer will be incomplete in any case.
            for path, (file, cost) in newest_first:
                # What already waited its turn was not just said.
                if cost <= allowance and path != in_hand and (path not in queued or queued[path] != file):
                    with suppress(pacing.Overdue):
                        pause()
                        self._do(database, path, file, pause)
                        allowance, has_read = allowance - cost, True
                        continue
                later.append((path, file))
            database.commit()
            self._queue = dict(reversed(later))
            return self._survey(database, files) if has_read else survey

    def _survey(self, database: sqlite3.Connection, files: list[File]) -> Survey:
        survey, encoding = Survey(), sys.getfilesystemencoding()
        rows = {row[0]: row for row in database.execute("SELECT path, id, inode, size, modified, about FROM files")}
        for file in files:
            row = rows.pop(file.path.encode(encoding, "surrogateescape"), None)
            if row is None or row[3] is None:
                survey.unread.append(file)
                survey.behind[file.path] = file, file.size + _BYTES_FOR_A_FILE
                continue
            survey.read.append((file, row[1], row[5]))
            if row[3] != file.size or row[4] != file.modified or row[2] != str(file.inode):
                grown = file.size - row[3] if row[3] < file.size and row[2] == str(file.inode) else file.size
                survey.behind[file.path] = file, grown + _BYTES_FOR_A_FILE
        for path, _, _, size, _, _ in rows.values():
            survey.behind[os.fsdecode(path)] = None, (size or 0) // 4 + _BYTES_FOR_A_FILE
        survey.problem = self._problem if survey.behind else None
        return survey

    async def _work_off(self, finished: anyio.Event) -> None:
        try:
            while self._queue:
                await reading(lambda: self._digest.use(self._stint))
            self._problem = None
        except Exception as error:  # Nobody waits for this, and it must not take the node down.
            log.warning("index.stopped", error=str(error))
            self._problem, self._queue = _explained(error), {}
        finally:
            self._finished = None
            finished.set()

    def _stint(self, database: sqlite3.Connection) -> None:
        """One transaction, since each commit costs FTS5 as much as reading a transcript does. A survey cuts in."""

        def make_room() -> None:
            if not self._surveying.acquire(blocking=False):
                database.commit()
                self._surveying.acquire()

        def pause() -> None:
            give_way()
            make_room()
            self._surveying.release()

        with pacing.giving_way() as give_way:
            end = time.monotonic() + _STINT_SECONDS
            while time.monotonic() < end:
                make_room()
                job = self._queue.popitem() if self._queue else None
                self._in_hand = job[0] if job else None
                self._surveying.release()
                if job is None:
                    return
                try:
                    self._do(database, *job, pause)
                finally:
                    self._in_hand = None

    def _do(self, database: sqlite3.Connection, path: str, file: File | None, pause: pacing.Pause) -> None:
        if file:
            self._digest.read(database, file, self._catalog.reader(file.transcript.cli), pause)
        else:
            self._digest.forget(database, path, pause)


def _explained(error: Exception) -> str:
    return f"The index cannot be used: {error}. `relay-node doctor` checks the disk."
