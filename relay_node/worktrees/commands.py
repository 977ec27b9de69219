"""Running one of a project's own commands, from the computer's settings, in a worktree. It outlasts the node."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import anyio
import msgspec

from relay_node.process.children import Child
from relay_node.storage.home import AGENT_VARIABLE
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Worktrees
from relay_protocol.messages import CheckRun

_LAST_WORD_SECONDS = 1


class Command(msgspec.Struct, frozen=True, tag="command"):
    """It is its keeper's label, and so stored data."""

    worktree: str
    name: str
    line: str
    limit: float
    tree: str | None = None
    """For a check, the fork's work when it began. A set-up command has none."""
    worked_seconds: float = 0
    """The agent's, by which a turn that came between is noticed."""
    began: float = msgspec.field(default_factory=time.time)


@dataclass(frozen=True)
class KeptCommand:
    command: Command
    child: Child

    @classmethod
    def under(cls, child: Child) -> Self | None:
        with suppress(msgspec.DecodeError):
            return cls(msgspec.json.decode(child.label, type=Command), child)
        return None

    async def outcome(self) -> CheckRun:
        """Whatever it has started ends with it."""
        command, child = self.command, self.child
        try:
            # One that ended while there was no node has yet to say so.
            least = min(command.limit, _LAST_WORD_SECONDS)
            with anyio.move_on_after(max(command.began + command.limit - time.time(), least)) as limited:
                await child.wait()
        finally:
            await child.release()
        ending = child.ending
        outcome: Literal["timed_out", "failed", "passed"]
        outcome = "timed_out" if limited.cancelled_caught else "failed" if ending.status else "passed"
        return CheckRun(command.name, command.line, outcome, ending.seconds, ending.stderr_tail)


async def run_in(worktrees: Worktrees, own: WorktreeRecord, cwd: Path, command: Command) -> CheckRun:
    environ = {**worktrees.environ, **own.environment, "PWD": str(cwd), AGENT_VARIABLE: own.agent_id}
    try:
        child = await worktrees.start_child(["/bin/sh", "-c", f"exec </dev/null >&2\n{command.line}"], cwd, environ)
    except OSError as error:
        problem = f"It could not be started in {cwd}: {error.strerror}."
        return CheckRun(command.name, command.line, "failed", output=problem)
    child.commit(label=msgspec.json.encode(command))
    return await KeptCommand(command, child).outcome()
