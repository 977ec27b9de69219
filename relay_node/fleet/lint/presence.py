"""When an identity's session was at work, from its transcripts."""

import bisect
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from relay_node.harnesses.interface import Harness
from relay_node.profiles.identities import Registration
from relay_protocol.messages import Message

Span = tuple[float, float]
_KEPT_OF_A_CALL = 2000


@dataclass
class Presence:
    """`turns` and `subagents` are in order and apart. `calls` has each tool call's time, and what it ran or added."""

    folder: Path
    since: float
    turns: list[Span] = field(default_factory=list)
    subagents: list[Span] = field(default_factory=list)
    calls: list[tuple[float, str]] = field(default_factory=list)


def overlaps(spans: list[Span], start: float, end: float) -> bool:
    position = bisect.bisect_right(spans, (end, float("inf")))
    return position > 0 and spans[position - 1][1] >= start


def presence_of(entry: Registration, harnesses: Mapping[str, Harness], start: float, working: bool) -> Presence:
    """It blocks: call it through `reading`."""
    # What a fork remembers from before it was made is its source's work.
    start = max(start, entry.since) if entry.holder not in {c.session_id for c in entry.conversations} else start
    turns, subagents, calls = [(entry.since, entry.since)], [], []
    for conversation in entry.conversations:
        reader = harnesses[conversation.cli].history
        with suppress(OSError):
            for saved in reader.find(Path(conversation.home), conversation.session_id):
                subagents += [(subagent.began, subagent.last_active) for subagent in reader.subagents(saved, start)]
                if saved.status().modified / 1e9 < start:
                    continue
                for branch in [replace(saved, branch=branch.id) for branch in reader.branches(saved)] or [saved]:
                    for began, ended, message in _timed(reader.messages(branch), start):
                        turns.append((began, ended))
                        calls += [(began, _added_by(message))] if message.tool else []
    if working:
        turns.append((max(turns)[0], time.time()))
    return Presence(Path(entry.folder), entry.since, _joined(turns + subagents), _joined(subagents), sorted(calls))


def _timed(newest_first: Iterable[Message], start: float) -> Iterator[tuple[float, float, Message]]:
    """A session is at work from each message until the next one of the same turn."""
    following = None
    for message in newest_first:
        if message.at is None or message.role in ("brief", "note"):
            continue
        if (ended := following or message.at) < start:
            return
        yield max(message.at, start), ended, message
        following = None if message.role == "user" else message.at


def _added_by(message: Message) -> str:
    assert message.tool
    added = "\n".join(line for line in (message.tool.diff or "").split("\n") if line.startswith("+"))
    return message.tool.input[:_KEPT_OF_A_CALL] + added[-_KEPT_OF_A_CALL:]


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for began, ended in sorted(spans):
        if joined and began <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], ended))
        else:
            joined.append((began, ended))
    return joined
