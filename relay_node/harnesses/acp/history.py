"""What the histories of all these agents share. Each has only to yield its `Record`s."""

import itertools
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from relay_node.harnesses import display, retelling
from relay_node.harnesses.acp.margins import CLOCK_SLACK_SECONDS, UNSHOWN, Held, Margin, Margins
from relay_node.harnesses.history import Context, History, Inheritance, Summary, Transcript
from relay_node.harnesses.neutral import Picture
from relay_node.harnesses.spending import Meter, Spend, total
from relay_node.profiles.profile import Profile
from relay_protocol.messages import Message, Notice, Usage

BY_NO_MODEL = "relay-node"
"""Stands for the model of a reply that was converted."""
JOINER = "\u2060"
"""It cannot be seen. Before `/src/app.py is broken`, it keeps an agent from dropping that as a bad command."""


class Record(msgspec.Struct, omit_defaults=True):
    """One saved message. Its id is a mark for the conversation up to and with it.

    `name` is the id that the node gave a prompt. `after` are its tool calls and notes. A `summary` stands for all
    before it, but for the records from `kept_from` on.
    """

    id: str
    role: Literal["user", "assistant", "summary"]
    at: float
    texts: list[str] = []
    after: list[Message] = []
    pictures: list[Picture] = []
    name: str | None = None
    model: str | None = None
    effort: str | None = None
    tokens: Usage | None = None
    kept_from: str | None = None

    @property
    def words(self) -> str:
        """Without what the node sent along with a prompt."""
        own = (text.removeprefix(JOINER) for text in self.texts if self.role != "user" or not _is_from_node(text))
        return "\n".join(own)


class Heading(NamedTuple):
    cwd: str
    title: str | None
    born: float
    helper: bool = False


class _Meter(Meter):
    def take(self, line: bytes) -> Spend | None:
        return msgspec.json.decode(line, type=Spend)


class AcpHistory(History):
    def __init__(self, label: str, margins: Margins) -> None:
        self._label = label
        self._margins = margins

    @abstractmethod
    def heading(self, transcript: Transcript) -> Heading: ...

    @abstractmethod
    def records(self, transcript: Transcript, *, oldest_first: bool = False) -> Iterator[Record]: ...

    def records_to(self, transcript: Transcript, mark: str | None) -> Iterator[Record]:
        return itertools.dropwhile(lambda record: mark not in (None, record.id), self.records(transcript))

    def summarize(self, transcript: Transcript, earlier: Summary | None = None) -> Summary:
        def first(role: str, records: Iterator[Record]) -> str:
            return display.one_line(next((each.words for each in records if each.role == role and each.words), ""))

        heading, opening = self.heading(transcript), first("user", self.records(transcript, oldest_first=True))
        return Summary(
            heading.cwd, heading.title, opening, first("assistant", self.records(transcript)), heading.helper
        )

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        margin = self._margins.read(transcript.session_id)
        for held in reversed(self.waiting(transcript, margin)):
            yield from filter(None, [display.brief_in(f"held-{held.at}", held.text, held.at)])
        yield from (message for message, _ in self.shown(self.records(transcript), margin))

    def waiting(self, transcript: Transcript, margin: Margin) -> list[Held]:
        """The node's words that the agent has not saved."""
        if not margin.held:
            return []
        since = margin.held[0].at - CLOCK_SLACK_SECONDS
        recent = itertools.takewhile(lambda record: record.at >= since, self.records(transcript))
        saved = {text for record in recent if record.role == "user" for text in record.texts}
        return [held for held in margin.held if held.text not in saved]

    def shown(self, newest_first: Iterable[Record], margin: Margin) -> Iterator[tuple[Message, Record]]:
        """The protocol promises a reply no id, so live and saved ones alike are counted from their prompt."""
        turn: list[Record] = []
        for record in newest_first:
            turn.append(record)
            if record.role == "user":
                yield from reversed(list(_turn(turn[::-1], margin)))
                turn.clear()
        yield from reversed(list(_turn(turn[::-1], margin)))

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        unknown = f"{self._label} records no permissions, so this agent asks before it changes anything."
        profile, warnings = self.profile(transcript), (Notice("permissions_unknown", unknown),)
        if not before:
            return Inheritance(profile, warnings)
        shown = self.shown(self.records(transcript), self._margins.read(transcript.session_id))
        for message, prompt in shown:
            if message.forkable and message.id == before:
                earlier = itertools.islice(self.records_to(transcript, prompt.id), 1, None)
                return Inheritance(profile, warnings, message, next((record.id for record in earlier), None))
        raise LookupError(before)

    def profile(self, transcript: Transcript) -> Profile:
        answered = (record for record in self.records(transcript) if record.model not in (None, BY_NO_MODEL))
        return next((Profile("ask", record.model, record.effort) for record in answered), Profile("ask"))

    def tip(self, transcript: Transcript) -> str | None:
        return next((record.id for record in self.records(transcript)), None)

    def usage(self, transcript: Transcript, since: float) -> Usage:
        own = itertools.takewhile(lambda record: record.at >= since, self.records(transcript))
        return total(record.tokens for record in own if record.tokens)

    def meter(self, transcript: Transcript) -> Meter:
        return _Meter(conversation=transcript.session_id)

    def metered_lines(self, transcript: Transcript, start: int) -> Iterator[tuple[int, bytes]]:
        """All of them each time, since records change in place. A fork begins with records older than itself."""
        born = self.heading(transcript).born
        for record in itertools.takewhile(lambda record: record.at >= born, self.records(transcript)):
            if record.tokens:
                spend = Spend(f"{transcript.session_id} {record.id}", record.at, record.model or "", record.tokens)
                yield 0, msgspec.json.encode(spend) + b"\n"

    def context(self, transcript: Transcript) -> Context | None:
        recent = itertools.takewhile(lambda record: record.role != "summary", self.records(transcript))
        used = (record.tokens for record in recent if record.tokens and record.tokens.input)
        return next((Context(tokens.input + tokens.output, None) for tokens in used), None)


def behind_joiner(text: str, signs: str) -> str:
    """For a text that begins with one of `signs`. JavaScript's `trim` also takes a byte order mark for a space."""
    return JOINER + text if re.match(rf"[\s\ufeff]*[{re.escape(signs)}]", text) else text


def reply_id(prompt: str, count: int) -> str:
    return f"{prompt}.{count}"


def _is_from_node(text: str) -> bool:
    return text.startswith(UNSHOWN) or display.brief_in("", text, None) is not None


def _turn(records: list[Record], margin: Margin) -> Iterator[tuple[Message, Record]]:
    prompt, count = records[0].id if records else "", itertools.count(1)
    for record in records:
        words, at = record.words, record.at
        if record.role == "summary":
            yield display.compacted(record.id, at), record
        elif record.role == "user":
            prompt = record.name or margin.id_of(words, at) or record.id
            briefs = (display.brief_in(f"{record.id}-{n}", text, at) for n, text in enumerate(record.texts))
            yield from ((brief, record) for brief in briefs if brief)
            if words or record.pictures:
                yield display.said(prompt, "user", words, at, forkable=True, images=len(record.pictures)), record
        elif record.model == BY_NO_MODEL:
            yield from ((retelling.shown(reply_id(prompt, next(count)), text, at), record) for text in record.texts)
        elif words.strip():
            yield display.said(reply_id(prompt, next(count)), "assistant", words, at), record
        yield from ((message, record) for message in record.after)
