"""OpenCode's conversations, which are rows in one SQLite database. The node only reads it."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

import msgspec
from anyio.from_thread import check_cancelled

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.acp.history import BY_NO_MODEL, AcpHistory, Heading, Record
from relay_node.harnesses.acp.margins import Margins
from relay_node.harnesses.acp.opencode.tools import OpenCodeTools, saved_call
from relay_node.harnesses.history import Status, Transcript
from relay_node.harnesses.neutral import picture
from relay_node.harnesses.wire import Json
from relay_protocol.messages import Usage

_PAGE = 50
_SETTLE_SECONDS = 2
_BYTES_PER_MESSAGE = 4000
_UNTITLED = re.compile(r"(New|Child) session - \d{4}-")
_PICTURE = re.compile(r"data:([^;,]+);base64,")
# Every step of it is by an index.
_SESSIONS = """
    SELECT s.id, s.parent_id IS NOT NULL, (SELECT count(*) FROM message WHERE session_id = s.id), max(
        s.time_updated,
        coalesce(m.time_updated, 0),
        coalesce((SELECT max(time_updated) FROM part WHERE message_id = m.id), 0)
    )
    FROM session AS s LEFT JOIN message AS m
    ON m.id = (SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1)
"""


class Rows(Transcript, frozen=True, gc=False):
    """Its path is the database's, followed by its id."""

    def status(self) -> Status:
        if (found := _sessions(self.path.parent).get(self.session_id)) is None:
            raise FileNotFoundError(self.path)
        return found[1]

    def seam(self, end: int) -> bytes | None:
        return None


class Database(AcpHistory):
    def __init__(self, homes: list[Path], name: str, margins: Margins) -> None:
        super().__init__("OpenCode", margins)
        self._homes = homes
        self._name = name

    def file_in(self, home: Path) -> Path:
        return home / "opencode" / self._name

    def scan(self) -> list[Transcript]:
        return self._listed(with_helpers=False)

    def metered(self) -> list[Transcript]:
        return self._listed(with_helpers=True)

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        return [self._rows(home, session_id)] if session_id in _sessions(self.file_in(home)) else []

    def heading(self, transcript: Transcript) -> Heading:
        session = self._session(transcript)
        title = None if _UNTITLED.match(session["title"]) else session["title"]
        return Heading(session["directory"], title, session["time_created"] / 1000, bool(session["parent_id"]))

    def records(self, transcript: Transcript, *, oldest_first: bool = False) -> Iterator[Record]:
        summary = None
        for info, parts in self.saved(transcript, oldest_first=oldest_first):
            try:
                record = _record(info, parts)
            except (LookupError, TypeError, AttributeError):
                continue
            if info.get("summary") is True:  # The answer to the request for a compaction, which came before it.
                summary = record if info.get("finish") and not info.get("error") else None
            elif request := next((part for part in parts if part.get("type") == "compaction"), None):
                if summary:
                    yield msgspec.structs.replace(summary, role="summary", kept_from=request.get("tail_start_id"))
                summary = None
            else:
                yield record

    def saved(self, transcript: Transcript, *, oldest_first: bool = False) -> Iterator[tuple[Json, list[Json]]]:
        """Each message with its parts, as an export has them, without those that the person has undone.

        It holds no connection between pages, since a reader may stop at any of them, or go on in another thread.
        """
        undone = jsonl.object_in((self._session(transcript)["revert"] or "").encode())
        past, order = (">", "") if oldest_first else ("<", "DESC")
        place, size = (0 if oldest_first else 2**62, ""), 4
        query = f"""
            SELECT time_created, id, CAST(data AS BLOB) FROM message
            WHERE session_id = ? AND (time_created, id) {past} (?, ?)
            AND NOT coalesce((time_created, id) >= (SELECT time_created, id FROM message WHERE id = ?), 0)
            ORDER BY time_created {order}, id {order} LIMIT ?
        """
        while True:
            check_cancelled()
            with _opened(transcript.path.parent) as database:
                rows = database.execute(
                    query, (transcript.session_id, *place, undone.get("messageID"), size)
                ).fetchall()
                page = [(_with_id(id, data), _parts(database, id)) for _, id, data in rows]
            yield from page
            if len(rows) < size:
                return
            place, size = (rows[-1][0], rows[-1][1]), _PAGE

    def has_undone(self, transcript: Transcript) -> bool:
        return bool(self._session(transcript)["revert"])

    def _session(self, transcript: Transcript) -> sqlite3.Row:
        with _opened(transcript.path.parent) as database:
            row: sqlite3.Row | None = database.execute(
                "SELECT * FROM session WHERE id = ?", (transcript.session_id,)
            ).fetchone()
        if row is None:
            raise FileNotFoundError(transcript.path)
        return row

    def _listed(self, *, with_helpers: bool) -> list[Transcript]:
        return [
            self._rows(home, id)
            for home in self._homes
            for id, (is_helper, _) in _sessions(self.file_in(home)).items()
            if with_helpers or not is_helper
        ]

    def _rows(self, home: Path, id: str) -> Rows:
        return Rows("opencode", home, id, self.file_in(home) / id)


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            yield database
    except sqlite3.Error as error:
        raise OSError(0, str(error), str(file)) from error


def _sessions(file: Path) -> dict[str, tuple[bool, Status]]:
    """Whether each is a sub-agent's, and how it stands. A database that cannot be read has none."""
    files = (name for name in (str(file), f"{file}-wal") if os.path.exists(name))
    try:
        stamps = tuple((each.st_size, each.st_mtime) for each in map(os.stat, files))
        # A commit shows only a moment after it is written, so what was read just then is not kept for long.
        is_fresh = any(abs(time.time() - modified) < _SETTLE_SECONDS for _, modified in stamps)
        return _sessions_as_of(file, (stamps, is_fresh and int(time.time())))
    except OSError:
        return {}


@lru_cache(maxsize=2)
def _sessions_as_of(file: Path, stamps: object) -> dict[str, tuple[bool, Status]]:
    with _opened(file) as database:
        rows = database.execute(_SESSIONS)
        return {id: (helper, Status(0, count * _BYTES_PER_MESSAGE, at * 10**6)) for id, helper, count, at in rows}


def _with_id(id: str, data: bytes) -> Json:
    return jsonl.object_in(data) | {"id": id}


def _parts(database: sqlite3.Connection, message: str) -> list[Json]:
    rows = database.execute("SELECT id, CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id", (message,))
    return [_with_id(*row) for row in rows]


def _record(info: Json, parts: list[Json]) -> Record:
    id, at = info["id"], info["time"]["created"] / 1000
    said = [part for part in parts if part["type"] == "text" and not (part.get("synthetic") or part.get("ignored"))]
    record = Record(id, "user" if info["role"] == "user" else "assistant", at, [part["text"] for part in said])
    if record.role == "user":
        record.name = next((part.get("metadata", {}).get("relayNode") for part in said), None)
        urls = (found for part in parts if (found := _PICTURE.match(part.get("url", ""))))
        record.pictures = list(filter(None, (picture(url[1], url.string[url.end() :]) for url in urls)))
        return record
    if info["providerID"] == BY_NO_MODEL:
        return msgspec.structs.replace(record, model=BY_NO_MODEL)
    tokens, cache = info["tokens"], info["tokens"]["cache"]
    record.model, record.effort = f"{info['providerID']}/{info['modelID']}", info.get("variant")
    record.tokens = Usage(
        tokens["input"] + cache["read"] + cache["write"], cache["read"], tokens["output"] + tokens["reasoning"]
    )
    calls = (saved_call(part["callID"], part["tool"], part["state"]) for part in parts if part["type"] == "tool")
    record.after = [OpenCodeTools().message(call, at) for call in calls]
    if (error := info.get("error")) and error["name"] == "MessageAbortedError":
        record.after.append(display.interrupted(f"{id}.end", at))
    elif error:
        record.after.append(display.note(f"{id}.end", "failed", error["data"].get("message") or error["name"], at))
    return record
