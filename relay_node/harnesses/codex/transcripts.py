"""Codex's threads on disk. They are read directly, since an app-server costs a process."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.codex import joined, kept, presence, quota, sandbox
from relay_node.harnesses.codex.open_turn import open_turn_id, tip_of
from relay_node.harnesses.codex.rollouts import RECORD, Record, Rollout, Segment, counted, header, message_in, segments
from relay_node.harnesses.codex.subagents import Subagents
from relay_node.harnesses.history import Birth, Context, History, Inheritance, SubagentRun, Summary, Transcript
from relay_node.harnesses.spending import Meter, total
from relay_node.profiles.profile import Profile
from relay_protocol.messages import ConversationState, Message, Notice, QuotaWindow, Usage

_RECORDS_AT_EACH_END = 200
_DAMAGED = Notice(
    "history_incomplete",
    "Part of the source's transcript is damaged or missing, so this agent may not remember it all.",
)


class _Title(msgspec.Struct):
    id: str
    thread_name: str


_TITLE = msgspec.json.Decoder(_Title)


class CodexTranscripts(History):
    when_unreported: ConversationState = "closed"

    def __init__(self, homes: list[Path]) -> None:
        self._homes = homes
        self._subagents = Subagents()

    def scan(self) -> list[Transcript]:
        return [thread for home in self._homes for thread in _threads(home, segments(home))]

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        return _threads(home, (segment for segment in segments(home) if segment.thread_id == session_id))

    def summarize(self, transcript: Transcript, earlier: Summary | None = None) -> Summary:
        read_to = jsonl.whole_lines_end(transcript.path)
        known = earlier if earlier and earlier.first_prompt else _opening(transcript)
        cwd = last_words = None
        rollout = Rollout(transcript.home, transcript.path, known.read_to)
        for record, message in itertools.islice(rollout, _RECORDS_AT_EACH_END):
            cwd = cwd or latest_settings([(record, message)]).get("cwd")
            last_words = last_words or (message.text if message and message.role == "assistant" else None)
            if cwd and last_words:
                break
        words = display.one_line(last_words) if last_words else known.last_words
        return Summary(str(cwd or known.cwd), None, known.first_prompt, words, known.helper, read_to)

    def titles(self, home: Path) -> Mapping[str, str]:
        index = home / "session_index.jsonl"
        return _titles(index) if index.is_file() else {}

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        for message, _ in _messages_with_turns(Rollout(transcript.home, transcript.path)):
            yield message

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        rollout = Rollout(transcript.home, transcript.path)
        profile, warnings = recorded_profile(latest_settings(rollout), transcript)
        cut_before = mark = None
        if before:
            openers = ((message, turn) for message, turn in _messages_with_turns(rollout) if turn)
            cut_before, mark = next((opener for opener in openers if opener[0].id == before), (None, None))
            if cut_before is None:
                raise LookupError(before)
        return Inheritance(profile, tuple(warnings), cut_before, mark)

    def check_whole(self, transcript: Transcript, cut_before: str | None, end: int | None) -> tuple[Notice, ...]:
        inherited = cut_before is None
        for record, message in (rollout := Rollout(transcript.home, transcript.path, end=end)):
            inherited = inherited or (message is not None and message.id == cut_before)
            if inherited and record.type == "compacted":  # Damage before it never reaches the model.
                break
        return (_DAMAGED,) if rollout.damaged else ()

    def tip(self, transcript: Transcript) -> str | None:
        return tip_of(transcript)

    def usage(self, transcript: Transcript, since: float) -> Usage:
        requests = {}  # By the running total, since Codex repeats a count when only its rate limits have changed.
        for record, _ in Rollout(transcript.home, transcript.path):
            if (display.seconds(record.timestamp) or since) < since:
                break
            if record.event == "token_count" and (info := record.payload.get("info")):
                requests[str(info.get("total_token_usage"))] = info.get("last_token_usage", {})
        return total(map(counted, requests.values()))

    def metered(self) -> list[Transcript]:
        return [Transcript("codex", home, s.thread_id, s.path) for home in self._homes for s in segments(home)]

    def meter(self, transcript: Transcript) -> Meter:
        from relay_node.harnesses.codex.spending import meter_for

        return meter_for(transcript)

    def quota(self, transcript: Transcript) -> list[QuotaWindow]:
        return quota.recorded_in(transcript)

    def context(self, transcript: Transcript) -> Context | None:
        for record, _ in Rollout(transcript.home, transcript.path):
            match record.event, record.payload.get("info"):
                case "token_count", {"last_token_usage": {"total_tokens": int(tokens)}}:
                    return Context(tokens, record.payload["info"].get("model_context_window"))
        return None

    def birth(self, transcript: Transcript) -> Birth | None:
        match header(transcript.path):
            case {"forked_from_id": str(parent), "timestamp": str(timestamp)}:
                return Birth(parent, display.seconds(timestamp) or 0)
        return None

    def is_held(self, transcript: Transcript, own_pid: int | None) -> bool:
        # The lock has one holder, and an agent that is awake is it.
        return own_pid is None and transcript.session_id in presence.held_threads(transcript.home)

    def live(self) -> dict[Transcript, ConversationState]:
        # A held lock does not mean that someone is there: Codex's shared server outlives its terminal.
        states: dict[Transcript, ConversationState] = {}
        for home, threads in self._held():
            reported = presence.reported_states(home, [thread.session_id for thread in threads])
            for thread in threads:
                states[thread] = reported.get(thread.session_id) or ("working" if open_turn_id(thread) else "open")
        return states

    def holders(self) -> dict[Transcript, int | None]:
        holders: dict[Transcript, int | None] = {}
        for home, threads in self._held():
            pids = presence.lock_owners(home, [thread.session_id for thread in threads])
            holders |= {thread: pids.get(thread.session_id) for thread in threads}
        return holders

    def subagents(self, transcript: Transcript, since: float) -> list[SubagentRun]:
        return self._subagents.of(transcript, since)

    def _held(self) -> Iterator[tuple[Path, list[Transcript]]]:
        for home in self._homes:
            if held := presence.held_threads(home):
                yield home, _threads(home, (segment for segment in segments(home) if segment.thread_id in held))


def _threads(home: Path, found: Iterable[Segment]) -> list[Transcript]:
    # Segment ids are UUIDv7, so the greatest is the one that a thread went on in.
    current = {s.thread_id: s for s in sorted(found, key=lambda s: (s.id != s.thread_id, s.id))}
    return [Transcript("codex", home, s.thread_id, s.path, s.archived) for s in current.values()]


def _messages_with_turns(rollout: Rollout) -> Iterator[tuple[Message, str | None]]:
    """Yield messages, newest first. One that opened a turn is a fork point, and comes with its mark."""
    # Read backwards, a user message is not known to be the first of its turn until the turn's start comes.
    undecided: list[Message] = []
    for record, message in kept.in_place(rollout):
        if undecided and record.event == "task_started":
            turn = record.payload.get("turn_id")
            yield msgspec.structs.replace(undecided.pop(0), forkable=bool(turn)), turn
        if record.event == "task_started" or (message and message.role != "note"):
            yield from ((later, None) for later in undecided)
            undecided.clear()
        if message and message.role == "user" and (mark := joined.mark_of(record)):
            yield msgspec.structs.replace(message, forkable=True), mark
        elif message and (undecided or message.role == "user"):
            undecided.append(message)
        elif message:
            yield message, None
    yield from ((later, None) for later in undecided)


def latest_settings(rollout: Iterable[tuple[Record, Message | None]]) -> dict[str, Any]:
    for record, _ in rollout:
        if record.type == "turn_context":
            return record.payload
        if record.event == "thread_settings_applied":
            return dict(record.payload.get("thread_settings") or {})
    return {}


def recorded_profile(settings: dict[str, Any], transcript: Transcript) -> tuple[Profile, list[Notice]]:
    level, warnings = sandbox.inherited_level(settings)
    texts = {key: value for key, value in settings.items() if isinstance(value, str)}
    provider = texts.get("model_provider_id") or header(transcript.path).get("model_provider")
    return Profile(level, texts.get("model"), texts.get("reasoning_effort") or texts.get("effort"), provider), warnings


@jsonl.cached_until_changed
def _titles(index: Path) -> dict[str, str]:
    entries = (jsonl.decode(line, _TITLE) for _, line in jsonl.lines_forward(index))
    return {entry.id: entry.thread_name for entry in entries if entry}


def _opening(transcript: Transcript) -> Summary:
    meta, first = header(transcript.path), transcript.path
    if not first.stem.endswith(transcript.session_id):  # After a revert, it goes on in a file of its own.
        first = next((each.path for each in segments(transcript.home) if each.id == transcript.session_id), first)
    lines = itertools.islice(jsonl.lines_forward(first), _RECORDS_AT_EACH_END)
    own = (message_in(record, "") for _, line in lines if (record := jsonl.decode(line, RECORD)))
    # A fork that has said nothing itself goes by what it inherited.
    inherited = (m for _, m in itertools.islice(Rollout(transcript.home, transcript.path), _RECORDS_AT_EACH_END))
    prompt = next((m.text for m in itertools.chain(own, inherited) if m and m.role == "user"), "")
    helper = isinstance(meta.get("source"), dict) and "subagent" in meta["source"]
    return Summary(str(meta.get("cwd") or ""), None, display.one_line(prompt), "", helper)
