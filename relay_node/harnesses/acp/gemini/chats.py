"""Gemini CLI's conversations on disk: a file for each, of messages and of later changes to them."""

import hashlib
import itertools
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.acp.gemini.tools import GeminiTools, saved_call
from relay_node.harnesses.acp.history import BY_NO_MODEL, AcpHistory, Heading, Record, behind_joiner
from relay_node.harnesses.acp.margins import Margins, unshown
from relay_node.harnesses.display import timestamp
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.neutral import picture
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Blank
from relay_node.harnesses.wire import Json
from relay_node.profiles.profile import Profile
from relay_protocol.messages import Usage

_REMINDERS = ("<session_context>", "<hook_context>")
_REPLIES_COMPARED = 20


class _Line(msgspec.Struct):
    """All that finding a file's messages takes."""

    id: str | None = None
    session: str | None = msgspec.field(default=None, name="sessionId")
    rewind_to: str | None = msgspec.field(default=None, name="$rewindTo")
    patch: Json | None = msgspec.field(default=None, name="$patch")
    settings: Json | None = msgspec.field(default=None, name="$set")


_LINE = msgspec.json.Decoder(_Line)


@dataclass
class _Outline:
    """By id, where each message is, or itself if it has no line of its own; and the lines that change it."""

    about: Json = field(default_factory=dict)
    places: dict[str, int | Json] = field(default_factory=dict)
    patched_at: dict[str, list[int]] = field(default_factory=dict)

    def take(self, offset: int, text: bytes) -> None:
        match jsonl.decode(text, _LINE):
            case _Line(rewind_to=str(id)):
                kept = itertools.takewhile(lambda place: place[0] != id, self.places.items())
                self.places = dict(kept) if id in self.places else {}
            case _Line(patch=dict(patch)):
                for update in _updates_in(patch):
                    self.patched_at.setdefault(update["id"], []).append(offset)
                for id in patch.get("removeIds", ()):
                    self.places.pop(id, None)
                for id in (id for id in patch.get("orderIds", ()) if id in self.places):
                    self.places[id] = self.places.pop(id)
            case _Line(id=str(id)):
                self.places[id] = offset
                self.patched_at.pop(id, None)
            case _Line(settings=dict(settings)):
                self._set(settings)
            case _Line(session=str()):
                self._set(jsonl.object_in(text))

    def _set(self, settings: Json) -> None:
        if (messages := settings.pop("messages", None)) is not None:
            self.places, self.patched_at = {message["id"]: message for message in messages}, {}
        self.about |= settings


class Chats(AcpHistory):
    def __init__(self, homes: list[Path], margins: Margins) -> None:
        super().__init__("Gemini CLI", margins)
        self._homes = homes

    def scan(self) -> list[Transcript]:
        return [found for home in self._homes for found in _ending_in(home, ".jsonl")]

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        return [found for found in _ending_in(home, f"-{session_id[:8]}.jsonl") if found.session_id == session_id]

    def heading(self, transcript: Transcript) -> Heading:
        about = _outline(transcript.path).about
        title, born = about.get("summary"), display.seconds(str(about.get("startTime"))) or 0
        cwd = folder_of(transcript.path.parents[1])
        return Heading(cwd, title if isinstance(title, str) else None, born, about.get("kind") == "subagent")

    def records(self, transcript: Transcript, *, oldest_first: bool = False) -> Iterator[Record]:
        responses: dict[str, Json] = {}
        for message in saved(transcript.path, oldest_first=oldest_first):
            try:
                yield from _records(message, responses)
            except (LookupError, TypeError, AttributeError):
                continue

    def profile(self, transcript: Transcript) -> Profile:
        """It records only which model answered. Where several did, it was choosing for itself."""
        answered = (record.model for record in self.records(transcript) if record.model not in (None, BY_NO_MODEL))
        models = set(itertools.islice(answered, _REPLIES_COMPARED))
        return Profile("ask", models.pop() if len(models) == 1 else None)


def saved(path: Path, *, oldest_first: bool) -> Iterator[Json]:
    """The messages as Gemini CLI would load them."""

    def line_at(offset: int) -> Json:
        return next((jsonl.object_in(line) for _, line in jsonl.lines_forward(path, offset)), {})

    @lru_cache(maxsize=4)
    def updates_at(offset: int) -> dict[str, Json]:
        return {update["id"]: update for update in _updates_in(line_at(offset).get("$patch", {}))}

    outline = _outline(path)
    for id, place in outline.places.items() if oldest_first else reversed(outline.places.items()):
        message = line_at(place) if isinstance(place, int) else dict(place)
        for update in (updates_at(offset).get(id, {}) for offset in outline.patched_at.get(id, ())):
            message["content"] = update.get("content", message.get("content"))
            if results := {call.get("id"): call for call in update.get("toolCalls", ())}:
                message["toolCalls"] = [call | results.get(call.get("id"), {}) for call in message.get("toolCalls", ())]
        yield message


def header(blank: Blank) -> bytes:
    project, now = hashlib.sha256(bytes(blank.cwd)).hexdigest(), timestamp()
    return msgspec.json.encode(
        {"sessionId": blank.session_id, "projectHash": project, "startTime": now, "lastUpdated": now, "kind": "main"}
    )


def copied(path: Path, mark: str | None, blank: Blank) -> Iterator[bytes]:
    yield header(blank)
    for message in saved(path, oldest_first=True):
        yield msgspec.json.encode(message)
        if mark and message.get("id") == mark:
            return
    if mark:
        raise HarnessError("The place to fork from is no longer in the conversation. Try again.")


def converted(records: Iterable[Record], blank: Blank) -> Iterator[bytes]:
    yield header(blank)
    for record in records:
        parts: list[Json] = [{"text": as_words(text) if record.role == "user" else text} for text in record.texts]
        parts += [{"inlineData": {"mimeType": each.media_type, "data": each.data}} for each in record.pictures]
        by = {"type": "user"} if record.role == "user" else {"type": "gemini", "model": BY_NO_MODEL}
        yield msgspec.json.encode({"id": record.id, "timestamp": timestamp(record.at), "content": parts, **by})


def begun(blank: Blank) -> Iterator[bytes]:
    """Any Gemini CLI that starts in its folder would delete a file with no message, though it is in use."""
    return converted([Record(str(uuid.uuid4()), "user", time.time(), [unshown("A new conversation begins.")])], blank)


def as_words(text: str) -> str:
    """A command may also begin with `$`. On loading, it drops each message that begins with `/` or `?`."""
    return behind_joiner(text, "/?$")


def folder_of(project: Path) -> str:
    try:
        return (project / ".project_root").read_text(errors="replace").strip()
    except OSError:
        return ""


def projects_in(home: Path) -> Path:
    return home / ".gemini" / "tmp"


def _ending_in(home: Path, ending: str) -> Iterator[Transcript]:
    for project in jsonl.files_in(str(projects_in(home))):
        for file in jsonl.files_in(f"{project.path}/chats", ending):
            try:
                yield Transcript("gemini", home, _id_in(file.path, file.inode()), jsonl.path_of(file))
            except (OSError, LookupError):
                continue


@lru_cache(maxsize=20_000)
def _id_in(path: str, inode: int) -> str:
    """A file's name has only the start of it."""
    with open(path, "rb") as file:
        first = jsonl.decode(file.readline(2**16), _LINE)
    if not (first and first.session and re.fullmatch(r"[\w-]+", first.session)):
        raise LookupError(path)
    return first.session


@jsonl.cached_until_changed
def _outline(path: Path) -> _Outline:
    outline = _Outline()
    for offset, line in jsonl.lines_forward(path):
        try:
            outline.take(offset, line)
        except (LookupError, TypeError):
            continue
    return outline


def _updates_in(patch: Json) -> list[Json]:
    return [update for update in (patch, *patch.get("updates", ())) if "id" in update]


def _parts(content: Any) -> list[Json]:
    listed = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else part for part in listed]


def _records(message: Json, responses: dict[str, Json]) -> Iterator[Record]:
    """`responses` gathers tools' answers, which are saved after their calls as messages of the user's."""
    id, at, parts = message["id"], display.seconds(message.get("timestamp")) or 0, _parts(message.get("content"))
    texts = [part["text"] for part in parts if part.get("text") and not part.get("thought")]
    if message["type"] == "gemini":
        calls = message.get("toolCalls") or [part["functionCall"] for part in parts if "functionCall" in part]
        shown = [GeminiTools().message(saved_call(call, responses.pop(call["id"], None)), at) for call in calls]
        record = Record(id, "assistant", at, texts, shown, model=message.get("model"))
        if used := message.get("tokens"):
            record.tokens = Usage(used["input"], used["cached"], used["output"] + used.get("thoughts", 0))
        yield record if record.model == BY_NO_MODEL else msgspec.structs.replace(record, texts=["".join(texts)])
    elif message["type"] != "user":
        return
    elif answers := [part["functionResponse"] for part in parts if "functionResponse" in part]:
        responses |= {answer.get("id"): answer["response"] for answer in answers}
        yield Record(id, "assistant", at)
    elif texts and "<state_snapshot>" in texts[0] and texts[0].rstrip().endswith("</state_snapshot>"):
        yield Record(id, "summary", at, texts)
    else:
        typed = [part["text"] for part in _parts(message.get("displayContent")) if "text" in part] or texts
        images = (picture(each["mimeType"], each["data"]) for part in parts if (each := part.get("inlineData")))
        said = [text for text in typed if not text.startswith(_REMINDERS)]
        if (pictures := list(filter(None, images))) or said:
            yield Record(id, "user", at, said, pictures=pictures)
