"""Bringing an isolated fork's work into its source's folder, and taking it back out."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio

from relay_node.agents import delivery
from relay_node.agents.agent import Agent, unavailable
from relay_node.agents.outcomes import Memo
from relay_node.agents.roster import Roster
from relay_node.agents.worktrees import DoneMerge, WorktreeRecord, Worktrees
from relay_node.conversations.catalog import Catalog, reading
from relay_node.harnesses.display import one_line
from relay_node.harnesses.program import HarnessError
from relay_node.store import Database, transaction
from relay_node.workflows.comparing import listed
from relay_node.workspaces import merges
from relay_node.workspaces.copies import history_of
from relay_node.workspaces.git import Place, WorkspaceError, shown
from relay_node.workspaces.guarded import guarded_among
from relay_node.workspaces.merges import Merge
from relay_node.workspaces.snapshots import Snapshots
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

_POLL_SECONDS = 0.5
_FILES_NAMED = 50


class Merger:
    def __init__(self, roster: Roster, catalog: Catalog, worktrees: Worktrees, database: Database) -> None:
        self._roster = roster
        self._catalog = catalog
        self._worktrees = worktrees
        self._database = database
        self._one_at_a_time = anyio.Lock()

    async def preview(self, own: WorktreeRecord) -> m.Merged:
        def plan() -> m.Merged:
            tree, _ = self._files_of(own)
            with self._source_of(own).held() as source:
                return _described(own, source, merges.plan_merge(source, own.base, tree), tree)

        return await anyio.to_thread.run_sync(plan)

    async def until_quiet(self, own: WorktreeRecord) -> None:
        while await self._worker_in(own.source, own.place):  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)

    async def merge(self, own: WorktreeRecord, confirm: str | None, memo: Memo[m.Merged]) -> m.Merged:
        def merge() -> m.Merged:
            tree, history = self._files_of(own)
            with self._source_of(own).held() as source:
                plan = merges.plan_merge(source, own.base, tree)
                result = _described(own, source, plan, tree)
                _check_allowed(own, result, confirm)
                self._keep(own, source, plan.before, plan.after, tree)
                if plan.changes:
                    self._apply(own, source, plan)
            own.base, own.history, own.conflicts, own.overrides = tree, history, [], []
            return result

        async with self._undisturbed(own.source, own.place):
            result = await anyio.to_thread.run_sync(merge)
            self._save(own, lambda: memo.remember(result))
            await self._tell(own, result, f"The owner merged the work of @{own.name} into your folder, uncommitted.")
        return result

    async def undo(self, own: WorktreeRecord, memo: Memo[m.Merged]) -> m.Merged:
        def undo() -> m.Merged:
            if not own.merges:
                raise unavailable("not_merged", f"{own.name} has no merge to undo.")
            last = own.merges[-1]
            with self._source_of(own).held() as source:
                plan = merges.plan_merge(source, last.after, last.before)
                if plan.conflicts:
                    message = (
                        "The merge cannot be undone, since the same lines have changed again. Nothing was changed."
                    )
                    raise RelayError(ErrorCode.MERGE_CONFLICT, message, files=list(map(shown, plan.conflicts)))
                self._keep(own, source, plan.before)
                merges.apply_merge(source, plan, dict(last.modes))
            own.base, own.history = last.base, own.merges.pop().history
            if own.removal:
                own.removal.unmerged = True
            return m.Merged(own.name, own.source.root, listed(plan.changes), len(plan.changes))

        async with self._undisturbed(own.source):
            result = await anyio.to_thread.run_sync(undo)
            self._save(own, lambda: memo.remember(result))
            await self._tell(own, result, f"The owner took the work of @{own.name} back out of your folder.")
        return result

    async def resolve(self, agent: Agent, own: WorktreeRecord) -> m.Merged:
        """Merge the other way, markers and all. What the fork makes of that then merges cleanly."""

        def bring_in() -> m.Merged:
            tree, _ = self._files_of(own)
            with self._source_of(own).held() as source:
                theirs = merges.plan_merge(source, own.base, tree).before
            with self._worktrees.snapshots(own.place).held() as copy:
                plan = merges.plan_merge(copy, own.base, theirs, ("fork", "source"))
                if not plan.conflicts:
                    raise unavailable("no_conflict", f"{own.name} has no conflict to resolve. Merge it.")
                self._keep(own, copy, plan.before, theirs)
                merges.apply_merge(copy, plan, source.unusual_modes(change.path for change in plan.changes))
                own.overrides = sorted(set(plan.conflicts).difference(merges.still_marked(copy, plan.conflicts)))
            own.origin, own.base, own.conflicts = theirs, theirs, plan.conflicts
            conflicts = tuple(map(shown, plan.conflicts))
            return m.Merged(own.name, own.place.root, listed(plan.changes), len(plan.changes), conflicts=conflicts)

        async with delivery.instructed(agent):  # So that nothing is changed for a fork that cannot take the request.
            pass
        async with self._undisturbed(own.place):
            result = await anyio.to_thread.run_sync(bring_in)
            self._worktrees.save(own)
        await delivery.send(agent, delivery.new_prompt(_request_to_resolve(own, result)), Memo())
        return result

    def _apply(self, own: WorktreeRecord, source: Snapshots, plan: Merge) -> None:
        merges.check_clear(source, plan)
        deleted = source.unusual_modes(change.path for change in plan.changes if change.status in "DT")
        # Record first: undoing a merge that a crash cut short takes out what it had written.
        own.merges.append(DoneMerge(plan.before, plan.after, own.base, own.history, list(deleted.items())))
        anyio.from_thread.run_sync(self._worktrees.save, own)
        try:
            modes = self._worktrees.snapshots(own.place).unusual_modes(change.path for change in plan.changes)
            merges.apply_merge(source, plan, modes)
        except WorkspaceError as error:
            if error.reason == merges.CHANGED_MEANWHILE:
                own.merges.pop()
                anyio.from_thread.run_sync(self._worktrees.save, own)
            raise

    def _files_of(self, own: WorktreeRecord) -> tuple[str, str]:
        with self._worktrees.snapshots(own.place).held() as copy:
            copy.repository.check_settled()
            if marked := list(map(shown, merges.still_marked(copy, own.conflicts))):
                advice = "Tell it to finish resolving them."
                raise unavailable(
                    "unresolved", f"{own.name} still has conflict markers in {', '.join(marked)}. {advice}"
                )
            return self._worktrees.files_of(own), history_of(copy.repository, own.branch)

    def _source_of(self, own: WorktreeRecord) -> Snapshots:
        source = self._worktrees.snapshots(own.source)
        if not source.root.is_dir():
            advice = "Put it back first; if it was a fork's, `relay-node recover` does that."
            raise unavailable("folder_missing", f"The source's folder, {source.root}, no longer exists. {advice}")
        source.repository.check_settled()
        return source

    def _keep(self, own: WorktreeRecord, folder: Snapshots, *trees: str) -> None:
        folder.repository.keep({f"{own.refs}/{tree}": tree for tree in trees})

    def _save(self, own: WorktreeRecord, remember: Callable[[], None]) -> None:
        with transaction(self._database):
            self._worktrees.save(own)
            remember()

    @asynccontextmanager
    async def _undisturbed(self, *places: Place) -> AsyncIterator[None]:
        """Refuse if anyone works in these folders, and keep the node's own agents there from starting to."""
        async with self._one_at_a_time, AsyncExitStack() as locks:
            for agent in self._agents_in(*places):
                if agent.record.ready:
                    await locks.enter_async_context(agent.lock)
            if worker := await self._worker_in(*places):
                raise unavailable(
                    "working", f"{worker} is working, so the files may be half done. Wait for it, or stop it."
                )
            yield

    def _agents_in(self, *places: Place) -> list[Agent]:
        return [agent for agent in self._roster.all() if _lies_in(agent.record.cwd, places)]

    async def _worker_in(self, *places: Place) -> str | None:
        def in_a_terminal() -> str | None:
            busy = [
                transcript for transcript, state in self._catalog.live().items() if state in ("working", "needs_you")
            ]
            others = (transcript for transcript in busy if transcript.session_id not in awake)
            return next((f.name for f in self._catalog.summarized(others) if _lies_in(f.summary.cwd, places)), None)

        awake = {agent.record.session_id for agent in self._roster.all() if agent.awake}
        own = next((agent.record.name for agent in self._agents_in(*places) if agent.activity.working), None)
        return own or await reading(in_a_terminal)

    async def _tell(self, own: WorktreeRecord, result: m.Merged, what: str) -> None:
        """The caller holds their locks. One that sleeps hears of it before its next turn."""
        text = "\n".join([what, "Read these again before you edit them:", *_named(result)])
        for agent in self._agents_in(own.source) if result.files else ():
            delivery.add_note(agent, text)
            if agent.session and agent.record.ready and not agent.activity.working:
                with suppress(HarnessError):
                    await delivery.tell_notes(agent, agent.session)


def _lies_in(folder: str, places: tuple[Place, ...]) -> bool:
    return any(Path(folder).is_relative_to(place.root) for place in places)


def _described(own: WorktreeRecord, source: Snapshots, plan: Merge, tree: str) -> m.Merged:
    changed = [change.path for change in plan.changes]
    guarded = tuple(map(shown, guarded_among(source.repository, changed)))
    return m.Merged(
        agent=own.name,
        into=own.source.root,
        files=listed(plan.changes),
        file_count=len(changed),
        guarded=guarded,
        confirmation=tree if guarded else None,
        conflicts=tuple(map(shown, plan.conflicts)),
        overrides=tuple(map(shown, sorted(set(own.overrides).intersection(changed)))),
    )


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


def _named(result: m.Merged) -> list[str]:
    lines = [f"- {file.status} {one_line(file.path)}" for file in result.files[:_FILES_NAMED]]
    return lines + [f"- and {result.file_count - len(lines):,} more"] * (result.file_count > len(lines))


def _request_to_resolve(own: WorktreeRecord, result: m.Merged) -> str:
    files = "\n".join(f"- {one_line(path)}" for path in result.conflicts[:_FILES_NAMED])
    return (
        f"What has changed in {own.source.root} is now merged into your worktree, and conflicts with your work in:\n"
        f"{files}\n"
        "Resolve each in your own folder, keeping what both sides meant, and remove the conflict markers. Where a file "
        "has none, it is binary or one side deleted it: read the source's version, and decide."
    )
