"""From what a person typed to the conversation that they meant."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import anyio

from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import Catalog, Found, reading
from relay_node.harnesses.interface import Transcript
from relay_protocol import ErrorCode, RelayError, names

LOOKUP_SECONDS = 10
_CANDIDATES_SHOWN = 20


@dataclass(frozen=True)
class Source:
    """An agent, or any conversation on disk. Only an agent can be without a transcript."""

    name: str
    cli: str
    cwd: str
    transcript: Transcript | None
    agent: Agent | None
    titled: bool = True


@dataclass(frozen=True)
class Codes:
    """The error codes of the method that is looking."""

    not_found: ErrorCode
    ambiguous: ErrorCode
    unavailable: ErrorCode


FOR_SPAWN = Codes(ErrorCode.SPAWN_FORK_NOT_FOUND, ErrorCode.SPAWN_INVALID_INPUT, ErrorCode.SPAWN_FORK_UNAVAILABLE)
FOR_READING = Codes(ErrorCode.NOT_FOUND, ErrorCode.INVALID_INPUT, ErrorCode.UNAVAILABLE)


@contextmanager
def lookup_limit(codes: Codes) -> Iterator[None]:
    """Cancel the work inside when it has taken too long."""
    with anyio.move_on_after(LOOKUP_SECONDS) as scope:
        yield
    if scope.cancelled_caught:
        raise RelayError(
            codes.unavailable,
            f"Looking up the conversation was stopped after {LOOKUP_SECONDS} seconds. Try again, or use its full id.",
            reason="timeout",
        )


class Sources:
    def __init__(self, roster: Roster, catalog: Catalog) -> None:
        self._roster = roster
        self._catalog = catalog

    def on_roster(self, reference: str) -> Agent | None:
        return self._roster.named(reference) or self._roster.pinned_to(names.folded(reference))

    async def find(self, reference: str, codes: Codes, preferred_cli: str | None = None) -> Source:
        """Try a roster name, a conversation id, a title, then an id prefix. Modification times play no part."""
        if agent := self.on_roster(reference):
            return await _of_agent(agent)
        matches = await reading(lambda: self._catalog.matching(reference))
        matches = [found for found in matches if found.transcript.cli == preferred_cli] or matches
        if not matches:
            raise RelayError(
                codes.not_found,
                f"No agent or conversation here is called {names.bare(reference)}. `relay-node ls --all` lists them.",
            )
        if len(matches) > 1:
            raise RelayError(
                codes.ambiguous,
                f"{len(matches)} conversations match {names.bare(reference)}. Use the full id of one.",
                candidates=[_candidate(found) for found in matches[:_CANDIDATES_SHOWN]],
            )
        [found] = matches
        if agent := self._roster.pinned_to(found.transcript.session_id):
            return await _of_agent(agent)
        return Source(
            found.name, found.transcript.cli, found.summary.cwd, found.transcript, None, bool(found.summary.title)
        )


async def _of_agent(agent: Agent) -> Source:
    return Source(agent.record.name, agent.record.cli, agent.record.cwd, await reading(agent.transcript), agent)


def _candidate(found: Found) -> dict[str, str | None]:
    id = found.transcript.session_id
    return {
        "id": id,
        "session_id": id,
        "name": found.summary.title,
        "cli": found.transcript.cli,
        "cwd": found.summary.cwd,
    }
