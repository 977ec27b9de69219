"""What an agent has changed."""

from relay_node.api.connection import Call, Table
from relay_node.changes.reviewing import Reviewer
from relay_protocol import messages as m
from relay_protocol import methods


def add_handlers(table: Table, reviewer: Reviewer) -> None:
    @table.reads(methods.TURN_LIST)
    async def turns(call: Call, params: m.TurnListParams) -> list[m.TurnChanges]:
        return await reviewer.turns(params)

    @table.reads(methods.CHANGES_LIST)
    async def changes(call: Call, params: m.ChangesParams) -> m.Changes:
        return await reviewer.changes(params)

    @table.reads(methods.CHANGES_DIFF)
    async def patch(call: Call, params: m.PatchParams) -> m.Patch:
        return await reviewer.patch(params)
