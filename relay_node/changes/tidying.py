"""What the node clears up by itself: after a crash, after an upgrade, and once things have been kept long enough."""

import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec

from relay_node.agents.records import AgentRecord
from relay_node.agents.roster import Roster
from relay_node.changes.locating import Locator
from relay_node.changes.recovering import DAY
from relay_node.changes.removing import Remover
from relay_node.git.copies import delete_folder
from relay_node.git.repository import GitError, Repository
from relay_node.profiles.homes import sweep_homes
from relay_node.spawn import isolating
from relay_node.storage.logs import logged
from relay_node.storage.settings import Settings
from relay_node.turns.records import TURNS_KEPT, TurnRecords
from relay_node.worktrees.checkpoints import Checkpoints
from relay_node.worktrees.commands import KeptCommand
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Worktrees

SWEEP_SECONDS = 3600


@dataclass
class Tidier:
    _settings: Settings
    _roster: Roster
    _worktrees: Worktrees
    _checkpoints: Checkpoints
    _turns: TurnRecords
    _locator: Locator
    _remover: Remover

    async def tidy_up(self, still_in_use: Container[str] = ()) -> None:
        """Finish what a crash cut short, and what a restore has left without its agent."""
        await self._move_in()
        for own in self._worktrees.all():
            with logged("worktree.not_tidied"):
                if not own.ready:
                    if own.id not in still_in_use:
                        await isolating.unmake(self._worktrees, own)
                    continue
                await self._locator.follow(own)
                own.leavers = [leaver for leaver in own.leavers if not self._roster.named(leaver.agent["id"])]
                if not own.removal and not self._roster.named(own.agent_id):
                    self._remover.settle_ownerless(own)
                await self._remover.put_away(own)

    async def undo_after(self, set_up: KeptCommand) -> None:
        """Its spawn died with the last node. Cut short, it could leave something outside the worktree half done."""
        own = next((own for own in self._worktrees.all() if own.id == set_up.command.worktree and not own.ready), None)
        if own is None:
            return await set_up.child.release()
        await set_up.outcome()
        with logged("worktree.not_tidied"):
            await isolating.unmake(self._worktrees, own)
        return None

    async def keep_sweeping(self) -> None:
        while True:
            with logged("worktrees.not_swept"):
                await self.sweep()
            await anyio.sleep(SWEEP_SECONDS)
            await self._move_in()

    async def sweep(self) -> None:
        kept_seconds = self._settings.recover_days * DAY
        for own in self._worktrees.all():
            with logged("worktree.not_swept"):
                await self._expire(own, time.time() - kept_seconds)
        limits = self._settings.checkpoints
        self._turns.expire(time.time() - limits.days * DAY, max(limits.count, TURNS_KEPT))
        await anyio.to_thread.run_sync(self._checkpoints.sweep)
        await anyio.to_thread.run_sync(self._delete_unused_caches)
        await anyio.to_thread.run_sync(sweep_homes, self._worktrees.home, self._homes_in_use(), kept_seconds)

    async def _expire(self, own: WorktreeRecord, before: float) -> None:
        async with self._worktrees.locked(own):
            if own.removal and own.removal.at < before:
                await self._remover.put_away(own)
                await isolating.unmake(self._worktrees, own)
            elif any(leaver.at < before for leaver in own.leavers):
                own.leavers = [leaver for leaver in own.leavers if leaver.at >= before]
                self._worktrees.save(own)

    async def _move_in(self) -> None:
        def repositories() -> list[Repository]:
            found = [Repository(own.place, self._worktrees.environ) for own in self._worktrees.all()]
            for folder in {agent.record.cwd for agent in self._roster.all()}:
                with suppress(GitError, OSError):
                    found.append(self._worktrees.repository_around(Path(folder)))
            return list({repository.common_dir: repository for repository in found}.values())

        for repository in await anyio.to_thread.run_sync(repositories):
            with logged("worktrees.not_moved_in"), suppress(GitError):  # It may be on a disk that is away.
                await self._locator.move_in(repository)

    def _homes_in_use(self) -> set[str]:
        records = [agent.record for agent in self._roster.all()]
        records += [
            msgspec.convert(kept, AgentRecord) for own in self._worktrees.all() for kept in own.removed_agents()
        ]
        shared = {Path(record.specialist.shared).parent.name for record in records if record.specialist}
        return shared | {record.id for record in records}

    def _delete_unused_caches(self) -> None:
        for folder in self._worktrees.home.snapshots_folder.glob("*"):
            if folder.stat().st_mtime < time.time() - self._settings.checkpoints.days * DAY:
                delete_folder(folder)
