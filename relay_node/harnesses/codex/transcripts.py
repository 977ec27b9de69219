"""Codex's threads on disk. They are read directly, since an app-server costs a process."""

import fcntl
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.codex import sandbox
from relay_node.harnesses.codex.rollouts import RECORD, Record, Rollout, Segment, header, message_in, segments
from relay_node.harnesses.interface import Inheritance, Profile, Summary, Transcript
from relay_protocol.messages import ConversationState, Message, Notice

_RECORDS_AT_EACH_END = 200
_TURN_EDGES = ("task_started", "task_complete", "turn_aborted")
_DAMAGED = Notice(
    "history_incomplete",
    "Part of the source's transcript is damaged or missing, so this agent may not remember it all.",
)


class _Title(msgspec.Struct):
    id: str
    thread_name: str


_TITLE = msgspec.json.Decoder(_Title)


class CodexTranscripts:
    def __init__(self, homes: list[Path]) -> None:
        self._homes = homes

    def scan(self) -> list[Transcript]:
        return [thread for home in self._homes for thread in _threads(home, segments(home))]

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        return _threads(home, (segment for segment in segments(home) if segment.thread_id == session_id))

    def summarize(self, transcript: Transcript) -> Summary:
        index = transcript.home / "session_index.jsonl"
        title = _titles(index).get(transcript.session_id) if index.is_file() else None
        status = transcript.path.stat()
        return replace(_summarize(transcript, status.st_size, status.st_mtime_ns), title=title)

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        for message, _ in _messages_with_turns(Rollout(transcript.home, transcript.path)):
            yield message

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        rollout = Rollout(transcript.home, transcript.path)
        recorded = _latest_settings(rollout)
        level, warnings = sandbox.inherited_level(recorded)
        profile = Profile(
            level,
            recorded.get("model"),
            recorded.get("reasoning_effort") or recorded.get("effort"),
            recorded.get("model_provider_id") or header(transcript.path).get("model_provider"),
        )
        cut_before = mark = None
        openers = ((message, turn) for message, turn in _messages_with_turns(rollout) if turn)
        if before:
            cut_before, mark = next(
                ((message, turn) for message, turn in openers if message.id == before), (None, None)
            )
            if cut_before is None:
                raise LookupError(before)
        elif unfinished := _unfinished_turn(rollout):
            # Codex would tell the fork that the user had interrupted this turn on purpose.
            cut_before, mark = next(openers, (None, None))
            cut_before, mark = cut_before if mark == unfinished else None, unfinished
        # Read on to the last compaction: damage before it never reaches the model.
        any(record.type == "compacted" for record, _ in rollout)
        return Inheritance(profile, (*warnings, _DAMAGED) if rollout.damaged else tuple(warnings), cut_before, mark)

    def live(self) -> dict[Transcript, ConversationState]:
        # A held lock does not mean that someone is there: Codex's shared server outlives its terminal.
        states: dict[Transcript, ConversationState] = {}
        for home in self._homes:
            if held := {lock.stem for lock in home.glob("thread-writer-locks/[!.]*.lock") if _is_locked(lock)}:
                for thread in _threads(home, (segment for segment in segments(home) if segment.thread_id in held)):
                    states[thread] = "working" if _unfinished_turn(Rollout(home, thread.path)) else "open"
        return states


def _threads(home: Path, found: Iterable[Segment]) -> list[Transcript]:
    # Segment ids are UUIDv7, so the greatest is the one that a thread went on in.
    current = {s.thread_id: s for s in sorted(found, key=lambda s: (s.id != s.thread_id, s.id))}
    return [Transcript("codex", home, s.thread_id, s.path, s.archived) for s in current.values()]


def _messages_with_turns(rollout: Rollout) -> Iterator[tuple[Message, str | None]]:
    """Yield messages, newest first. One that opened a turn is a fork point, and comes with that turn's id."""
    # Read backwards, a user message is not known to be the first of its turn until the turn's start comes.
    undecided: list[Message] = []
    for record, message in rollout:
        if undecided and record.event == "task_started":
            yield msgspec.structs.replace(undecided.pop(0), forkable=True), record.payload.get("turn_id")
        if record.event == "task_started" or (message and message.role != "note"):
            yield from ((later, None) for later in undecided)
            undecided.clear()
        if message and (undecided or message.role == "user"):
            undecided.append(message)
        elif message:
            yield message, None
    yield from ((later, None) for later in undecided)


def _unfinished_turn(rollout: Rollout) -> str | None:
    edge = next((record for record, _ in rollout if record.event in _TURN_EDGES), None)
    return edge.payload.get("turn_id") if edge and edge.event == "task_started" else None


def _latest_settings(rollout: Iterable[tuple[Record, Message | None]]) -> dict[str, Any]:
    for record, _ in rollout:
        if record.type == "turn_context":
            return record.payload
        if record.event == "thread_settings_applied":
            return dict(record.payload.get("thread_settings") or {})
    return {}


def _is_locked(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@jsonl.cached_until_changed
def _titles(index: Path) -> dict[str, str]:
    entries = (jsonl.decode(line, _TITLE) for _, line in jsonl.lines_forward(index))
    return {entry.id: entry.thread_name for entry in entries if entry}


@lru_cache(maxsize=20_000)
def _summarize(transcript: Transcript, _size: int, _modified: int) -> Summary:
    meta = header(transcript.path)
    newest = list(itertools.islice(Rollout(transcript.home, transcript.path), _RECORDS_AT_EACH_END))
    last_words = next((m.text for _, m in newest if m and m.role == "assistant"), "")
    lines = itertools.islice(jsonl.lines_forward(transcript.path), _RECORDS_AT_EACH_END)
    opening = (message_in(record, "") for _, line in lines if (record := jsonl.decode(line, RECORD)))
    prompts = (m.text for m in itertools.chain(opening, (m for _, m in newest)) if m and m.role == "user")
    return Summary(
        cwd=str(_latest_settings(newest).get("cwd") or meta.get("cwd") or ""),
        title=None,
        first_prompt=display.one_line(next(prompts, "")),
        last_words=display.one_line(last_words),
        helper=isinstance(meta.get("source"), dict) and "subagent" in meta["source"],
    )
