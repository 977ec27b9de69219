"""A node that starts goes on with the sessions that the last one left."""

from collections.abc import Iterable
from contextlib import suppress

import anyio
import structlog
from anyio.abc import TaskGroup, TaskStatus

from relay_node.agents.agent import Agent
from relay_node.agents.delivery import Delivery
from relay_node.agents.lifecycle import News, Request
from relay_node.agents.notes import LeftSession
from relay_node.agents.roster import Roster
from relay_node.harnesses.program import HarnessError
from relay_node.net.events import Events
from relay_node.process.keepers import release_all
from relay_node.storage.logs import logged

log = structlog.get_logger()
CATCH_UP_SECONDS = 2
"""How long clients are kept waiting, so that they are not shown an agent as it was when the last node ended."""


async def take_over(
    found: Iterable[LeftSession], roster: Roster, delivery: Delivery, events: Events, tasks: TaskGroup
) -> None:
    """What no agent on the roster can go on with has ended when this returns."""
    unwanted, caught_up = [], []
    for each in found:
        agent = roster.named(each.label.agent_id)
        if agent and (done := await tasks.start(_go_on, agent, each, delivery, events)):
            caught_up.append(done)
        else:
            unwanted.append(each.child)
    await release_all(unwanted)
    with anyio.move_on_after(CATCH_UP_SECONDS):
        for done in caught_up:
            await done.wait()
    if caught_up or unwanted:
        log.info("node.took_over", sessions=len(caught_up), ended=len(unwanted))


async def _go_on(
    agent: Agent, found: LeftSession, delivery: Delivery, events: Events, task_status: TaskStatus[anyio.Event | None]
) -> None:
    async with agent.undisturbed():
        if not (session := agent.start.rejoin(found)):
            task_status.started(None)
            return
        task_status.started(caught_up := anyio.Event())
        with logged("agent.not_taken_over"):
            await agent.hold_to_ceiling()
            with suppress(HarnessError):  # If it has ended, that is heard of.
                await session.catch_up()
            caught_up.set()
            agent.hear(News.CAUGHT_UP)
            await agent.retire_old_level()
            await delivery.hand_over_unsent(agent)
    if not agent.chosen.persistent:
        with logged("agent.conversation_not_left"):
            await _leave_after_its_turn(agent, events)


async def _leave_after_its_turn(agent: Agent, events: Events) -> None:
    def is_busy() -> bool:
        return agent.state in ("working", "needs_you") or bool(agent.session and agent.outbox)

    while True:
        while is_busy():
            await events.next()
        async with agent.undisturbed():
            if agent.removed or agent.chosen.persistent:
                return
            if not is_busy():
                await agent.ask(Request.REST)
                agent.hear(News.NODE_RESTARTED)
                return
