"""What isolated forks have done, and whether the project's checks pass in them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import msgspec

from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.changes.locating import Locator
from relay_node.changes.showing import diff_of, listed
from relay_node.changes.unmerged import stake_in
from relay_node.conversations.catalog import reading
from relay_node.errors import invalid
from relay_node.git.vault import Hold
from relay_node.git.versions import Change
from relay_node.harnesses.display import MAX_TOOL_CHARS
from relay_node.spawn.sources import Sources
from relay_node.storage.logs import logged
from relay_node.storage.settings import Project
from relay_node.worktrees.commands import Command, KeptCommand, run_in
from relay_node.worktrees.records import DoneCheck, WorktreeRecord
from relay_node.worktrees.register import Worktrees, modified_at, work_in
from relay_protocol import RelayError, names
from relay_protocol import messages as m


class Comparer:
    def __init__(self, roster: Roster, sources: Sources, worktrees: Worktrees, locator: Locator) -> None:
        self._locator = locator
        self._roster = roster
        self._sources = sources
        self._worktrees = worktrees
        self._running: dict[tuple[str, str], tuple[anyio.CancelScope, anyio.Event]] = {}

    async def compare(self, references: Iterable[str]) -> list[m.Comparison]:
        forks = dict.fromkeys([fork for reference in references for fork in await self._forks_meant_by(reference)])
        return [
            await self._comparison(fork, self._worktrees.required(fork.record.id, fork.record.name)) for fork in forks
        ]

    async def diff(self, own: WorktreeRecord, path: str | None) -> m.Diff:
        def read() -> m.Diff:
            with self._locator.copy_of(own).held() as copy:
                work = work_in(copy, own)
                return diff_of(copy, work.origin, work.tree, path)

        await self._locator.follow(own)
        return await anyio.to_thread.run_sync(read)

    async def check(self, agent: Agent, name: str | None) -> list[m.CheckRun]:
        """A check that is running already is waited for, so a repeated request starts no second one."""
        own = self._worktrees.required(agent.record.id, agent.record.name)
        await self._locator.follow(own)
        project, cwd = await reading(lambda: self._worktrees.project_for(own.place.root, Path(agent.record.cwd)))
        wanted = [each for each in project.checks if name is None or names.folded(each) == names.folded(name)]
        if not wanted:
            advice = f'Add `checks = {{ tests = "COMMAND" }}` under [projects."{own.ancestors[0]}"] in config.toml.'
            known = f"The project's checks are {', '.join(project.checks)}." if project.checks else advice
            raise invalid(f"There is no check{f' called {name}' if name else ''}. {known}")
        for each in wanted:
            if running := self._running.get((own.id, each)):
                await running[1].wait()
            elif own.removal or not await self._run(agent, own, project, cwd, each):
                break
        return [own.checks[each].run for each in wanted if each in own.checks]

    async def stop_checks(self, own: WorktreeRecord) -> None:
        for (id, _), (scope, done) in list(self._running.items()):
            if id == own.id:
                scope.cancel()
                await done.wait()

    async def _run(self, agent: Agent, own: WorktreeRecord, project: Project, cwd: Path, name: str) -> bool:
        """Return False if it was stopped."""
        with self._as_running(own, name) as scope:
            files = await anyio.to_thread.run_sync(self._files_of, own)
            command = Command(
                own.id, name, project.checks[name], project.seconds, files.tree, agent.record.worked_seconds
            )
            await self._record(agent, own, command, await run_in(self._worktrees, own, cwd, command))
        return not scope.cancel_called

    async def go_on_with(self, check: KeptCommand) -> None:
        """One that an earlier node started."""
        command = check.command
        own = next((own for own in self._worktrees.all() if own.id == command.worktree and not own.removal), None)
        if not (own and (agent := self._roster.named(own.agent_id))):
            return await check.child.release()
        with logged("check.not_recorded"), self._as_running(own, command.name):
            await self._record(agent, own, command, await check.outcome())
        return None

    @contextmanager
    def _as_running(self, own: WorktreeRecord, name: str) -> Iterator[anyio.CancelScope]:
        scope, done = self._running[own.id, name] = anyio.CancelScope(), anyio.Event()
        try:
            with scope:
                yield scope
        finally:
            del self._running[own.id, name]
            done.set()

    async def _record(self, agent: Agent, own: WorktreeRecord, command: Command, run: m.CheckRun) -> None:
        tree = command.tree or ""
        own.checks[command.name] = DoneCheck(run, tree)
        self._worktrees.save(own)  # At once, since its keeper has gone.
        if command.worked_seconds == agent.record.worked_seconds and not agent.record.working:
            files = await anyio.to_thread.run_sync(self._note_generated, own, tree)
            own.checks[command.name] = DoneCheck(run, files.tree)
            self._worktrees.save(own)

    def _files_of(self, own: WorktreeRecord) -> Hold:
        with self._locator.copy_of(own).held() as copy:
            return copy.vault.hold(work_in(copy, own).tree)

    def _note_generated(self, own: WorktreeRecord, before: str) -> Hold:
        """Return the fork's work, without the files that a check has just added."""
        with self._locator.copy_of(own).held() as copy:
            changes = copy.changes(before, work_in(copy, own).tree)
        written = {change.path: modified_at(own, change.path) for change in changes if change.status == "A"}
        own.generated = list((dict(own.generated) | written).items())
        return self._files_of(own)

    async def _forks_meant_by(self, reference: str) -> list[Agent]:
        in_set = {own.agent_id for own in self._worktrees.all() if own.fanout == reference and own.ready}
        if forks := [agent for agent in self._roster.all() if agent.record.id in in_set]:
            return forks
        source = await self._sources.to_read(reference)
        if source.agent and self._worktrees.owned_by(source.agent.record.id):
            return [source.agent]
        ids = {source.agent and source.agent.record.id, source.transcript and source.transcript.session_id} - {None}
        forks = [
            agent
            for agent in self._roster.all()
            if (origin := agent.record.forked_from) and ids & {origin.agent_id, origin.session_id}
            if agent.record.ready and self._worktrees.owned_by(agent.record.id)
        ]
        if not forks:
            raise invalid(f"{source.name} is no isolated fork, and has none. `relay-node fanout` makes some.")
        return forks

    async def _comparison(self, agent: Agent, own: WorktreeRecord) -> m.Comparison:
        def read() -> tuple[str, list[Change]]:
            with self._locator.copy_of(own).held() as copy:
                work = work_in(copy, own)
                return work.tree, copy.changes(work.origin, work.tree)

        await self._locator.follow(own)
        record, tree, changes, problem, missing = agent.record, None, list[Change](), None, None
        # The mark first: if the fork writes meanwhile, it is then of no more than was shown.
        stake = await anyio.to_thread.run_sync(stake_in, self._worktrees, self._locator, own)
        try:
            tree, changes = await anyio.to_thread.run_sync(read)
        except RelayError as error:
            problem = error.message
            missing = m.MissingFolder(error.data["folder"], error.data["moved_to"]) if "folder" in error.data else None
        project, _ = await reading(lambda: self._worktrees.project_for(own.place.root, Path(record.cwd)))
        return m.Comparison(
            agent=agent.describe(),
            task=own.task,
            last_answer=record.last_turn.reply[:MAX_TOOL_CHARS] if record.last_turn else "",
            files=listed(changes),
            file_count=len(changes),
            added=sum(change.added or 0 for change in changes),
            removed=sum(change.removed or 0 for change in changes),
            unmerged=stake.why is not None,
            merged=bool(own.merges) or (own.arrival is not None and own.base != own.origin),
            usage=await reading(lambda: _usage_of(agent)),
            seconds=record.worked_seconds + agent.activity.seconds_in_turn,
            checks=[self._latest(own, name, command, tree) for name, command in project.checks.items()],
            problem=problem,
            at_stake=stake.why,
            mark=stake.mark,
            missing=missing,
        )

    def _latest(self, own: WorktreeRecord, name: str, command: str, tree: str | None) -> m.CheckRun:
        done = own.checks.get(name)
        if (own.id, name) in self._running:
            return m.CheckRun(name, command, "running")
        if done is None or done.run.command != command:
            return m.CheckRun(name, command, "not_run")
        return msgspec.structs.replace(done.run, stale=done.tree != tree)


def _usage_of(agent: Agent) -> m.Usage:
    with suppress(OSError):
        if transcript := agent.transcript():
            return agent.harness.history.usage(transcript, agent.record.pins[0].at)
    return m.Usage()
