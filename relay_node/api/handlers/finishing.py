"""Reverting, committing and pushing. Their code is loaded when it is first needed."""

import functools
from typing import TYPE_CHECKING

from relay_node.access.audit import Audit
from relay_node.access.gate import check_is_person
from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.changes.locating import Locator
from relay_node.conversations.catalog import Catalog
from relay_node.spawn.sources import Sources
from relay_node.turns.recording import Turns
from relay_node.worktrees.register import Worktrees
from relay_protocol import messages as m
from relay_protocol import methods

if TYPE_CHECKING:
    from relay_node.finishing.finisher import Finisher


def add_handlers(
    table: Table,
    audit: Audit,
    catalog: Catalog,
    locator: Locator,
    roster: Roster,
    sources: Sources,
    turns: Turns,
    worktrees: Worktrees,
) -> None:
    @functools.cache
    def finisher() -> "Finisher":
        from relay_node.finishing.finisher import Finisher
        from relay_node.finishing.workplace import Workplaces

        return Finisher(Workplaces(roster, worktrees, catalog, sources, turns, locator), sources)

    @table.handles(methods.AGENT_REVERT)
    async def revert(call: Call, params: m.RevertParams) -> m.Reverted:
        _check_owners_word(call, "revert", preview=params.preview)
        result = await finisher().reverter.revert(params)
        if not params.preview:
            audit.record("reverted", call.caller, folder=result.folder, turn=str(result.turn))
        return result

    @table.handles(methods.AGENT_UNREVERT)
    async def unrevert(call: Call, params: m.UnrevertParams) -> m.Reverted:
        _check_owners_word(call, "undo a revert", preview=params.preview)
        result = await finisher().reverter.undo(params)
        if not params.preview:
            audit.record("revert_undone", call.caller, folder=result.folder)
        return result

    @table.handles(methods.GIT_COMMIT)
    async def commit(call: Call, params: m.CommitParams) -> m.Committed:
        _check_owners_word(call, "commit", preview=params.preview)
        result = await finisher().committer.commit(params)
        if result.commit:
            audit.record("committed", call.caller, folder=result.folder, commit=result.commit, **_allowed(result))
        return result

    @table.handles(methods.GIT_DRAFT)
    async def draft(call: Call, params: m.DraftParams) -> m.Sent:
        asking = m.SendParams(params.agent, await finisher().committer.request_for_message(params))
        sent: m.Sent = await table[methods.AGENT_SEND.name](call, asking)
        return sent

    @table.handles(methods.GIT_PUSH)
    async def push(call: Call, params: m.GitPushParams) -> m.GitPushed:
        _check_owners_word(call, "push", preview=params.preview and not params.confirm)
        result = await finisher().publisher.push(params)
        if result.pushed:
            where = {"to": " ".join(result.addresses), "branch": result.remote_branch}
            audit.record("pushed", call.caller, folder=result.folder, **where, **_allowed(result))
        return result

    @table.handles(methods.GIT_PULL_REQUEST)
    async def pull_request(call: Call, params: m.PullRequestParams) -> m.PullRequest:
        _check_owners_word(call, "open a pull request", preview=params.preview)
        result = await finisher().publisher.pull_request(params)
        if result.created:
            audit.record("pull_request_opened", call.caller, url=result.url)
        return result


def _check_owners_word(call: Call, to: str, *, preview: bool) -> None:
    """Hooks and pushes run outside any sandbox, with the person's keys."""
    if not preview:
        check_is_person(call.caller, to)


def _allowed(result: m.Committed | m.GitPushed) -> dict[str, str]:
    return {"allowed": ", ".join(result.guarded[:20])} if result.guarded else {}
