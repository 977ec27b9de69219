"""A Codex thread's sub-agents. Each is a thread whose first line names its parent; nothing points the other way."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.codex.rollouts import FILE_NAME, RECORD, TURN_EDGES, header, message_in, time_in
from relay_node.harnesses.history import SubagentRun, Transcript

_DAY_SECONDS = 24 * 3600
_SETTLING_SECONDS = 5
_RECORDS_AT_EACH_END = 50


class _Child(NamedTuple):
    id: str
    parent: str
    name: str
    began: float
    path: Path
    inherited: int
    """How many of its first records are a copy of its parent's."""


class _Day(NamedTuple):
    """What one folder of rollouts held. `version` is None while a file may be too new to have its first line."""

    version: int | None
    read: frozenset[str]
    children: tuple[_Child, ...]


class Subagents:
    """Reads each first line once, and lists a day's folder again only when that has changed."""

    def __init__(self) -> None:
        self._days: dict[str, _Day] = {}

    def of(self, thread: Transcript, since: float) -> list[SubagentRun]:
        children = defaultdict(list)
        for folder in _days_since(thread.home, _first_day(thread.session_id)):
            with suppress(OSError):
                for child in self._day(folder).children:
                    children[child.parent].append(child)
        subagents = []
        waiting = children.pop(thread.session_id, [])
        while waiting:
            child = waiting.pop()
            waiting += children.pop(child.id, [])
            with suppress(OSError):
                if (status := child.path.stat()).st_mtime >= since:
                    subagents.append(_subagent(child, status.st_size, status.st_mtime))
        return sorted(subagents, key=lambda subagent: (subagent.began, subagent.id))

    def _day(self, folder: str) -> _Day:
        known = self._days.get(folder) or _Day(None, frozenset(), ())
        status = os.stat(folder)
        if known.version == status.st_mtime_ns:
            return known
        settled = abs(time.time() - status.st_mtime) > _SETTLING_SECONDS
        read, children = set(known.read), list(known.children)
        for file in jsonl.files_in(folder, ".jsonl"):
            if file.name not in read and (name := FILE_NAME.fullmatch(file.name)) and file.is_file():
                with suppress(OSError):
                    if meta := header(Path(file.path)):
                        read.add(file.name)
                        children += [] if name["segment"] else _as_child(name["thread"], meta, Path(file.path))
        day = self._days[folder] = _Day(status.st_mtime_ns if settled else None, frozenset(read), tuple(children))
        return day


def _first_day(thread_id: str) -> str:
    """A sub-agent is younger than its parent, whose UUIDv7 holds its birth. Folders go by some local time."""
    born = time_in(thread_id)
    return time.strftime("%Y/%m/%d", time.gmtime(born - _DAY_SECONDS)) if born else ""


def _days_since(home: Path, first: str) -> Iterator[str]:
    dates = [""]
    for _ in ("year", "month", "day"):
        found = (f"{date}{entry.name}/" for date in dates for entry in jsonl.files_in(f"{home}/sessions/{date}"))
        dates = [date for date in found if date >= first[: len(date)]]
    return (f"{home}/sessions/{date}" for date in dates)


def _as_child(id: str, meta: dict[str, object], path: Path) -> list[_Child]:
    match meta:
        case {"source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)} as spawn}}}:
            name = str(spawn.get("agent_path") or "").rpartition("/")[2]
            began, start = display.seconds(str(meta.get("timestamp"))) or 0, meta.get("subagent_history_start_ordinal")
            return [_Child(id, parent, name, began, path, max(start, 0) if isinstance(start, int) else 0)]
    return []


@lru_cache(maxsize=1024)
def _subagent(child: _Child, _size: int, modified: float) -> SubagentRun:
    task = child.name or _first_prompt(child).strip().partition("\n")[0]
    began = min(child.began or modified, modified)
    return SubagentRun(child.id, display.one_line(task, 80), began, modified, _ended(child.path))


def _first_prompt(child: _Child) -> str:
    lines = itertools.islice(jsonl.lines_forward(child.path), child.inherited, child.inherited + _RECORDS_AT_EACH_END)
    messages = (message_in(record, "") for _, line in lines if (record := jsonl.decode(line, RECORD)))
    return next((message.text for message in messages if message and message.role == "user"), "")


def _ended(path: Path) -> bool:
    # Little follows the end of a turn, so a long one need not be read back to its start.
    lines = itertools.islice(jsonl.lines_backward(path), _RECORDS_AT_EACH_END)
    events = (record.event for _, line in lines if (record := jsonl.decode(line, RECORD)))
    return next((event != "task_started" for event in events if event in TURN_EDGES), False)
