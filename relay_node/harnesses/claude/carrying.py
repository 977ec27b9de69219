"""A Claude Code transcript on its way to another computer."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.carrier import fields_in, records_in, text_at
from relay_node.harnesses.claude.chain import read_record
from relay_node.harnesses.claude.summary import filing_name
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Blank

_MEMORY = b"<relay-node: memory folder>"
"""The saved system prompt names one, and would go on naming the old computer's."""
_CONVERSATION = ("user", "assistant", "system", "attachment", "progress")
"""The other records restore a session's mode, worktree, agent, backups of files and the like."""
_RESUMED = ("hook_deferred_tool", "goal_status")
"""Attachments that are work to take up on resuming: a tool call that a hook put off, and a `/goal`."""


def pack(transcript: Transcript, mark: str) -> Iterator[bytes]:
    mentions = ((at, read_record(line)) for at, line in jsonl.lines_backward(transcript.path) if mark.encode() in line)
    if (last := next((at for at, record in mentions if record and record.uuid == mark), None)) is None:
        raise HarnessError(f"{transcript.path} has just lost the place to fork at. Try again.")
    memory = re.compile(re.escape(_as_in_json(transcript.home / "projects")) + rb"/[A-Za-z0-9-]+/memory")
    for offset, line in jsonl.lines_forward(transcript.path):
        if offset > last:
            return
        record = read_record(line) if b"/memory" in line else None
        yield memory.sub(_MEMORY, line) if record and record.type not in ("user", "assistant") else line


def unpack(lines: Iterable[bytes], blank: Blank, project: Path) -> Iterator[bytes]:
    memory = _as_in_json(blank.home / "projects" / filing_name(str(project)) / "memory")
    for fields in records_in(lines):
        record: dict[str, object] = dict(fields)
        kind = text_at(fields, "type")
        if kind not in _CONVERSATION or text_at(fields_in(fields.get("attachment", b"{}")), "type") in _RESUMED:
            if "parentUuid" not in fields:
                continue
            record = {key: fields[key] for key in ("uuid", "parentUuid", "timestamp") if key in fields}
            record |= {"type": "system", "subtype": "informational", "content": "", "isMeta": True}
        for key in ("permissionMode", "relocatedCwd", "slug"):
            record.pop(key, None)
        line = msgspec.json.encode(record | {"cwd": str(blank.cwd), "sessionId": blank.session_id})
        yield line if kind in ("user", "assistant") else line.replace(_MEMORY, memory)


def _as_in_json(path: Path) -> bytes:
    return msgspec.json.encode(str(path))[1:-1]
