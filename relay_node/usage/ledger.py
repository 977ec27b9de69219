"""Every model request that the transcripts record, each once. It all blocks."""

import hashlib
import sqlite3
from collections.abc import Iterator

import msgspec

from relay_node.conversations.digests import Digest
from relay_node.conversations.index import File
from relay_node.conversations.pacing import Pause
from relay_node.harnesses.history import History
from relay_protocol.messages import Usage

_MOST_TOKENS = 2**32
_PLACE = msgspec.json.Decoder(tuple[int, msgspec.Raw])
_ADD = """
    INSERT INTO spends VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
    SET input = max(input, excluded.input), cached = max(cached, excluded.cached), output = max(output, excluded.output)
"""


class Sum(msgspec.Struct, frozen=True, gc=False):
    day: str
    cli: str
    model: str
    conversation: str
    tokens: Usage


class Ledger(Digest):
    schema = """
        CREATE TABLE IF NOT EXISTS spends (
            key INTEGER PRIMARY KEY, at, cli, model, conversation, input, cached, output
        );
        CREATE INDEX IF NOT EXISTS spends_by_time ON spends (at);
    """
    version = 1

    def take_in(
        self, database: sqlite3.Connection, id: int, file: File, reader: History, place: bytes | None, pause: Pause
    ) -> bytes | None:
        transcript, start = file.transcript, 0
        if (meter := reader.meter(transcript)) is None:
            return None
        if place:
            start, known = _PLACE.decode(place)
            meter = msgspec.json.decode(known, type=type(meter))
        for offset, line in reader.metered_lines(transcript, start):
            if not line.endswith(b"\n"):
                break
            start, spend = offset + len(line), meter.take(line)
            counts = msgspec.structs.astuple(spend.tokens) if spend else ()
            if spend and any(counts) and all(0 <= count < _MOST_TOKENS for count in counts):
                key = int.from_bytes(hashlib.sha256(f"{transcript.cli} {spend.key}".encode()).digest()[:8], signed=True)
                database.execute(_ADD, (key, spend.at, transcript.cli, spend.model, meter.conversation, *counts))
            pause()
        return msgspec.json.encode((start, meter)) if start else None  # An empty file has told its meter nothing.

    def leave_out(self, database: sqlite3.Connection, id: int, pause: Pause) -> None:
        """What it spent stays spent."""


def sums_since(database: sqlite3.Connection, since: float) -> Iterator[Sum]:
    rows = database.execute(
        "SELECT date(at, 'unixepoch', 'localtime'), cli, model, conversation, sum(input), sum(cached), sum(output)"
        " FROM spends WHERE at >= ? GROUP BY 1, 2, 3, 4",
        (since,),
    )
    for day, cli, model, conversation, *counts in rows:
        yield Sum(day, cli, model, conversation, Usage(*counts))
