"""Taking an agent off the roster. An isolated fork's work is kept for a while, in case that was a mistake."""

import time
from dataclasses import dataclass

import anyio
import msgspec

from relay_node.agents.agent import Agent
from relay_node.agents.lifecycle import Request
from relay_node.agents.roster import Roster
from relay_node.changes.comparing import Comparer
from relay_node.changes.locating import Locator
from relay_node.changes.showing import FILES_LISTED
from relay_node.changes.unmerged import Stake, stake_in
from relay_node.errors import unavailable
from relay_node.git.copies import delete_folder
from relay_node.git.repository import shown
from relay_node.process import failpoints
from relay_node.storage.database import Database
from relay_node.turns.recording import Turns
from relay_node.worktrees.checkpoints import Checkpoints
from relay_node.worktrees.records import Leaver, Removal, WorktreeRecord
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError


@dataclass
class Remover:
    _roster: Roster
    _worktrees: Worktrees
    _checkpoints: Checkpoints
    _turns: Turns
    _locator: Locator
    _comparer: Comparer
    _database: Database
    _recover_days: float

    async def remove(self, agent: Agent, *, discard: bool, mark: str | None = None) -> None:
        agent.start.stop()
        if not agent.record.ready:
            async with agent.undisturbed():  # Its spawn may still give it a worktree.
                pass
        if own := self._worktrees.of(agent.record.id, agent.record.cwd):
            await self._locator.follow(own)
        async with self._worktrees.locked(own), agent.undisturbed():
            if not agent.record.ready or agent.removed:
                return  # Its spawn has just failed, or another removal came first.
            if not own or own.agent_id != agent.record.id:
                await self._remove_alone(agent, own, None)
            elif heir := self._heir_to(own):
                await self._remove_alone(agent, own, heir)
            else:
                await self._remove_with_worktree(agent, own, discard, mark)
        await self._turns.forget(agent.record.id)
        await anyio.to_thread.run_sync(self._checkpoints.prune, [agent.record.id])

    def settle_ownerless(self, own: WorktreeRecord) -> None:
        """Its agent has gone in some other way, as by a restore. With no heir, it counts as removed and unmerged."""
        if heir := self._heir_to(own):
            self._worktrees.change(own, agent_id=heir.record.id, name=heir.record.name)
            heir.announce()
        else:
            self._worktrees.change(own, removal=Removal(time.time(), None, unmerged=True))

    async def put_away(self, own: WorktreeRecord) -> None:
        """If it has been removed, and that is still to do. It needs the worktree's lock."""
        if not own.removal or own.removal.put_away:
            return
        if not await anyio.to_thread.run_sync(own.is_the_persons):
            await anyio.to_thread.run_sync(self._worktrees.shelf_of(own).put_away)
        await anyio.to_thread.run_sync(delete_folder, self._worktrees.snapshots(own.place).cache)
        own.removal.put_away = True
        self._worktrees.save(own)

    async def _remove_alone(self, agent: Agent, own: WorktreeRecord | None, heir: Agent | None) -> None:
        """A worktree that another agent works in too is not removed, but becomes that one's."""
        await agent.ask(Request.REST)
        with self._database.transaction():
            if own:
                owner = {"agent_id": heir.record.id, "name": heir.record.name} if heir else {}
                leaver = Leaver(time.time(), msgspec.to_builtins(agent.record))
                self._worktrees.change(own, leavers=[*own.leavers, leaver], **owner)
            self._roster.remove(agent)
        if heir:
            heir.announce()

    async def _remove_with_worktree(self, agent: Agent, own: WorktreeRecord, discard: bool, mark: str | None) -> None:
        if agent.record.terminal:
            raise unavailable("held", f"{own.name} is attached to a terminal in its worktree. Leave it there first.")
        starting = [other.record.name for other in self._others_in(own) if not other.record.ready]
        if starting := starting + [fork.name for fork in self._forks_of(own) if not fork.ready]:
            raise unavailable("working", f"{starting[0]} is starting in {own.name}'s worktree. Try again once it has.")
        if guest := next(iter(self._others_in(own)), None):
            name = guest.record.name
            raise unavailable("in_use", f"{name} has left its own worktree for {own.name}'s. Remove {name} first.")
        await self._confirmed_stake(own, discard, mark)  # Before anything is stopped for nothing.
        await agent.ask(Request.REST)
        await self._comparer.stop_checks(own)
        stake = await self._confirmed_stake(own, discard, mark)
        removal = Removal(time.time(), msgspec.to_builtins(agent.record), unmerged=stake.why is not None)
        leavers = [msgspec.structs.replace(leaver, listed=True) for leaver in own.leavers]
        with self._database.transaction():
            self._worktrees.change(own, removal=removal, leavers=leavers)
            self._roster.remove(agent)
        failpoints.reach("removed")
        await self.put_away(own)

    async def _confirmed_stake(self, own: WorktreeRecord, discard: bool, mark: str | None) -> Stake:
        stake = await anyio.to_thread.run_sync(stake_in, self._worktrees, self._locator, own)
        forks = ", ".join(fork.name for fork in self._forks_of(own))
        why = " ".join(filter(None, [stake.why, forks and f"{forks} can be merged only into {own.name}."]))
        if not why or (discard and mark in (None, stake.mark)):
            return stake
        days = self._recover_days
        advice = f"Merge that first, or remove {own.name} with --discard; it can then be recovered for {days:g} days."
        raise RelayError(
            ErrorCode.NEEDS_CONFIRMATION,
            f"Its work has changed since you looked, so nothing was removed. {why}" if discard else f"{why} {advice}",
            reason="changed" if discard else "unmerged",
            recover_days=days,
            at_stake=why,
            files=list(map(shown, stake.files[:FILES_LISTED])),
            mark=stake.mark,
        )

    def _heir_to(self, own: WorktreeRecord) -> Agent | None:
        """Nobody owns two, since removing an agent asks about the work in only one."""
        ready = (other for other in self._others_in(own) if other.record.ready)
        return next((other for other in ready if not self._worktrees.owned_by(other.record.id)), None)

    def _others_in(self, own: WorktreeRecord) -> list[Agent]:
        return [each for each in self._roster.all() if each.record.id != own.agent_id and own.holds(each.record.cwd)]

    def _forks_of(self, own: WorktreeRecord) -> list[WorktreeRecord]:
        forks = (other for other in self._worktrees.all() if other.source == own.place)
        return [fork for fork in forks if not fork.removal and not fork.prepared]
