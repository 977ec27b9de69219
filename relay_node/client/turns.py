"""Waiting for an agent's turn, and hearing meanwhile what it asks."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing

import anyio

from relay_node.client.absence import FOR_A_TURN
from relay_node.client.node import Node
from relay_node.errors import first_in
from relay_protocol import messages as m
from relay_protocol import methods

OnApproval = Callable[[m.Approval], Awaitable[object]]
_START_POLL_SECONDS = 0.2


async def turn_of(node: Node, agent_id: str, message_id: str | None, on_approval: OnApproval | None) -> m.TurnResult:
    try:
        async with anyio.create_task_group() as tasks:
            if on_approval:
                tasks.start_soon(_pass_on_approvals, node, agent_id, on_approval)
            while not message_id and await _is_about_to_work(node, agent_id):  # noqa: ASYNC110
                await anyio.sleep(_START_POLL_SECONDS)
            result = await node.call(methods.AGENT_WAIT, m.WaitParams(agent_id, message_id))
            tasks.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise first_in(errors) from None
    return result


async def _is_about_to_work(node: Node, agent_id: str) -> bool:
    agent = await node._ask(methods.AGENT_GET, m.AgentParams(agent_id), FOR_A_TURN)
    return agent.state == "starting" or (agent.unsent > 0 and agent.state in ("asleep", "idle"))


async def _pass_on_approvals(node: Node, agent_id: str, on_approval: OnApproval) -> None:
    """Each one once."""
    told: set[str] = set()

    async def tell_of_the_next() -> bool:
        # Listed afresh each time, since the caller may have taken so long that others no longer wait.
        waiting = await node._ask(methods.APPROVAL_LIST, None, FOR_A_TURN)
        if approval := next((each for each in waiting if each.agent_id == agent_id and each.id not in told), None):
            told.add(approval.id)
            await on_approval(approval)
        return approval is not None

    # No node has a cursor this old, so the first event is `events.lost`, and nothing after that is missed.
    async with aclosing(node.events(after=0)) as events:
        async for numbered in events:
            while isinstance(numbered.event, m.ApprovalOpened | m.EventsLost) and await tell_of_the_next():
                pass
