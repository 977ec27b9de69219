"""Agents that ran out of quota, and are told to go on when it resets. That outlasts the node."""

import time

import anyio
from anyio.abc import TaskGroup

from relay_node.access.devices import Devices
from relay_node.access.gate import Caller
from relay_node.agents.agent import Agent
from relay_node.agents.delivery import Delivery, can_be_posted_to
from relay_node.agents.roster import Roster
from relay_node.errors import invalid, unavailable
from relay_node.harnesses.display import FROM_NODE
from relay_node.net.events import Events
from relay_node.storage.database import Database
from relay_node.storage.logs import logged

GO_ON = (
    f"{FROM_NODE}Your last turn was stopped by a usage limit, which has now been reset. Go on with what you were asked."
)
GRACE_SECONDS = 5
"""After a reported reset, in case this computer's clock is ahead."""
_MOST_DAYS = 40
_LOOK_SECONDS = 30
"""A timer stands still while the computer sleeps, so the clock is looked at again and again."""
_BUSY_SECONDS = 0.2


class GoingOn:
    def __init__(
        self, database: Database, delivery: Delivery, devices: Devices, events: Events, roster: Roster, tasks: TaskGroup
    ) -> None:
        self._database = database
        self._delivery = delivery
        self._devices = devices
        self._events = events
        self._roster = roster
        self._tasks = tasks
        self._waiting: dict[str, tuple[float, str]] = {}
        """By agent id, when and by whose wish."""
        self._is_watching = False

    def recover(self) -> None:
        """Once the roster is as the last node left it."""
        self._waiting = {id: (at, by) for id, at, by in self._database.execute("SELECT agent_id, at, by FROM going_on")}
        self._changed()

    def check(self, agent: Agent) -> None:
        name = agent.record.name
        if not _has_run_out(agent):
            raise unavailable("has_quota", f"{name} has not run out of quota. Send it a message.")
        if agent.record.paused or agent.record.terminal:
            raise unavailable(
                "held" if agent.record.terminal else "paused", f"{name} is {agent.state}, so it cannot be told."
            )

    def plan(self, agent: Agent, at: float, caller: Caller) -> None:
        self.check(agent)
        if at > time.time() + _MOST_DAYS * 86400:
            raise invalid(f"That is more than {_MOST_DAYS} days away. `at` is in seconds since 1970.")
        self._database.execute("INSERT OR REPLACE INTO going_on VALUES (?, ?, ?)", (agent.record.id, at, caller.id))
        self._waiting[agent.record.id] = at, caller.id
        self._changed()

    def call_off(self, agent_id: str) -> None:
        def forget() -> None:
            self._waiting.pop(agent_id, None)
            self._changed()

        if agent_id in self._waiting:
            self._database.execute("DELETE FROM going_on WHERE agent_id = ?", (agent_id,))
            self._database.once_stored(forget)

    def _changed(self) -> None:
        times = {id: at for id, (at, _) in self._waiting.items()}
        for agent in self._roster.all():
            self._roster.show(agent, goes_on_at=times.get(agent.record.id))
        if self._waiting and not self._is_watching:
            self._is_watching = True
            self._tasks.start_soon(self._watch)

    async def _watch(self) -> None:
        while self._waiting:
            for id in list(self._waiting):
                with logged("agent.not_told_to_go_on"):
                    self._see_to(id)
            soonest = min((at for at, _ in self._waiting.values()), default=0) - time.time()
            with anyio.move_on_after(min(max(soonest, _BUSY_SECONDS), _LOOK_SECONDS)):
                await self._events.next()
        self._is_watching = False

    def _see_to(self, id: str) -> None:
        (at, by), agent = self._waiting[id], self._roster.named(id)
        is_wanted = self._devices.is_still_owner(by)
        if not (is_wanted and agent and _has_run_out(agent)) or agent.record.paused or agent.record.terminal:
            self.call_off(id)
        elif at <= time.time() and can_be_posted_to(agent) and not agent.record.working:
            with self._database.transaction():
                if not agent.outbox:  # Otherwise it has a message to go on with.
                    self._delivery.post(agent, GO_ON)
                self.call_off(id)


def _has_run_out(agent: Agent) -> bool:
    """Not by its state, which waking it puts right."""
    return agent.record.last_turn is not None and agent.record.last_turn.outcome == "out_of_quota"
