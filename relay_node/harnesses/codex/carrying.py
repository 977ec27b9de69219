"""A Codex thread on its way to another computer: all its files as one, since Codex opens no file outside its home."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.carrier import fields_in, records_in, text_at
from relay_node.harnesses.codex import joined
from relay_node.harnesses.codex.open_turn import TIP, open_turn
from relay_node.harnesses.codex.rollouts import RECORD, header, new_header, segments
from relay_node.harnesses.display import timestamp
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.session import Blank

MAX_WHOLE_BYTES = 32 * 2**20
"""Codex reads all of a file that is new to it before it answers, which takes minutes for hundreds of MB."""
_CONVERSATION = ("response_item", "event_msg", "compacted")
"""The other records hold its folders, sandbox, provider and tools. Codex then tells the model its own afresh."""
_LANDMARK, _HEAD_BYTES = re.compile(rb'"(task_started|thread_rolled_back|compacted)"'), 300
_SETTINGS_EVENTS = ("thread_settings_applied", "thread_goal_updated", "session_configured")


def pack(transcript: Transcript, mark: str) -> Iterator[bytes]:
    """Of a large thread, only what the model remembers: from the turn of its last compaction on."""
    size, turn, first = 0, 1, 1
    for number, line in enumerate(_up_to(transcript, mark)):
        size += len(line)
        if not _LANDMARK.search(line, 0, _HEAD_BYTES) or not (record := jsonl.decode(line, RECORD)):
            continue
        if record.event == "task_started":
            turn = number
        elif record.event == "thread_rolled_back":  # It may have undone that compaction.
            first = 1
        elif record.type == "compacted" and record.payload.get("replacement_history"):
            first = turn
    lines = _up_to(transcript, mark)
    yield next(lines)
    yield from itertools.islice(lines, first - 1 if size > MAX_WHOLE_BYTES else 0, None)


def _up_to(transcript: Transcript, mark: str) -> Iterator[bytes]:
    """A turn that is still running goes as its bare items, as in a fork on one computer."""
    end = int(mark.removeprefix(TIP)) if mark.startswith(TIP) else None
    turn = None if end is None else open_turn(transcript, end)
    stop = turn.id if turn else mark if end is None else None
    yield msgspec.json.encode({"history_mode": header(transcript.path).get("history_mode")})
    for line in () if turn and turn.compacted else _oldest_first(transcript, end):
        record = jsonl.decode(line, RECORD) if stop and stop.encode() in line else None
        if record and record.event == "task_started" and record.payload.get("turn_id") == stop:
            break
        if record and joined.mark_of(record) == stop:
            end_of_turn = {"type": "task_complete", "turn_id": record.payload.get("turn_id")}
            yield msgspec.json.encode({"timestamp": record.timestamp, "type": "event_msg", "payload": end_of_turn})
            break
        yield line
    for item in turn.items if turn else ():
        yield msgspec.json.encode({"timestamp": timestamp(), "type": "response_item", "payload": item})


def unpack(lines: Iterable[bytes], blank: Blank, project: Path) -> Iterator[bytes]:
    records, now = records_in(lines), timestamp()
    is_paginated = text_at(next(records, {}), "history_mode") == "paginated"
    count = 0

    def line(at: object, kind: str, payload: object) -> bytes:
        ordinal = {"ordinal": count} if is_paginated else {}
        return msgspec.json.encode({"timestamp": at, **ordinal, "type": kind, "payload": payload})

    yield line(now, "session_meta", new_header(blank, "paginated" if is_paginated else "legacy"))
    for fields in records:
        kind, payload = text_at(fields, "type"), fields_in(fields.get("payload", b""))
        if kind in _CONVERSATION and payload and text_at(payload, "type") not in _SETTINGS_EVENTS:
            own = {"thread_id": blank.session_id} if "thread_id" in payload else {}
            count += 1
            yield line(fields.get("timestamp", now), kind, {**payload, **own})


def cut_before(source: Transcript, mark: str, blank: Blank) -> Iterator[bytes]:
    """A fork on this computer, at a place where Codex cannot make one. Its header tells a crash whose fork it is."""
    lines = unpack(_up_to(source, mark), blank, blank.cwd)
    first = msgspec.json.decode(next(lines))
    first["payload"]["forked_from_id"] = source.session_id
    yield msgspec.json.encode(first)
    yield from lines


def _oldest_first(transcript: Transcript, end: int | None) -> Iterator[bytes]:
    files = {transcript.path: end}
    while base := header(next(reversed(files))).get("history_base"):
        older = next((each.path for each in segments(transcript.home) if each.id == base.get("thread_id")), None)
        if older is None or older in files:
            break
        files[older] = base.get("end_byte_offset")
    for path, stop in reversed(files.items()):
        for offset, line in jsonl.lines_forward(path):
            if stop is not None and offset >= stop:
                break
            if offset:
                yield line
