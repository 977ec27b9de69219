"""Claude Code's conversations on disk."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.claude import modes, presence, quota, records
from relay_node.harnesses.claude.chain import Chain
from relay_node.harnesses.claude.subagents import subagents_of
from relay_node.harnesses.claude.summary import summarize, tail
from relay_node.harnesses.history import Context, History, Inheritance, SubagentRun, Summary, Transcript
from relay_node.harnesses.spending import Meter, total
from relay_node.process import processes
from relay_node.profiles.profile import Profile
from relay_protocol.messages import ConversationState, Message, Notice, QuotaWindow, Usage

_FILE_NAME = re.compile(r".{8}(-.{4}){3}-.{12}\.jsonl")
_STATES: dict[str, ConversationState] = {"idle": "idle", "busy": "working", "waiting": "needs_you"}
_BROKEN = Notice(
    "history_incomplete",
    "The source's transcript has a damaged record, so this agent may not remember what was said before it.",
)


class ClaudeTranscripts(History):
    when_unreported: ConversationState = "closed"

    def __init__(self, homes: list[Path]) -> None:
        self._homes = homes

    def scan(self) -> list[Transcript]:
        return [
            Transcript("claude", home, file.name.removesuffix(".jsonl"), jsonl.path_of(file))
            for home in self._homes
            for project in jsonl.files_in(f"{home}/projects")
            for file in jsonl.files_in(project.path, ".jsonl")
            if _FILE_NAME.fullmatch(file.name) and file.is_file()
        ]

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        files = home.glob(f"projects/*/{glob.escape(session_id)}.jsonl")
        return [Transcript("claude", home, session_id, file) for file in files if file.is_file()]

    def summarize(self, transcript: Transcript, earlier: Summary | None = None) -> Summary:
        return summarize(transcript.path, earlier)

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        untyped = False
        for record, messages in Chain(transcript.path):
            yield from (each for each in reversed(messages) if not (untyped and each.text.startswith("/model")))
            untyped = records.answers_a_control(record)

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        model = effort = mode = mark = cut_before = None
        for record, messages in Chain(transcript.path):
            mode = mode or record.permission_mode
            if model is None and record.model:
                model = record.model
                effort = record.effort if isinstance(record.effort, str) else None
            if before and not cut_before:
                cut_before = next((message for message in messages if message.id == before and message.forkable), None)
            elif cut_before and not mark and record.type in ("user", "assistant"):
                mark = record.uuid
            if model and mode and (mark or not before):
                break
        if before and not cut_before:
            raise LookupError(before)
        level, warnings = modes.inherited_level(_latest_mode(transcript.path) or mode)
        return Inheritance(Profile(level, model, effort), tuple(warnings), cut_before, mark)

    def check_whole(self, transcript: Transcript, cut_before: str | None, end: int | None) -> tuple[Notice, ...]:
        inherited = cut_before is None
        for record, messages in (chain := Chain(transcript.path, end)):
            inherited = inherited or any(message.id == cut_before for message in messages)
            # What precedes a compaction never reaches the model, so damage there loses nothing.
            if inherited and record.subtype == "compact_boundary":
                break
        return (_BROKEN,) if chain.broken else ()

    def tip(self, transcript: Transcript) -> str | None:
        return next((record.uuid for record, _ in Chain(transcript.path) if record.type in ("user", "assistant")), None)

    def usage(self, transcript: Transcript, since: float) -> Usage:
        replies: dict[str | None, records.Usage] = {}  # A reply is several records, and the last has its final count.
        for record, _ in Chain(transcript.path):
            if (display.seconds(record.timestamp) or since) < since:
                break
            if record.model and record.message and record.message.usage:
                replies.setdefault(record.message.id or record.uuid, record.message.usage)
        return total(used.counted for used in replies.values())

    def metered(self) -> list[Transcript]:
        from relay_node.harnesses.claude.spending import subagents_in

        return [*self.scan(), *(each for home in self._homes for each in subagents_in(home))]

    def meter(self, transcript: Transcript) -> Meter:
        from relay_node.harnesses.claude.spending import ClaudeMeter

        return ClaudeMeter(conversation=transcript.session_id)

    def quota(self, transcript: Transcript) -> list[QuotaWindow]:
        return quota.recorded_in(transcript.path)

    def context(self, transcript: Transcript) -> Context | None:
        for record, _ in Chain(transcript.path):
            if record.subtype == "compact_boundary":
                break
            if record.model and record.message and record.message.usage:
                tokens = sum(filter(None, msgspec.structs.astuple(record.message.usage)))
                return Context(tokens, None, record.model)
        return None

    def is_held(self, transcript: Transcript, own_pid: int | None) -> bool:
        holders = (each.pid for each in presence.all_in(transcript.home) if each.session_id == transcript.session_id)
        # The agent's process may be a launcher, with the harness as its child.
        return any(own_pid is None or not processes.is_within(pid, own_pid) for pid in holders)

    def live(self) -> dict[Transcript, ConversationState]:
        # Two processes can have one conversation open, and the busier one counts.
        found = sorted(self._open(), key=lambda each: (each[1].status == "busy", each[1].status == "waiting"))
        return {transcript: _STATES.get(process.status, "open") for transcript, process in found}

    def holders(self) -> dict[Transcript, int | None]:
        return {transcript: process.pid for transcript, process in self._open()}

    def subagents(self, transcript: Transcript, since: float) -> list[SubagentRun]:
        return subagents_of(transcript.path, since)

    def _open(self) -> Iterator[tuple[Transcript, presence.Presence]]:
        for home in self._homes:
            for process in presence.all_in(home):
                yield from ((transcript, process) for transcript in self.find(home, process.session_id))


def _latest_mode(path: Path) -> str | None:
    """A terminal records a change of mode outside the chain, without waiting for the next prompt."""
    return next((record.permission_mode for record in tail(path) if record.permission_mode), None)
