"""Listing and searching the conversations on disk. The search's code is loaded when it is first needed."""

import functools
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup
from msgspec.structs import replace

from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.conversations.catalog import Catalog, reading
from relay_node.conversations.reading_ahead import keep_reading_ahead
from relay_node.fleet.sessions import Sessions
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings
from relay_node.terminals.sharing import Terminals
from relay_protocol import messages as m
from relay_protocol import methods

if TYPE_CHECKING:
    from relay_node.search.finding import Finder


def add_handlers(
    table: Table,
    catalog: Catalog,
    home: Home,
    roster: Roster,
    sessions: Sessions,
    settings: Settings,
    tasks: TaskGroup,
    terminals: Terminals,
) -> None:
    @functools.cache
    def finder() -> "Finder":
        from relay_node.search.finding import Finder

        return Finder(catalog, home.search_file if settings.search_index else None, tasks)

    if settings.search_index:
        tasks.start_soon(keep_reading_ahead, catalog, home.search_file, lambda: finder().read_ahead())
    else:
        for file in home.path.glob(f"{home.search_file.name}*"):
            file.unlink(missing_ok=True)

    @table.reads(methods.CONVERSATION_LIST)
    async def list_conversations(call: Call, params: m.ConversationListParams) -> list[m.Conversation]:
        pinned = roster.conversations()
        if params.search.strip():
            return await marked(await finder().listing(params, pinned))
        return await marked(await reading(lambda: catalog.listing(params.limit, pinned, f"{home.worktrees_folder}/")))

    @table.reads(methods.CONVERSATION_SEARCH)
    async def search(call: Call, params: m.SearchParams) -> m.Search:
        from relay_node.search.hits import search

        found = await search(finder(), roster, params)
        listed = await marked([hit.conversation for hit in found.hits if hit.conversation and not hit.agent_id])
        by_id = {each.id: each for each in listed}
        hits = [replace(hit, conversation=by_id.get(hit.source, hit.conversation)) for hit in found.hits]
        return replace(found, hits=hits)

    async def marked(listed: list[m.Conversation]) -> list[m.Conversation]:
        return list(map(terminals.marked, await sessions.with_identities(listed)))
