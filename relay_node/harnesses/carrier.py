"""Taking a conversation to another computer in its harness's own format."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.display import timestamp
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.session import Blank

Fields = dict[str, msgspec.Raw]
_BEFORE_THE_SPAWN_SECONDS = 5
_FIELDS = msgspec.json.Decoder(Fields)
_TEXT = msgspec.json.Decoder(str)


class Carrier(Protocol):
    """Both block, in an anyio worker thread, and hold one record at a time."""

    def pack(self, transcript: Transcript, mark: str) -> Iterator[bytes]:
        """The records up to an `Inheritance.mark` or a `tip`, needing no other file. Nothing later is among them."""

    def unpack(self, lines: Iterable[bytes], blank: Blank, project: Path) -> Iterator[bytes]:
        """For an `Import`. It trusts nothing: no folder, level, provider or setting that the records name survives.

        `project` is the main checkout of the repository that the blank's folder is in.
        """


def records_in(lines: Iterable[bytes]) -> Iterator[Fields]:
    """A damaged line is passed over, as the harnesses do."""
    # By a clock that is ahead, a record would seem to be the fork's own.
    latest = timestamp(time.time() - _BEFORE_THE_SPAWN_SECONDS)
    for fields in filter(None, map(fields_in, lines)):
        if (text_at(fields, "timestamp") or "") > latest:
            fields["timestamp"] = msgspec.Raw(msgspec.json.encode(latest))
        yield fields


def fields_in(text: bytes | msgspec.Raw) -> Fields:
    return jsonl.decode(bytes(text), _FIELDS) or {}


def text_at(fields: Fields, key: str) -> str | None:
    return jsonl.decode(bytes(fields[key]), _TEXT) if key in fields else None
