"""All of a node's agents, and how each is shown."""

import itertools
import sqlite3
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack

import anyio
from msgspec.structs import replace

from relay_node.agents.agent import Agent, Peers
from relay_node.agents.brief import own_name
from relay_node.agents.lifecycle import News
from relay_node.agents.records import CUT_OFF, AgentRecord, AgentRecords
from relay_node.agents.running import Starter
from relay_node.conversations.catalog import reading
from relay_node.errors import unavailable
from relay_node.net.events import Events
from relay_node.profiles.identities import Conversation, Identities, project_around
from relay_node.storage.settings import Settings
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol import messages as m

MAX_STEM_LENGTH = names.MAX_NAME_LENGTH - 6
_SETTLE_SECONDS = 5


class Extras(TypedDict, total=False):
    """The fields of `m.Agent` that other parts fill in. They are in no record."""

    subagents: tuple[m.Subagent, ...]
    terminal: m.Terminal | None
    mail_waiting: int
    goes_on_at: float | None
    fork_requests: tuple[m.OpenForkRequest, ...]


_NO_EXTRAS = Extras(subagents=(), terminal=None, mail_waiting=0, goes_on_at=None, fork_requests=())


@dataclass
class Roster:
    _new_agent: Callable[[AgentRecord, Peers], Agent]
    _settings: Settings
    _records: AgentRecords
    _starter: Starter
    _worktrees: Worktrees
    _identities: Identities
    _events: Events

    def __post_init__(self) -> None:
        self._draining, self._takes_spawns = False, True
        self._registered: dict[str, str] = {}
        self._extras: dict[str, Extras] = {}
        self._announced: dict[str, m.AgentChanged] = {}
        self._agents = {record.id: self._new_agent(record, self) for record in self._records.load()}

    async def recover(self, delete_home: Callable[[AgentRecord], None]) -> None:
        """Put right what a crash left. The sessions that were not taken over have ended."""
        for agent in self.all():
            if agent.start.has_rejoined:
                continue
            agent.hear(News.NODE_RESTARTED, CUT_OFF)
            if agent.record.half_made:
                await agent.start.abandon()
            if not agent.record.ready:
                await anyio.to_thread.run_sync(delete_home, agent.record)
                self.remove(agent)
            elif agent.record.identity is None:
                agent.amend(identity=await self.identity_for(agent.record))

    async def drain(self) -> None:
        """Take no more work, and wait until no agent has any that it can finish by itself."""
        self._draining = True
        async with aclosing(self._events.follow(self._events.cursor)) as changes:
            while self.busy():
                await anext(changes)

    async def settle(self) -> None:
        """Before the node makes way for another: spawns would be undone, so they finish. Turns need not."""
        self._takes_spawns = False
        while not all(agent.record.ready for agent in self.all()):
            await self._events.next()
        self._draining = True
        with anyio.move_on_after(_SETTLE_SECONDS):
            for agent in self.all():
                async with agent.undisturbed():
                    pass

    def busy(self) -> list[Agent]:
        return [agent for agent in self._agents.values() if agent.state in ("starting", "working")]

    def all(self) -> list[Agent]:
        """A copy, which a thread may go through."""
        return list(self._agents.values())

    def named(self, reference: str) -> Agent | None:
        """Find an agent by its name or its id."""
        wanted = names.folded(reference)
        by_name = (agent for agent in self._agents.values() if names.folded(agent.record.name) == wanted)
        return next(by_name, None) or self._agents.get(wanted)

    def get(self, reference: str) -> Agent:
        if agent := self.named(reference):
            return agent
        raise RelayError(
            ErrorCode.NOT_FOUND,
            f"No agent is called {names.bare(reference)}. `relay-node ls` lists them. "
            "Any other conversation has to be forked or adopted first.",
        )

    def pinned_to(self, session_id: str) -> Agent | None:
        wanted = session_id.casefold()
        return next(
            (agent for agent in self.all() if (own := agent.record.session_id) and own.casefold() == wanted), None
        )

    def with_branch(self, session_id: str) -> Agent | None:
        """Find the agent that is on a conversation, or has left it and can return."""
        return self.pinned_to(session_id) or next((a for a in self.all() if a.record.has_pin(session_id)), None)

    def conversations(self) -> set[str]:
        """Those that agents have or have left, and those that are being made."""
        pinned = {pin.session_id for agent in self.all() if agent.record.ready for pin in agent.record.pins}
        return pinned | self._starter.conversations()

    async def conversations_in_use(self) -> set[str]:
        await self._starter.until_all_have_conversations()
        return self.conversations()

    def free_name(self, stem: str) -> str:
        stem = stem[:MAX_STEM_LENGTH]
        candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        taken = {names.folded(agent.record.name) for agent in self._agents.values()}
        return next(name for name in candidates if names.folded(name) not in taken)

    def spelling_of_group(self, typed: str) -> str | None:
        """A group exists while an agent is in it, and keeps the spelling that it has."""
        groups = (name for agent in self.all() if (name := agent.record.group_name))
        return next((name for name in groups if names.folded(name) == names.folded(typed)), names.bare(typed) or None)

    async def identity_for(self, record: AgentRecord) -> str:
        inside, folder = self._worktrees.containing(record.cwd), Path(record.cwd)
        user_home = self._worktrees.home.user_home
        project = Path(inside.ancestors[0]) if inside else await reading(lambda: project_around(folder, user_home))
        return self._identities.allocate(record.id, record.cli, project)

    def check_open(self, *, to_spawns: bool = False) -> None:
        if self._draining or (to_spawns and not self._takes_spawns):
            raise unavailable("stopping", "The node is stopping. Try again once it is back.")

    def check_room(self, code: ErrorCode = ErrorCode.LIMIT_EXCEEDED) -> None:
        limit = self._settings.max_agents
        if sum(agent.awake for agent in self._agents.values()) >= limit:
            raise RelayError(
                code, f"This node runs its limit of {limit} agents. Pause or remove one, or raise `max_agents`."
            )

    def check_can_add(self, name: str, *, paused: bool = False) -> None:
        self.check_open(to_spawns=True)
        self._check_free(name, ErrorCode.SPAWN_AGENT_NAME_IN_USE)
        if not paused:
            self.check_room(ErrorCode.SPAWN_CAPACITY_EXCEEDED)

    def add(self, record: AgentRecord) -> Agent:
        """Nothing here awaits, so after `check_can_add` two spawns cannot both get the last name or place."""
        self._records.catch_up()
        self._records.save(record)
        agent = self._new_agent(record, self)

        def show() -> None:
            self._agents[record.id] = agent
            self.announce(agent)

        self._records.database.once_stored(show)
        return agent

    def remove(self, agent: Agent) -> None:
        """It has no session."""
        id = agent.record.id

        def forget() -> None:
            agent.hear(News.REMOVED)
            for known in (self._agents, self._registered, self._extras, self._announced):
                known.pop(id, None)
            self._records.note(id, None)
            self._events.publish(m.AgentRemoved(id))

        self._records.note(id, None)
        self._records.database.once_stored(forget)

    def rename(self, agent: Agent, typed: str) -> None:
        record, name = agent.record, names.bare(typed)
        if name == record.name:
            agent.amend(title=None)
            return
        if self.named(name) is not agent:
            self._check_free(name, ErrorCode.INVALID_INPUT)
        with self._records.database.transaction():
            agent.amend(name=name, title=None)
            if own := self._worktrees.owned_by(record.id):
                self._worktrees.change(own, name=name)
        agent.note(f"{own_name(name)} The owner has changed it from @{record.name}.")
        for fork in self.all():
            if (origin := fork.record.forked_from) and origin.agent_id == record.id:
                fork.amend(forked_from=replace(origin, name=name, title=None))

    def show(self, agent: Agent, **extras: Unpack[Extras]) -> None:
        """It is announced only if that changes anything."""
        before = self._extras_of(agent)
        if not agent.removed and before | extras != before:
            self._extras[agent.record.id] = before | extras
            self.announce(agent)

    def subagents_of(self, agent: Agent) -> tuple[m.Subagent, ...]:
        return self._extras_of(agent)["subagents"]

    def announce(self, agent: Agent) -> None:
        record = agent.record
        # Its conversations show when an identity was at work, also after the agent has been removed.
        if record.identity and record.session_id and record.session_id != self._registered.get(record.id):
            with suppress(sqlite3.Error):  # On a full disk. The next change tries again.
                conversation = Conversation(record.cli, record.harness_home, record.session_id)
                self._identities.add_conversation(record.identity, conversation)
                self._registered[record.id] = record.session_id
        if (now := m.AgentChanged(self.describe(agent))) != self._announced.get(record.id):
            self._announced[record.id] = now  # Most changes do not show, and the log then holds one copy.
        self._events.publish(self._announced[record.id])

    def describe(self, agent: Agent) -> m.Agent:
        record, chosen, specialist = agent.record, agent.chosen, agent.record.specialist
        extras = self._extras_of(agent) | (Extras() if record.terminal else Extras(terminal=None))
        return m.Agent(
            id=record.id,
            name=record.name,
            node=self._settings.name,
            cli=record.cli,
            session_id=record.session_id,
            cwd=record.cwd,
            state=agent.state,
            forked_from=record.forked_from,
            model=chosen.model,
            effort=chosen.effort,
            permissions=agent.level,
            pending_permissions=chosen.permissions if chosen.permissions != agent.level else None,
            problem=record.trouble.problem if record.trouble else None,
            last_words=record.last_words,
            created_at=record.created_at,
            updated_at=record.updated_at,
            unsent=len(agent.outbox.that_are("unsent")),
            worktree=own.describe() if (own := self._worktrees.owned_by(record.id)) else None,
            identity=record.identity,
            identity_state=specialist.state if specialist else "confirmed",
            home=str(agent.home.path),
            group=record.group_name,
            agent_class=chosen.agent_class,
            arguments=chosen.arguments,
            directories=chosen.directories,
            persistent=chosen.persistent,
            specialty=specialist.describe() if specialist else None,
            background=agent.session.report.background if agent.session else (),
            abilities=agent.harness.abilities,
            title=None if record.called == record.name else record.called,
            **extras,
        )

    def _extras_of(self, agent: Agent) -> Extras:
        return self._extras.get(agent.record.id, _NO_EXTRAS)

    def _check_free(self, name: str, code: ErrorCode) -> None:
        if self.named(name):
            raise RelayError(
                code, f"An agent is already called {name}. Choose another, such as {self.free_name(name)}."
            )
