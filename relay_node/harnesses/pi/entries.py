"""The lines of a Pi session file. Its RPC events carry messages of the same shape."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.display import NoteKind, timestamp
from relay_node.harnesses.program import HarnessError
from relay_protocol import messages

CONVERTED = "relay-node-converted"
"""In place of the model, in a reply that the node wrote for another harness's."""
_MAX_HEADER_BYTES = 64 * 1024


class Header(msgspec.Struct, rename="camel"):
    type: str
    id: str
    cwd: str = ""
    timestamp: str | None = None
    parent_session: str | None = None


class Block(msgspec.Struct, rename="camel"):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None
    mime_type: Any = None
    data: Any = None


class Usage(msgspec.Struct, rename="camel"):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    total_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.total_tokens or self.input + self.output + self.cache_read + self.cache_write

    @property
    def counted(self) -> messages.Usage:
        return messages.Usage(self.input + self.cache_read + self.cache_write, self.cache_read, self.output)


class Tag(msgspec.Struct):
    """What our extension adds to a message.

    `typed` is what the person wrote, if the model got something else. An `injected` one is another extension's.
    """

    id: str
    window: int | None = None
    typed: str | None = None
    injected: bool = False


class Shown(msgspec.Struct):
    """What our extension saves for the person alone: a note of some kind, or what was `typed` and went to no model."""

    id: str
    kind: NoteKind | Literal["typed"]
    text: str


class Said(msgspec.Struct, rename="camel"):
    """Pi's own message: from the user, the model, a tool, or a command that the person ran with `!`."""

    role: str
    content: str | list[Block] = ""
    relay_node: Tag | None = None
    provider: str = ""
    model: str = ""
    api: str = ""
    thinking_level: str | None = None
    usage: Usage | None = None
    stop_reason: str = ""
    error_message: str | None = None
    tool_call_id: str = ""
    is_error: bool = False
    command: str = ""
    output: str = ""
    exit_code: int | None = None
    custom_type: str = ""
    display: bool = False
    exclude_from_context: bool | None = None

    def blocks(self, kind: str) -> list[Block]:
        return [] if isinstance(self.content, str) else [block for block in self.content if block.type == kind]


class Link(msgspec.Struct, rename="camel"):
    """An entry's place in the tree."""

    type: str
    id: str
    parent_id: str | None


class Entry(Link):
    timestamp: str | None = None
    message: Said | None = None
    content: str | list[Block] = ""
    display: bool = False
    name: str | None = None
    provider: str = ""
    model_id: str = ""
    thinking_level: str | None = None
    first_kept_entry_id: str | None = None
    tokens_before: int = 0
    summary: str = ""
    target_id: str = ""
    replacement: Any = None
    custom_type: str = ""
    data: Any = None
    usage: Usage | None = None

    @property
    def names_model(self) -> tuple[str, str] | None:
        """The provider and the model that it selects, or that answered."""
        if self.type == "model_change":
            return self.provider, self.model_id
        # One whose routing failed names the virtual model, and nothing answered.
        if (said := self.message) and said.role == "assistant" and said.api not in ("pi-virtual", CONVERTED):
            return said.provider, said.model
        return None

    @property
    def spent(self) -> Usage | None:
        """Besides replies, tools, summaries and `usage` entries such as a cache's warming can cost tokens."""
        return self.message.usage if self.message else self.usage

    @property
    def shown(self) -> Shown | None:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(self.data, Shown) if self.custom_type == "relay-node-shown" else None
        return None

    @property
    def message_id(self) -> str:
        return self.message.relay_node.id if self.message and self.message.relay_node else self.id


_HEADER = msgspec.json.Decoder(Header)
_LINK = msgspec.json.Decoder(Link)
_ENTRY = msgspec.json.Decoder(Entry)


def new_header(id: str, cwd: Path, **more: str) -> bytes:
    header = {"type": "session", "version": 3, "id": id, "timestamp": timestamp(), "cwd": str(cwd)}
    return msgspec.json.encode(header | more)


def read_header(path: Path) -> Header | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        header = jsonl.decode(file.readline(_MAX_HEADER_BYTES), _HEADER)
        return header if header and header.type == "session" else None
    return None


def check_header(path: Path) -> None:
    if read_header(path) is None:
        raise HarnessError(f"{path} does not begin as a Pi conversation does, so it was not opened.")


def read_link(line: bytes) -> Link | None:
    return jsonl.decode(line, _LINK)


def read_entry(line: bytes) -> Entry | None:
    """An entry whose other fields have changed shape still holds the tree together."""
    if entry := jsonl.decode(line, _ENTRY):
        return entry
    link = read_link(line)
    return Entry("unknown", link.id, link.parent_id) if link else None


def text_of(content: str | list[Block]) -> str:
    return content if isinstance(content, str) else "\n".join(block.text for block in content if block.type == "text")
