"""What an adapter gives so that its conversations can go on in other harnesses, and theirs in it."""

import hashlib
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from relay_node.harnesses import display, retelling, slash
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.neutral import Entry, Picture, Recollection
from relay_node.harnesses.session import Blank
from relay_node.profiles.profile import Profile
from relay_protocol.messages import Message, ToolCall

_NOTES_THAT_THE_MODEL_HAS = ("answered", "background", "interrupted")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SUMMARY = f"{display.FROM_NODE}This summary stands for the earlier part of the conversation:\n\n"
_GAP = f"{display.FROM_NODE}Part of the conversation is left out here, since it would not fit."
_NO_REQUEST = f"{display.FROM_NODE}The conversation goes on from here."
_PICTURES = f"{display.FROM_NODE}The tool call above also gave this."


class Said(NamedTuple):
    """One message to write. `id` is a UUID."""

    id: str
    role: Literal["user", "assistant"]
    text: str
    at: float
    pictures: tuple[Picture, ...] = ()

    @property
    def timestamp(self) -> str:
        return display.timestamp(self.at)


@dataclass(frozen=True)
class Room:
    """What a model takes. `window` is in tokens, and None if it is not known."""

    window: int | None = None
    pictures: bool = True


class Converter(ABC):
    """All but `ask_room` blocks."""

    instruction_files: tuple[str, ...] = ()
    """The names of a project's files that the harness reads by itself."""

    @abstractmethod
    def read(self, transcript: Transcript, mark: str | None) -> Iterator[Entry]:
        """Yield what the model remembers at an `Inheritance.mark`, or at the tip, newest first."""

    @abstractmethod
    def write(self, messages: Sequence[Said], blank: Blank) -> Iterator[bytes]:
        """Yield the lines for an `Import`. They name no model, and no tokens as spent."""

    def own_rules(self, home: Path, cwd: Path) -> list[Path]:
        """The files in which the person restricts this harness in ways that the permission scale does not hold."""
        return []

    def room(self, profile: Profile) -> Room:
        """As far as files tell."""
        return Room()

    async def ask_room(self, profile: Profile) -> Room:
        """It may start a process, so it is only for a long conversation whose window no file tells."""
        return Room()


def entries_in(newest_first: Iterable[tuple[Message, Sequence[Picture]] | Entry]) -> Iterator[Entry]:
    """Of the messages that a person is shown, those that the model has too.

    The node's own briefs and notes are left out, since they tell the source who and where it is.
    """
    answered, printed = False, ""
    for each in newest_first:
        if isinstance(each, Entry):
            yield each
            continue
        message, pictures = each[0], tuple(each[1])
        text, at = message.text, message.at
        if call := message.tool:
            given = "\n".join(filter(None, (call.input, call.diff)))
            yield Entry("tool", given, "", at, call.name[:200], call.status, call.output, pictures)
        elif message.role == "assistant":
            yield Entry("assistant", text, "", at)
        elif message.kind in _NOTES_THAT_THE_MODEL_HAS:
            yield Entry("note", text, "", at)
        elif message.role == "user" and printed and text.startswith("!"):
            yield Entry("tool", text[1:], "", at, "Shell, run by the user", output=printed)
        elif message.role == "user" and (answered or slash.is_words(message)):
            yield Entry("user", text, message.id[:200], at, pictures=pictures)
        if message.role != "note" or message.kind == "failed":
            answered = message.role in ("assistant", "tool", "note")
        printed = text if message.kind == "output" else ""


def messages_for(recollection: Recollection, now: float) -> list[Said]:
    """They begin with the user's. A prompt keeps its id where it can, since checkpoints go by that.

    Other ids follow from the words, so that a fork which was prepared passes the check of a later plan.
    """
    messages: list[Said] = []
    taken: set[str] = set()

    def add(role: Literal["user", "assistant"], text: str, entry: Entry, pictures: tuple[Picture, ...] = ()) -> None:
        is_kept = _UUID.fullmatch(entry.id) and entry.id not in taken
        id = entry.id if is_kept else _uuid_for(f"{messages[-1].id if messages else ''} {entry.at} {text[:200]}")
        taken.add(id)
        # In order, and before the fork's birth whatever the source's clock said, so that none counts as its own.
        at = max(messages[-1].at if messages else 0, entry.at or 0)
        messages.append(Said(id, role, text, at if 0 < at < now else now, pictures))

    for place, entry in enumerate(recollection.entries):
        if place == recollection.gap:
            add("user", _GAP, Entry("note", "", at=entry.at))
        if not messages and entry.role not in ("user", "summary"):
            add("user", _NO_REQUEST, entry)
        match entry.role:
            case "user":
                add("user", entry.text if entry.text.strip() else "[A picture]", entry, entry.pictures)
            case "summary":
                add("user", _SUMMARY + entry.text, entry)
            case "tool":
                call = ToolCall(entry.tool, entry.status, entry.text, entry.output)
                add("assistant", retelling.call_as_text(call), entry)
                if entry.pictures:  # No provider takes one in a reply.
                    add("user", _PICTURES, entry, entry.pictures)
            case _ if entry.text.strip():
                add("assistant", f"[{entry.text}]" if entry.role == "note" else entry.text, entry)
    return messages


def with_replies_joined(messages: Sequence[Said]) -> Iterator[tuple[Said, list[str]]]:
    """Each prompt, and the last of each run of replies, with its texts.

    Some providers refuse two replies in a row. Others are sent a reply's parts with nothing between them.
    """
    for role, run in itertools.groupby(messages, lambda said: said.role):
        *earlier, last = run
        if role == "assistant":
            yield last, [*(f"{said.text}\n\n" for said in earlier), last.text]
        else:
            yield from ((said, [said.text]) for said in (*earlier, last))


def _uuid_for(words: str) -> str:
    digits = hashlib.sha256(words.encode()).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-8{digits[15:18]}-{digits[18:30]}"
