"""Forks that are started while the person still types. One is used only if starting now would give the very same."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from relay_node.agents.equipment import Equipment
from relay_node.agents.half_made import about_to_make, delete_half_made
from relay_node.agents.records import AgentRecord, AgentRecords
from relay_node.agents.roster import Roster
from relay_node.agents.running import Running, Starter
from relay_node.conversations.catalog import reading
from relay_node.conversations.claims import Claims
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Fork, Import, Report
from relay_node.spawn import isolating
from relay_node.spawn.planning import Plan
from relay_node.storage.logs import logged
from relay_node.worktrees.register import Worktrees

if TYPE_CHECKING:
    from relay_node.spawn.prepared_copies import PreparedCopy

MAX_PREPARED = 2
"""Sources. Each has one fork, or those of one fan-out."""
KEPT_SECONDS = 180
_CLEAN_UP_SECONDS = 60
"""It waits for the fork that takes its place to start, and a harness may have to be started to delete."""

Asker = tuple[str, str]
"""A caller's id, and what it called the source."""


@dataclass(eq=False)
class PreparedFork:
    """A started session, a worktree or both, which a spawn may take. `inputs` holds all that the session started from.

    `draft` is the record that its agent would have. It is stored, so that a crash leaves nothing behind.
    """

    place: tuple[str, int]
    """Its source, and its number in a fan-out."""
    asker: Asker
    draft: AgentRecord
    inputs: object
    """None if it is known from the first to get only a worktree."""
    copy: "PreparedCopy | None" = None
    warm: anyio.Event = field(default_factory=anyio.Event)
    stopped: anyio.Event = field(default_factory=anyio.Event)
    """Nothing of it uses the worktree any more."""
    gone: anyio.Event = field(default_factory=anyio.Event)
    problem: Exception | None = None
    waiting: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    taken: bool = False

    def __post_init__(self) -> None:
        self.running = Running(self.waiting.cancel)  # Nobody is there to answer a question, so that ends it.
        self.keep_longer()

    @property
    def has_harness(self) -> bool:
        return self.running.launch is not None

    def continued_by(self, record: AgentRecord) -> AgentRecord:
        """The agent's record, with what its harness has been told already."""
        if not self.has_harness:
            return record
        return replace(record, id=self.draft.id, identity=self.draft.identity, half_made=self.draft.half_made)

    def keep_longer(self) -> None:
        self.waiting.deadline = anyio.current_time() + KEPT_SECONDS


@dataclass
class PreparedForks:
    enabled: bool
    _harnesses: Mapping[str, Harness]
    _roster: Roster
    _records: AgentRecords
    _equipment: Equipment
    _starter: Starter
    _claims: Claims
    _worktrees: Worktrees
    _tasks: TaskGroup
    waiting: list[PreparedFork] = field(default_factory=list)
    _asking: dict[Asker, anyio.CancelScope] = field(default_factory=dict)

    @contextmanager
    def asked_by(self, asker: Asker) -> Iterator[None]:
        """The asker's next request, or `discard`, ends this one."""
        if earlier := self._asking.get(asker):
            earlier.cancel()
        with anyio.CancelScope() as scope:
            self._asking[asker] = scope
            try:
                yield
            finally:
                if self._asking.get(asker) is scope:
                    del self._asking[asker]

    async def prepare(self, asker: Asker, wanted: Sequence[tuple[Plan, AgentRecord]]) -> list[PreparedFork]:
        """They are of one source. Return once each is warm, or has failed."""
        forks, places = [], [_place_of(plan) for plan, _ in wanted]
        others = [*dict.fromkeys(fork.place[0] for fork in self.waiting if fork.place[0] != places[0][0])]
        for fork in list(self.waiting):
            if fork.place not in places and fork.place[0] not in others[1 - MAX_PREPARED :]:
                self._let_go(fork)
        for plan, draft in wanted:
            inputs = await self._inputs_of(plan, draft.name)
            forks.append(await self._fresh(plan, inputs) or self._replace(plan, asker, draft, inputs))
            forks[-1].asker = asker
        for fork in forks:
            await fork.warm.wait()
        return forks

    async def find(self, plan: Plan, name: str) -> PreparedFork | None:
        """One that is still starting is waited for, which is no slower than starting another.

        Of one that is stale, or was for other choices, the worktree is still of use.
        """
        if not self._at(_place_of(plan)):
            return None
        if plan.original and plan.original.fanout:  # Its attempts come one by one, and each would wait for its look.
            for copy in (each.copy for each in self.waiting if each.place[0] == _place_of(plan)[0]):
                if copy and _suits(copy, plan):
                    self._tasks.start_soon(_look_ahead, copy, plan.original)
        if fork := await self._fresh(plan, await self._inputs_of(plan, name)):
            return fork
        if (stale := self._at(_place_of(plan))) and _suits(stale.copy, plan):
            await (fork := self._replace(plan, stale.asker, stale.draft, None, only_keeping=True)).warm.wait()
        elif stale:
            self._let_go(stale)
        return fork

    def take(self, fork: PreparedFork) -> None:
        fork.taken = True
        self._let_go(fork)

    def discard(self, asker: Asker) -> list[PreparedFork]:
        """Each is `gone` soon."""
        if under_way := self._asking.get(asker):
            under_way.cancel()
        forks = [fork for fork in self.waiting if fork.asker == asker]
        for fork in forks:
            self._let_go(fork)
        return forks

    async def _inputs_of(self, plan: Plan, name: str) -> object:
        """None if no harness is to start yet. In a worktree that has to be set up, its hooks would run too early."""
        origin, original = plan.origin, plan.original

        def read() -> object:
            if original and self._worktrees.project_for(original.repository.place.root, plan.cwd)[0].setup:
                return None
            status = origin.transcript.status() if isinstance(origin, Fork) else None
            layers = self._equipment.stack_of(plan.layers_from).digest if plan.layers_from else None
            words = self._equipment.arguments(plan.cli, plan.profile.arguments)
            files = self._harnesses[plan.cli].start_files.stamp(plan.home, plan.cwd)
            # The harness tells a conversation that is new to it which branch it is on, and that follows the name.
            branch = name if original and isinstance(origin, Import) else None
            return origin, status, plan.cwd, plan.profile, layers, words, files, branch

        return await reading(read) if isinstance(origin, Fork | Import) else None

    def _at(self, place: tuple[str, int]) -> PreparedFork | None:
        return next((fork for fork in self.waiting if fork.place == place), None)

    async def _fresh(self, plan: Plan, inputs: object) -> PreparedFork | None:
        fork, original = self._at(_place_of(plan)), plan.original
        if not fork or fork.inputs != inputs or not (_suits(fork.copy, plan) if original else not fork.copy):
            return None
        fork.keep_longer()
        await fork.warm.wait()
        if fork.copy and original and fork in self.waiting and not await fork.copy.has_files_of(original):
            return None
        return fork if fork in self.waiting and (fork.running.session or not fork.has_harness) else None

    def _replace(
        self, plan: Plan, asker: Asker, draft: AgentRecord, inputs: object, *, only_keeping: bool = False
    ) -> PreparedFork:
        """The new one gets the worktree of the one that was in its place."""
        fork, earlier = PreparedFork(_place_of(plan), asker, draft, inputs), self._at(_place_of(plan))
        if earlier:
            self._let_go(earlier)
        if earlier and _suits(earlier.copy, plan):
            fork.copy, earlier.copy = earlier.copy, None
        elif plan.original:
            from relay_node.spawn.prepared_copies import PreparedCopy

            earlier = None
            fork.copy = PreparedCopy(self._worktrees, isolating.record_for(self._worktrees, plan.original, draft, None))
        self.waiting.append(fork)
        self._tasks.start_soon(self._keep, fork, None if only_keeping else plan, earlier if fork.copy else None)
        return fork

    def _let_go(self, fork: PreparedFork) -> None:
        with suppress(ValueError):
            self.waiting.remove(fork)
        fork.waiting.cancel()

    async def _keep(self, fork: PreparedFork, plan: Plan | None, earlier: PreparedFork | None) -> None:
        """With no plan, it only holds the worktree as that is."""
        copy = fork.copy
        try:
            with fork.waiting:
                if earlier:
                    await earlier.stopped.wait()
                if plan:
                    await self._make(fork, copy, plan)
                fork.warm.set()
                if plan and copy:
                    await copy.settle()
                await anyio.sleep_forever()
        except Exception as error:
            fork.problem = error
        finally:
            self._let_go(fork)
            if not fork.taken:
                # Also when the node stops. What is not done then is done at its next start.
                with anyio.CancelScope(shield=True), logged("prepared.not_removed"):
                    await self._throw_away(fork, copy, earlier)
            for event in (fork.warm, fork.stopped, fork.gone):
                event.set()

    async def _make(self, fork: PreparedFork, copy: "PreparedCopy | None", plan: Plan) -> None:
        if fork.inputs:
            self._store(fork)
            self._store(fork, identity=await self._roster.identity_for(fork.draft))
        if copy and plan.original:
            await copy.become(plan.original, fork.draft)
            await anyio.Path(cwd := isolating.folder_in(copy.own, plan.cwd)).mkdir(parents=True, exist_ok=True)
            fork.draft = replace(fork.draft, cwd=str(cwd))
            would_run = self._harnesses[plan.cli].start_files.run_something
            if fork.inputs and await anyio.to_thread.run_sync(would_run, Path(copy.own.place.root), cwd):
                self._records.note(fork.draft.id, None)  # A hook can be a set-up command by another name, so it waits.
                return
        if fork.inputs:
            await self._warm_up(fork, plan)

    async def _warm_up(self, fork: PreparedFork, plan: Plan) -> None:
        assert isinstance(plan.origin, Fork | Import)
        half_made, fork.running.is_opening = about_to_make(self._harnesses[plan.cli], plan.origin), True

        def note_conversation(report: Report) -> None:
            """At once, since warming up goes on after the fork is made, and can be cut short."""
            if report.conversation and not fork.warm.is_set():
                self._store(fork, half_made=replace(half_made, session_id=report.conversation))

        self._store(fork, half_made=half_made)
        fork.running.on_unheard_report = note_conversation
        await anyio.to_thread.run_sync(self._equipment.make_home, fork.draft, plan.layers_from, True)
        session = await self._starter.start(fork.running, fork.draft, plan.origin)
        await plan.late_warnings()
        await session.warm_up()
        if not fork.running.session:
            raise HarnessError(f"{self._harnesses[plan.cli].program.label} ended as soon as it had started.")
        if not self._claims.take(fork.draft.id, session.session_id):
            self._store(fork, half_made=None)
            raise HarnessError("Another installation has adopted the fork while it was being made.")
        self._store(fork, half_made=replace(half_made, session_id=session.session_id, the_only_one=True))

    def _store(self, fork: PreparedFork, **changes: object) -> None:
        fork.draft = replace(fork.draft, **changes)
        self._records.save(replace(fork.draft, name=fork.draft.id))  # It takes nobody's name.

    async def _throw_away(self, fork: PreparedFork, copy: "PreparedCopy | None", earlier: PreparedFork | None) -> None:
        if copy and fork.has_harness:
            copy.has_had_a_harness = True
        await fork.running.close()
        if earlier:
            await earlier.stopped.wait()
        fork.stopped.set()
        if fork.inputs:
            self._claims.release(fork.draft.id)
            with anyio.move_on_after(_CLEAN_UP_SECONDS):
                await delete_half_made(self._harnesses[fork.draft.cli], fork.draft, self._roster.conversations_in_use)
                await anyio.to_thread.run_sync(self._equipment.delete_home, fork.draft)
                self._records.note(fork.draft.id, None)
        if fork.copy:
            await fork.copy.delete()
        if earlier:
            await earlier.gone.wait()


async def _look_ahead(copy: "PreparedCopy", original: isolating.Original) -> None:
    with logged("prepared.not_looked_at"):
        await copy.has_files_of(original)


def _place_of(plan: Plan) -> tuple[str, int]:
    assert plan.forked_from
    return plan.forked_from.agent_id or plan.forked_from.session_id, plan.original.attempt if plan.original else 1


def _suits(copy: "PreparedCopy | None", plan: Plan) -> bool:
    return bool(copy and plan.original and copy.own.source == plan.original.repository.place)
