"""What an agent has changed. Its code is loaded when it is first needed."""

import functools
from typing import TYPE_CHECKING

from relay_node.api.connection import Call, Table
from relay_node.changes.locating import Locator
from relay_node.spawn.sources import Sources
from relay_node.turns.recording import Turns
from relay_node.worktrees.checkpoints import Checkpoints
from relay_node.worktrees.register import Worktrees
from relay_protocol import messages as m
from relay_protocol import methods

if TYPE_CHECKING:
    from relay_node.changes.reviewing import Reviewer


def add_handlers(
    table: Table, checkpoints: Checkpoints, locator: Locator, sources: Sources, turns: Turns, worktrees: Worktrees
) -> None:
    @functools.cache
    def reviewer() -> "Reviewer":
        from relay_node.changes.reviewing import Reviewer

        return Reviewer(sources, turns, checkpoints, worktrees, locator)

    @table.reads(methods.TURN_LIST)
    async def list_turns(call: Call, params: m.TurnListParams) -> list[m.TurnChanges]:
        return await reviewer().turns(params)

    @table.reads(methods.CHANGES_LIST)
    async def changes(call: Call, params: m.ChangesParams) -> m.Changes:
        return await reviewer().changes(params)

    @table.reads(methods.CHANGES_DIFF)
    async def patch(call: Call, params: m.PatchParams) -> m.Patch:
        return await reviewer().patch(params)
