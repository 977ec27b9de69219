"""Turns that the person types at the desk in an agent's conversation. Only its transcript tells of them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.harnesses.display import one_line
from relay_node.harnesses.history import Transcript
from relay_protocol.messages import Message

LIVELY_SECONDS = 60


@dataclass
class _Watched:
    session_id: str
    transcript: Transcript | None
    modified: float = 0
    newest: Message | None = None
    """The last that clients were told to load."""


class Desk:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._began = time.time()
        self._watched: WeakKeyDictionary[Agent, _Watched] = WeakKeyDictionary()

    async def look(self, agents: Iterable[Agent]) -> list[Agent]:
        """One `stat` each, unless a file has changed. Return those in which more is likely to follow soon."""
        quiet = list(filter(_is_quiet, agents))
        grown = await reading(lambda: [self._growth_of(agent) for agent in quiet]) if quiet else []
        lively = []
        for agent, newest in zip(quiet, grown, strict=True):
            watched = self._watched.get(agent)
            if watched is None or not _is_quiet(agent) or watched.session_id != agent.record.session_id:
                self._watched.pop(agent, None)  # So that the next look reads it again.
                continue
            if newest and newest != watched.newest:
                watched.newest = newest
                self._tell(agent, one_line(newest.text) if newest.role == "assistant" else agent.record.last_words)
            if watched.newest and time.time() - watched.modified < LIVELY_SECONDS:
                lively.append(agent)
        return lively

    def _tell(self, agent: Agent, last_words: str) -> None:
        """A terminal that is shared in full posts its own messages, so clients have nothing to load."""
        if (terminal := self._roster.describe(agent).terminal) and "send" in terminal.abilities:
            agent.amend(last_words=last_words, updated_at=time.time())
        else:
            agent.history_replaced(last_words)

    def _growth_of(self, agent: Agent) -> Message | None:
        """The newest message, if the file has changed and its last turn is not the agent's own. It blocks."""
        watched, id = self._watched.get(agent), agent.record.session_id or ""
        with suppress(OSError):
            if watched is None or watched.session_id != id or (agent.session and not watched.transcript):
                watched = self._watched[agent] = _Watched(id, agent.transcript())
            if watched.transcript is None:
                return None
            try:
                before, watched.modified = watched.modified, watched.transcript.status().modified / 1e9
            except FileNotFoundError:  # It may have moved.
                watched.transcript = agent.transcript()
                return self._growth_of(agent) if watched.transcript else None
            own_until = max(agent.activity.quiet_since, self._began)
            if watched.modified != before and watched.modified > own_until:
                newest = None
                for message in agent.harness.history.messages(watched.transcript):
                    newest = newest or message
                    if message.role in ("user", "assistant"):
                        return newest if (message.at or 0) > own_until else None
        return None


def _is_quiet(agent: Agent) -> bool:
    record = agent.record
    return record.ready and record.has_history and not (record.working or agent.occupied or agent.removed)
