"""Merges that wait until nobody works in the fork or its source. All owners see them, and can call them off."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio
import msgspec
from anyio.abc import TaskGroup, TaskStatus

from relay_node.access.audit import Audit
from relay_node.access.devices import Devices
from relay_node.access.gate import Caller
from relay_node.agents.roster import Roster
from relay_node.changes.holdups import agents_in
from relay_node.changes.merging import Merger
from relay_node.errors import unavailable
from relay_node.storage.logs import logged
from relay_node.storage.outcomes import Memo
from relay_node.wording import cause_in
from relay_node.worktrees.records import LeftMerge, WorktreeRecord
from relay_node.worktrees.register import Worktrees
from relay_protocol import RelayError
from relay_protocol import messages as m

_POLL_SECONDS = 0.5
_RESTARTED = "The merge did not happen, since the node restarted while it waited."


class WaitingMerges:
    def __init__(
        self, roster: Roster, worktrees: Worktrees, merger: Merger, devices: Devices, audit: Audit, tasks: TaskGroup
    ) -> None:
        self._devices = devices
        self._audit = audit
        self._roster = roster
        self._worktrees = worktrees
        self._merger = merger
        self._tasks = tasks
        self._waits: defaultdict[str, set[anyio.CancelScope]] = defaultdict(set)
        self._left_to_the_node: dict[str, anyio.CancelScope] = {}
        for own in worktrees.all():
            if own.merge_waiting:  # Unless it can `go_on`.
                own.merge_waiting, own.merge_problem, own.merge_at_prompt = False, _RESTARTED, ()

    def go_on(self) -> None:
        """With those that were left to an earlier node, if their agents have outlasted it. So none is days late."""
        for own in self._worktrees.all():
            left, own.merge_left = own.merge_left, None
            if left and any(agent.start.has_rejoined for agent in agents_in(self._roster, (own.source, own.place))):
                self._tasks.start_soon(self._when_quiet, own, left, None)
            elif left:
                with logged("merge.not_dropped"):
                    self._worktrees.save(own)

    async def merge_now(
        self, own: WorktreeRecord, caller: Caller, params: m.MergeParams, memo: Memo[m.Merged]
    ) -> m.Merged:
        merged = await self._merger.merge(own, params, memo)
        facts = {"agent": own.agent_id, "into": merged.into, "settings": params.confirm}
        self._audit.record("merged", caller, **facts, **despite(params))
        return merged

    async def until_quiet(self, own: WorktreeRecord, despite_prompts: bool) -> None:
        if await self._merger.holdup(own, despite_prompts):
            with self._shown(own, scope := anyio.CancelScope()), scope:
                await self._wait(own, despite_prompts, lambda: True)
            if scope.cancelled_caught:
                raise unavailable("cancelled", f"The merge of {own.name} was called off.")

    async def later(self, own: WorktreeRecord, caller: Caller, params: m.MergeParams) -> m.Merged:
        """Return what would be merged so far. This takes the place of an earlier one for the same fork."""
        preview = await self._merger.preview(own, "merge")
        left = LeftMerge(caller, params.confirm, params.mark, params.despite_prompts)
        await self._tasks.start(self._when_quiet, own, left, self._last_turn(own))
        return msgspec.structs.replace(preview, waiting=True)

    def drop_later(self, own: WorktreeRecord) -> None:
        """End the one that was left to the node, since another merge takes its place."""
        if earlier := self._left_to_the_node.get(own.id):
            earlier.cancel()

    def call_off(self, own: WorktreeRecord) -> None:
        for scope in self._waits.pop(own.id, ()):
            scope.cancel()
        own.merge_left = None
        self._show(own, None)

    @contextmanager
    def _failure_shown(self, own: WorktreeRecord) -> Iterator[None]:
        with logged("merge.failed"):
            try:
                yield
            except RelayError as error:
                self._show(own, f"The merge did not happen. {cause_in(error.message)}.")

    async def _when_quiet(
        self,
        own: WorktreeRecord,
        left: LeftMerge,
        turn_before: m.TurnResult | None,
        task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> None:
        def still_wanted() -> bool:
            return self._devices.is_still_owner(left.caller.id)

        scope = anyio.CancelScope()
        with self._failure_shown(own), self._as_left(own, left, scope), self._shown(own, scope), scope:
            task_status.started()
            while await self._wait(own, left.despite_prompts, still_wanted):
                if (turn := self._last_turn(own)) and turn is not turn_before and turn.outcome != "completed":
                    raise unavailable("unfinished", f"{own.name} did not finish its turn.")
                if await self._unless_working(own, left):
                    break

    @contextmanager
    def _as_left(self, own: WorktreeRecord, left: LeftMerge, scope: anyio.CancelScope) -> Iterator[None]:
        """If the node ends meanwhile, it stays stored."""
        self.drop_later(own)
        self._left_to_the_node[own.id], own.merge_left, is_over = scope, left, True
        try:
            yield
        except anyio.get_cancelled_exc_class():
            is_over = False
            raise
        finally:
            if is_over and self._left_to_the_node.get(own.id) is scope:
                del self._left_to_the_node[own.id]
                own.merge_left = None
                self._worktrees.save(own)

    async def _unless_working(self, own: WorktreeRecord, left: LeftMerge) -> bool:
        params = m.MergeParams(
            agent=own.agent_id, confirm=left.confirm, mark=left.mark, despite_prompts=left.despite_prompts
        )
        try:
            with anyio.CancelScope(shield=True):  # Once it has begun, it is undone and not called off.
                await self.merge_now(own, left.caller, params, Memo())
        except RelayError as error:
            if error.data.get("reason") != "working":
                raise
            return False
        return True

    async def _wait(self, own: WorktreeRecord, despite_prompts: bool, still_wanted: Callable[[], bool]) -> bool:
        while not own.removal and still_wanted() and (holdup := await self._merger.holdup(own, despite_prompts)):
            if holdup.at_prompt != own.merge_at_prompt:
                own.merge_at_prompt = holdup.at_prompt
                self._show(own, own.merge_problem)
            await anyio.sleep(_POLL_SECONDS)
        return not own.removal and still_wanted()

    @contextmanager
    def _shown(self, own: WorktreeRecord, scope: anyio.CancelScope) -> Iterator[None]:
        self._waits[own.id].add(scope)
        try:
            self._show(own, None)
            yield
        except anyio.get_cancelled_exc_class():
            own.merge_problem = _RESTARTED if self._tasks.cancel_scope.cancel_called else own.merge_problem
            raise
        finally:
            self._waits[own.id].discard(scope)
            self._show(own, own.merge_problem)

    def _show(self, own: WorktreeRecord, problem: str | None) -> None:
        if not self._waits[own.id]:
            del self._waits[own.id]
            own.merge_at_prompt = ()
        own.merge_waiting, own.merge_problem = own.id in self._waits, problem
        self._worktrees.save(own)
        if agent := self._roster.named(own.agent_id):
            agent.announce()

    def _last_turn(self, own: WorktreeRecord) -> m.TurnResult | None:
        agent = self._roster.named(own.agent_id)
        return agent.record.last_turn if agent else None


def despite(params: m.MergeParams | m.UndoParams) -> dict[str, str]:
    """For the audit log."""
    return {"despite": "prompts"} if params.despite_prompts else {}
