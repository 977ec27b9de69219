"""The ability to share a session that runs in the person's own terminal, which stays theirs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from relay_node.harnesses.history import Transcript
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Launch, Listener, Prompt, Session
from relay_node.storage.home import Home
from relay_protocol.messages import HarnessSharing, Level


@dataclass(frozen=True)
class Terms:
    """The computer's settings, for a harness that has no permissions of its own and is held to them by us."""

    for_devices: Level
    """The widest level of a turn that a device has spoken in."""
    for_the_desk: Level
    attachments_of: Callable[[str], Path] | None = None
    """For any harness: the folder of a conversation's attachments, which it may read unasked."""


@dataclass(frozen=True)
class TerminalListener(Listener):
    """`message_posted` also tells the person's own messages, wherever they were typed, under their saved ids."""

    history_replaced: Callable[[], None]
    """It has gone back, or to another branch, within one conversation."""


class SharedSession(Session):
    """It is shown once it has reported a conversation. Its `pid` is the process that its commands descend from.

    `ping` brings its report up to date. `close` only lets go: the terminal, its turn and its prompts stay as they are.
    """

    abilities: tuple[str, ...] = ("send", "interrupt")
    """As in the protocol's `Terminal`."""
    holds_itself = False
    """Whether a turn that it is sent a message in keeps to `Terms.for_devices`, whatever level it reports."""

    @property
    def may_return(self) -> bool:
        """For one that has ended: whether only its line was lost, so that its terminal is about to be offered again."""
        return False

    def go_on_from(self, earlier: "SharedSession") -> None:
        """Its terminal has joined again, and tells its turn and its questions anew. `ping` returns when it has."""
        self.report = earlier.report

    def unsaved_title(self) -> str | None:
        """What the person has called a conversation that has no file yet. It blocks."""
        return None

    async def notice_closing(self) -> bool:
        """Look now whether its terminal has closed, and if it has, end. Return whether it has ended."""
        return False

    async def has_saved(self, prompt: Prompt) -> bool:
        """Whether it is known to be in the conversation already, where an earlier node may have put it."""
        return False

    async def tell_what_is_saved(self) -> None:
        """Post the messages that are in the conversation and have not been posted, also once it has ended."""
        return

    async def open(self) -> None:
        return

    async def brief(self, text: str) -> None:
        raise HarnessError("The node adds no words of its own to a person's terminal.")


@dataclass(frozen=True)
class Offer:
    """A terminal that could be shared."""

    cli: str
    key: str
    """The same for every node, and for as long as the terminal lives."""
    pid: int | None
    home: Path
    invited: bool
    """Whether it was started by `run` or `attach`, and so is shared with nothing installed."""
    session: Callable[[Launch, TerminalListener, Terms], SharedSession]
    by_hook: bool = False
    """A hook calls for each prompt. It gets the session that the terminal has, and never takes its place."""


class Host(Protocol):
    """The node, as an adapter that looks for terminals sees it."""

    @property
    def home(self) -> Home: ...

    @property
    def installed(self) -> bool:
        """Whether terminals that were not invited are shared. It can change at any time."""

    async def share(self, offer: Offer) -> SharedSession:
        """Start to run its session, which goes on from any under the same key. Raises HarnessError if not taken."""


@dataclass(frozen=True)
class Command:
    argv: list[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    """What is added to the person's own."""


class Sharing(ABC):
    """The methods that are not `async` block. Those that are given `home` need no running node."""

    @abstractmethod
    def install(self, home: Home) -> HarnessSharing:
        """Write what makes a plain terminal join the nodes in `home.sharing_file`. Doing it again changes nothing."""

    @abstractmethod
    def uninstall(self, home: Home) -> HarnessSharing:
        """Leave the harness's folders as they were before `install`."""

    @abstractmethod
    def status(self, home: Home) -> HarnessSharing:
        """Whether what `install` writes is there, is current and would be loaded."""

    @abstractmethod
    def why_not_shared(self, transcript: Transcript, pid: int | None) -> str:
        """For a conversation that is open although all is installed: the likely cause, and the next step."""

    @abstractmethod
    def command(self, home: Home, arguments: Sequence[str]) -> Command:
        """What to run in place of the bare program, so that its terminal is shared with the node in `home`.

        It takes the place of the calling process. Arguments that open no terminal behave as they do without us.
        """

    def is_terminal(self, transcript: Transcript, pid: int | None) -> bool:
        """For a conversation that is open: False if it is known to be a headless run's, or an editor's."""
        return True

    def offer_from(self, lineage: Sequence[int], hello: Mapping[str, Any]) -> Offer:
        """For a process that calls the node's socket. `lineage` is its pid and those above it; `hello` is its word."""
        raise HarnessError("This harness's terminals do not join by the socket.")

    async def keep_looking(self, host: Host) -> None:
        """For a harness whose terminals do not call the node."""
        return

    async def release(self, transcript: Transcript) -> None:
        """Its terminal has closed, and an agent is about to take it. Have whatever still holds it let go."""
        return
