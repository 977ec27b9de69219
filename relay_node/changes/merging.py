"""Bringing an isolated fork's work into its source's folder, and taking it back out."""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import anyio
import msgspec

from relay_node.agents.agent import Agent
from relay_node.agents.delivery import Delivery, new_prompt
from relay_node.agents.protected import installations, protected_paths
from relay_node.agents.roster import Roster
from relay_node.changes.holdups import Holdup, agents_in, holdup_in, kept_quiet
from relay_node.changes.locating import Locator
from relay_node.changes.showing import FILES_NAMED, diff_of, listed, tell_of_files
from relay_node.changes.unmerged import Offer, offer_of
from relay_node.conversations.catalog import Catalog
from relay_node.errors import just_removed, unavailable
from relay_node.git import merges
from relay_node.git.guarded import guarded_among
from relay_node.git.merges import Merge
from relay_node.git.modes import unusual_modes
from relay_node.git.partial import still_with_absent
from relay_node.git.repository import GitError, Place, shown
from relay_node.git.setups import places_of_setup
from relay_node.git.snapshots import Snapshots
from relay_node.harnesses.display import one_line
from relay_node.marks import check_mark
from relay_node.process import failpoints
from relay_node.storage.database import Database
from relay_node.storage.home import Home
from relay_node.storage.outcomes import Memo
from relay_node.worktrees.records import DoneMerge, WorktreeRecord
from relay_node.worktrees.register import Work, Worktrees, check_kept, work_in
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

_CANNOT_UNDO = "The merge cannot be undone, since the same lines have changed again. Nothing was changed."


@dataclass
class Merger:
    _roster: Roster
    _delivery: Delivery
    _catalog: Catalog
    _worktrees: Worktrees
    _locator: Locator
    _database: Database
    _one_at_a_time: anyio.Lock = field(default_factory=anyio.Lock)

    async def preview(self, own: WorktreeRecord, of: Literal["merge", "undo"]) -> m.Merged:
        def read() -> m.Merged:
            if of == "undo":
                with self._undoing(own) as (_, _, plan):
                    return described_plan(own, own.source, plan, plan.mark)
            with self._offered(own) as (source, work, offer):
                return _described(self._worktrees.home, own, source, offer, work.tree)

        await self._locator.follow(own)
        return await anyio.to_thread.run_sync(read)

    async def diff(self, own: WorktreeRecord, of: Literal["merge", "undo"], path: str | None) -> m.Diff:
        def read() -> m.Diff:
            if of == "undo":
                with self._undoing(own) as (source, _, plan):
                    return diff_of(source, plan.before, plan.after, path)
            with self._offered(own) as (source, _, offer):
                return diff_of(source, offer.plan.before, offer.plan.after, path)

        await self._locator.follow(own)
        return await anyio.to_thread.run_sync(read)

    async def holdup(self, own: WorktreeRecord, despite_prompts: bool) -> Holdup | None:
        return await holdup_in(self._roster, self._catalog, (own.source, own.place), despite_prompts=despite_prompts)

    async def merge(self, own: WorktreeRecord, params: m.MergeParams, memo: Memo[m.Merged]) -> m.Merged:
        def merge() -> m.Merged:
            with self._offered(own) as (source, work, offer):
                result, plan = _described(self._worktrees.home, own, source, offer, work.tree), offer.plan
                check_mark(params.mark, result.mark, result, "merged")
                _check_allowed(own, result, params.confirm)
                self._worktrees.keep(own, plan.before, plan.after, work.tree)
                if plan.changes:
                    self._apply(own, source, plan)
            own.base, own.conflicts, own.overrides = work.tree, [], []
            return result

        command = f"relay-node merge {own.name}"
        async with self._undisturbed(own, lambda: (own.source, own.place), params.despite_prompts, command):
            _check_present(own)
            result = await anyio.to_thread.run_sync(merge)
            news = f"The owner merged the work of @{own.name} into your folder, uncommitted."
            await self._finish(own, result, memo, news)
        return result

    async def undo(self, own: WorktreeRecord, params: m.UndoParams, memo: Memo[m.Merged]) -> m.Merged:
        def undo() -> m.Merged:
            with self._undoing(own) as (source, index, plan):
                result, last = described_plan(own, own.source, plan, plan.mark), own.merges[index]
                check_mark(params.mark, result.mark, result, "undone")
                if plan.conflicts:
                    raise RelayError(ErrorCode.MERGE_CONFLICT, _CANNOT_UNDO, files=result.conflicts)
                self._worktrees.keep(own, plan.before)
                merges.apply_merge(source, plan, dict(last.modes))
                whole = len(plan.changes) >= len(source.changes(last.before, last.after))
            own.base = own.base if last.partly_undone else last.base
            stays = not whole and not last.partly_undone
            own.merges[index : index + 1] = [msgspec.structs.replace(last, partly_undone=True)] * stays
            if own.removal:
                own.removal.unmerged = True
            return result

        command = f"relay-node merge {own.name} --undo"
        async with self._undisturbed(own, lambda: (own.source,), params.despite_prompts, command):
            result = await anyio.to_thread.run_sync(undo)
            await self._finish(own, result, memo, f"The owner took the work of @{own.name} back out of your folder.")
        return result

    async def resolve(
        self, agent: Agent, own: WorktreeRecord, from_afar: Callable[[], m.Merged] | None = None
    ) -> m.Merged:
        """Merge the other way, markers and all. What the fork makes of that then merges cleanly.

        `from_afar` does that merge, where the source is on another computer.
        """

        def bring_in() -> m.Merged:
            with self._locator.copy_of(own).held() as copy:
                if marked := tuple(map(shown, merges.still_marked(copy, own.conflicts))):  # It is only asked again.
                    return m.Merged(own.name, own.place.root, [], 0, conflicts=marked)
            if from_afar:
                return from_afar()
            with self._offered(own) as (source, work, offer), self._locator.copy_of(own).held() as copy:
                now = still_with_absent(source, work.base, offer.plan.before)
                # Earlier merges stay the fork's work, whether or not the source still has them.
                theirs = merges.with_clean_changes(source, work.origin, now, work.base)
                origin = merges.with_clean_changes(source, work.base, now, work.origin)
                plan = merges.plan_merge(copy, work.base, theirs, ("fork", "source"))
                check_has_conflicts(own, plan)
                self._worktrees.keep(own, plan.before, theirs, origin)
                merges.apply_merge(copy, plan, unusual_modes(source.root, (change.path for change in plan.changes)))
                own.overrides = sorted(set(plan.conflicts).difference(merges.still_marked(copy, plan.conflicts)))
            own.origin, own.base, own.conflicts = origin, theirs, plan.conflicts
            return described_plan(own, own.place, plan)

        await self._locator.follow(own)
        async with self._delivery.awake(agent):  # So that nothing is changed for a fork that cannot take the request.
            pass
        async with self._undisturbed(own, lambda: (own.place,)):
            _check_present(own)
            result = await anyio.to_thread.run_sync(bring_in)
            self._worktrees.save(own)
        await self._delivery.send(agent, new_prompt(_request_to_resolve(own, result)), Memo())
        return result

    @contextmanager
    def _offered(self, own: WorktreeRecord) -> Iterator[tuple[Snapshots, Work, Offer]]:
        if own.arrival:
            advice = f"`relay-node merge {own.name}` takes it there, from a device that owns both."
            raise unavailable("from_elsewhere", f"{own.name}'s work belongs on {own.arrival.came_from.node}. {advice}")
        with ExitStack() as held:
            if own.far:
                work = Work(own.far.tree, own.origin, own.base)
            else:
                work = settled_work(held.enter_context(self._locator.copy_of(own).held()), own)
            with self._locator.source_of(own).held() as source:
                yield source, work, offer_of(source, work)

    @contextmanager
    def _undoing(self, own: WorktreeRecord) -> Iterator[tuple[Snapshots, int, Merge]]:
        """Yield the source, which of the merges is the one to undo, and the plan for that."""
        if not own.merges:
            raise unavailable("not_merged", f"{own.name} has no merge to undo.")
        with self._locator.source_of(own).held() as source:
            check_kept(source, own, [tree for done in own.merges for tree in (done.before, done.after)])
            for index, done in reversed(list(enumerate(own.merges))):
                plan = merges.plan_merge(source, done.after, done.before)
                if plan.changes or plan.conflicts:
                    yield source, index, plan
                    return
                if not done.partly_undone:
                    break
        raise unavailable(
            "nothing_to_undo",
            f"Nothing of the merge of {own.name} is in {own.source.root} now: it may be stashed, or on another branch. "
            "Once it is back, it can still be undone.",
        )

    def _apply(self, own: WorktreeRecord, source: Snapshots, plan: Merge) -> None:
        merges.check_clear(source, plan)
        deleted = unusual_modes(source.root, (change.path for change in plan.changes if change.status in "DT"))
        # Record first: undoing a merge that a crash cut short takes out what it had written.
        own.merges.append(DoneMerge(plan.before, plan.after, own.base, list(deleted.items())))
        anyio.from_thread.run_sync(self._worktrees.save, own)
        changed = (change.path for change in plan.changes)
        try:
            modes = dict(own.far.modes) if own.far else unusual_modes(Path(own.place.root), changed)
            merges.apply_merge(source, plan, modes)
        except GitError as error:
            if error.reason in merges.LEFT_AS_IT_WAS:
                own.merges.pop()
                anyio.from_thread.run_sync(self._worktrees.save, own)
            raise

    @asynccontextmanager
    async def _undisturbed(
        self,
        own: WorktreeRecord,
        folders: Callable[[], tuple[Place, ...]],
        despite_prompts: bool = False,
        command: str | None = None,
    ) -> AsyncIterator[None]:
        """The `folders` are asked for late, since they may turn out to have moved."""
        await self._locator.follow(own)
        of_source = next((other for other in self._worktrees.all() if other.place == own.source), None)
        async with (
            self._worktrees.locked(own, of_source),
            self._one_at_a_time,
            kept_quiet(self._roster, self._catalog, folders(), despite_prompts=despite_prompts, go_ahead=command),
        ):
            yield

    async def _finish(self, own: WorktreeRecord, result: m.Merged, memo: Memo[m.Merged], news: str) -> None:
        """Store it, and tell the source's agents."""
        failpoints.reach("merged")
        own.merge_problem = None
        with self._database.transaction():
            self._worktrees.save(own)
            memo.remember(result)
        if owner := self._roster.named(own.agent_id):
            owner.announce()
        await tell_of_files(agents_in(self._roster, [own.source]), news, result.files, result.file_count)


def settled_work(copy: Snapshots, own: WorktreeRecord) -> Work:
    """`copy` is the fork's folder, and is held."""
    copy.repository.check_settled()
    if marked := list(map(shown, merges.still_marked(copy, own.conflicts))):
        advice = f"`relay-node resolve {own.name}` asks it to finish."
        message = f"{own.name} still has conflict markers in {', '.join(marked)}. {advice}"
        raise unavailable("unresolved", message, files=marked)
    return work_in(copy, own)


def check_has_conflicts(own: WorktreeRecord, plan: Merge) -> None:
    if not plan.conflicts:
        raise unavailable("no_conflict", f"{own.name} has no conflict to resolve. Merge it.")


def described_plan(own: WorktreeRecord, into: Place, plan: Merge, mark: str | None = None) -> m.Merged:
    """Of an undo, or of a merge the other way."""
    files, conflicts = listed(plan.changes), tuple(map(shown, plan.conflicts))
    return m.Merged(own.name, into.root, files, len(plan.changes), conflicts=conflicts, mark=mark)


def _described(home: Home, own: WorktreeRecord, source: Snapshots, offer: Offer, tree: str) -> m.Merged:
    plan, changed = offer.plan, [change.path for change in offer.plan.changes]
    from_afar = (os.fsdecode(source.full(path)) for path in (own.far.guarded if own.far else ()))
    also = (*protected_paths(installations(home)), *from_afar, *places_of_setup(source.repository))
    guarded = tuple(map(shown, guarded_among(source.repository, changed, also)))
    return m.Merged(
        agent=own.name,
        into=own.source.root,
        files=listed(plan.changes),
        file_count=len(changed),
        guarded=guarded,
        confirmation=tree if guarded else None,
        conflicts=tuple(map(shown, plan.conflicts)),
        overrides=tuple(map(shown, sorted(set(own.overrides).intersection(changed)))),
        mark=plan.mark,
        lacking=tuple(file.path for file in listed(offer.lacking)),
        again=offer.again,
    )


def _check_present(own: WorktreeRecord) -> None:
    if own.removal:
        raise just_removed(own.name)


def _check_allowed(own: WorktreeRecord, result: m.Merged, confirm: str | None) -> None:
    if result.conflicts:
        raise RelayError(
            ErrorCode.MERGE_CONFLICT,
            f"{own.name} and its source have changed the same lines, so nothing was merged. "
            f"`relay-node resolve {own.name}` asks it to resolve that in its own worktree.",
            files=result.conflicts,
        )
    if result.guarded and confirm != result.confirmation:
        raise RelayError(
            ErrorCode.NEEDS_CONFIRMATION,
            f"{own.name} has changed harness settings or hooks, which can run commands unasked. Nothing was merged. "
            f"Read them with `relay-node diff {own.name}`, then merge with --allow-settings.",
            files=result.guarded,
            confirmation=result.confirmation,
        )


def _request_to_resolve(own: WorktreeRecord, result: m.Merged) -> str:
    files = "\n".join(f"- {one_line(path)}" for path in result.conflicts[:FILES_NAMED])
    source = f"your source on {one_line(own.arrival.came_from.node)}" if own.arrival else own.source.root
    return (
        f"What has changed in {source} is now merged into your worktree, and conflicts with your work in:\n"
        f"{files}\n"
        "Resolve each in your own folder, keeping what both sides meant, and remove the conflict markers. Where a file "
        "has none, it is binary or one side deleted it: read the source's version, and decide."
    )
