"""A worktree that is made while the person still types. It outlasts changes of mind, and follows its source's files."""

from dataclasses import dataclass

import anyio

from relay_node.agents.records import AgentRecord
from relay_node.git import copies, git_folders, renewing
from relay_node.git.renewing import Likeness
from relay_node.git.repository import GitError
from relay_node.spawn import isolating
from relay_node.spawn.isolating import Original
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Worktrees

_SETTLE_SECONDS = 1


@dataclass(eq=False)
class PreparedCopy:
    """Its record is stored and not `ready`, so the next node deletes it after a crash."""

    _worktrees: Worktrees
    own: WorktreeRecord
    has_had_a_harness: bool = False
    """One that has ended, and whose hooks may have written there."""
    _like: Likeness | None = None
    _found_true_to: copies.Point | None = None

    def __post_init__(self) -> None:
        self._copy = self._worktrees.snapshots(self.own.place)
        self._turn = anyio.Lock()
        self.own.prepared = True
        self._worktrees.save(self.own)

    async def has_files_of(self, original: Original) -> bool:
        """It changes nothing, and looks only once for each point."""
        async with self._turn:
            return await self._has_files_of(original)

    async def become(self, original: Original, agent: AgentRecord) -> None:
        """Be what making it now for that agent would give, but for the folder's name. It is not cut short."""
        with anyio.CancelScope(shield=True):
            async with self._turn:
                await self._become(original, agent)

    def hand_over(self, original: Original, agent: AgentRecord, task: str | None) -> None:
        changes = {"agent_id": agent.id, "name": agent.name, "task": isolating.as_kept(task), "fanout": original.fanout}
        self._worktrees.change(self.own, prepared=False, **changes)

    async def settle(self) -> None:
        """So that the last look at it, and the harness's first, are quick."""
        await anyio.sleep(_SETTLE_SECONDS)
        async with self._turn:  # A spawn waits for it, so that its agent never finds the index locked.
            await anyio.to_thread.run_sync(renewing.settle, self._copy)

    async def delete(self) -> None:
        async with self._turn:  # A look at it would make its cache again.
            self._like = None
            await isolating.unmake(self._worktrees, self.own)

    async def _has_files_of(self, original: Original) -> bool:
        def look() -> bool:
            if not (like := self._like) or not like.has_files_of(Likeness.of(original.repository, point, like.inside)):
                return False
            try:
                return self._is_in_place() and renewing.is_untouched(self._copy)
            except GitError:
                return False

        if self._found_true_to is not (point := original.point):
            self._found_true_to = point if await anyio.to_thread.run_sync(look) else None
        return self._found_true_to is point

    async def _become(self, original: Original, agent: AgentRecord) -> None:
        own, point, like = self.own, original.point, self._like
        branch = isolating.branch_for(original, agent, own.id)
        has_files = not self.has_had_a_harness and await self._has_files_of(original)
        self._like = self._found_true_to = None  # Should this fail.
        is_there = has_files or bool(like and await anyio.to_thread.run_sync(self._is_in_place))
        if renamed := branch != own.branch:  # First, since a crash would leave a branch that no record names.
            await anyio.to_thread.run_sync(renewing.drop_branch, self._copy.repository, own.branch)
        files = {"origin": point.files.tree, "base": point.files.tree, "absent": point.absent}
        self._worktrees.change(own, agent_id=agent.id, branch=branch, included=point.included, **files)
        if like and has_files:
            self._like = await anyio.to_thread.run_sync(self._catch_up, original, like, renamed)
        else:
            self._like = await anyio.to_thread.run_sync(self._write, original, like if is_there else None)
        self.has_had_a_harness = False

    def _is_in_place(self) -> bool:
        return renewing.is_in_place(self._copy.repository, self.own.branch, self.own.start)

    def _catch_up(self, original: Original, like: Likeness, renamed: bool) -> Likeness:
        """The index changes with each `git status`, which is no reason to touch the files."""
        assert self.own.start
        if renamed:
            renewing.put_on_branch(self._copy.repository, self.own.branch, self.own.start)
        if like.point.index != original.point.index:
            copies.give_index(original.repository, original.point, self._copy)
            git_folders.finish(self._copy.repository, original.repository.git_dir)
        return Likeness(original.point, like.inside, like.git_folders, like.included)

    def _write(self, original: Original, old: Likeness | None) -> Likeness:
        own, new = self.own, Likeness.of(original.repository, original.point)
        if old and old.can_become(new) and (commit := new.point.head):
            self._worktrees.keep(own, own.origin)
            renewing.put_on_branch(self._copy.repository, own.branch, commit)
            own.start = commit
            renewing.renew(original.repository, old, new, self._copy)
        else:
            if own.start:
                copies.delete_copy(self._copy.repository, own.branch)
                copies.delete_folder(self._copy.cache)
            isolating.copy_files(self._worktrees, original, own)
        return new
