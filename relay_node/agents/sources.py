"""From what a person typed to the conversation that they meant."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import anyio

from relay_node.agents.agent import Agent
from relay_node.agents.branches import branches_of
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import MIN_PREFIX_LENGTH, Catalog, Found, reading
from relay_node.conversations.unfinished import Unfinished, unfinished_work
from relay_node.harnesses.interface import Transcript, Transcripts
from relay_protocol import ErrorCode, RelayError, names

LOOKUP_SECONDS = 10
CHECK_SECONDS = 120
_CANDIDATES_SHOWN = 20
_SHORT_ID = re.compile(r"[0-9a-fA-F]{3,7}")


@dataclass(frozen=True)
class Source:
    """An agent, or any conversation on disk. Only an agent can be without a transcript."""

    name: str
    cli: str
    cwd: str
    transcript: Transcript | None
    agent: Agent | None
    titled: bool = True
    left: bool = False
    """Whether this is a branch that the source no longer goes on in."""

    def unfinished(self, reader: Transcripts) -> Unfinished | None:
        """It blocks: call it through `reading`."""
        if self.transcript is None:
            return None
        if self.left:
            busy = False
        elif self.agent and self.agent.awake:
            busy = self.agent.activity.working
        else:
            busy = reader.live().get(self.transcript) in ("working", "needs_you")
        # The disk can lag behind a running turn.
        recent = list(self.agent.activity.recent.values()) if self.agent and busy else []
        return unfinished_work(itertools.chain(reversed(recent), reader.messages(self.transcript)), known_busy=busy)


@dataclass(frozen=True)
class Codes:
    """The error codes of the method that is looking."""

    not_found: ErrorCode
    ambiguous: ErrorCode
    unavailable: ErrorCode


FOR_SPAWN = Codes(ErrorCode.SPAWN_FORK_NOT_FOUND, ErrorCode.SPAWN_INVALID_INPUT, ErrorCode.SPAWN_FORK_UNAVAILABLE)
FOR_READING = Codes(ErrorCode.NOT_FOUND, ErrorCode.INVALID_INPUT, ErrorCode.UNAVAILABLE)


@contextmanager
def lookup_limit(codes: Codes, seconds: int = LOOKUP_SECONDS) -> Iterator[None]:
    """Cancel the work inside when it has taken too long."""
    with anyio.move_on_after(seconds) as scope:
        yield
    if scope.cancelled_caught:
        raise RelayError(
            codes.unavailable,
            f"Looking up the conversation was stopped after {seconds} seconds. Try again, or use its full id.",
            reason="timeout",
        )


class Sources:
    def __init__(self, roster: Roster, catalog: Catalog) -> None:
        self._roster = roster
        self._catalog = catalog

    def on_roster(self, reference: str) -> Agent | None:
        return self._roster.named(reference) or self._roster.pinned_to(names.folded(reference))

    async def branch_of(self, source: Source, branch: str | None, codes: Codes) -> Source:
        """Pick one of a source's own branches, by its id or by as much of it as tells it from the others."""
        if not branch:
            return source
        wanted, reader = names.folded(branch), self._catalog.reader(source.cli)
        own = await reading(lambda: branches_of(source.agent, source.transcript, reader))
        matches = [line for line in own if line.id.startswith(wanted) or line.id.endswith(f"/{wanted}")]
        if len(matches) != 1:
            raise RelayError(
                codes.ambiguous, f"{branch} is not one branch of {source.name}. `relay-node tree` lists them."
            )
        return source if matches[0].active else replace(source, transcript=matches[0].transcript, left=True)

    async def find(self, reference: str, codes: Codes, preferred_cli: str | None = None) -> Source:
        """Try a roster name, a conversation id, a title, then an id prefix. Modification times play no part."""
        if agent := self.on_roster(reference):
            return await _of_agent(agent)
        matches = await reading(lambda: self._catalog.matching(reference))
        matches = [found for found in matches if found.transcript.cli == preferred_cli] or matches
        if not matches:
            raise RelayError(
                codes.not_found,
                f"No agent or conversation here is called {names.bare(reference)}. `relay-node ls --all` lists them."
                + f" An id needs its first {MIN_PREFIX_LENGTH} characters." * bool(_SHORT_ID.fullmatch(reference)),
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
