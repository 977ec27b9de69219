"""Taking an agent off the roster, and keeping an isolated fork's work for a while in case that was a mistake."""

import time
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec

from relay_node.agents import isolating
from relay_node.agents.agent import Agent, unavailable
from relay_node.agents.roster import Roster
from relay_node.agents.surroundings import Surroundings
from relay_node.agents.worktrees import Removal, WorktreeRecord
from relay_node.logs import logged
from relay_node.profiles.homes import sweep_homes
from relay_node.store import transaction
from relay_node.workflows.comparing import Comparer
from relay_node.workspaces import copies
from relay_node.workspaces.checkpoints import prune_checkpoints
from relay_node.workspaces.git import WorkspaceError
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import RemovedFork

SWEEP_SECONDS = 3600
_DAY = 86400


class Remover:
    def __init__(self, roster: Roster, around: Surroundings, comparer: Comparer) -> None:
        self._roster = roster
        self._around = around
        self._worktrees = around.worktrees
        self._comparer = comparer
        self._moving = anyio.Lock()

    async def remove(self, agent: Agent, *, discard: bool) -> None:
        agent.stop_starting()
        async with agent.lock:
            own = self._worktrees.owned_by(agent.record.id)
            if not agent.record.ready:
                return None  # Its spawn has just failed, and takes it off the roster.
            heir = self._heir_of(agent, own) if own else None
            if own and not heir:
                return await self._remove_with_worktree(agent, own, discard=discard)
            await agent.stop()
            with transaction(self._around.records.database):
                self._around.records.delete(agent.record.id)
                if own and heir:
                    own.agent_id, own.name = heir.record.id, heir.record.name
                    self._worktrees.save(own)
            self._roster.drop(agent)
            if heir:
                heir.changed()
        return await anyio.to_thread.run_sync(self._around.checkpoints.prune, [agent.record.cwd], [agent.record.id])

    def removed(self) -> list[RemovedFork]:
        return [
            RemovedFork(own.id, own.name, own.source.root, gone.at, self._expiry(gone), gone.unmerged, bool(own.merges))
            for own in self._worktrees.all()
            if (gone := own.removal)
        ]

    def find_removed(self, reference: str) -> WorktreeRecord:
        """By its id, or the last that had a name."""
        wanted = names.folded(reference)
        found = [
            own
            for own in self._worktrees.all()
            if own.removal and wanted in (own.id, own.agent_id, names.folded(own.name))
        ]
        if not found:
            raise RelayError(
                ErrorCode.NOT_FOUND,
                f"No removed fork is called {names.bare(reference)}. `relay-node recover` lists them.",
            )
        return max(found, key=lambda own: own.removal.at if own.removal else 0)

    async def recover(self, reference: str) -> Agent:
        async with self._moving:
            own = self.find_removed(reference)
            assert own.removal
            trash = self._trash_of(own)
            if (record := own.removal.agent) is None:
                raise unavailable(
                    "no_history", f"The agent {own.name} is not known any more. Its files are in {trash}."
                )
            if own.removal.put_away:
                copy = self._worktrees.snapshots(own.place).repository
                await anyio.to_thread.run_sync(copies.bring_back, copy, own.branch, own.refs, trash)
            record.name = own.name = (
                self._roster.free_name(record.name) if self._roster.named(record.name) else record.name
            )
            with transaction(self._around.records.database):
                self._around.records.save(record)
                self._worktrees.save(msgspec.structs.replace(own, removal=None))
            own.removal = None
            agent = self._roster.put_back(record)
            if record.identity is None:  # It was removed before agents had any.
                await agent.register(Path(record.cwd))
            return agent

    async def tidy_up(self) -> None:
        """Finish what a crash cut short. A worktree whose agent has gone in some other way is treated as unmerged."""
        for own in self._worktrees.all():
            with logged("worktree.not_tidied"):
                if not own.ready:
                    await isolating.unmake(self._worktrees, own)
                    continue
                if not own.removal and not self._roster.named(own.agent_id):
                    own.removal = Removal(time.time(), None, unmerged=True)
                    self._worktrees.save(own)
                if own.removal and not own.removal.put_away:
                    await self._put_away(own)

    async def keep_sweeping(self) -> None:
        while True:
            with logged("worktrees.not_swept"):
                await self._sweep()
            await anyio.sleep(SWEEP_SECONDS)

    async def _sweep(self) -> None:
        async with self._moving:
            for own in self._worktrees.all():
                if own.removal and self._expiry(own.removal) < time.time():
                    await isolating.unmake(self._worktrees, own)
        await anyio.to_thread.run_sync(
            self._around.checkpoints.prune, {agent.record.cwd for agent in self._roster.all()}
        )
        await anyio.to_thread.run_sync(self._delete_unused_caches)
        kept_seconds = self._around.settings.recover_days * _DAY
        await anyio.to_thread.run_sync(sweep_homes, self._worktrees.home, self._homes_in_use(), kept_seconds)

    def _homes_in_use(self) -> set[str]:
        records = [agent.record for agent in self._roster.all()]
        records += [own.removal.agent for own in self._worktrees.all() if own.removal and own.removal.agent]
        shared = {Path(record.specialist.shared).parent.name for record in records if record.specialist}
        return shared | {record.id for record in records}

    def _delete_unused_caches(self) -> None:
        for folder in self._worktrees.home.snapshots_folder.glob("*"):
            if folder.stat().st_mtime < time.time() - self._around.settings.checkpoints.days * _DAY:
                copies.delete_folder(folder)

    async def _remove_with_worktree(self, agent: Agent, own: WorktreeRecord, *, discard: bool) -> None:
        async def has_work() -> bool:
            if (unmerged := await anyio.to_thread.run_sync(self._is_unmerged, own)) and not discard:
                raise self._refusal(f"{own.name} has work that is not merged. Merge it")
            return unmerged

        if agent.record.terminal:
            raise unavailable("held", f"{own.name} is attached to a terminal in its worktree. Leave it there first.")
        if starting := [other.record.name for other in self._working_in(own) if not other.record.ready]:
            raise unavailable("working", f"{starting[0]} is starting in {own.name}'s worktree. Try again once it has.")
        forks = [other.name for other in self._worktrees.all() if other.source == own.place and not other.removal]
        if forks and not discard:
            raise self._refusal(f"{', '.join(forks)} can be merged only into {own.name}. Merge or remove that first")
        await has_work()  # Before anything is stopped for nothing.
        await agent.stop()
        await self._comparer.stop_checks(own)
        removal = Removal(time.time(), agent.record, await has_work())
        async with self._moving:
            with transaction(self._around.records.database):
                self._around.records.delete(agent.record.id)
                self._worktrees.save(msgspec.structs.replace(own, removal=removal))
            own.removal = removal
            self._roster.drop(agent)
            await self._put_away(own)

    def _refusal(self, why: str) -> RelayError:
        return RelayError(
            ErrorCode.NEEDS_CONFIRMATION,
            f"{why}, or remove it with --discard; "
            f"it can then be recovered for {self._around.settings.recover_days:g} days.",
            reason="unmerged",
            recover_days=self._around.settings.recover_days,
        )

    def _is_unmerged(self, own: WorktreeRecord) -> bool:
        """In doubt, it is."""
        with suppress(WorkspaceError, OSError):
            history = copies.history_of(self._worktrees.snapshots(own.place).repository, own.branch)
            return (self._worktrees.files_of(own), history) != (own.base, own.history)
        return Path(own.place.root).exists()

    async def _put_away(self, own: WorktreeRecord) -> None:
        assert own.removal
        copy, trash = self._worktrees.snapshots(own.place), self._trash_of(own)

        def put_away() -> None:
            with suppress(WorkspaceError):
                checkpoints = self._around.settings.checkpoints
                prune_checkpoints(copy.repository, checkpoints.days, checkpoints.count, [own.agent_id])
            copies.put_away(copy.repository, own.branch, own.refs, trash)
            copies.delete_folder(copy.folder)

        await anyio.to_thread.run_sync(put_away)
        own.removal.put_away = True
        self._worktrees.save(own)

    def _heir_of(self, agent: Agent, own: WorktreeRecord) -> Agent | None:
        """A worktree that another agent works in too is not removed, but becomes that one's."""
        return next((other for other in self._working_in(own) if other is not agent and other.record.ready), None)

    def _working_in(self, own: WorktreeRecord) -> list[Agent]:
        return [agent for agent in self._roster.all() if self._worktrees.containing(agent.record.cwd) is own]

    def _trash_of(self, own: WorktreeRecord) -> Path:
        return self._worktrees.home.trash_folder / own.id

    def _expiry(self, removal: Removal) -> float:
        return removal.at + self._around.settings.recover_days * _DAY
