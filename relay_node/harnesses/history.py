"""A harness's conversations on disk."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.spending import Meter
from relay_node.profiles.profile import Profile
from relay_protocol.messages import ConversationState, Message, Notice, QuotaWindow, Usage

_SEAM_BYTES = 4096


class Status(NamedTuple):
    """It differs whenever a transcript does. `modified` is in nanoseconds."""

    inode: int
    size: int
    modified: int


class Transcript(msgspec.Struct, frozen=True, gc=False):
    """A conversation on disk. `home` is the harness's folder that holds it.

    In a file with several branches, `branch` is the one that is meant. None is the active one.
    A scan makes thousands, which would keep the garbage collector busy if it tracked them.
    One that is no file of its own has a `path` that only names it, and overrides both methods. They block.
    """

    cli: str
    home: Path
    session_id: str
    path: Path
    archived: bool = False
    branch: str | None = None

    def status(self) -> Status:
        status = os.stat(self.path)
        return Status(status.st_ino, status.st_size, status.st_mtime_ns)

    def seam(self, end: int) -> bytes | None:
        """It stays the same for as long as nothing before the byte `end` changes. None if that cannot be told."""
        with open(self.path, "rb", buffering=0) as file:
            before = os.pread(file.fileno(), min(end, _SEAM_BYTES), max(end - _SEAM_BYTES, 0))
        return hashlib.sha256(before).digest()[:8]


@dataclass(frozen=True)
class Summary:
    """`cwd` is empty if nothing was recorded. A `helper` conversation is one that the harness began for itself."""

    cwd: str
    title: str | None
    first_prompt: str
    last_words: str
    helper: bool = False
    read_to: int = 0
    """The offset just past the last whole line that this covers."""


@dataclass(frozen=True)
class Branch:
    """One line of talk in a transcript that holds several. Its id stays the same as it grows.

    It grew out of the branch `parent`, and `opening` is the first prompt that is its own.
    """

    id: str
    parent: str | None
    active: bool
    opening: str
    last_words: str
    updated_at: float


@dataclass(frozen=True)
class Context:
    """How many tokens the next model request starts with, and how many fit, or else which model to ask about."""

    tokens: int
    window: int | None
    model: str | None = None


@dataclass(frozen=True)
class Birth:
    """Which conversation one was forked from, and when."""

    parent: str
    at: float


@dataclass(frozen=True)
class Inheritance:
    """What an agent that goes on from a transcript starts with.

    It stops short of the user message `cut_before`, if there is one; `mark` is the harness's own name for that place.
    """

    profile: Profile
    warnings: tuple[Notice, ...] = ()
    cut_before: Message | None = None
    mark: str | None = None


@dataclass(frozen=True)
class SubagentRun:
    """What a sub-agent was started for, and when it was at work. `task` is a few words."""

    id: str
    task: str
    began: float
    last_active: float
    finished: bool


class History(ABC):
    """It only reads. Every method blocks, and must run in an anyio worker thread."""

    when_unreported: ConversationState = "unknown"
    """The state of a conversation that `live` does not list."""

    @abstractmethod
    def scan(self) -> list[Transcript]:
        """List the conversations in each of the harness's homes, without reading them."""

    @abstractmethod
    def find(self, home: Path, session_id: str) -> list[Transcript]:
        """Like `scan`, for one id. There are several only if the person has copied a file."""

    @abstractmethod
    def summarize(self, transcript: Transcript, earlier: Summary | None = None) -> Summary:
        """Read only the two ends of the file; if it has only grown since an `earlier` summary, only what is new."""

    @abstractmethod
    def messages(self, transcript: Transcript) -> Iterator[Message]:
        """Yield the active branch, newest first, passing over damaged and unknown records."""

    @abstractmethod
    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        """Raises LookupError if `before` is given and is no fork point."""

    # The rest is for a harness whose files tell it.

    def titles(self, home: Path) -> Mapping[str, str]:
        """By conversation id, the titles that are kept outside the transcripts."""
        return {}

    def check_whole(self, transcript: Transcript, cut_before: str | None, end: int | None) -> tuple[Notice, ...]:
        """The warnings that take reading the whole history, as it was when the file had `end` bytes."""
        return ()

    def tip(self, transcript: Transcript) -> str | None:
        """A mark for all that the conversation holds now, which still means that when it has grown."""
        return None

    def usage(self, transcript: Transcript, since: float) -> Usage:
        """What the active branch has spent since a time."""
        return Usage()

    def metered(self) -> list[Transcript]:
        """Like `scan`, for every file that records spending: those of sub-agents and of what was rewound too."""
        return self.scan()

    def meter(self, transcript: Transcript) -> Meter | None:
        """For the first line of one of those."""
        return None

    def metered_lines(self, transcript: Transcript, start: int) -> Iterator[tuple[int, bytes]]:
        """What its meter is to read from the offset `start` on, each with its offset."""
        return jsonl.lines_forward(transcript.path, start)

    def quota(self, transcript: Transcript) -> list[QuotaWindow]:
        """The limits as they stood at its end."""
        return []

    def branches(self, transcript: Transcript) -> list[Branch]:
        """Oldest first."""
        return []

    def context(self, transcript: Transcript) -> Context | None:
        """None if nothing is recorded, or nothing since the last compaction."""
        return None

    def birth(self, transcript: Transcript) -> Birth | None:
        """None if the conversation is no fork, or if the harness lets the node choose a fork's id beforehand."""
        return None

    def is_held(self, transcript: Transcript, own_pid: int | None) -> bool:
        """Whether a process other than the agent's own is known to have the conversation open."""
        return False

    def live(self) -> dict[Transcript, ConversationState]:
        """List the conversations that a process has open. It costs next to nothing when there are none."""
        return {}

    def unreported_state(self, transcript: Transcript) -> ConversationState:
        """For one that `live` does not list."""
        return self.when_unreported

    def may_be_open_unseen(self, transcript: Transcript) -> bool:
        """Whether a terminal could have it open although `is_held` denies that."""
        return self.when_unreported == "unknown"

    def holders(self) -> dict[Transcript, int | None]:
        """The same conversations, each with the pid of its process where that is known."""
        return {}

    def subagents(self, transcript: Transcript, since: float) -> list[SubagentRun]:
        """Those, at any depth, that were active since a time, oldest first. It is cheap enough to poll."""
        return []


class NoHistory(History):
    def scan(self) -> list[Transcript]:
        return []

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        return []

    def summarize(self, transcript: Transcript, earlier: Summary | None = None) -> Summary:
        raise FileNotFoundError(transcript.path)

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        raise FileNotFoundError(transcript.path)

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        raise FileNotFoundError(transcript.path)
