"""What the node knows of a conversation that the protocol gives it no way to put there.

That is the ids of its prompts, and words that wait for the next prompt because nothing else can carry them.
"""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.program import HarnessError
from relay_node.storage.home import make_private_folder, private_opener

UNSHOWN = "<relay-node-context>"
"""Begins words for the model that a history leaves out, as it does a system prompt."""
CLOCK_SLACK_SECONDS = 0.01
_SAVED_WITHIN_SECONDS = 120


class Sent(msgspec.Struct, tag="sent"):
    id: str
    digest: str
    at: float


class Held(msgspec.Struct, tag="held"):
    text: str
    at: float


class Delivered(msgspec.Struct, tag="delivered"):
    """The agent has these words now, or is no longer to get them."""

    digests: list[str]


_LINE = msgspec.json.Decoder(Sent | Held | Delivered)


@dataclass
class Margin:
    sent: dict[str, list[Sent]] = field(default_factory=dict)
    held: list[Held] = field(default_factory=list)

    def id_of(self, text: str, at: float) -> str | None:
        """For a prompt that the agent has saved."""
        alike = reversed(self.sent.get(digest(text), ())) if self.sent else ()
        return next((each.id for each in alike if -CLOCK_SLACK_SECONDS < at - each.at < _SAVED_WITHIN_SECONDS), None)


@dataclass(frozen=True)
class Margins:
    folder: Path

    def read(self, conversation: str) -> Margin:
        margin = Margin()
        try:
            lines = self._file(conversation).read_bytes().splitlines()
        except FileNotFoundError:
            return margin
        for line in lines:
            match jsonl.decode(line, _LINE):
                case Sent() as sent:
                    margin.sent.setdefault(sent.digest, []).append(sent)
                case Held() as held:
                    margin.held.append(held)
                case Delivered(digests):
                    margin.held = [held for held in margin.held if digest(held.text) not in digests]
        return margin

    def note_sent(self, conversation: str, id: str, text: str) -> None:
        append(self._file(conversation), [Sent(id, digest(text), time.time())])

    def hold(self, conversation: str, text: str) -> None:
        append(self._file(conversation), [Held(text, time.time())])

    def note_delivered(self, conversation: str, texts: Iterable[str]) -> None:
        if digests := list(map(digest, texts)):
            append(self._file(conversation), [Delivered(digests)])

    def inherit(self, source: str, fork: str) -> None:
        """Checkpoints go by the ids of prompts."""
        append(self._file(fork), [sent for alike in self.read(source).sent.values() for sent in alike])

    def delete(self, conversation: str) -> None:
        self._file(conversation).unlink(missing_ok=True)

    def _file(self, conversation: str) -> Path:
        return self.folder / f"{quote(conversation, safe='')}.margin"


def unshown(text: str) -> str:
    return f"{UNSHOWN}\n{text}\n{UNSHOWN.replace('<', '</')}"


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:16]


def append(file: Path, values: Iterable[msgspec.Struct]) -> None:
    """Each write begins a line, so that one which a crash cut short spoils no other."""
    try:
        make_private_folder(file.parent)
        with open(file, "ab", opener=private_opener) as lines:
            lines.writelines(b"\n" + msgspec.json.encode(value) for value in values)
            lines.write(b"\n")
    except OSError as error:
        raise HarnessError(f"{file} could not be written: {error.strerror}.") from error
