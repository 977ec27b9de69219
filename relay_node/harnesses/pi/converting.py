"""Pi's session files, to and from the neutral form."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from relay_node.harnesses import display
from relay_node.harnesses.converter import Converter, Room, Said, entries_in, with_replies_joined
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.neutral import Entry, Picture, picture
from relay_node.harnesses.pi import entries, messages, settings
from relay_node.harnesses.pi.entries import CONVERTED, text_of
from relay_node.harnesses.pi.models import ask_briefly
from relay_node.harnesses.pi.transcripts import START
from relay_node.harnesses.pi.tree import Chain
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.session import Blank
from relay_node.harnesses.wire import Json
from relay_node.profiles.profile import Profile
from relay_protocol.messages import Message

_NOTHING = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
# Without any of these, Pi loads the file and then fails at the first prompt.
_BY_NO_MODEL = {
    **dict.fromkeys(("api", "provider", "model"), CONVERTED),
    "stopReason": "stop",
    "usage": _NOTHING | {"totalTokens": 0, "cost": _NOTHING | {"total": 0}},
}


@dataclass
class PiConverter(Converter):
    _program: Program
    _asked: dict[object, Room] = field(default_factory=dict)
    instruction_files = ("AGENTS.md", "CLAUDE.md")

    def read(self, transcript: Transcript, mark: str | None) -> Iterator[Entry]:
        if mark == START:
            return iter(())
        return entries_in(_remembered(Chain(transcript.path, mark) if mark else Chain.of(transcript)))

    def write(self, messages: Sequence[Said], blank: Blank) -> Iterator[bytes]:
        yield entries.new_header(blank.session_id, blank.cwd)
        parent = None
        for number, (said, texts) in enumerate(with_replies_joined(messages), start=secrets.randbits(31)):
            entry = {"type": "message", "id": (id := f"{number:08x}"), "parentId": parent, "timestamp": said.timestamp}
            yield msgspec.json.encode(entry | {"message": _body(said, texts)})
            parent = id

    def room(self, profile: Profile) -> Room:
        declared = settings.declared_choice(self._program.homes[0], profile.model)
        return Room(declared.context_window, "image" in declared.input) if declared else Room()

    async def ask_room(self, profile: Profile) -> Room:
        """Its built-in models are in its code."""
        if (model := profile.model or settings.default_model(self._program.homes[0])) not in self._asked:
            chosen = ("--model", profile.model) if profile.model else ()
            with suppress(HarnessError):
                match await ask_briefly(self._program, "get_state", "tell its model", *chosen):
                    case {"model": {"contextWindow": int(window)} as known} if window > 0:
                        self._asked[model] = Room(window, "image" in known.get("input", ["image"]))
        return self._asked.get(model, Room())


def _remembered(chain: Chain) -> Iterator[tuple[Message, Sequence[Picture]] | Entry]:
    """A compaction's summary comes before the entries that it kept."""
    summary: Entry | None = None
    results: dict[str, entries.Said] = {}
    for entry in _as_edited(_back_to_a_summary(chain)):
        said, at = entry.message, display.seconds(entry.timestamp)
        if entry.type == "compaction" and not summary:
            summary = Entry("summary", entry.summary, at=at) if entry.summary.strip() else None
            yield from () if summary else [Entry("summary", "")]
        elif entry.type == "branch_summary":
            yield Entry("note", f"A summary of a branch that was left: {entry.summary}", at=at)
        elif entry.type == "custom_message" and not display.brief_in("", text := text_of(entry.content), at):
            yield Entry("tool", entry.custom_type, at=at, tool="Extension", output=text)
        elif said and said.role == "toolResult":
            results[said.tool_call_id] = said
        elif said and not said.exclude_from_context:
            calls = messages.calls_in(entry.message_id, said)
            answers = {call.id: results.pop(call.id, None) for _, call in calls}
            holders = {key: answers[call.id] for key, call in calls}
            for message in reversed(messages.messages_in(entry, answers)):
                # The model has the skill or the file that Pi made of what was typed.
                whole = replace(message, text=text_of(said.content)) if message.role == "user" else message
                yield whole, _pictures_in(holders.get(message.id, said))
    if summary:
        yield summary


def _back_to_a_summary(chain: Chain) -> Iterator[entries.Entry]:
    first_kept = None
    for entry in chain:
        yield entry
        if entry.type == "compaction" and entry.summary.strip():
            first_kept = first_kept or entry.first_kept_entry_id or entry.id
        if entry.id == first_kept:
            return


def _as_edited(newest_first: Iterable[entries.Entry]) -> Iterator[entries.Entry]:
    """An extension can take an entry from the model, or put other words in it, such as to hide a secret."""
    edits: dict[str, Any] = {}
    for entry in newest_first:
        if entry.type == "context_edit":
            edits.setdefault(entry.target_id, entry.replacement)
        elif entry.id not in edits:
            yield entry
        else:
            given = edits.pop(entry.id)
            with suppress(msgspec.ValidationError):
                words = given.get("content") if isinstance(given, dict) else given
                content = words if isinstance(words, str) else msgspec.convert(words, list[entries.Block])
                yield replace(entry, content=content, message=entry.message and replace(entry.message, content=content))


def _pictures_in(said: entries.Said | None) -> list[Picture]:
    return list(filter(None, (picture(each.mime_type, each.data) for each in said.blocks("image")))) if said else []


def _body(said: Said, texts: list[str]) -> Json:
    images = ({"type": "image", "mimeType": each.media_type, "data": each.data} for each in said.pictures)
    body: Json = {"role": said.role, "timestamp": int(said.at * 1000), "relayNode": {"id": said.id}}
    body["content"] = [*({"type": "text", "text": text} for text in texts), *images]
    return body | _BY_NO_MODEL if said.role == "assistant" else body
