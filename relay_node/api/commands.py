"""What agents and shared terminals have running, as their owner sees and stops it."""

from contextlib import suppress
from dataclasses import dataclass

import anyio
import psutil

from relay_node.conversations.catalog import reading
from relay_node.errors import unavailable
from relay_node.harnesses import display
from relay_node.harnesses.commands import commands_of
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Session
from relay_node.process import commands
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import ListeningPort, RunningCommand

_COMMAND_LENGTH = 500
_MAX_LISTED = 100
_ASKING_SECONDS = 5


@dataclass(frozen=True)
class Runner:
    """An agent or a shared terminal."""

    id: str
    name: str
    harness: Harness
    session: Session | None

    async def commands(self) -> list[RunningCommand]:
        """The oldest first."""
        return [command for command, _ in (await self._running())[:_MAX_LISTED]]

    async def stop(self, id: str) -> RunningCommand:
        """Only a command that is found among its own now, whatever was listed before."""
        command, processes = next((each for each in await self._running() if each[0].id == id), (None, []))
        if not (command and self.session):
            message = f"{self.name} has no command {id} running. It may have ended by itself."
            raise RelayError(ErrorCode.NOT_FOUND, message, reason="ended")
        with suppress(HarnessError), anyio.move_on_after(_ASKING_SECONDS):
            await self.session.stop_command(command.pid)
        if not await anyio.to_thread.run_sync(commands.end, processes):
            message = f"A process of that command goes on, and may be another user's. End pid {command.pid} there."
            raise unavailable("survived", message)
        return command

    async def _running(self) -> list[tuple[RunningCommand, list[psutil.Process]]]:
        found = await reading(self._look) if self.session else []
        return sorted(found, key=lambda each: (each[0].started_at, each[0].pid))

    def _look(self) -> list[tuple[RunningCommand, list[psutil.Process]]]:
        found = []
        for family in commands_of(self.harness, self.session):
            with suppress(psutil.Error):
                found.append((self._described(family), family))
        return found

    def _described(self, family: list[psutil.Process]) -> RunningCommand:
        first = family[0]
        words = display.one_line(self.harness.command_in(first.cmdline()) or first.name(), _COMMAND_LENGTH)
        ports = tuple(ListeningPort(*each) for each in commands.listening(family).items())
        id = f"{first.pid}-{round(first.create_time() * 100) % 16**6:06x}"
        return RunningCommand(id, self.name, self.id, words, first.pid, first.create_time(), ports)
