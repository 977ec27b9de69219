"""An idle agent gives up its session, and gets one again when it is wanted."""

import os
import time
from contextlib import suppress
from weakref import WeakKeyDictionary

import anyio
import psutil
import structlog

from relay_node.agents.agent import Agent
from relay_node.agents.delivery import Delivery
from relay_node.agents.lifecycle import Request
from relay_node.agents.roster import Roster
from relay_node.net.events import Events
from relay_node.process.commands import is_server
from relay_node.storage.logs import logged

log = structlog.get_logger()
LOOK_SECONDS = 60


class Sleep:
    def __init__(self, roster: Roster, delivery: Delivery, events: Events, idle_seconds: float) -> None:
        self._events = events
        self._roster = roster
        self._delivery = delivery
        self._idle_seconds = idle_seconds
        self._wanted_at: WeakKeyDictionary[Agent, float] = WeakKeyDictionary()
        """When there was last a reason to keep each awake, other than a turn."""

    async def keep_putting_to_sleep(self) -> None:
        while self._idle_seconds:
            await anyio.sleep(min(LOOK_SECONDS, max(self._idle_seconds / 2, 0.1)))
            if not any(agent.session for agent in self._roster.all()):
                await self._events.next()
            async with anyio.create_task_group() as tasks:
                for agent in self._roster.all():
                    if self._is_idle(agent) and not agent.occupied:
                        tasks.start_soon(self._put_to_sleep, agent)

    async def wake(self, agent: Agent) -> None:
        """Any other state is the owner's doing or needs the owner, so typing alone does not end it."""
        self._wanted_at[agent] = time.time()
        async with agent.undisturbed():
            if agent.state == "asleep":
                async with self._delivery.awake(agent):
                    pass

    def _is_idle(self, agent: Agent) -> bool:
        if not agent.session or agent.session.report.background or agent.outbox:
            return False
        if any(subagent.working for subagent in self._roster.subagents_of(agent)):
            return False
        wanted_at = max(agent.activity.quiet_since, self._wanted_at.get(agent, 0))
        return agent.state not in ("starting", "working", "needs_you") and time.time() - wanted_at >= self._idle_seconds

    async def _put_to_sleep(self, agent: Agent) -> None:
        with logged("agent.not_put_to_sleep"):
            async with agent.undisturbed():
                pid = agent.session and agent.session.pid
                if pid and await anyio.to_thread.run_sync(_has_commands, pid, agent.harness.detaches_servers):
                    self._wanted_at[agent] = time.time()
                elif self._is_idle(agent):
                    await agent.ask(Request.REST)
                    log.info("agent.asleep", agent=agent.record.id)


def _has_commands(keeper: int, detaches_servers: bool) -> bool:
    """Each harness runs a command in a session of its own, and most run their servers in the keeper's.

    Wider than `commands_under`: what a server has started, such as a browser, would be ended by sleep too.
    """
    sessions, of_harness = set(), {keeper}
    with suppress(psutil.Error):
        for process in psutil.Process(keeper).children(recursive=True):
            with suppress(psutil.Error, OSError):
                if process.status() != psutil.STATUS_ZOMBIE:
                    sessions.add(session := os.getsid(process.pid))
                    if detaches_servers and session == process.pid and is_server(process):
                        of_harness.add(session)
    return bool(sessions - of_harness)
