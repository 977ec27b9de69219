"""Which sessions are top-level and get an identity, and which are only sub-agents of another."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from relay_node.access.gate import Caller
from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import Catalog, Found, reading
from relay_node.conversations.claims import Claims
from relay_node.harnesses.display import one_line
from relay_node.harnesses.history import Transcript
from relay_node.process import processes
from relay_node.profiles.identities import Conversation, Identities, project_around
from relay_node.storage.home import Home, session_around, write_private
from relay_protocol import identities
from relay_protocol import messages as m

SHOWN_SECONDS = 30 * 60
MAX_SHOWN = 20


@dataclass(frozen=True)
class _Open:
    """A conversation that a process has open. `lineage` is that process and those above it.

    `started_in` is the conversation whose command started it, which shows even if the process has been detached.
    """

    found: Found
    lineage: list[int]
    started_in: str | None
    project: Path

    @property
    def id(self) -> str:
        return self.found.transcript.session_id

    @property
    def pid(self) -> int | None:
        return next(iter(self.lineage), None)


class Sessions:
    def __init__(self, roster: Roster, catalog: Catalog, claims: Claims, identities: Identities, home: Home) -> None:
        self._roster = roster
        self._catalog = catalog
        self._claims = claims
        self._register = identities
        self._home = home
        self._open: list[_Open] = []
        self._identities: dict[str, str] = {}
        """By conversation id, for those in `_open`."""
        self._transcripts: dict[str, Transcript] = {}

    async def look(self) -> None:
        """Give each conversation that is open outside the roster an identity, or else a name under its parent's."""
        self._open = await reading(self._find_open)
        known: dict[str, str] = {}
        nodes = [*filter(None, [self._home.running_node(), *self._home.other_running_nodes()])]
        for each in sorted(self._open, key=lambda each: (bool(each.started_in), len(each.lineage))):
            transcript, above = each.found.transcript, each.lineage[1:]
            parents = (known[o.id] for o in self._open if o.id in known and o.lineage and o.lineage[0] in above)
            if parent := self._agent_above(each.lineage) or next(parents, None) or known.get(each.started_in or ""):
                known[each.id] = identities.for_task(identities.top_level(parent), f"{transcript.cli} {each.id[-4:]}")
            elif not any(n.pid in each.lineage and processes.still_runs(n.pid, n.started_at) for n in nodes):
                known[each.id] = self._identities.get(each.id) or self._allocate(each)
        self._identities = known

    async def identity_of(self, caller: Caller, pid: int | None, session_id: str | None) -> str | None:
        """The top-level identity of the session that a caller runs in."""
        if caller.role == "agent":
            agent = self._roster.named(caller.id) if caller.id != "unknown" else None
            return agent.record.identity if agent else None
        if pid is None:
            return None
        await self.look()
        lineage = _lineage_of(pid)
        above = [each for each in self._open if each.id in self._identities and set(each.lineage[:1]) & set(lineage)]
        # One process can hold several, and where a process is not known the caller's word is all there is.
        named = [each for each in above or self._open if each.id == session_id and each.id in self._identities]
        found = next((self._identities[each.id] for each in named or above), None)
        return self._agent_above(lineage) or (found and identities.top_level(found))

    async def with_identities(self, conversations: list[m.Conversation]) -> list[m.Conversation]:
        if all(conversation.state in ("closed", "unknown") for conversation in conversations):
            return conversations
        await self.look()
        known = self._identities
        top = [each for each in self._open if "/" not in known.get(each.id, "/")]
        subagents = await reading(
            lambda: {e.id: self._subagents_of(known[e.id], e.found.transcript, True) for e in top}
        )
        return [
            msgspec.structs.replace(each, identity=known[each.id], subagents=subagents.get(each.id, ()))
            if each.id in known
            else each
            for each in conversations
        ]

    async def show_subagents(self, agents: Iterable[Agent]) -> None:
        def find() -> dict[Agent, tuple[m.Subagent, ...]]:
            return {a: self._subagents_of(a.record.identity or "", self._transcript_of(a), a.awake) for a in wanted}

        wanted = [agent for agent in agents if agent.awake or self._roster.subagents_of(agent) or agent.record.terminal]
        for agent, subagents in (await reading(find) if wanted else {}).items():
            self._roster.show(agent, subagents=subagents)
        pinned = {agent.record.session_id for agent in self._roster.all()}
        self._transcripts = {id: transcript for id, transcript in self._transcripts.items() if id in pinned}

    def _find_open(self) -> list[_Open]:
        holders = self._catalog.holders()
        taken = self._claims.taken() if holders else set()
        foreign = [t for t in holders if t.session_id not in taken and not self._roster.with_branch(t.session_id)]
        kept = {t: each for each in self._open if (t := each.found.transcript) in foreign and each.pid == holders[t]}
        return [*kept.values()] + [
            _Open(found, _lineage_of(pid), _started_in(pid), project_around(Path(cwd), self._home.user_home))
            for found in self._catalog.summarized(t for t in foreign if t not in kept)
            if found.worth_listing and (cwd := found.summary.cwd)
            for pid in [holders[found.transcript]]
        ]

    def _allocate(self, each: _Open) -> str:
        transcript, register = each.found.transcript, self._register
        identity = register.allocate(each.id, transcript.cli, each.project)
        register.add_conversation(identity, Conversation(transcript.cli, str(transcript.home), each.id))
        write_private(self._home.terminal_identity_file(each.id), identity.encode())
        return identity

    def _agent_above(self, lineage: list[int]) -> str | None:
        for agent in self._roster.all():
            if (agent.record.terminal.pid if agent.record.terminal else agent.session and agent.session.pid) in lineage:
                return agent.record.identity
        return None

    def _transcript_of(self, agent: Agent) -> Transcript | None:
        id = agent.record.session_id or ""
        if id not in self._transcripts and (transcript := agent.transcript()):
            self._transcripts[id] = transcript
        return self._transcripts.get(id)

    def _subagents_of(self, parent: str, transcript: Transcript | None, awake: bool) -> tuple[m.Subagent, ...]:
        """The harness's own sub-agents, and the conversations that its commands have opened. It blocks."""
        since = time.time() - SHOWN_SECONDS
        runs = self._catalog.reader(transcript.cli).subagents(transcript, since) if transcript else []
        subagents = [
            m.Subagent(identities.for_task(parent, e.task or e.id), one_line(e.task), awake and not e.finished)
            for e in runs
        ]
        subagents += [
            m.Subagent(name, one_line(each.found.summary.first_prompt, 80), True)
            for each in self._open
            if (name := self._identities.get(each.id, "")).startswith(f"{parent}/")
        ]
        return tuple(subagents[-MAX_SHOWN:])


def _lineage_of(pid: int | None) -> list[int]:
    with suppress(psutil.Error):
        return [pid, *processes.ancestors(pid)] if pid else []
    return []


def _started_in(pid: int | None) -> str | None:
    with suppress(psutil.Error):
        return session_around(psutil.Process(pid).environ()) if pid else None
    return None
