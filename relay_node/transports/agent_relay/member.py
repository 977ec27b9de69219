"""A node's life in a workspace, from joining to leaving: it connects, and connects again."""

from contextlib import aclosing
from http import HTTPStatus

import anyio
import structlog

from relay_node.errors import first_in
from relay_node.net.backoff import backoff
from relay_node.net.dialing import DIAL_FAILURES, reason_for, status_of
from relay_node.storage.database import storage_problem
from relay_node.storage.logs import logged
from relay_node.transports.agent_relay import LocalNode
from relay_node.transports.agent_relay.invocations import Invocations
from relay_node.transports.agent_relay.ledger import Ledger
from relay_node.transports.agent_relay.line import Line, open_line
from relay_node.transports.agent_relay.link import Link
from relay_node.transports.agent_relay.messages import Messages
from relay_node.transports.agent_relay.presence import Presence
from relay_node.transports.agent_relay.registrar import Registrar
from relay_node.transports.agent_relay.rest import Rest
from relay_node.transports.agent_relay.wire import EngineError, Invoke
from relay_protocol.messages import MessagePosted, ReplyGrew

log = structlog.get_logger()
STABLE_SECONDS = 10
_FAREWELL_SECONDS = 2


class Member:
    def __init__(self, node: LocalNode) -> None:
        self._membership = node.membership
        self._node_id = self._membership.joined().node_id
        self._link = Link(node, Rest(self._membership.joined().url))
        self._ledger = Ledger(self._membership.database)
        self.registrar = Registrar(self._link)
        self._messages = Messages(self._link, self._ledger, self.registrar)
        self._tasks = anyio.create_task_group()
        self._invocations = Invocations(self._link, self._ledger, self._messages, self._tasks)

    async def run(self) -> None:
        """It returns when the node has left. Work that has begun outlives a connection, but not that."""
        async with aclosing(self._link.rest), self._tasks as tasks:
            for job in (self._follow_roster, self._stay_connected, self._messages.run):
                tasks.start_soon(job)
            await self._membership.until(self._has_left)
            tasks.cancel_scope.cancel()
        with logged("workspace.not_forgotten"):
            self._ledger.clear()

    async def withdraw(self) -> None:
        if line := self._link.line:
            with anyio.move_on_after(_FAREWELL_SECONDS):
                for remote_id, name in list(self._link.online.items()):
                    await line.send("agent.deregister", agent_id=remote_id, name=name)
                await line.send("node.deregister", provider=line.provider)

    def _has_left(self) -> bool:
        return (own := self._membership.enrolment) is None or own.node_id != self._node_id

    async def _follow_roster(self) -> None:
        events = self._membership.events
        async with aclosing(events.follow(events.cursor)) as changes:
            async for numbered in changes:
                if not isinstance(numbered.event, ReplyGrew | MessagePosted):
                    self._membership.changed()

    async def _stay_connected(self) -> None:
        delays = backoff()
        while True:
            began = anyio.current_time()
            try:
                await self._connect()
            except Exception as error:
                if self._has_left():
                    return
                # Or an engine that accepts and then hangs up would be dialled four times a second.
                if self._membership.problem is None and anyio.current_time() - began > STABLE_SECONDS:
                    delays = backoff()
                self._report(_problem_in(error))
            await anyio.sleep(next(delays))

    async def _connect(self) -> None:
        """It ends only by raising."""
        link = self._link
        async with open_line(self._membership.joined()) as line, anyio.create_task_group() as tasks:
            try:
                tasks.start_soon(self._take_work, line)
                presence = Presence(link, line)
                await presence.register()
                link.line = line
                await presence.run(lambda: self._report(None))
            finally:
                link.line = None

    async def _take_work(self, line: Line) -> None:
        while True:
            work = await line.next_work()
            if isinstance(work, Invoke):
                await self._invocations.take(work, line)
            else:
                # If this fails, so must the connection: the next acknowledgement would cover this message too.
                self._messages.take(work)
                await line.send("delivery.ack", agent=work.agent, up_to_seq=max(work.seq, 0))

    def _report(self, problem: str | None) -> None:
        if problem != self._membership.problem:
            log.warning("workspace.disconnected", problem=problem) if problem else log.info("workspace.connected")
        self._membership.problem = problem
        self._membership.changed()


def _problem_in(failure: Exception) -> str:
    error = first_in(failure)
    if status_of(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return "The engine no longer accepts this node's token. Run `relay-node leave`, then join again."
    if problem := storage_problem(error):
        return problem
    if status := status_of(error):
        reason = f"HTTP {status}"
    elif isinstance(error, (EngineError, *DIAL_FAILURES)):
        reason = reason_for(error).replace("the relay", "the engine")
    else:
        log.error("workspace.failed", exc_info=error)
        reason = "the node failed, and its log says why"
    return f"Not connected to the engine ({reason}). The node keeps trying."
