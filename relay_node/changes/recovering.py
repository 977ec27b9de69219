"""Bringing back a removed fork, or an agent that worked in its worktree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import anyio
import msgspec

from relay_node.agents.agent import Agent
from relay_node.agents.records import AgentRecord
from relay_node.agents.roster import Roster
from relay_node.changes.locating import Locator
from relay_node.errors import unavailable
from relay_node.storage.database import Database
from relay_node.worktrees.records import KeptAgent, Leaver, WorktreeRecord
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import RemovedFork

DAY = 86400
_ONLY_COMMITS = "Your folder had been deleted. It is back, but only with what was committed or staged."


class _Gone(NamedTuple):
    own: WorktreeRecord
    id: str
    name: str
    at: float
    agent: KeptAgent | None
    listed: bool


@dataclass
class Recoverer:
    _roster: Roster
    _worktrees: Worktrees
    _locator: Locator
    _database: Database
    _recover_days: float

    def removed(self) -> list[RemovedFork]:
        kept = self._recover_days * DAY
        return [
            RemovedFork(
                id,
                name,
                own.source.root,
                at,
                at + kept,
                unmerged=bool(own.removal and own.removal.unmerged),
                merged=id == own.id and bool(own.merges),
            )
            for own, id, name, at, _, listed in self._gone()
            if listed
        ]

    def worktree_of(self, reference: str) -> WorktreeRecord:
        """That of an agent on the roster, or else of one that was removed."""
        agent = self._roster.named(reference)
        return self._worktrees.required(agent.record.id, agent.record.name) if agent else self._find(reference).own

    async def recover(self, reference: str) -> Agent:
        await self._locator.follow(own := self._find(reference).own)
        async with self._worktrees.locked(own):
            gone = self._find(reference)
            if gone.own is not own:  # A second request for the same name, while the first was at it.
                raise _not_found(reference)
            if (kept := gone.agent) is None:
                where = own.place.root if own.moved else self._worktrees.shelf_of(own).files
                raise unavailable(
                    "no_history", f"The agent {own.name} is not known any more. Its files are in {where}."
                )
            has_files = not own.removal or await anyio.to_thread.run_sync(self._bring_back, own)
            agent = self._put_back(own, kept)
            if not has_files:
                agent.note(_ONLY_COMMITS)
            if agent.record.identity is None:  # It was removed before agents had any.
                agent.amend(identity=await self._roster.identity_for(agent.record))
            return agent

    def _bring_back(self, own: WorktreeRecord) -> bool:
        self._locator.check_repository(own)
        return own.is_the_persons() or self._worktrees.shelf_of(own).bring_back(own.start)

    def _put_back(self, own: WorktreeRecord, kept: KeptAgent) -> Agent:
        """The first to come back gets the worktree."""
        name = self._roster.free_name(kept["name"]) if self._roster.named(kept["name"]) else kept["name"]
        record = msgspec.convert(kept | {"name": name, "terminal": None}, AgentRecord)
        leavers, removal = [leaver for leaver in own.leavers if leaver.agent is not kept], own.removal
        if removal and removal.agent and removal.agent is not kept:
            leavers.append(Leaver(removal.at, removal.agent, listed=True))
        owner = {"agent_id": record.id, "name": name} if removal else {}
        with self._database.transaction():
            self._worktrees.change(own, leavers=leavers, removal=None, **owner)
            return self._roster.add(record)

    def _find(self, reference: str) -> _Gone:
        """By its id, or the last that had a name."""
        wanted = names.folded(reference)
        found = (
            gone
            for gone in self._gone()
            if wanted in (gone.id, gone.agent["id"] if gone.agent else gone.own.agent_id, names.folded(gone.name))
        )
        if latest := max(found, key=lambda gone: gone.at, default=None):
            return latest
        raise _not_found(reference)

    def _gone(self) -> Iterator[_Gone]:
        for own in self._worktrees.all():
            for leaver in own.leavers:
                yield _Gone(own, leaver.agent["id"], leaver.agent["name"], leaver.at, leaver.agent, leaver.listed)
            if own.removal:
                yield _Gone(own, own.id, own.name, own.removal.at, own.removal.agent, True)


def _not_found(reference: str) -> RelayError:
    return RelayError(
        ErrorCode.NOT_FOUND, f"No removed fork is called {names.bare(reference)}. `relay-node recover` lists them."
    )
