"""How what a harness says becomes a Message, the same for every harness."""

import difflib
from datetime import datetime
from typing import Literal

from relay_protocol.messages import Message, ToolCall

BRIEF_OPEN, BRIEF_CLOSE = "<relay-node-brief>", "</relay-node-brief>"
NOTE_OPEN, NOTE_CLOSE = "<relay-node-note>", "</relay-node-note>"
COMPACTED = "The conversation was compacted here."
INTERRUPTED = "Interrupted."

MAX_TEXT_CHARS = 200_000
MAX_TOOL_CHARS = 16_000


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 10].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def seconds(timestamp: str | None) -> float | None:
    try:
        return datetime.fromisoformat(timestamp).timestamp() if timestamp else None
    except ValueError:
        return None


def said(
    id: str,
    role: Literal["user", "assistant", "brief", "note"],
    text: str,
    at: float | None,
    *,
    forkable: bool = False,
    images: int = 0,
) -> Message:
    return Message(id, role, text[:MAX_TEXT_CHARS], forkable, at, images=images, shortened=len(text) > MAX_TEXT_CHARS)


def brief_in(id: str, text: str, at: float | None) -> Message | None:
    """Recognise what the node itself has told an agent: a fork's brief, or a later note."""
    if text.startswith(BRIEF_OPEN):
        return said(id, "brief", text.removeprefix(BRIEF_OPEN).rstrip().removesuffix(BRIEF_CLOSE).strip(), at)
    if text.startswith(NOTE_OPEN):
        return said(id, "note", text.removeprefix(NOTE_OPEN).rstrip().removesuffix(NOTE_CLOSE).strip(), at)
    return None


def tool_used(id: str, title: str, call: ToolCall, at: float | None) -> Message:
    shown = ToolCall(
        call.name,
        call.status,
        call.input[:MAX_TOOL_CHARS],
        call.output[:MAX_TOOL_CHARS],
        call.diff and call.diff[:MAX_TOOL_CHARS],
    )
    return Message(id, "tool", one_line(title), at=at, tool=shown, shortened=shown != call)


def unified_diff(path: str, old: str, new: str) -> str:
    old_lines, new_lines = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    return "\n".join(difflib.unified_diff(old_lines, new_lines, path, path, lineterm=""))
