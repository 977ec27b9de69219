"""The active branch of a Claude Code transcript, read from its end.

A transcript is a tree: each record names its parent, and the last one written is the active leaf.
"""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.claude.records import Block, Record, messages_in
from relay_protocol.messages import Message

_RECORD = msgspec.json.Decoder(Record)


class _Link(msgspec.Struct, rename="camel"):
    """Enough to keep the chain whole across a record whose other fields have changed shape."""

    uuid: str
    parent_uuid: str | None
    is_sidechain: bool | None = None


_LINK = msgspec.json.Decoder(_Link)


def read_record(line: bytes) -> Record | None:
    if record := jsonl.decode(line, _RECORD):
        return record
    link = jsonl.decode(line, _LINK)
    return Record("unknown", link.uuid, link.parent_uuid, is_sidechain=link.is_sidechain) if link else None


class Chain:
    """Iterates over (record, its messages), newest first.

    Where a parent is missing it goes on from the record before the damage, so that the rest can be shown, and sets
    `broken`: the harness itself would stop there without a word.
    """

    def __init__(self, path: Path, end: int | None = None) -> None:
        self._path = path
        self._end = end
        self.broken = False
        self.results: dict[str, Block] = {}
        """By call, those of the messages that were last yielded, among others."""

    def __iter__(self) -> Iterator[tuple[Record, list[Message]]]:
        results = self.results = {}
        # Parallel tool calls are one reply in several records, and not all of them lie on the chain.
        beside: list[Record] = []
        wanted: str | None = None
        after_damage = False
        for offset, line in jsonl.lines_backward(self._path, self._end):
            record = read_record(line)
            if record is None:
                after_damage = after_damage or (wanted is not None and not self._occurs_before(offset, wanted))
                self.broken |= after_damage
                continue
            if record.uuid is None or record.is_sidechain:
                continue
            results |= record.tool_results
            if wanted not in (None, record.uuid) and not after_damage:
                beside = [*beside[-100:], record] if record.type == "assistant" else beside
                continue
            for member in [*(other for other in beside if _same_reply(other, record)), record]:
                messages = messages_in(member, results)
                yield member, messages
                for message in messages:
                    results.pop(message.id, None)
            if record.type == "assistant":
                beside = []
            wanted, after_damage = record.parent_uuid or record.logical_parent_uuid, False
            if wanted is None:
                return
        self.broken |= wanted is not None

    def _occurs_before(self, offset: int, uuid: str) -> bool:
        records = (read_record(line) for _, line in jsonl.lines_backward(self._path, offset) if uuid.encode() in line)
        return any(record and record.uuid == uuid for record in records)


def _same_reply(first: Record, second: Record) -> bool:
    return bool(first.message and second.message and first.message.id and first.message.id == second.message.id)
