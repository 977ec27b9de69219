"""What every agent that speaks the protocol has. Each kind adds how it is started, and where its conversations are."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import anyio

from relay_node.harnesses.acp.history import AcpHistory
from relay_node.harnesses.acp.margins import Margins
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.session import Fork, Launch, Listener, Prompt, Resume, Session
from relay_node.harnesses.wire import Json, Wire
from relay_node.storage.home import Home, make_private_folder
from relay_protocol.messages import Level, Message, ModelOption, SlashCommand

if TYPE_CHECKING:
    from relay_node.harnesses.acp.choices import Choices
    from relay_node.harnesses.acp.link import Link
    from relay_node.harnesses.acp.tools import Tools


class Command(NamedTuple):
    arguments: Sequence[str]
    environment: Mapping[str, str]


class AcpHarness(Harness):
    fork = True
    converts = True
    history: AcpHistory
    tools: "Tools"
    hears_reasons = False
    """Whether the model is told why a call was denied. If not, the reason is its next message."""
    answers_anything = True
    """Whether it is known to refuse a request that it does not know, and so can be asked if it still lives."""
    unlisted_commands: tuple[SlashCommand, ...] = ()
    command_variable: str | None = None
    """One that it gives its commands, and not its servers."""
    unasking_commands: tuple[str, ...] = ()
    """Its own commands that change files or settings without asking. They take the level `full`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.margins = Margins(Home.of(program.environ).conversations_folder / program.name)

    @abstractmethod
    def command(self, launch: Launch | None) -> Command:
        """With no launch, for a process that is only asked about itself. It blocks."""

    @abstractmethod
    async def open(self, link: "Link", launch: Launch, named: Callable[[str], None]) -> Json:
        """Bring the agent to the conversation, and return its answer. `named` is told the id as early as can be."""

    @abstractmethod
    def entitle(self, home: Path, conversation: str, title: str) -> list[Json]:
        """Return what is to be sent for that. It blocks."""

    def as_words(self, text: str) -> str:
        """A prompt that is no command, in a form that the agent will not take for one."""
        return text

    def is_aside(self, text: str) -> bool:
        """Whether a piece of a reply is the program's, and not the model's."""
        return False

    def means_logged_out(self, problem: str) -> bool:
        """For a turn that failed without the protocol's own error for that."""
        return False

    def note_prompt(self, conversation: str, session: str, prompt: Prompt, carried: list[str]) -> None:
        self.margins.note_sent(conversation, prompt.id, prompt.text)

    def note_message(self, conversation: str, message: Message) -> None:
        """It may be told of one twice."""

    def check_model(self, choices: "Choices") -> None:
        """For an agent that opens a session though it is not logged in."""

    def check_level(self, level: Level) -> None:
        if level != "full" and self.why_only_full:
            raise HarnessError(self.why_only_full)

    async def launch(self, launch: Launch, listener: Listener) -> Session:
        self.check_level(launch.profile.permissions)
        command = await anyio.to_thread.run_sync(self.command, launch)
        environment = {**launch.environment, **command.environment}
        child = await self.program.start(command.arguments, launch.home, launch.cwd, launch.agent_id, environment)
        return self.session_on(Wire(self.program.label, child), launch, listener)

    def session_on(self, wire: Wire, launch: Launch, listener: Listener) -> KeptSession:
        from relay_node.harnesses.acp.session import AcpSession

        return AcpSession(self, wire, launch, listener)

    async def delete(self, transcript: Transcript) -> None:
        await super().delete(transcript)
        self.margins.delete(transcript.session_id)

    async def models(self) -> list[ModelOption]:
        return (await self._choices()).models()

    async def check_login(self) -> None:
        self.check_model(await self._choices())

    async def _choices(self) -> "Choices":
        """Only a session tells them."""
        from relay_node.harnesses.acp.choices import Choices

        async with self.asked() as link:
            (choices := Choices()).follow(opened := await link.new(self.margins.folder))
            if (await link.greet()).has("delete"):
                await link.call("session/delete", sessionId=opened["sessionId"])
        return choices

    @asynccontextmanager
    async def asked(self) -> AsyncIterator["Link"]:
        """A process in no project, for as long as the block lasts."""
        from relay_node.harnesses.acp.link import Link

        make_private_folder(folder := self.margins.folder)
        arguments, environment = await anyio.to_thread.run_sync(self.command, None)
        wire = Wire(
            self.program.label, await self.program.start(arguments, self.program.homes[0], folder, "", environment)
        )
        link, failure = Link(self.program, wire), None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wire.run, link.take)
            try:
                yield link
            except HarnessError as error:  # The group would wrap it.
                failure = error
            finally:
                await wire.close()
        if failure:
            raise failure

    async def beginning(self, launch: Launch) -> Launch:
        """An agent goes on in the folder that a conversation began in. If that has moved, it must go on in a fork."""
        if isinstance(origin := launch.origin, Resume) and not await self.is_in(origin.transcript, launch.cwd):
            return replace(launch, origin=Fork(origin.transcript, None))
        return launch

    async def is_in(self, transcript: Transcript, cwd: Path) -> bool:
        try:
            return await anyio.to_thread.run_sync(lambda: Path(self.history.heading(transcript).cwd).resolve() == cwd)
        except OSError as error:
            raise HarnessError(f"{transcript.path} could not be read: {error.strerror or error}.") from error


class NpmProgram(Program):
    async def version(self, folder: Path | None = None) -> str | None:
        """Asking would take seconds, before each node's first command."""
        if not (version := self.packaged_version()):
            return await super().version(folder)
        self.refuse_if_broken(version)
        return version
