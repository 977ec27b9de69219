"""A conversation while it runs: what it is started with, what it takes, and what it reports."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil
from msgspec import structs

from relay_node.harnesses.edits import Proposal
from relay_node.harnesses.history import Transcript
from relay_node.profiles.profile import Profile
from relay_protocol.messages import AgentOptions, AnswerParams, Ask, Image, Level, Message, TurnResult


@dataclass(frozen=True)
class Resume:
    """Go on in `transcript` itself. An `Inheritance.mark` rewinds it, if the harness has `branches`.

    A mark or a choice of branch is saved by the time that the session is open.
    """

    transcript: Transcript
    mark: str | None = None


@dataclass(frozen=True)
class Fork:
    """Branch `transcript`, leaving it unchanged: all of it, or up to an `Inheritance.mark` or a `tip`."""

    transcript: Transcript
    mark: str | None


@dataclass(frozen=True)
class Blank:
    """A conversation that is about to be written. `provider` is the one that it will use, where its file names that."""

    session_id: str
    cwd: Path
    home: Path
    provider: str | None = None


@dataclass(frozen=True)
class Import:
    """Begin a new conversation from a transcript that the node makes. It gets the launch's `session_id`.

    `lines` yields that in the harness's own format, in a worker thread. A header must have the blank's id and folder.
    """

    lines: Callable[[Blank], Iterable[bytes]]
    has_system_prompt: bool = False
    """Whether the harness may keep the one in the file, as on a fork, and ignore the launch's instructions."""


Beginning = Resume | Fork | Import


@dataclass(frozen=True)
class Launch:
    """A session to start. With no `origin` the conversation is new, and gets `session_id` if the harness allows."""

    agent_id: str
    title: str
    """For a new conversation. If it is empty, that is given none."""
    home: Path
    cwd: Path
    profile: Profile
    origin: Beginning | None
    session_id: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    off_limits: tuple[str, ...] = ()
    """Folders that it must not edit unasked."""
    protected: tuple[str, ...] = ()
    """The nodes' own folders, and the files and folders that their links lead to, as real paths that may not exist.

    Below `full` nothing in them changes unasked, though `cwd` may hold them or be one. `writable` folders inside them
    stay open, and so does `worktree`.
    """
    worktree: str | None = None
    """The worktree that `cwd` is in, if a node made that."""
    instructions: Path | None = None
    """A file to add to the system prompt. A conversation that has begun may ignore it."""
    skills: Path | None = None
    """A folder whose `skills` folder has a link to each skill's own."""
    readable: tuple[str, ...] = ()
    """Folders outside `cwd` that it may read unasked."""
    writable: tuple[str, ...] = ()
    """Folders outside `cwd` that it may edit as freely as `cwd`, like the profile's `directories`."""
    arguments: tuple[str, ...] = ()
    """Custom arguments, which have passed `without_session_flags`."""
    scratch: Path | None = None
    """A private folder for files that only the start needs. It is deleted with the agent's home."""

    def blank(self, provider: str | None = None) -> Blank:
        assert self.session_id
        return Blank(self.session_id, self.cwd, self.home, provider)

    def at(self, level: Level) -> "Launch":
        return replace(self, profile=self.profile.at(level))


@dataclass(frozen=True)
class Prompt:
    id: str
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Report:
    """What a session is now, whoever made it so. Its open questions are reported one by one."""

    conversation: str
    """Empty until it is known."""
    folder: str
    profile: Profile
    """Of this, the level, model, provider and effort are the harness's word. The level is the one that holds."""
    background: tuple[str, ...] = ()
    """A few words on each piece of work that goes on between turns, and would end with the session."""
    mode: str | None = None
    """A terminal's level, in the harness's own word."""


@dataclass(frozen=True)
class Listener:
    """What a session reports, in the order in which it happens."""

    reported: Callable[[Report], None]
    """Whenever any of it has changed."""
    turn_started: Callable[[], None]
    """May be repeated during a turn. A harness also starts turns by itself."""
    reply_grew: Callable[[str], None]
    message_posted: Callable[[Message], None]
    asked: Callable[[str, Ask | Proposal], None]
    """Under a key. It is open, in a turn or not, until it is answered or withdrawn, or the session ends.

    An edit comes as a Proposal, for the listener to hold against the files.
    """
    withdrawn: Callable[[str], object]
    turn_ended: Callable[[TurnResult], None]
    """Every prompt sent so far has been dealt with."""


class Session(ABC):
    """It need not be a process of ours. Whatever fails raises HarnessError, which quotes the harness.

    One that has ended or does not answer raises Unanswered.
    """

    def __init__(self, launch: Launch, listener: Listener) -> None:
        self.report = Report("", str(launch.cwd), launch.profile)
        self.known_since = time.time()
        """Its process is no younger than this."""
        self._listener = listener

    @property
    def session_id(self) -> str:
        return self.report.conversation

    @property
    def profile(self) -> Profile:
        return self.report.profile

    def _report(self, **changes: Any) -> None:
        if (report := replace(self.report, **changes)) != self.report:
            self.report = report
            self._listener.reported(report)

    def _report_profile(self, **changes: str | None) -> None:
        self._report(profile=structs.replace(self.profile, **changes))

    @abstractmethod
    async def run(self) -> str:
        """Follow the harness until the session ends, and return why it did. All else needs this to be running."""

    @abstractmethod
    async def open(self) -> None:
        """Return once the harness is logged in and on the conversation, with the folder and permissions asked for."""

    @abstractmethod
    async def brief(self, text: str) -> None:
        """Add the node's own words to the conversation, without calling the model."""

    @abstractmethod
    async def send(self, prompt: Prompt) -> None:
        """Start a turn, or join the running one."""

    @abstractmethod
    async def answer(self, key: str, answer: AnswerParams) -> None:
        """Settle what was `asked`. To carry out a plan, a `read-only` session goes on at `ask`."""

    @abstractmethod
    async def interrupt(self) -> None:
        """Stop the running turn and its commands, and withdraw what that asks. The session stays."""

    @abstractmethod
    async def close(self) -> None:
        """Let go of it, and end any process that is ours. Never raises, and finishes even when cancelled."""

    # The rest is for a session that can.

    @property
    def pid(self) -> int | None:
        """The process that all of its own descend from."""
        return None

    @property
    def is_let_go(self) -> bool:
        """Whether it has been left running for the next node."""
        return False

    def note_soon(self) -> None:
        """Something has changed that the next node would have to know."""
        return

    def may_have_run(self, process: psutil.Process) -> bool:
        """False if a process below `pid` is known to be no command of this conversation's. It blocks."""
        return True

    async def stop_command(self, pid: int) -> None:
        """Have the harness end a command, if it would otherwise take that for a failure. The node ends what is left."""
        return

    async def warm_up(self) -> None:
        """Do the slow part of `open` ahead of it."""
        return

    async def set_title(self, title: str) -> None:
        return None

    async def compact(self) -> None:
        """For a harness that `compacts`. It is reported as a turn, which has started when this returns."""
        raise NotImplementedError

    async def configure(self, profile: Profile) -> bool:
        """Return False, having changed nothing, if only a new session can take this profile.

        If a turn has ended and the reported level is still the old one, the session is replaced.
        """
        return False

    async def options(self) -> AgentOptions:
        return AgentOptions([], [])

    async def ping(self, seconds: float) -> None:
        """Ask something that changes nothing and needs no network, to see that the harness still answers."""
        return
