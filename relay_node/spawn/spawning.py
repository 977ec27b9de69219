"""The spawn path, from the plan to the answer. `_spawn` reads top to bottom, and each step registers its own undo."""

import functools
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio
import structlog
from msgspec.structs import replace

from relay_node.access.audit import Audit
from relay_node.access.bounds import UNBOUNDED, Bounds
from relay_node.access.gate import Caller, check_is_person
from relay_node.agents.agent import Agent
from relay_node.agents.attaching import Arrived, arrived
from relay_node.agents.brief import about_skills, brief_for
from relay_node.agents.delivery import Delivery, new_prompt
from relay_node.agents.equipment import Equipment
from relay_node.agents.records import AgentRecord
from relay_node.agents.roster import Roster
from relay_node.git.repository import GitError
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Fork, Import, Resume, Session
from relay_node.process import failpoints
from relay_node.profiles.identities import Identities
from relay_node.profiles.layers import LayerFolder
from relay_node.spawn import isolating, splitting
from relay_node.spawn.checking import tell_and_check
from relay_node.spawn.fanout_points import FanoutPoints
from relay_node.spawn.planning import Plan, Planner
from relay_node.spawn.prepared import PreparedFork, PreparedForks
from relay_node.storage.database import Database
from relay_node.storage.logs import logged
from relay_node.storage.outcomes import Memo, Outcomes
from relay_node.storage.uploads import Uploads
from relay_node.wording import first_few
from relay_node.worktrees.checkpoints import Checkpoints
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import Notice, Prepared, Progress, Spawned, SpawnParams
from relay_protocol.methods import SPAWN

if TYPE_CHECKING:
    from relay_node.spawn.prepared_copies import PreparedCopy

log = structlog.get_logger()
COMPACT_SECONDS = 900
_ALL_OWNERS = "all owners"
Planning = Callable[[SpawnParams], Awaitable[Plan]]


@dataclass
class _Spawn:
    """One spawn under way."""

    params: SpawnParams
    plan: Plan
    agent: Agent
    show: Callable[[Progress], None]
    prepared: PreparedFork | None = None
    """With a session that is warm."""
    copy: "PreparedCopy | None" = None
    undo: AsyncExitStack = field(default_factory=AsyncExitStack)
    warnings: list[Notice] = field(default_factory=list)


@dataclass
class Spawner:
    planner: Planner
    points: FanoutPoints
    _prepared: PreparedForks
    _roster: Roster
    _delivery: Delivery
    _equipment: Equipment
    _identities: Identities
    _worktrees: Worktrees
    _checkpoints: Checkpoints
    _outcomes: Outcomes
    _database: Database
    _audit: Audit
    uploads: Uploads
    _progress: dict[tuple[str, str | None], Progress] = field(default_factory=dict)

    async def spawn(
        self,
        caller: Caller,
        params: SpawnParams,
        planned: Planning | None = None,
        bounds: Bounds = UNBOUNDED,
        *,
        enrolled: Callable[[], None] = lambda: None,
        shared: bool = False,
        requested: bool = False,
    ) -> Spawned:
        """The caller has passed the gate. On failure no name, process, worktree or conversation is left behind.

        `planned` stands in for the planner, where forks share one plan or something must follow a good one.
        `enrolled` is called once the agent has its name and its place. Attachments that are `shared` are not spent.
        The `request_id` of a fork that an agent has `requested` belongs to all owners, so that two devices make one.
        """

        async def act(memo: Memo[Spawned]) -> Spawned:
            show = functools.partial(self._progress.__setitem__, key := (caller.id, params.request_id))
            try:
                show(Progress("finding", "Finding and checking the conversation."))
                plan = await (planned(params) if planned else self.planner.plan(params, bounds))
                if plan.widened:
                    check_is_person(caller, "raise a level", ErrorCode.SPAWN_FORK_REFUSED)
                failpoints.reach("planned")
                async with arrived(self.uploads, caller.id, params.attachments or (), shared=shared) as files:
                    spawn = await self._enrol(params, plan, show)
                    enrolled()
                    return await self._spawn(caller, spawn, files, memo, bounds)
            finally:
                self._progress.pop(key, None)

        try:
            if requested:
                # Its parameters are not compared, since its level may have narrowed between two tries.
                return await self._outcomes.once(_ALL_OWNERS, params.request_id, SPAWN, None, act)
            return await self._outcomes.once(caller.id, params.request_id, SPAWN, params, act)
        except RelayError as error:
            if error.data.get("reason") != "upload_missing":  # That is how a client learns where to upload.
                self._audit.record("spawn_failed", caller, code=error.code)
            raise

    def requested_fork(self, request_id: str) -> Spawned | None:
        """None unless it has been made."""
        return self._outcomes.result_of(_ALL_OWNERS, request_id, SPAWN)

    async def _spawn(
        self, caller: Caller, spawn: _Spawn, files: Arrived, memo: Memo[Spawned], bounds: Bounds
    ) -> Spawned:
        agent = spawn.agent
        async with agent.undisturbed():
            async with _undone_on_failure(spawn.undo):
                with agent.start.stoppable():
                    await self._make_home(spawn)
                    await self._make_folder(spawn)
                    if spawn.params.start is not False:
                        session = await self._start(spawn)
                        await self._brief_and_check(spawn, session)
                        await self._compact(spawn, session)
                    await files.place_in(self._equipment.home_of(agent.record.id))
                result = self._commit(spawn, files, memo, bounds)
            await self._delivery.hand_over_unsent(agent)
        source = result.forked_from.session_id if result.forked_from else None
        facts = {"agent": result.id, "cli": result.cli, "session_id": result.session_id, "source": source}
        self._audit.record("spawned", caller, name=result.name, cwd=result.cwd, permissions=result.permissions, **facts)
        log.info("agent.spawned", **facts)
        return result

    async def _enrol(self, params: SpawnParams, plan: Plan, show: Callable[[Progress], None]) -> _Spawn:
        """Record first: after a crash, a row with no process is easy to drop. A process with no row works unseen."""
        found = await self._prepared.find(plan, self._name(params, plan)) if _can_be_prepared(params, plan) else None
        async with self._worktrees.entering(plan.cwd):
            record = self._draft(params, plan)
            self._roster.check_can_add(record.name, paused=record.paused)
            found = found if found in self._prepared.waiting else None
            spawn = _Spawn(params, plan, self._roster.add(found.continued_by(record) if found else record), show)
            spawn.undo.callback(self._roster.remove, spawn.agent)
            if found:
                self._take_over(spawn, found)
        failpoints.reach("recorded")
        return spawn

    def _take_over(self, spawn: _Spawn, fork: PreparedFork) -> None:
        """What was prepared is now the spawn's to undo. The steps below skip what it has done already."""
        self._prepared.take(fork)
        if fork.copy:
            spawn.copy = fork.copy
            spawn.undo.push_async_callback(self._unmake_folder, fork.copy.own)
        if fork.has_harness:
            spawn.prepared = fork
            spawn.undo.push_async_callback(spawn.agent.start.abandon)
            spawn.undo.push_async_callback(fork.running.close)

    async def _make_home(self, spawn: _Spawn) -> None:
        agent, source = spawn.agent, spawn.plan.layers_from
        spawn.undo.push_async_callback(anyio.to_thread.run_sync, lambda: self._equipment.delete_home(agent.record))
        if spawn.prepared:
            return
        agent.amend(identity=await self._roster.identity_for(agent.record))
        # A fork goes on under the instructions that it had, wherever they lie.
        left_out = await anyio.to_thread.run_sync(
            self._equipment.make_home, agent.record, source, not spawn.params.clone
        )
        if text := spawn.plan.instructions:
            own = LayerFolder.of_agent(self._equipment.home, agent.record.id, agent.record.name)
            await anyio.to_thread.run_sync(own.write, text)
        if left_out:
            some = first_few(sorted(left_out), 5)
            spawn.warnings.append(
                Notice("links_left_out", f"These are links to elsewhere, and were not copied: {some}.")
            )
        if role := spawn.params.role:
            await splitting.make_specialist(agent, role.strip(), source, self._equipment, self._identities)

    async def _make_folder(self, spawn: _Spawn) -> None:
        agent, original, task = spawn.agent, spawn.plan.original, spawn.params.task
        if not original:
            return
        spawn.show(Progress("copying", "Copying the files into a worktree."))
        if spawn.copy:
            spawn.copy.hand_over(original, agent.record, task)
            own = spawn.copy.own
        else:
            self._worktrees.save(own := isolating.record_for(self._worktrees, original, agent.record, task))
            spawn.undo.push_async_callback(self._unmake_folder, own)
        agent.amend(cwd=str(cwd := isolating.folder_in(own, spawn.plan.cwd)))
        if spawn.copy:
            await spawn.copy.become(original, agent.record)
        else:
            await anyio.to_thread.run_sync(isolating.copy_files, self._worktrees, original, own)
        spawn.warnings += await isolating.set_up(self._worktrees, own, cwd, spawn.show)
        failpoints.reach("copied")

    async def _unmake_folder(self, own: WorktreeRecord) -> None:
        with logged("worktree.not_deleted"):
            await isolating.unmake(self._worktrees, own)

    async def _start(self, spawn: _Spawn) -> Session:
        agent, plan, prepared = spawn.agent, spawn.plan, spawn.prepared
        if (spawn.params.task or spawn.params.role) and not plan.original:
            self._checkpoints.take_ahead(agent.record.id, agent.record.cwd)
        doing = "reading the conversation" if plan.origin else "starting"
        spawn.show(Progress("starting", f"{agent.harness.program.label} is {doing}."))
        spawn.undo.push_async_callback(agent.start.abandon)
        session = await agent.start.on(plan.origin, prepared.running if prepared else None, plan.late_warnings)
        if prepared and (title := agent.record.saved_title) not in ("", prepared.draft.saved_title):
            await session.set_title(title)
        agent.start.pin(session, plan.forked_from.session_id if plan.forked_from else None)
        spawn.warnings += await plan.late_warnings()  # Known by now.
        return session

    async def _brief_and_check(self, spawn: _Spawn, session: Session) -> None:
        if spawn.plan.forked_from:
            spawn.show(Progress("briefing", "Telling the fork who it is, and checking what it remembers."))
            told = [*spawn.plan.told, *about_skills(self._equipment.skills_to_name(spawn.agent.record))]
            brief = brief_for(spawn.agent.describe(), spawn.plan.unfinished, told)
            await tell_and_check(spawn.agent, session, brief, spawn.plan.expected)

    async def _compact(self, spawn: _Spawn, session: Session) -> None:
        """An agent that could not be compacted is still of use, so that is only a warning."""
        agent, label = spawn.agent, spawn.agent.harness.program.label
        if not spawn.params.compact:
            return
        if agent.harness.compacts:
            spawn.show(Progress("compacting", f"{label} is compacting the conversation. This can take minutes."))
            await session.compact()
            with anyio.move_on_after(COMPACT_SECONDS):
                await agent.activity.wait_for_turn()
            await agent.interrupt()
        result = agent.record.last_turn
        if not agent.session:
            raise HarnessError((result and result.problem) or "The harness ended while it compacted.")
        if not agent.record.brief_compacted:
            reason = (result.problem or result.reply or "it was stopped.") if result else f"{label} cannot do that."
            spawn.warnings.append(Notice("not_compacted", f"The conversation was not compacted: {reason}"))

    def _commit(self, spawn: _Spawn, files: Arrived, memo: Memo[Spawned], bounds: Bounds) -> Spawned:
        """The agent, its task and the answer are stored as one, and only then may the task have any effect."""
        agent, params, result = spawn.agent, spawn.params, _result(spawn)
        task = splitting.first_task(agent, params.task) if params.role else params.task
        failpoints.reach("checked")
        with self._database.transaction():
            if own := self._worktrees.owned_by(result.id):
                self._worktrees.change(own, ready=True)
            if task and task.strip():
                task = files.named_in(task, self._equipment.home_of(result.id))
                agent.outbox.add(prompt := new_prompt(task), agent.record.session_id)
                result = replace(result, message_id=prompt.id)
                self._checkpoints.known |= {prompt.id: own.base} if own else {}
            agent.start.commit()
            memo.remember(result)
            bounds.on_commit(result.id)
        failpoints.reach("committed")
        return result

    async def prepare(self, caller: Caller, params: SpawnParams) -> Prepared:
        """Make a fork's worktree and start its harness. Nothing shows, and all is undone unless a spawn takes it."""

        async def planned() -> list[tuple[SpawnParams, Plan]]:
            return [(params, await self.planner.plan(params))]

        if not params.fork_from or params.role:
            return Prepared(False, "Only a fork with no role can be started early.")
        return await self.prepare_all(caller, params.fork_from, planned)

    async def prepare_all(
        self, caller: Caller, source: str, planned: Callable[[], Awaitable[list[tuple[SpawnParams, Plan]]]]
    ) -> Prepared:
        """They take the place of what was prepared for that source."""
        if not self._prepared.enabled:
            return Prepared(False, "`prepare_forks` is off on this computer.")
        with self._prepared.asked_by(asker := (caller.id, source)):
            wanted = [(plan, self._draft(own, plan)) for own, plan in await planned() if _can_be_prepared(own, plan)]
            if not wanted:
                return Prepared(False, "That fork has no history to read.")
            self._roster.check_open()
            self._roster.check_room(ErrorCode.SPAWN_CAPACITY_EXCEEDED)
            forks = await self._prepared.prepare(asker, wanted)
            if problem := next((fork.problem for fork in forks if fork.problem), None):
                raise _as_spawn_error(problem)
            if all(fork in self._prepared.waiting for fork in forks):
                return Prepared(True)
        return Prepared(False, "It has been used, replaced or called off meanwhile.")

    def discard(self, caller: Caller, source: str) -> list[PreparedFork]:
        """All that the caller has prepared, naming the source in those words."""
        return self._prepared.discard((caller.id, source))

    def progress(self, caller: Caller, request_id: str) -> Progress:
        if progress := self._progress.get((caller.id, request_id)):
            return progress
        raise RelayError(ErrorCode.NOT_FOUND, "No spawn of yours is running with that `request_id`.")

    def _name(self, params: SpawnParams, plan: Plan) -> str:
        return names.bare(params.name) if params.name else self._roster.free_name(plan.name_stem)

    def _draft(self, params: SpawnParams, plan: Plan) -> AgentRecord:
        adopted = plan.origin.transcript.session_id if isinstance(plan.origin, Resume) else None
        if adopted and (rival := self._roster.with_branch(adopted)):
            raise RelayError(
                ErrorCode.SPAWN_INVALID_INPUT, f"That conversation belongs to {rival.record.name}. Fork it instead."
            )
        return AgentRecord(
            id=f"a-{secrets.token_hex(6)}",
            name=self._name(params, plan),
            title=None if params.name else plan.title,
            last_words=plan.last_words,
            cli=plan.cli,
            harness_home=str(plan.home),
            session_id=adopted,
            cwd=str(plan.cwd),
            profile=plan.profile,
            forked_from=plan.forked_from,
            has_history=params.source is not None,
            paused=params.start is False,
            group_name=self._roster.spelling_of_group(plan.group or ""),
            layers_told=plan.layers_told,
            created_at=time.time(),
            updated_at=time.time(),
        )


@asynccontextmanager
async def _undone_on_failure(undo: AsyncExitStack) -> AsyncIterator[None]:
    try:
        yield
    except BaseException as error:
        with anyio.CancelScope(shield=True):
            await undo.aclose()
        raise _as_spawn_error(error) from None


def _as_spawn_error(error: BaseException) -> BaseException:
    if isinstance(error, HarnessError | GitError):
        return RelayError(ErrorCode.SPAWN_FAILED, error.message)
    if isinstance(error, RelayError) and error.code == ErrorCode.UNAVAILABLE:
        return RelayError(ErrorCode.SPAWN_FORK_UNAVAILABLE, error.message, **error.data)
    return error


def _can_be_prepared(params: SpawnParams, plan: Plan) -> bool:
    """A role changes the folders that the session is started with."""
    has_work = plan.original or isinstance(plan.origin, Fork | Import)
    is_from_here = plan.forked_from and not (plan.original and plan.original.arrival)
    return bool(has_work and is_from_here and not params.role)


def _result(spawn: _Spawn) -> Spawned:
    agent, cut_before = spawn.agent.describe(), spawn.plan.expected.cut_before
    same = {name: getattr(agent, name) for name in Spawned.__struct_fields__ if name in agent.__struct_fields__}
    same["session_id"] = agent.session_id or ""
    return Spawned(
        **same,
        spawned=True,
        ready=not spawn.agent.record.paused,
        draft=cut_before.text if cut_before else None,
        warnings=[*spawn.plan.warnings, *spawn.warnings],
    )
