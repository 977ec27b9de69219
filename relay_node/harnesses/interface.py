"""What the node needs from a harness: to read its conversations, and to run one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import msgspec

from relay_node.harnesses.program import Program
from relay_protocol.messages import (
    AgentOptions,
    AnswerParams,
    Ask,
    ConversationState,
    Image,
    Level,
    Message,
    Notice,
    TurnResult,
)


class Profile(msgspec.Struct, frozen=True):
    """How an agent runs. None leaves the choice to the harness's own settings."""

    permissions: Level
    model: str | None = None
    effort: str | None = None
    provider: str | None = None


@dataclass(frozen=True)
class Transcript:
    """A conversation on disk. `home` is the harness's folder that holds it."""

    cli: str
    home: Path
    session_id: str
    path: Path
    archived: bool = False


@dataclass(frozen=True)
class Summary:
    """`cwd` is empty if nothing was recorded. A `helper` conversation is one that the harness began for itself."""

    cwd: str
    title: str | None
    first_prompt: str
    last_words: str
    helper: bool = False


@dataclass(frozen=True)
class Inheritance:
    """What an agent that goes on from a transcript starts with.

    It stops short of the user message `cut_before`, if there is one; `mark` is the harness's own name for that place.
    """

    profile: Profile
    warnings: tuple[Notice, ...] = ()
    cut_before: Message | None = None
    mark: str | None = None


class Transcripts(Protocol):
    """Read-only access to a harness's files. Every method blocks, and must run in an anyio worker thread."""

    def scan(self) -> list[Transcript]:
        """List the conversations in each of the harness's homes, without reading them."""

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        """Like `scan`, for one id. There are several only if the person has copied a file."""

    def summarize(self, transcript: Transcript) -> Summary:
        """Read only the two ends of the file."""

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        """Yield the active branch, newest first, passing over damaged and unknown records."""

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        """Raises LookupError if `before` is given and is no fork point."""

    def live(self) -> dict[Transcript, ConversationState]:
        """List the conversations that a process has open. It costs next to nothing when there are none."""


@dataclass(frozen=True)
class Resume:
    transcript: Transcript


@dataclass(frozen=True)
class Fork:
    """Branch `transcript`, leaving it unchanged: all of it, or up to an `Inheritance.mark`."""

    transcript: Transcript
    mark: str | None


@dataclass(frozen=True)
class Launch:
    """A process to start. With no `origin` the conversation is new, and gets `session_id` if the harness allows."""

    agent_id: str
    title: str
    home: Path
    cwd: Path
    profile: Profile
    origin: Resume | Fork | None
    session_id: str | None = None


@dataclass(frozen=True)
class Prompt:
    id: str
    text: str
    images: tuple[Image, ...] = ()


class Listener(Protocol):
    """What a session reports, in the order in which it happens."""

    def turn_started(self) -> None:
        """May be repeated during a turn. A harness also starts turns by itself."""

    def reply_grew(self, text: str) -> None: ...

    def message_posted(self, message: Message) -> None: ...

    def asked(self, key: str, ask: Ask) -> None: ...

    def withdrawn(self, key: str) -> None: ...

    def turn_ended(self, result: TurnResult) -> None:
        """Every prompt sent so far has been dealt with, and nothing asked during the turn is still open."""

    def conversation_changed(self, session_id: str) -> None:
        """The process has moved to another conversation, as after `/clear`."""


class Session(Protocol):
    """One harness process on one conversation. Whatever fails raises HarnessError, which quotes the harness."""

    session_id: str
    profile: Profile
    """After `open`, this has the model and effort that the harness reports."""

    @property
    def pid(self) -> int: ...

    async def run(self) -> str:
        """Read the process until it ends, and return why it did. The other methods need this to be running."""

    async def open(self) -> None:
        """Return once the harness is logged in and on the conversation, with the folder and permissions asked for."""

    async def brief(self, text: str) -> None:
        """Add text to the conversation without calling the model."""

    async def send(self, prompt: Prompt) -> None:
        """Start a turn, or join the running one."""

    async def answer(self, key: str, answer: AnswerParams) -> None:
        """Settle what was `asked`. An allowed plan is carried out with the permissions in `profile`."""

    async def interrupt(self) -> None:
        """Stop the running turn and its commands. The process stays."""

    async def configure(self, profile: Profile) -> bool:
        """Return False, having changed nothing, if only a new process can take this profile."""

    async def options(self) -> AgentOptions: ...

    async def discard(self) -> None:
        """Close, and delete the conversation if this session made it. For undoing a spawn that failed."""

    async def close(self) -> None:
        """End the process and its descendants. Never raises, and finishes even when cancelled."""


class Harness(Protocol):
    @property
    def program(self) -> Program: ...

    @property
    def transcripts(self) -> Transcripts: ...

    async def launch(self, launch: Launch, listener: Listener) -> Session:
        """Start the process and return at once."""

    async def check_login(self) -> None:
        """Raises HarnessError if the harness is not logged in."""
