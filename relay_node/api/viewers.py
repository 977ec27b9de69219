"""What a viewer gets of the methods and events that are open to it.

That is the feed, and the present conversations and approvals of the roster's present agents.
"""

import itertools
from dataclasses import dataclass

from msgspec.structs import replace

from relay_node.agents.agent import Agent
from relay_node.agents.approvals import Approvals
from relay_node.agents.delivery import Delivery
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.harnesses import display
from relay_node.net.events import Events
from relay_node.spawn.sources import FOR_READING, Source, Sources, lookup_limit
from relay_node.terminals.sharing import ID_PREFIX
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

_NO_TURN = m.TurnResult("completed", "")


def approval(whole: m.Approval) -> m.Approval:
    """Built from the fields that are named here, so that a new one is withheld until someone has decided on it.

    An edit's diff holds lines that the node read from the file, and mail comes from a file in its sender's outbox.
    """
    return m.Approval(
        kind=whole.kind,
        summary=f"Deliver mail from {whole.sender}" if whole.sender else whole.summary,
        detail="Only an owner can read mail that waits." if whole.sender else whole.detail,
        cwd=whole.cwd,
        reason=whole.reason,
        questions=whole.questions,
        files=whole.files,
        protected=whole.protected,
        once=whole.once,
        id=whole.id,
        agent=whole.agent,
        agent_id=whole.agent_id,
        asked_at=whole.asked_at,
        sender=whole.sender,
        renewed=whole.renewed,
    )


def agent_entry(whole: m.Agent) -> m.Agent:
    """Why a merge failed may quote git or a filter, and so a file. And a viewer learns of no terminal.

    A source's title may be the first words of what has been cleared or removed since, or was never on the roster.
    """
    if whole.forked_from:
        whole = replace(whole, forked_from=replace(whole.forked_from, title=None))
    if not whole.worktree:
        return whole
    problem = whole.worktree.merge_problem and "Only an owner can see why."
    return replace(whole, worktree=replace(whole.worktree, merge_problem=problem, merge_at_prompt=(), came_from=None))


@dataclass
class Viewers:
    _roster: Roster
    _approvals: Approvals
    _delivery: Delivery
    _sources: Sources
    _events: Events

    def event(self, numbered: m.NumberedEvent) -> m.Event | None:
        """Judged when it is sent: a replay or a slow line must not bring back what has gone since."""

        def is_present(agent_id: str) -> bool:
            return numbered.cursor > self._events.history_began(agent_id) and self._roster.named(agent_id) is not None

        match told := numbered.event:
            case m.FeedPosted() | m.EventsLost() | m.AgentRemoved():
                return told
            case m.HistoryReplaced() | m.ApprovalClosed() if not told.agent_id.startswith(ID_PREFIX):
                return told
            case m.ReplyGrew() | m.MessagePosted() | m.TurnEnded() if is_present(told.agent_id):
                return told
            case m.ApprovalOpened() if is_present(told.approval.agent_id) or told.approval in self._waiting():
                return m.ApprovalOpened(approval(told.approval))
            case m.AgentChanged() if is_present(told.agent.id):
                return m.AgentChanged(agent_entry(told.agent))
            case m.AgentChanged() if agent := self._roster.named(told.agent.id):
                # Its state is still news, but its last words may be cleared ones.
                return m.AgentChanged(agent_entry(agent.describe()))
        return None

    def approvals(self) -> list[m.Approval]:
        return list(map(approval, self._waiting()))

    def _waiting(self) -> list[m.Approval]:
        return [each for each in self._approvals.all() if not each.agent_id.startswith(ID_PREFIX)]

    async def source(self, reference: str, branch: str | None) -> Source:
        # Before any lookup, so that a viewer cannot even learn which other conversations exist.
        if not self._sources.on_roster(reference):
            raise RelayError(ErrorCode.REFUSED, "A viewer may read only the agents on the roster, and that is not one.")
        with lookup_limit(FOR_READING):
            present = await self._sources.find(reference, FOR_READING)
            try:
                left = (await self._sources.branch_of(present, branch, FOR_READING)).left
            except RelayError:
                left = True  # One answer for both, or it could find out the ids of those that were left.
        if left:
            raise RelayError(ErrorCode.REFUSED, "A viewer may read only an agent's present branch. Leave `branch` out.")
        return present

    async def turn(self, agent: Agent, message_id: str | None) -> m.TurnResult:
        """The node remembers how the last few turns ended, also those of a conversation that has been left."""
        if message_id:
            if not agent.outbox.holds(message_id) and not await reading(lambda: _has_message(agent, message_id)):
                raise RelayError(
                    ErrorCode.NOT_FOUND, f"{agent.record.name}'s present conversation has no message {message_id}."
                )
            return await self._delivery.turn_of(agent, message_id)
        await agent.activity.wait_for_turn()
        last = agent.record.last_turn or _NO_TURN
        return last if display.one_line(last.reply) in ("", agent.record.last_words) else _NO_TURN


def _has_message(agent: Agent, id: str) -> bool:
    messages = itertools.chain(list(agent.activity.recent.values()), agent.saved_messages())
    return any(id in (said.id, *said.joined) for said in messages)
