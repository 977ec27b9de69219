"""Handing an agent to the person's own terminal, and taking it back when that ends."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from relay_node.agents.agent import Agent
from relay_node.agents.controls import check_able
from relay_node.agents.equipment import Equipment
from relay_node.agents.lifecycle import Request
from relay_node.agents.missing import no_transcript
from relay_node.agents.records import Terminal
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.errors import invalid, unavailable
from relay_node.harnesses.session import Launch, Resume
from relay_node.harnesses.sharing import Command
from relay_node.process.processes import still_runs
from relay_node.storage.home import make_private_folder
from relay_node.storage.logs import logged
from relay_node.system.tmux import Tmux
from relay_node.terminals.sharing import Terminals
from relay_protocol.messages import Attached, AttachParams

POLL_SECONDS = 0.25
_FREE_SECONDS = 5


@dataclass
class Attacher:
    _roster: Roster
    _terminals: Terminals
    _equipment: Equipment
    _tmux: Tmux
    _notes: Path
    _tasks: TaskGroup

    def follow_all(self) -> None:
        """A terminal outlives the node that handed it an agent."""
        for agent in self._roster.all():
            if agent.record.terminal:
                self._tasks.start_soon(self._follow, agent, agent.record.terminal)

    async def attach(self, agent: Agent, params: AttachParams, caller_pid: int | None) -> Attached:
        """`caller_pid` is None unless the caller is on this computer."""
        if caller_pid is None and (params.tmux_client or not params.tmux):
            raise invalid("Only a terminal on the node's own computer can take an agent. From here, open it in tmux.")
        check_able(agent, "terminal", "open a conversation in a terminal")
        harness, program = agent.harness, agent.harness.program
        assert harness.terminal
        async with agent.undisturbed():
            await agent.ask(Request.ATTACH)
            record = agent.record
            if (transcript := await reading(agent.transcript)) is None:
                raise no_transcript(agent)
            if not await reading(Path(record.cwd).is_dir):
                raise unavailable("folder_missing", f"{record.name}'s folder, {record.cwd}, no longer exists.")
            launch, _ = await anyio.to_thread.run_sync(
                self._equipment.launch_for, record, harness, Resume(transcript), transcript.session_id
            )
            arguments = harness.terminal.terminal_arguments(launch, self._fresh_notes(agent))
            command = Command([str(program.path()), *arguments])
            if harness.sharing:
                command = await reading(partial(harness.sharing.command, self._equipment.home, arguments))
            environment = {**program.terminal_environment(record.home), **launch.environment, **command.environment}
            argv, window = command.argv, None
            await agent.ask(Request.REST)
            await agent.start.claim(transcript)
            try:
                if params.tmux:
                    window = await self._tmux.open_window(
                        record.name, record.cwd, argv, environment, params.tmux_client
                    )
            except BaseException:
                await agent.start.abandon()
                raise
            agent.in_terminal(terminal := Terminal(window.pid if window else caller_pid or 0, time.time()))
            self._tasks.start_soon(self._follow, agent, terminal)
        return Attached(agent.describe(), argv, environment, window.target if window else None)

    def _fresh_notes(self, agent: Agent) -> Path:
        make_private_folder(self._notes)
        notes = self._notes / agent.record.id
        notes.unlink(missing_ok=True)
        notes.touch(mode=0o600)
        return notes

    async def _follow(self, agent: Agent, terminal: Terminal) -> None:
        record, notes, interface = agent.record, self._notes / agent.record.id, agent.harness.terminal
        assert interface
        cwd = Path(record.cwd)
        launch = Launch(record.id, record.saved_title, record.home, cwd, agent.chosen, None, record.session_id)
        last, last_words = None, ""
        while True:
            running = still_runs(terminal.pid, terminal.alive_at) and not agent.removed
            with logged("terminal.not_followed"):
                report = await reading(partial(interface.terminal_report, launch, terminal.pid, notes))
                if report and report != last and self._roster.with_branch(report.conversation) in (None, agent):
                    agent.amend(has_history=await reading(agent.transcript) is not None)
                    agent.follow(last := report)
                    # What a terminal no longer tells, as in a new conversation, stays as it last was.
                    launch = replace(launch, cwd=Path(report.folder), profile=report.profile)
            if not running or agent.removed:
                break
            await anyio.sleep(POLL_SECONDS)
        with logged("terminal.not_followed"):
            await self._terminals.let_go_of(agent)
            notes.unlink(missing_ok=True)
            if not agent.removed:
                await _wait_until_free(agent)
            last_words = await reading(agent.saved_last_words)
        agent.amend(has_history=agent.record.has_history or bool(last_words))
        agent.in_terminal(None)
        agent.history_replaced(last_words)


async def _wait_until_free(agent: Agent) -> None:
    """A server that ran the terminal's conversation ends a moment after it."""
    if transcript := await reading(agent.transcript):
        with anyio.move_on_after(_FREE_SECONDS):
            while await reading(partial(agent.harness.history.is_held, transcript, None)):  # noqa: ASYNC110
                await anyio.sleep(POLL_SECONDS / 5)
