"""Claude Code's transcripts, to and from the neutral form."""

import codecs
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from relay_node.harnesses import display
from relay_node.harnesses.claude.chain import Chain
from relay_node.harnesses.claude.records import CONVERTED, Block, Record
from relay_node.harnesses.converter import Converter, Room, Said, entries_in
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.neutral import Entry, Picture, picture
from relay_node.harnesses.session import Blank
from relay_node.profiles.profile import Profile
from relay_protocol.messages import Message

_Found = tuple[Message, Sequence[Picture]] | Entry


@dataclass
class ClaudeConverter(Converter):
    _window_of: Callable[[str], Awaitable[int | None]]
    instruction_files = ("CLAUDE.md",)

    def read(self, transcript: Transcript, mark: str | None) -> Iterator[Entry]:
        return entries_in(_remembered(transcript.path, mark))

    def write(self, messages: Sequence[Said], blank: Blank) -> Iterator[bytes]:
        parent, prompt = None, ""
        for said in messages:
            content = [*map(_image_block, said.pictures), {"type": "text", "text": said.text}]
            record = {"type": said.role, "uuid": said.id, "parentUuid": parent, "isSidechain": False}
            record |= {"timestamp": said.timestamp, "cwd": str(blank.cwd), "sessionId": blank.session_id}
            if said.role == "user":
                body, prompt = {"role": "user", "content": content}, said.id
                record["promptSource"] = "sdk"
            else:
                # Records with one id are one reply. A model's name here would select that model.
                body = {"role": "assistant", "id": f"{CONVERTED}{prompt}", "content": content}
            yield msgspec.json.encode(record | {"message": body})
            parent = said.id

    def own_rules(self, home: Path, cwd: Path) -> list[Path]:
        files = (home / "settings.json", cwd / ".claude/settings.json", cwd / ".claude/settings.local.json")
        return list(filter(_restricts, dict.fromkeys(files)))

    async def ask_room(self, profile: Profile) -> Room:
        return Room(await self._window_of(profile.model or ""))


def _remembered(path: Path, mark: str | None) -> Iterator[_Found]:
    """A compaction may keep the last few messages. They lie before it in the file, and after it for the model."""
    summary: Entry | None = None
    first_kept: str | None = None
    newer: deque[str | None] = deque(maxlen=1000)
    for record, messages in (chain := Chain(path)):
        if mark not in (None, record.uuid):
            continue
        mark = None
        if record.is_compact_summary:
            text = "\n".join(block.text for block in record.blocks).strip()
            summary = summary or Entry("summary", text, at=display.seconds(record.timestamp))
        elif record.subtype != "compact_boundary":
            yield from (_found(message, record, chain.results) for message in reversed(messages))
        elif not (summary and summary.text):
            yield Entry("summary", "")
            summary = None
        elif not first_kept and (first_kept := _first_kept(record)) in (None, *newer):
            break
        if first_kept and record.uuid == first_kept:
            break
        newer.append(record.uuid)
    if summary:
        yield summary


def _first_kept(boundary: Record) -> str | None:
    match boundary.compact_metadata:
        case {"preservedSegment": {"headUuid": str(head)}}:
            return head
    return None


def _found(message: Message, record: Record, results: dict[str, Block]) -> _Found:
    queued = record.attachment.prompt if record.attachment else record.blocks
    blocks = [Block("text", queued)] if isinstance(queued, str) else queued
    if message.kind == "background":  # The person is shown one line of it, and the model a sub-agent's whole report.
        report = "\n".join(block.text for block in blocks)
        return Entry("tool", message.text, at=message.at, tool="Work in the background", output=report)
    sources = [block.source for block in blocks if block.type == "image"]
    if (result := results.get(message.id)) and isinstance(result.content, list):
        sources = [part.get("source") for part in result.content if isinstance(part, dict)]
    found = (picture(each.get("media_type"), each.get("data")) for each in sources if isinstance(each, dict))
    return message, list(filter(None, found))


def _image_block(each: Picture) -> dict[str, Any]:
    return {"type": "image", "source": {"type": "base64", "media_type": each.media_type, "data": each.data}}


def _restricts(settings: Path) -> bool:
    with suppress(OSError, msgspec.DecodeError):
        match settings.is_file() and msgspec.json.decode(settings.read_bytes().removeprefix(codecs.BOM_UTF8)):
            case {"permissions": {"deny": [_, *_]} | {"ask": [_, *_]}}:
                return True
            case {"hooks": {"PreToolUse": [_, *_]}} | {"sandbox": {"enabled": True}}:
                return True
    return False
