"""From what a person typed to the conversation that they meant."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import anyio

from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import MIN_PREFIX_LENGTH, Catalog, Found, reading
from relay_node.conversations.unfinished import Unfinished, unfinished_work
from relay_node.harnesses.history import History, Transcript
from relay_node.profiles.permissions import LEVELS
from relay_node.spawn.branches import branches_of
from relay_node.spawn.other_rosters import OtherAgent, other_agents
from relay_node.storage.home import Home
from relay_node.terminals.sharing import ID_PREFIX, Terminals
from relay_node.terminals.terminal import SharedTerminal
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import Level

LOOKUP_SECONDS = 10
CHECK_SECONDS = 120
_CANDIDATES_SHOWN = 20
_SHORT_ID = re.compile(r"[0-9a-fA-F]{3,7}")


@dataclass(frozen=True)
class Source:
    """An agent, or any conversation on disk. Only an agent or a shared terminal can be without a transcript."""

    name: str
    cli: str
    cwd: str
    transcript: Transcript | None
    agent: Agent | None
    title: str = ""
    """What people know it by, where `name` may be a made-up one or the start of an id."""
    last_words: str = ""
    left: bool = False
    """Whether this is a branch that the source no longer goes on in."""
    widest: Level = "full"
    """The level of the agents, here or in other installations, that it is or was a conversation of."""
    elsewhere: OtherAgent | None = None
    """The agent of another installation whose conversation it is."""
    terminal: SharedTerminal | None = None
    """The shared terminal that has it open, unless that is an attached agent's."""

    def unfinished(self, reader: History) -> Unfinished | None:
        """It blocks: call it through `reading`."""
        if self.transcript is None:
            return None
        if self.left:
            busy = False
        elif self.agent and self.agent.awake:
            busy = self.agent.record.working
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


@dataclass
class Sources:
    _roster: Roster
    _catalog: Catalog
    _terminals: Terminals
    _home: Home

    def on_roster(self, reference: str) -> Agent | None:
        return self._roster.named(reference) or self._roster.pinned_to(names.folded(reference))

    async def to_read(self, reference: str, branch: str | None = None) -> Source:
        """A whole lookup with its limit, for any method but `spawn`."""
        with lookup_limit(FOR_READING):
            return await self.branch_of(await self.find(reference, FOR_READING), branch, FOR_READING)

    async def branch_of(self, source: Source, branch: str | None, codes: Codes) -> Source:
        """Pick one of a source's own branches, by its id or by as much of it as tells it from the others."""
        if not branch:
            return source
        wanted, reader = names.folded(branch), self._catalog.reader(source.cli)
        own = await reading(lambda: branches_of(source.agent, source.transcript, reader))
        matches = [line for line in own if (id := line.id.casefold()).startswith(wanted) or id.endswith(f"/{wanted}")]
        if len(matches) != 1:
            raise RelayError(
                codes.ambiguous, f"{branch} is not one branch of {source.name}. `relay-node tree` lists them."
            )
        return source if matches[0].active else replace(source, transcript=matches[0].transcript, left=True)

    async def find(
        self, reference: str, codes: Codes, preferred_cli: str | None = None, *, adopting: bool = False
    ) -> Source:
        """Try a roster name, a conversation id, a title, then an id prefix. Modification times play no part.

        Another running installation's agent is not found by its name, nor are its conversations for a spawn: only
        that node knows its rights and instructions, and the client asks it next.
        """
        if agent := self.on_roster(reference):
            return await _of_agent(agent)
        if terminal := self._terminals.with_id(names.folded(reference)):
            if not await reading(terminal.transcript):
                return Source(
                    terminal.name, terminal.offer.cli, terminal.session.report.folder, None, None, terminal=terminal
                )
            source = await self.find(terminal.session.session_id, codes, terminal.offer.cli, adopting=adopting)
            return replace(source, terminal=terminal)
        if names.folded(reference).startswith(ID_PREFIX) and (left := self._terminals.left_by(reference)):
            reference = left[0].conversation if left[0].terminal == names.folded(reference) else reference
        others = await self.check_no_other_agent_is(reference, codes)
        matches = await reading(lambda: self._catalog.matching(reference))
        matches = [found for found in matches if found.transcript.cli == preferred_cli] or matches
        if codes is FOR_SPAWN:
            left_to = await reading(lambda: [self._left_to(found, others, adopting=adopting) for found in matches])
            if left_to and left_to[0] and all(left_to):
                raise not_here(codes, reference, left_to[0])
            matches = [found for found in matches if not _left_by_namesake(found, reference, others)]
        shown = None if matches else await self._terminals.find(reference)  # An untitled one has a name all the same.
        if shown and names.folded(shown.name) == names.folded(reference) != shown.session.session_id:
            return await self.find(shown.id, codes, preferred_cli, adopting=adopting)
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
        source = await reading(lambda: self._of_conversation(found, others))
        return replace(source, terminal=self._terminals.on(found.transcript.session_id))

    async def check_no_other_agent_is(self, reference: str, codes: Codes) -> list[OtherAgent]:
        """The name of another running installation's agent comes before any title. Return those that were looked at."""
        others = await reading(lambda: other_agents(self._home))
        if named := next((other for other in others if other.node and other.is_called(reference)), None):
            raise not_here(codes, reference, named)
        return others

    def _left_to(self, found: Found, others: list[OtherAgent], *, adopting: bool) -> OtherAgent | None:
        """The agent of another running installation that a conversation is left to. It blocks."""
        id = found.transcript.session_id
        if self._roster.pinned_to(id):
            return None
        running = [other for other in others if other.node and id in other.conversations]
        if present := next((other for other in running if other.session_id == id), None):
            # Pausing an agent is how its conversation is handed over, and one that is awake is refused as `held`.
            return None if adopting and (present.paused or self._catalog.is_claimed(id)) else present
        # If both nodes have left it, each would send the client to the other.
        return None if self._roster.with_branch(id) else next(iter(running), None)

    def _of_conversation(self, found: Found, others: list[OtherAgent]) -> Source:
        """It blocks."""
        transcript, summary = found.transcript, found.summary
        theirs = [other for other in others if transcript.session_id in other.conversations]
        levels = [other.level() for other in theirs]
        levels += [own.profile.permissions for own in self._roster.all() if own.record.has_pin(transcript.session_id)]
        source = Source(found.name, transcript.cli, summary.cwd, transcript, None, found.title, summary.last_words)
        return replace(source, widest=min(levels, key=LEVELS.index, default="full"), elsewhere=next(iter(theirs), None))


def _left_by_namesake(found: Found, reference: str, others: list[OtherAgent]) -> bool:
    """An agent's conversations all have its name for a title, but that name never means one that it has left."""
    id = found.transcript.session_id
    return any(other.is_called(reference) and id in other.conversations - {other.session_id} for other in others)


def not_here(codes: Codes, reference: str, owner: OtherAgent) -> RelayError:
    what = "is an agent of" if owner.is_called(reference) else f"is a conversation of {owner.name}, an agent of"
    return RelayError(
        codes.not_found,
        f"{names.bare(reference)} {what} {owner.node}, another installation on this computer. Ask that node.",
    )


async def _of_agent(agent: Agent) -> Source:
    record = agent.record
    return Source(record.name, record.cli, record.cwd, await reading(agent.transcript), agent, record.called)


def _candidate(found: Found) -> dict[str, str | None]:
    id = found.transcript.session_id
    return {
        "id": id,
        "session_id": id,
        "name": found.summary.title,
        "title": found.title,
        "cli": found.transcript.cli,
        "cwd": found.summary.cwd,
    }
