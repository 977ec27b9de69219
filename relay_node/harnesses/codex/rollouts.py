"""Codex's rollout files.

A thread's history can span files. A fork or a revert starts a new one, a *segment*, whose first line points at a
place in an older segment. The first segment of a thread has the thread's id.
"""

import re
import secrets
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.codex import items
from relay_node.harnesses.codex.app_server import CLIENT
from relay_node.harnesses.codex.raw_items import RawItems
from relay_node.harnesses.session import Blank
from relay_protocol.messages import Message, Usage

TURN_EDGES = ("task_started", "task_complete", "turn_aborted")
_UNKNOWN_SHAPE = (LookupError, TypeError, AttributeError)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
FILE_NAME = re.compile(rf"rollout-.*?(?P<thread>{_UUID})(?:_(?P<segment>{_UUID}))?\.jsonl")


class Segment(msgspec.Struct, frozen=True, gc=False):
    id: str
    thread_id: str
    path: Path
    archived: bool


class _Base(TypedDict, total=False):
    thread_id: str
    end_byte_offset: Annotated[int, msgspec.Meta(ge=0)] | None


class _Tokens(TypedDict, total=False):
    total_tokens: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int


class _Usage(TypedDict, total=False):
    last_token_usage: _Tokens
    model_context_window: int | None


_SHAPES: dict[str, Any] = dict.fromkeys(("type", "turn_id", "call_id", "cwd", "model_provider"), str) | {
    "history_base": _Base,
    "info": _Usage,
    "replacement_history": list[dict[str, Any]],
    "thread_settings": dict[str, Any],
}


class Record(msgspec.Struct):
    type: str
    payload: dict[str, Any]
    timestamp: str | None = None

    def __post_init__(self) -> None:
        """A field that has another shape than we know is as good as missing."""
        for key in self.payload.keys() & _SHAPES.keys():
            try:
                if type(value := self.payload[key]) is not _SHAPES[key]:
                    msgspec.convert(value, _SHAPES[key])
            except msgspec.ValidationError:
                del self.payload[key]

    @property
    def event(self) -> str | None:
        return self.payload.get("type") if self.type == "event_msg" else None


RECORD = msgspec.json.Decoder(Record)


def segments(home: Path) -> Iterator[Segment]:
    for folder, archived in (("archived_sessions", True), ("sessions", False)):
        for file in jsonl.files_below(f"{home}/{folder}"):
            if name := FILE_NAME.fullmatch(file.name):
                yield Segment(name["segment"] or name["thread"], name["thread"], jsonl.path_of(file), archived)


def new_id() -> str:
    """A UUIDv7, as Codex's own are: it lists threads in the order of their ids."""
    random = secrets.randbits(74)
    return str(uuid.UUID(int=time.time_ns() // 10**6 << 80 | 7 << 76 | random >> 62 << 64 | 2 << 62 | random % 2**62))


def time_in(id: str) -> float | None:
    """When a thread or a turn began, if its id is a UUIDv7."""
    with suppress(ValueError):
        return int(id[:8] + id[9:13], 16) / 1000 if id[14:15] == "7" else None
    return None


def counted(tokens: Mapping[str, int]) -> Usage:
    return Usage(*(tokens.get(kind, 0) for kind in ("input_tokens", "cached_input_tokens", "output_tokens")))


def new_header(blank: Blank, history_mode: str) -> dict[str, str]:
    header = {"id": blank.session_id, "timestamp": display.timestamp(), "cwd": str(blank.cwd), "source": "vscode"}
    header |= {"originator": CLIENT["name"], "cli_version": CLIENT["version"], "history_mode": history_mode}
    return header | {"model_provider": blank.provider or "openai"}


def new_path(home: Path, thread_id: str) -> Path:
    return home / time.strftime(f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{thread_id}.jsonl")


def header(path: Path) -> dict[str, Any]:
    first = next((jsonl.decode(line, RECORD) for _, line in jsonl.lines_forward(path)), None)
    return first.payload if first and first.type == "session_meta" else {}


class Rollout:
    """Iterates over (record, its message if it has one), newest first, through every segment of a thread.

    Given a `start`, it stops at that offset of the newest segment, and given an `end` it begins there.
    """

    def __init__(self, home: Path, path: Path, start: int = 0, end: int | None = None) -> None:
        self._end = end
        self._start = start
        self._home = home
        self._path = path
        self.damaged = False

    def __iter__(self) -> Iterator[tuple[Record, Message | None]]:
        path, end = self._path, self._end
        visited = set()
        raw = RawItems()
        while path not in visited:
            visited.add(path)
            raw.carried, name = False, path.stem[-12:]
            # The last line of the newest segment may still be on its way.
            for count, (offset, line) in enumerate(jsonl.lines_backward(path, end, self._start)):
                if record := jsonl.decode(line, RECORD):
                    yield record, _message_among(raw, record, f"{name}-{offset}")
                elif count or path != self._path:
                    self.damaged |= not _is_json(line)
            if self._start or not (base := header(path).get("history_base")):
                return
            older = next((segment for segment in segments(self._home) if segment.id == base.get("thread_id")), None)
            if older is None:
                self.damaged = True
                return
            path, end = older.path, base.get("end_byte_offset")


def _message_among(raw: RawItems, record: Record, place: str) -> Message | None:
    message = message_in(record, place)
    if message and message.tool:
        raw.shown(message.id)
    if record.event in TURN_EDGES or (message and message.role == "brief"):
        raw.carried = record.type == "response_item"
    if message is None and record.type == "response_item":
        with suppress(*_UNKNOWN_SHAPE):
            return raw.message_for(record.payload, place, display.seconds(record.timestamp))
    return message


def message_in(record: Record, place: str) -> Message | None:
    """`place` names a message that has no id of its own, as in threads from before Codex gave them one."""
    at = display.seconds(record.timestamp)
    try:
        match record.type, record.payload:
            case "event_msg", {"type": "item_completed", "item": dict(item)}:
                return items.message_for(item, at)
            case "event_msg", {"type": "user_message", "message": str(text)}:
                return display.said(place, "user", text, at, images=len(record.payload.get("images") or []))
            case "event_msg", {"type": "agent_message", "message": str(text)}:
                return display.said(place, "assistant", text, at)
            case "event_msg", {"type": "turn_aborted"}:
                return display.interrupted(place, at)
            case "event_msg", {"type": "task_complete", "error": {"message": str(text)}}:
                return display.note(place, "failed", text, at)
            case "response_item", {"role": "developer", "content": [{"text": str(text)}]}:
                return display.brief_in(place, text, at)
    except _UNKNOWN_SHAPE:
        pass
    return None


def _is_json(line: bytes) -> bool:
    return jsonl.decode(line, msgspec.json.Decoder(msgspec.Raw)) is not None
