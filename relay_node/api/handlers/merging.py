"""Comparing and merging isolated forks."""

from relay_node.access.audit import Audit
from relay_node.access.gate import check_is_person
from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.changes.comparing import Comparer
from relay_node.changes.merging import Merger
from relay_node.changes.recovering import Recoverer
from relay_node.changes.waiting import WaitingMerges, despite
from relay_node.errors import unavailable
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol import messages as m


def add_handlers(
    table: Table,
    audit: Audit,
    comparer: Comparer,
    merger: Merger,
    recoverer: Recoverer,
    roster: Roster,
    waiting_merges: WaitingMerges,
    worktrees: Worktrees,
) -> None:
    @table.reads(methods.WORKTREE_COMPARE)
    async def compare(call: Call, params: m.CompareParams) -> list[m.Comparison]:
        return await comparer.compare(params.agents)

    @table.reads(methods.WORKTREE_DIFF)
    async def diff(call: Call, params: m.DiffParams) -> m.Diff:
        if params.of == "undo":
            return await merger.diff(merged_from(params.agent), "undo", params.path)
        if params.of == "merge":
            return await merger.diff(worktree_of(params.agent), "merge", params.path)
        return await comparer.diff(worktree_of(params.agent), params.path)

    @table.handles(methods.WORKTREE_CHECK)
    async def check(call: Call, params: m.CheckParams) -> list[m.CheckRun]:
        agent = roster.get(params.agent)
        audit.record("checked", call.caller, agent=agent.record.id)
        return await comparer.check(agent, params.name)

    @table.handles(methods.WORKTREE_MERGE)
    async def merge(call: Call, params: m.MergeParams) -> m.Merged:
        _check_owners_word(call, params)
        own, caller = worktree_of(params.agent), call.caller
        if params.later and not params.preview and not own.far and await merger.holdup(own, params.despite_prompts):
            waiting = await waiting_merges.later(own, caller, params)
            call.memo.remember(waiting)
            return waiting
        if params.wait:
            with call.connection.while_open() as connected:
                await waiting_merges.until_quiet(own, params.despite_prompts)
            if connected.cancelled_caught:
                raise unavailable("working", "The caller stopped waiting.")
        if params.preview:
            return await merger.preview(own, "merge")
        merged = await waiting_merges.merge_now(own, caller, params, call.memo)
        if params.despite_prompts:
            waiting_merges.drop_later(own)
        return merged

    @table.handles(methods.WORKTREE_CANCEL)
    async def cancel(call: Call, params: m.AgentParams) -> m.Agent:
        agent = roster.get(params.agent)
        waiting_merges.call_off(worktrees.required(agent.record.id, agent.record.name))
        return agent.describe()

    @table.handles(methods.WORKTREE_UNDO)
    async def undo(call: Call, params: m.UndoParams) -> m.Merged:
        _check_owners_word(call, params)
        own = merged_from(params.agent)
        if params.preview:
            return await merger.preview(own, "undo")
        undone = await merger.undo(own, params, call.memo)
        audit.record("merge_undone", call.caller, agent=own.agent_id, into=undone.into, **despite(params))
        return undone

    @table.handles(methods.WORKTREE_RESOLVE)
    async def resolve(call: Call, params: m.AgentParams) -> m.Merged:
        agent = roster.get(params.agent)
        return await merger.resolve(agent, worktrees.required(agent.record.id, agent.record.name))

    def merged_from(reference: str) -> WorktreeRecord:
        """The merge of a fork on another computer can be undone by its name, also after it has been removed there."""
        far = worktrees.stand_ins()
        try:
            return far.get(reference) or recoverer.worktree_of(reference)
        except RelayError as error:
            named = [own for own in far.values() if own.merges and names.folded(own.name) == names.folded(reference)]
            if error.code != ErrorCode.NOT_FOUND or not named:
                raise
            return named[-1]

    def worktree_of(reference: str) -> WorktreeRecord:
        if stand_in := worktrees.stand_ins().get(reference):
            return stand_in
        record = roster.get(reference).record
        return worktrees.required(record.id, record.name)


def _check_owners_word(call: Call, params: m.MergeParams | m.UndoParams) -> None:
    if params.despite_prompts and not params.preview:
        check_is_person(call.caller, "go ahead despite a terminal's prompt")
    if isinstance(params, m.MergeParams) and params.confirm and not params.preview:
        check_is_person(call.caller, "approve a change to settings")
