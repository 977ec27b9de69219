"""What the node needs of a harness: that it starts a session. All else is an ability that it may lack."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from relay_node.harnesses import shells
from relay_node.harnesses.flags import Grammar
from relay_node.harnesses.history import Context, History, NoHistory, Transcript
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import Program
from relay_node.harnesses.session import Fork, Import, Launch, Listener, Report, Session
from relay_node.harnesses.sharing import Sharing
from relay_node.harnesses.start_files import StartFiles
from relay_node.harnesses.wire import Wire
from relay_protocol.messages import ModelOption, QuotaWindow

if TYPE_CHECKING:
    from relay_node.harnesses.carrier import Carrier
    from relay_node.harnesses.converter import Converter


class Terminal(Protocol):
    def terminal_arguments(self, launch: Launch, notes: Path) -> list[str]:
        """The arguments that open a Resume in the harness's terminal interface, with its model and permissions.

        Where it can, the harness writes to `notes` what `terminal_report` needs.
        """

    def terminal_report(self, launch: Launch, pid: int, notes: Path) -> Report | None:
        """What such a terminal is now, or was when it ended. It blocks."""


class Harness(ABC):
    program: Program
    grammar: Grammar | None = None
    history: History = NoHistory()
    fork = False
    """Whether it takes a launch whose origin is a `Fork`. The session has forked once it has warmed up."""
    start_files = StartFiles()
    """By these, a session that was started early is known to be stale, or is not started."""
    terminal: Terminal | None = None
    sharing: Sharing | None = None
    branches = False
    """Whether a branch that was left can be selected again. If not, a rewind is a fork."""
    compacts = False
    reports_quota = False
    converts = False
    """Whether it has a `converter`, and takes a launch whose origin is an `Import`."""
    detaches_servers = False
    """Whether its servers, such as MCP's, run in process sessions of their own, as commands do."""

    @cached_property
    def abilities(self) -> tuple[str, ...]:
        """As clients are told them."""
        has = {"history": not isinstance(self.history, NoHistory), "fork": self.fork, "branches": self.branches}
        more = {"terminal": self.terminal, "compact": self.compacts, "convert": self.converts}
        return tuple(name for name, able in (has | more).items() if able)

    @property
    def lacks(self) -> tuple[str, ...]:
        """What clients take for granted unless they are told. A fork that is only retold counts as lacking."""
        has = {
            "fork": self.fork and not self.retells(),
            "images": self.takes_images,
            "levels": not self.why_only_full,
            "models": self.has_models,
        }
        return tuple(name for name, able in has.items() if not able)

    @property
    def takes_images(self) -> bool:
        return True

    @property
    def has_models(self) -> bool:
        """Whether one can be chosen."""
        return True

    @property
    def why_only_full(self) -> str | None:
        """Some sentences, if the node cannot hold it to any level below `full`."""
        return None

    def retells(self, origin: Fork | Import | None = None, *, elsewhere: bool = False) -> bool:
        """Whether a fork, in its source's folder or `elsewhere`, gets its history only as one message.

        With no origin, whether every fork does. With one, it blocks.
        """
        return False

    @cached_property
    def converter(self) -> "Converter":
        """For a harness that `converts`. It is imported on first use."""
        raise NotImplementedError

    @property
    def carrier(self) -> "Carrier | None":
        """What takes its conversations to another computer. It is imported on first use."""
        return None

    def new_conversation_id(self) -> str:
        """For an `Import`, which is recorded under its id before anything is written."""
        return str(uuid.uuid4())

    @abstractmethod
    async def launch(self, launch: Launch, listener: Listener) -> Session:
        """Start a session, and return at once."""

    def session_on(self, wire: Wire, launch: Launch, listener: Listener) -> KeptSession:
        """For a harness whose sessions are kept: one on a process that an earlier node started, ready to `recall`."""
        raise NotImplementedError

    def without_session_flags(self, arguments: Sequence[str]) -> list[str]:
        """Drop each custom argument that would choose a conversation, in any spelling and with its value."""
        return self.grammar.without_session_flags(arguments) if self.grammar else list(arguments)

    def command_in(self, argv: Sequence[str]) -> str:
        """What the model asked to run, from the words of a command's first process."""
        return shells.script_in(argv)

    async def delete(self, transcript: Transcript) -> None:
        """Only for a conversation that a failed spawn or rewind left half made."""
        transcript.path.unlink(missing_ok=True)

    async def context_window(self, context: Context) -> int | None:
        """How many tokens fit."""
        return context.window

    async def models(self) -> list[ModelOption]:
        """What a new session could use. It saves no conversation, and calls no model."""
        return []

    async def quota(self) -> list[QuotaWindow]:
        """Ask for the limits of its first home's login. It saves no conversation, and calls no model."""
        return []

    async def check_login(self) -> None:
        """Raises HarnessError if the harness is not logged in."""
        return
