"""A Claude Code conversation's sub-agents. Each has a transcript, and a file beside it that describes its task."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.claude.chain import read_record
from relay_node.harnesses.claude.records import SYNTHETIC_MODEL, Record, messages_in
from relay_node.harnesses.history import SubagentRun

_RECORDS_AT_EACH_END = 50


class _Meta(msgspec.Struct, frozen=True):
    description: str = ""
    finished: bool = False


def subagents_of(conversation: Path, since: float) -> list[SubagentRun]:
    subagents = []
    for file in jsonl.files_below(f"{conversation.with_suffix('')}/subagents"):
        with suppress(OSError):
            if fnmatch(file.name, "agent-*.jsonl") and (status := file.stat()).st_mtime >= since:
                subagents.append(_read(file.path, status.st_size, status.st_mtime, _meta(file.path)))
    return sorted(filter(None, subagents), key=lambda subagent: (subagent.began, subagent.id))


@lru_cache(maxsize=1024)
def _read(file: str, _size: int, modified: float, meta: _Meta) -> SubagentRun | None:
    path = Path(file)
    if (first := next(_talk(jsonl.lines_forward(path)), None)) is None:
        return None
    task = meta.description or next((message.text for message in messages_in(first, {})), "")
    finished = meta.finished or _ends_the_work(next(_talk(jsonl.lines_backward(path)), first))
    began = min(display.seconds(first.timestamp) or modified, modified)
    return SubagentRun(path.stem.removeprefix("agent-"), display.one_line(task, 80), began, modified, finished)


def _talk(lines: Iterator[tuple[int, bytes]]) -> Iterator[Record]:
    records = (read_record(line) for _, line in itertools.islice(lines, _RECORDS_AT_EACH_END))
    return (record for record in records if record and record.message)


def _meta(transcript: str) -> _Meta:
    try:
        return msgspec.json.decode(Path(transcript).with_suffix(".meta.json").read_bytes(), type=_Meta)
    except (OSError, ValueError):
        return _Meta()


def _ends_the_work(record: Record) -> bool:
    if record.type == "assistant" and record.message:
        return record.message.model == SYNTHETIC_MODEL or record.message.stop_reason not in (None, "tool_use")
    return any(message.kind == "interrupted" for message in messages_in(record, {}))
