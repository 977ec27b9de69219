"""Codex's rollouts, to and from the neutral form."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from relay_node.harnesses import display
from relay_node.harnesses.codex import joined
from relay_node.harnesses.codex.additions import settings_in
from relay_node.harnesses.codex.items import CONVERTED, Item, text_of
from relay_node.harnesses.codex.open_turn import TIP
from relay_node.harnesses.codex.raw_items import OUTPUTS, is_own_context
from relay_node.harnesses.codex.rollouts import Record, Rollout, new_header, new_id
from relay_node.harnesses.converter import Converter, Room, Said, entries_in
from relay_node.harnesses.display import timestamp
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.neutral import Entry, Picture, picture
from relay_node.harnesses.session import Blank
from relay_node.profiles.profile import Profile
from relay_protocol.messages import Message

_Found = tuple[Message, Sequence[Picture]] | Entry


class _Settings(msgspec.Struct):
    model: str | None = None
    model_context_window: int | None = None


class _Model(msgspec.Struct):
    slug: str
    context_window: int | None = None
    input_modalities: tuple[str, ...] = ("image",)


class _Models(msgspec.Struct):
    models: list[_Model]


@dataclass
class CodexConverter(Converter):
    _home: Path
    instruction_files = ("AGENTS.md",)

    def read(self, transcript: Transcript, mark: str | None) -> Iterator[Entry]:
        return entries_in(_remembered(transcript, mark))

    def write(self, messages: Sequence[Said], blank: Blank) -> Iterator[bytes]:
        for ordinal, (at, kind, payload) in enumerate(_records(messages, blank)):
            yield msgspec.json.encode({"timestamp": at, "ordinal": ordinal, "type": kind, "payload": payload})

    def own_rules(self, home: Path, cwd: Path) -> list[Path]:
        files = (file for folder in (home, cwd / ".codex") for file in sorted(folder.glob("rules/*.rules")))
        return list(filter(_restricts, dict.fromkeys(files)))

    def room(self, profile: Profile) -> Room:
        """Codex's list of models gives no windows, but the copy of it that Codex keeps does."""
        settings, known = _Settings(), _Model("")
        with suppress(msgspec.ValidationError):
            settings = msgspec.convert(settings_in(self._home), _Settings)
        with suppress(OSError, msgspec.DecodeError):
            listed = msgspec.json.decode((self._home / "models_cache.json").read_bytes(), type=_Models).models
            known = next((model for model in listed if model.slug == (profile.model or settings.model)), known)
        return Room(settings.model_context_window or known.context_window, "image" in known.input_modalities)


def _remembered(transcript: Transcript, mark: str | None) -> Iterator[_Found]:
    """A prompt's pictures are in the item for the model, which precedes the one that is shown."""
    prompt: Message | None = None
    of_calls: dict[str, list[Picture]] = {}
    end, mark = (int(mark.removeprefix(TIP)), None) if mark and mark.startswith(TIP) else (None, mark)
    for record, message in Rollout(transcript.home, transcript.path, end=end):
        item = record.payload
        if mark:
            here = item.get("turn_id") if record.event == "task_started" else joined.mark_of(record)
            mark = None if here == mark else mark
            continue
        pictures = _pictures_in(item.get("content") or item.get("output")) if record.type == "response_item" else []
        if prompt and (pictures or message or record.event == "task_started"):
            yield prompt, [] if message else pictures
            prompt = None
        if item.get("type") in OUTPUTS and pictures:
            of_calls = {str(item.get("call_id")): pictures}
        if record.type == "compacted":
            yield from (left := _left_by_compaction(record))
            if left[0].text:
                return
        elif message and message.images and joined.mark_of(record):
            yield message, _pictures_in(item["item"].get("content"))
        elif message and message.images and not pictures:
            prompt = message
        elif message:
            yield message, pictures or of_calls.pop(message.id, [])
    if prompt:
        yield prompt, []


def _left_by_compaction(record: Record) -> list[Entry]:
    """The summary, and the requests that Codex keeps beside it. OpenAI's own summaries are encrypted."""
    summary, at = record.payload.get("message"), display.seconds(record.timestamp)
    if not isinstance(summary, str) or not summary.strip():
        return [Entry("summary", "")]
    requests = []
    for item in record.payload.get("replacement_history") or []:
        with suppress(LookupError, TypeError):
            if item["role"] == "user" and summary not in (text := text_of(item["content"])):
                requests += [] if is_own_context(text) or not text else [Entry("user", text, at=at)]
    return [Entry("summary", summary, at=at), *reversed(requests)]


def _pictures_in(parts: object) -> list[Picture]:
    found = []
    for part in parts if isinstance(parts, list) else ():
        if isinstance(part, dict) and isinstance(url := part.get("image_url"), str):
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            found.append(picture(media_type, data))
    return list(filter(None, found))


def _records(messages: Sequence[Said], blank: Blank) -> Iterator[tuple[str, str, Item]]:
    """Each message is there twice: for the model, and for the person."""
    yield timestamp(), "session_meta", new_header(blank, "paginated")
    prompts = [place for place, said in enumerate(messages) if said.role == "user"]
    for start, end in itertools.pairwise([0, *prompts[1:][-joined.OWN_TURNS :], len(messages)]):
        turn, first = {"turn_id": new_id()}, messages[start]
        yield first.timestamp, "event_msg", {"type": "task_started", "started_at": int(first.at), **turn}
        for said in messages[start:end]:
            (content, item), at = _items(said), said.timestamp
            if is_joined := said.role == "user" and said is not first:
                item |= {"id": joined.JOINED + said.id, "client_id": said.id}
            both: list[tuple[str, str, Item]] = [
                (at, "response_item", {"type": "message", "role": said.role, "content": content}),
                (at, "event_msg", {"type": "item_completed", "thread_id": blank.session_id, **turn, "item": item}),
            ]
            yield from reversed(both) if is_joined else both
        yield at, "event_msg", {"type": "task_complete", "completed_at": int(said.at), **turn}


def _items(said: Said) -> tuple[list[Item], Item]:
    if said.role == "assistant":
        shown = {"type": "AgentMessage", "id": CONVERTED + said.id, "content": [{"type": "Text", "text": said.text}]}
        return [{"type": "output_text", "text": said.text}], shown
    urls = [{"image_url": f"data:{each.media_type};base64,{each.data}"} for each in said.pictures]
    content = [{"type": "text", "text": said.text}, *({"type": "image", **url} for url in urls)]
    for_model = [{"type": "input_text", "text": said.text}, *({"type": "input_image", **url} for url in urls)]
    return for_model, {"type": "UserMessage", "id": said.id, "content": content}


def _restricts(rules: Path) -> bool:
    with suppress(OSError):
        text = rules.read_bytes() if rules.is_file() else b""
        return b"forbidden" in text or b"prompt" in text
    return False
