"""Whom a caller means: an agent, a shared terminal, or a conversation whose terminal has closed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import anyio

from relay_node.access.gate import Caller, check_is_person
from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.errors import unavailable
from relay_node.harnesses.history import History, Transcript
from relay_node.harnesses.interface import Harness
from relay_node.spawn.sources import FOR_READING, Source, Sources, not_here
from relay_node.spawn.spawning import Spawner
from relay_node.terminals.sharing import Terminals, ambiguous
from relay_node.terminals.terminal import SharedTerminal
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import SpawnParams

_REJOIN_SECONDS = 5
_POLL_SECONDS = 0.1


@dataclass
class Addressing:
    _harnesses: Mapping[str, Harness]
    _roster: Roster
    _terminals: Terminals
    _sources: Sources
    _spawner: Spawner
    _carrying_on: anyio.Lock = field(default_factory=anyio.Lock)
    _started_at: float = field(default_factory=anyio.current_time)

    async def terminal(self, caller: Caller, reference: str) -> SharedTerminal | None:
        """Just after the node has started, one that it knew is given time to come back."""
        if caller.role != "owner":
            return None
        if not self._roster.named(reference) and self._terminals.remembered.called(reference):
            await self._sources.check_no_other_agent_is(reference, FOR_READING)
        while not (terminal := await self._terminals.find(reference)) and self._may_rejoin(reference):  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)
        return terminal

    def agent(self, caller: Caller, reference: str) -> Agent:
        """An owner may go on calling an agent what its terminal was called."""
        conversation = self._left_by_terminal(reference) if caller.role == "owner" else None
        if not conversation:
            return self._roster.get(reference)
        if agent := self._roster.pinned_to(conversation):
            return agent
        raise RelayError(
            ErrorCode.NOT_FOUND,
            f"The terminal of {names.bare(reference)} has closed, or is not shared now. "
            "`relay-node send` carries a closed one's conversation on as an agent.",
        )

    async def to_message(self, caller: Caller, reference: str) -> Agent | SharedTerminal:
        """A conversation whose terminal has closed becomes an agent here."""
        terminal, conversation = await self.terminal(caller, reference), None
        if not terminal and not (conversation := self._left_by_terminal(reference)):
            return self._roster.get(reference)
        if agent := conversation and self._roster.pinned_to(conversation):
            terminal = await self._terminals.find(agent.record.id)
            if not terminal:
                return agent
        check_is_person(caller, "message a terminal")
        if terminal:
            return terminal
        assert conversation
        async with self._carrying_on:
            return self._roster.pinned_to(conversation) or await self._carry_on(caller, reference, conversation)

    def _may_rejoin(self, reference: str) -> bool:
        if anyio.current_time() > self._started_at + _REJOIN_SECONDS:
            return False
        if agent := self._roster.named(reference):
            return agent.record.terminal is not None
        return any(not self._roster.pinned_to(each.conversation) for each in self._terminals.left_by(reference))

    def _left_by_terminal(self, reference: str) -> str | None:
        found = [] if self._roster.named(reference) else self._terminals.left_by(reference)
        if len(found) > 1:
            raise ambiguous(reference, found, are_open=False)
        return found[0].conversation if found else None

    async def _carry_on(self, caller: Caller, reference: str, conversation: str) -> Agent | SharedTerminal:
        source = await self._to_carry_on(reference, conversation)
        harness, transcript = self._harnesses[source.cli], source.transcript
        if transcript and harness.sharing:
            await harness.sharing.release(transcript)
            # Its terminal may be on its way out, or on its way back to a node that has just started.
            with anyio.move_on_after(_REJOIN_SECONDS) as waiting:
                while await reading(lambda: self._is_held(harness.history, transcript)):
                    if terminal := await self._terminals.find(conversation):
                        return terminal
                    await anyio.sleep(_POLL_SECONDS)
            if waiting.cancelled_caught:
                advice = "Close that, or fork it. `relay-node terminals status` says what is shared."
                raise unavailable("held", f"{source.name} is open in a terminal that is not shared now. {advice}")
        return self._roster.get((await self._spawner.spawn(caller, SpawnParams(adopt=conversation))).id)

    async def _to_carry_on(self, reference: str, conversation: str) -> Source:
        try:
            source = await self._sources.to_read(conversation)
        except RelayError as error:
            if error.code != ErrorCode.NOT_FOUND:
                raise
            raise RelayError(
                ErrorCode.NOT_FOUND,
                f"The terminal of {names.bare(reference)} has closed, and has left no conversation to carry on. "
                "`relay-node spawn` starts a new agent.",
            ) from None
        if source.elsewhere and source.elsewhere.node:
            raise not_here(FOR_READING, reference, source.elsewhere)
        return source

    def _is_held(self, history: History, transcript: Transcript) -> bool:
        """A Pi that is no longer shared leaves no sign of what it has open. It blocks."""
        return history.is_held(transcript, None) or (
            history.may_be_open_unseen(transcript) and self._terminals.remembered.was_left_open(transcript.session_id)
        )
