"""How what a harness says becomes a Message, the same for every harness."""

import json
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace

from relay_protocol.messages import Message, ToolCall

BRIEF_OPEN, BRIEF_CLOSE = "<relay-node-brief>", "</relay-node-brief>"
NOTE_OPEN, NOTE_CLOSE = "<relay-node-note>", "</relay-node-note>"
LAYERS_OPEN, LAYERS_CLOSE = "<relay-node-instructions>", "</relay-node-instructions>"
LAYERS_TOLD = "It was given its current instructions and skills."
FROM_NODE = "[relay-node] "
FROM_AGENT = f"{FROM_NODE}Mail from "
FROM_WORKSPACE = "Message from {} through Agent Relay:\n\n"
_SENDER = re.compile(
    rf"{re.escape(FROM_AGENT)}(@\S+) |\[(relay-node)\] |Message from (.{{1,200}} through Agent Relay):\n\n"
)
ATTACHED = "Attached file: "
"""Clients know an attachment by a last line that begins so, also in conversations that were saved long ago."""
_BEFORE_ATTACHED_NAME = re.compile(rf"{ATTACHED}/.*?/attachments/[0-9a-f]{{8}}-")
INTERRUPTED = "Interrupted."

NoteKind = Literal[
    "answered",
    "background",
    "compacted",
    "failed",
    "instructions",
    "interrupted",
    "narrowed",
    "node",
    "notice",
    "output",
]
"""`Message` says what each means."""

MAX_TEXT_CHARS = 200_000
MAX_TOOL_CHARS = 16_000
_TITLE_CHARS = 80


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 10].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def title_from(words: str) -> str:
    return one_line(_BEFORE_ATTACHED_NAME.sub("", words[: _TITLE_CHARS * 10]), _TITLE_CHARS)


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def seconds(timestamp: str | None) -> float | None:
    try:
        return datetime.fromisoformat(timestamp).timestamp() if timestamp else None
    except ValueError:
        return None


def timestamp(at: float | None = None) -> str:
    moment = datetime.fromtimestamp(time.time() if at is None else at, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def said(
    id: str,
    role: Literal["user", "assistant", "brief", "note"],
    text: str,
    at: float | None,
    *,
    forkable: bool = False,
    images: int = 0,
) -> Message:
    marked = _SENDER.match(text) if role == "user" else None
    return Message(
        id, role, text, forkable, at, images=images, sender=marked[marked.lastindex or 0] if marked else None
    )


def note(id: str, kind: NoteKind, text: str, at: float | None) -> Message:
    return Message(id, "note", text, at=at, kind=kind)


def compacted(id: str, at: float | None) -> Message:
    return note(id, "compacted", "The conversation was compacted here.", at)


def interrupted(id: str, at: float | None) -> Message:
    return note(id, "interrupted", INTERRUPTED, at)


def instructions(id: str, at: float | None) -> Message:
    return note(id, "instructions", LAYERS_TOLD, at)


def answered(id: str, answers: Iterable[tuple[str, str]], at: float | None) -> Message:
    """`answers` pairs each question with its answer, which is empty if it got none."""
    lines = (f"{question}\n→ {answer or '(not answered)'}" for question, answer in answers)
    return note(id, "answered", "\n\n".join(lines), at)


def brief_in(id: str, text: str, at: float | None) -> Message | None:
    """Recognise what the node itself has told an agent: a fork's brief, or a later note."""
    if text.startswith(BRIEF_OPEN):
        return said(id, "brief", text.removeprefix(BRIEF_OPEN).rstrip().removesuffix(BRIEF_CLOSE).strip(), at)
    if text.startswith(NOTE_OPEN):
        return note(id, "node", text.removeprefix(NOTE_OPEN).rstrip().removesuffix(NOTE_CLOSE).strip(), at)
    if text.startswith(LAYERS_OPEN):
        return instructions(id, at)
    return None


def tool_used(id: str, title: str, call: ToolCall, at: float | None) -> Message:
    return Message(id, "tool", one_line(title), at=at, tool=call)


def shortened(message: Message) -> Message:
    """Cut a message down to what is sent unasked."""
    tool = message.tool
    if tool and max(len(tool.input), len(tool.output), len(tool.diff or "")) > MAX_TOOL_CHARS:
        cut = {part: text[:MAX_TOOL_CHARS] for part in ("input", "output", "diff") if (text := getattr(tool, part))}
        return replace(message, tool=replace(tool, **cut), shortened=True)
    if len(message.text) > MAX_TEXT_CHARS:
        return replace(message, text=message.text[:MAX_TEXT_CHARS], shortened=True)
    return message
