"""The index of all that was said. It all blocks.

A *passage* is a run of one transcript's messages. FTS5 gets each of its words once, which keeps the index small and
quick, and only the few passages that are shown are read again.
"""

import itertools
import sqlite3
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from relay_node.conversations.digests import Digest
from relay_node.conversations.index import File
from relay_node.conversations.pacing import Pause
from relay_node.harnesses.history import History, Summary, Transcript
from relay_node.search import words
from relay_protocol.messages import Message

_PASSAGE_CHARS = 32_000
_OVERLAP_CHARS = 1000
_FILE_BITS = 20
"""A passage's id is its file's, shifted by so many, plus a count. FTS5 stores the gaps between ids."""
_PASSAGES_COMPARED = 4


class Said(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A message, or a piece of a long one."""

    id: str
    role: str
    text: str
    at: float | None
    forkable: bool
    inherited: bool


class Spot(msgspec.Struct, frozen=True):
    """`branch` is set in a file that holds several, and `left` if that is not the active one."""

    said: Said
    branch: str | None
    left: bool
    fork_before: str | None


class _Place(msgspec.Struct):
    """How far a transcript has been read: its last passage, its newest message, and the branches that were left."""

    last: int
    newest: str | None
    branches: list[tuple[str, float]]


_SAID = msgspec.json.Decoder(list[Said])


class Passages(Digest):
    # A transcript is read from its end, so within one `batch` a higher id is older.
    schema = """
        CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, batch, branch, is_left, inherited, prompt, said);
        CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(
            text, content = '', columnsize = 0, tokenize = 'trigram case_sensitive 1'
        );
    """
    # To delete a passage's terms they must be worked out again, exactly as they were.
    version = zlib.crc32(f"3 {unicodedata.unidata_version}".encode()) >> 1

    def take_in(
        self, database: sqlite3.Connection, id: int, file: File, reader: History, place: bytes | None, pause: Pause
    ) -> bytes:
        transcript = file.transcript
        # First, so that one whose messages cannot be read is still found by this.
        known_by = about(transcript, reader.summarize(transcript))
        database.execute("UPDATE files SET about = ? WHERE id = ?", (known_by, id))
        branches = reader.branches(transcript)
        # A fork's file can hold copies of the branches that its source had left.
        born = birth.at if len(branches) > 1 and (birth := reader.birth(transcript)) else 0
        left = [
            (branch.id, branch.updated_at) for branch in branches if not branch.active and branch.updated_at >= born
        ]
        known = msgspec.json.decode(place, type=_Place) if place else _Place(id << _FILE_BITS, None, [])
        if known.last >> (_FILE_BITS - 1) & 1:  # Half of its ids are used.
            known = _Place(id << _FILE_BITS, None, [])
        _delete(database, known.last + 1, _range_of(id)[1], pause)  # If there is a place, a reading that was cut off.

        writer = _Writer(database, known.last, pause)
        active = next((branch.id for branch in branches if branch.active), None)
        joined = writer.add(reader.messages(transcript), active, until=known.newest if left == known.branches else None)
        newest = writer.newest or (known.newest if joined else None)
        if not joined:
            for branch, _ in left:
                writer.add(reader.messages(replace(transcript, branch=branch)), branch, is_left=True)
            _delete(database, id << _FILE_BITS, known.last, pause)
        return msgspec.json.encode(_Place(writer.last, newest, left))

    def leave_out(self, database: sqlite3.Connection, id: int, pause: Pause) -> None:
        _delete(database, *_range_of(id), pause)


def about(transcript: Transcript, summary: Summary) -> str:
    """What it is found by besides its messages. Lists show its first prompt, even if a rewind has dropped that."""
    facts = (summary.title or "", summary.first_prompt, summary.cwd, transcript.session_id)
    return words.folded(" ".join(facts)).encode(errors="replace").decode()


def passages_with(database: sqlite3.Connection, word: str) -> dict[int, list[int]]:
    """By the id of their file."""
    [ids] = database.execute(
        "SELECT json_group_array(rowid) FROM terms WHERE terms MATCH ?", (words.query_for(word),)
    ).fetchone()
    found: dict[int, list[int]] = {}
    for id in msgspec.json.decode(ids):
        found.setdefault(id >> _FILE_BITS, []).append(id)
    return found


def best_spot(database: sqlite3.Connection, matches: Sequence[int], wanted: Sequence[str]) -> Spot | None:
    """In one file, whose passages `matches` names once for each word that they have. Own and new words come first."""
    ranked = database.execute(
        "SELECT p.id, batch, branch, is_left FROM json_each(?) JOIN passages AS p ON p.id = value GROUP BY p.id"
        " ORDER BY count(*) DESC, is_left, inherited, batch DESC, p.id LIMIT ?",
        (msgspec.json.encode(matches).decode(), _PASSAGES_COMPARED),
    ).fetchall()
    best, spot = (0, False), None
    for id, batch, branch, is_left in ranked:
        for (stored,) in database.execute("SELECT said FROM passages WHERE id = ?", (id,)):
            prompt = None
            for said in _SAID.decode(stored):
                prompt = said.id if said.forkable else prompt
                rank = words.score(words.folded(said.text), wanted), not said.inherited and not is_left
                if rank[0] and rank > best:
                    best, spot = rank, (Spot(said, branch, bool(is_left), prompt), id, batch)
                if best == (len(wanted) + 1, True):
                    break
        if best == (len(wanted) + 1, True):
            break
    if spot is None:
        return None
    found, id, batch = spot
    return found if found.fork_before else replace(found, fork_before=_next_prompt(database, id, batch, found.branch))


def _next_prompt(database: sqlite3.Connection, id: int, batch: int, branch: str | None) -> str | None:
    later = database.execute(
        "SELECT prompt FROM passages WHERE id BETWEEN ? AND ? AND branch IS ? AND prompt NOT NULL"
        " AND (batch, -id) > (?, ?) ORDER BY batch, id DESC LIMIT 1",
        (*_range_of(id >> _FILE_BITS), branch, batch, -id),
    ).fetchone()
    return str(later[0]) if later else None


class _Writer:
    """Stores one batch, after the passage `last`."""

    def __init__(self, database: sqlite3.Connection, last: int, pause: Pause) -> None:
        self.last = self._batch = last
        self.newest: str | None = None
        self._database = database
        self._pause = pause
        self._seen: set[int] = set()

    def add(
        self, newest_first: Iterable[Message], branch: str | None, until: str | None = None, is_left: bool = False
    ) -> bool:
        """Return whether it met the message `until`. A branch that was left ends where it joins another."""
        passage: list[Said] = []
        size, inherited, joined = 0, False, False
        for message in newest_first:
            self._pause()
            inherited |= message.role == "brief"
            if message.role not in ("user", "assistant") and message.kind != "answered":
                continue
            if joined := message.id == until or (is_left and hash(message.id) in self._seen):
                break
            self.newest = self.newest or message.id
            if branch:
                self._seen.add(hash(message.id))
            for piece in _pieces(message.text):
                passage.append(Said(message.id, message.role, piece, message.at, message.forkable, inherited))
                if (size := size + len(piece)) >= _PASSAGE_CHARS:
                    self._store(passage, branch, is_left)
                    passage, size = [], 0
        if passage:
            self._store(passage, branch, is_left)
        return joined

    def _store(self, passage: list[Said], branch: str | None, is_left: bool) -> None:
        self.last += 1
        terms, prompt = _terms(passage, self._pause), next((s.id for s in reversed(passage) if s.forkable), None)
        row = (self.last, self._batch, branch, is_left, passage[0].inherited, prompt, msgspec.json.encode(passage))
        self._database.execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self._database.execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", (self.last, terms))


def _pieces(text: str) -> Iterator[str]:
    for start in range(0, max(len(text) - _OVERLAP_CHARS, 1), _PASSAGE_CHARS):
        yield text[start : start + _PASSAGE_CHARS + _OVERLAP_CHARS]


def _terms(passage: list[Said], pause: Pause) -> str:
    distinct: set[str] = set()
    for said in passage:
        distinct.update(words.folded(said.text).split())
        pause()
    return words.terms_of(distinct)


def _range_of(file: int) -> tuple[int, int]:
    return file << _FILE_BITS, ((file + 1) << _FILE_BITS) - 1


def _delete(database: sqlite3.Connection, first: int, last: int, pause: Pause) -> None:
    ids = database.execute("SELECT id FROM passages WHERE id BETWEEN ? AND ?", (first, last)).fetchall()
    for id in itertools.chain.from_iterable(ids):
        [stored] = database.execute("SELECT said FROM passages WHERE id = ?", (id,)).fetchone()
        terms = _terms(_SAID.decode(stored), pause)
        database.execute("INSERT INTO terms (terms, rowid, text) VALUES ('delete', ?, ?)", (id, terms))
        database.execute("DELETE FROM passages WHERE id = ?", (id,))
