"""Claude Code's conversations on disk."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from relay_node import processes
from relay_node.harnesses import display, jsonl
from relay_node.harnesses.claude import modes
from relay_node.harnesses.claude.chain import Chain, read_record
from relay_node.harnesses.claude.records import SYNTHETIC_MODEL, Record, messages_in
from relay_node.harnesses.interface import Inheritance, Profile, Summary, Transcript
from relay_protocol.messages import ConversationState, Message, Notice

# The harness writes the title again every few records, so it is always near the end.
_TAIL_BYTES = 2**20
_HEAD_BYTES = 4 * 2**20
_STATES: dict[str, ConversationState] = {"idle": "idle", "busy": "working", "waiting": "needs_you"}
_BROKEN = Notice(
    "history_incomplete",
    "The source's transcript has a damaged record, so this agent may not remember what was said before it.",
)


class _LiveProcess(msgspec.Struct, rename="camel"):
    pid: int
    session_id: str
    started_at: float
    status: str = ""


class ClaudeTranscripts:
    def __init__(self, homes: list[Path]) -> None:
        self._homes = homes

    def scan(self) -> list[Transcript]:
        return [found for home in self._homes for found in _matching(home, "????????-????-????-????-????????????")]

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        return _matching(home, glob.escape(session_id))

    def summarize(self, transcript: Transcript) -> Summary:
        return _summarize(transcript.path)

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        for _, messages in Chain(transcript.path):
            yield from reversed(messages)

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        model = effort = mode = mark = cut_before = None
        chain = Chain(transcript.path)
        broken = None
        for record, messages in chain:
            mode = mode or record.permission_mode
            if model is None and record.message and record.message.model not in (None, SYNTHETIC_MODEL):
                model = record.requested_model or record.message.model
                effort = record.effort if isinstance(record.effort, str) else None
            if before and not cut_before:
                cut_before = next((message for message in messages if message.id == before and message.forkable), None)
            elif cut_before and not mark and record.type in ("user", "assistant"):
                mark = record.uuid
            # What precedes a compaction never reaches the model, so damage there loses nothing.
            if record.subtype == "compact_boundary" and broken is None and (cut_before or not before):
                broken = chain.broken
            if broken is not None and model and mode:
                break
        if before and not cut_before:
            raise LookupError(before)
        level, warnings = modes.inherited_level(_latest_mode(transcript.path) or mode)
        if chain.broken if broken is None else broken:
            warnings.append(_BROKEN)
        return Inheritance(Profile(level, model, effort), tuple(warnings), cut_before, mark)

    def live(self) -> dict[Transcript, ConversationState]:
        return {
            transcript: _STATES.get(process.status, "open")
            for home in self._homes
            for process in _live_processes(home)
            for transcript in self.find(home, process.session_id)
        }


def _matching(home: Path, pattern: str) -> list[Transcript]:
    files = home.glob(f"projects/*/{pattern}.jsonl")
    return [Transcript("claude", home, file.stem, file) for file in files if file.is_file()]


def _live_processes(home: Path) -> Iterator[_LiveProcess]:
    for file in home.glob("sessions/*.json"):
        try:
            process = msgspec.json.decode(file.read_bytes(), type=_LiveProcess)
        except (OSError, msgspec.DecodeError):
            continue
        if processes.still_runs(process.pid, process.started_at / 1000):  # The file outlives a killed process.
            yield process


def _tail(path: Path) -> Iterator[Record]:
    size = path.stat().st_size
    for offset, line in jsonl.lines_backward(path):
        if (record := read_record(line)) and not record.is_sidechain:
            yield record
        if size - offset > _TAIL_BYTES + len(line):
            return


def _latest_mode(path: Path) -> str | None:
    """A terminal records a change of mode outside the chain, without waiting for the next prompt."""
    return next((record.permission_mode for record in _tail(path) if record.permission_mode), None)


@jsonl.cached_until_changed
def _summarize(path: Path) -> Summary:
    title = generated_title = last_words = last_cwd = None
    for record in _tail(path):
        title = title or record.custom_title
        generated_title = generated_title or record.ai_title
        last_cwd = last_cwd or record.cwd
        if last_words is None:
            last_words = next((m.text for m in messages_in(record, {}) if m.role == "assistant"), None)
        if title and last_words:
            break
    first_cwd = first_title = first_prompt = None
    for offset, line in jsonl.lines_forward(path):
        if opening := read_record(line):
            first_cwd = first_cwd or opening.cwd
            first_title = opening.custom_title or first_title
            first_prompt = next((m.text for m in messages_in(opening, {}) if m.forkable), None)
        if first_prompt is not None or offset > _HEAD_BYTES:
            break
    return Summary(
        cwd=_project_folder(path.parent.name, first_cwd, last_cwd),
        title=title or first_title or generated_title,
        first_prompt=display.one_line(first_prompt or ""),
        last_words=display.one_line(last_words or ""),
    )


def _project_folder(filed_under: str, first_cwd: str | None, last_cwd: str | None) -> str:
    """Choose among the recorded folders, which follow `cd` and moves, the one that the file is kept under."""
    later = [last_cwd, *map(str, Path(last_cwd).parents)] if last_cwd else []
    recorded = [first_cwd, *later] if first_cwd else later
    filed = (folder for folder in recorded if _filing_name(folder)[:200] == filed_under[:200])
    return next(filed, recorded[0] if recorded else "")


def _filing_name(folder: str) -> str:
    # One dash for each UTF-16 unit, as in JavaScript.
    return re.sub(r"[^A-Za-z0-9]", lambda char: "--" if ord(char[0]) > 0xFFFF else "-", folder)
