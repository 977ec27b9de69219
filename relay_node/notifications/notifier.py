"""Decides what is worth a notification: an agent or a terminal session that needs the owner, or has finished."""

import time
from dataclasses import dataclass, field
from typing import Literal

import anyio
from anyio.abc import TaskGroup, TaskStatus

from relay_node.agents.approvals import Approvals
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import Catalog, reading
from relay_node.harnesses.display import one_line
from relay_node.harnesses.history import Transcript
from relay_node.net.events import Events
from relay_node.notifications.push import Push
from relay_node.storage.logs import logged
from relay_node.terminals.sharing import Terminals
from relay_node.terminals.terminal import SharedTerminal
from relay_protocol import messages as m

TERMINAL_POLL_SECONDS = 2
_FINISH_SECONDS = 2
Kind = Literal["needs_you", "finished", "failed", "device_paired"]


@dataclass
class Notifier:
    _push: Push
    _roster: Roster
    _terminals: Terminals
    _approvals: Approvals
    _catalog: Catalog
    _address: str
    _desk_seconds: float
    """How long news of a shared terminal waits, in case the person is at the desk."""
    _tasks: TaskGroup
    _on_their_way: set[anyio.Event] = field(default_factory=set)

    async def finish(self) -> None:
        """Before a restart: the next node will not tell of what this one has heard."""
        with anyio.move_on_after(_FINISH_SECONDS):
            while self._on_their_way:
                await next(iter(self._on_their_way)).wait()

    async def follow_agents(self, events: Events, task_status: TaskStatus[None]) -> None:
        since = time.time()
        task_status.started()
        async for numbered in events.follow(events.cursor):
            match numbered.event:
                case m.ApprovalOpened(approval) if approval.asked_at < since:
                    pass  # An earlier node has told of it.
                case m.ApprovalOpened(approval) if terminal := self._terminals.with_id(approval.agent_id):
                    self._tasks.start_soon(self._tell_if_still_asked, terminal, approval)
                case m.TurnEnded(id, result) if terminal := self._terminals.with_id(id):
                    self._tasks.start_soon(self._tell_if_still_idle, terminal, result)
                case m.ApprovalOpened(approval):
                    self._tell_of_approval(approval)
                case m.TurnEnded(agent_id, result) if (agent := self._roster.named(agent_id)) and agent.record.ready:
                    self._tell_of_turn(agent_id, agent.record.called, result, asks=agent.state == "needs_you")
                case m.MessagePosted(agent_id, m.Message(kind="narrowed", text=text)):
                    if agent := self._roster.named(agent_id):
                        self._tell("needs_you", agent_id, f"{agent.record.called} was narrowed", text)
                case m.FeedPosted(m.Post(kind="notice", subject=str(agent_id), text=text)):
                    self._tell("needs_you", agent_id, "A specialist is confused", text)
                case m.DevicePaired(device):
                    self._tell("device_paired", device.id, "A device was paired", f"{device.name}, as {device.role}")

    async def _tell_if_still_asked(self, terminal: SharedTerminal, approval: m.Approval) -> None:
        await anyio.sleep(self._desk_seconds)
        if approval in self._approvals.all():
            terminal.note_notified(approval)
            self._tell_of_approval(approval)

    async def _tell_if_still_idle(self, terminal: SharedTerminal, result: m.TurnResult) -> None:
        await anyio.sleep(self._desk_seconds)
        if terminal.last_turn is result and not terminal.working and not terminal.closed.is_set():
            self._tell_of_turn(terminal.id, terminal.name, result, asks=terminal.state().state == "needs_you")

    def tell_of_fork_request(self, request: m.ForkRequest) -> None:
        name = agent.record.called if (agent := self._roster.named(request.agent_id)) else request.agent
        forks = f"{len(request.forks)} forks" if len(request.forks) > 1 else "a fork"
        self._tell("needs_you", request.agent_id, f"{name} asks for {forks}", request.reason or request.forks[0].task)

    def _tell_of_approval(self, approval: m.Approval) -> None:
        name = agent.record.called if (agent := self._roster.named(approval.agent_id)) else approval.agent
        self._tell("needs_you", approval.agent_id, f"{name} needs you", approval.summary, asks=True)

    def _tell_of_turn(self, id: str, name: str, result: m.TurnResult, *, asks: bool) -> None:
        if result.problem:
            self._tell("failed", id, f"{name} has stopped", result.problem)
        elif result.outcome == "completed" and not asks:
            self._tell("finished", id, f"{name} has finished", result.reply)

    async def follow_terminals(self) -> None:
        """One that is not shared tells nobody of a change, so look, but only while some device is listening."""
        before: dict[Transcript, m.ConversationState] = {}
        while True:
            now = {}
            if self._push.subscriptions():
                with logged("terminals.not_listed"):
                    now = await reading(self._catalog.live)
            for transcript, state in now.items():
                if state != before.get(transcript) and not self._tells_by_itself(transcript):
                    with logged("terminal.not_read"):
                        await self._terminal_changed(transcript, before.get(transcript), state)
            before = now
            await anyio.sleep(TERMINAL_POLL_SECONDS)

    def _tells_by_itself(self, transcript: Transcript) -> bool:
        if self._terminals.on(transcript.session_id):
            return True
        agent = self._roster.pinned_to(transcript.session_id)
        return agent is not None and not agent.record.terminal

    async def _terminal_changed(
        self, transcript: Transcript, was: m.ConversationState | None, state: m.ConversationState
    ) -> None:
        for found in await reading(lambda: list(self._catalog.summarized([transcript]))):
            name = found.summary.title or found.summary.first_prompt
            if state == "needs_you" and was is None and self._terminals.notified.has_one_in(transcript.session_id):
                pass  # An earlier node has told of it, and it is about to join this one.
            elif state == "needs_you":
                self._tell("needs_you", transcript.session_id, name, "It is waiting for you in the terminal.")
            elif was == "working":
                self._tell("finished", transcript.session_id, name, found.summary.last_words)

    def _tell(self, kind: Kind, id: str, title: str, body: str, *, asks: bool = False) -> None:
        async def send(device_id: str, sent: anyio.Event) -> None:
            try:
                await self._push.notify(device_id, notice, holds)
            finally:
                self._on_their_way.discard(sent)
                sent.set()

        def holds() -> bool:
            return not asks or any(approval.agent_id == id for approval in self._approvals.all())

        notice = m.PushNotice(kind, self._address, id, one_line(title, 100), one_line(body), asks=asks)
        conversation = self._terminals.conversation_of(id)
        for device_id in self._push.subscriptions():
            if conversation not in self._push.status(device_id).muted:  # As it may have been before it was shared.
                self._on_their_way.add(sent := anyio.Event())
                self._tasks.start_soon(send, device_id, sent)
