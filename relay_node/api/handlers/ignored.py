"""Which ignored files a project's isolated forks get."""

from pathlib import Path

from relay_node.access.audit import Audit
from relay_node.api.connection import Call, Table
from relay_node.conversations.catalog import reading
from relay_node.spawn.sources import Sources
from relay_node.worktrees import ignored
from relay_node.worktrees.register import Worktrees
from relay_protocol import messages as m
from relay_protocol import methods


def add_handlers(table: Table, audit: Audit, sources: Sources, worktrees: Worktrees) -> None:
    async def folder_of(params: m.IgnoredParams) -> Path:
        return await reading(Path((await sources.to_read(params.source)).cwd).resolve)

    @table.reads(methods.IGNORED_LIST)
    async def list_ignored(call: Call, params: m.IgnoredParams) -> m.IgnoredFiles:
        cwd = await folder_of(params)
        return await reading(lambda: ignored.offer(worktrees, cwd))

    @table.handles(methods.IGNORED_CHOOSE)
    async def choose(call: Call, params: m.ChooseIgnoredParams) -> m.IgnoredChoice:
        cwd = await folder_of(params)
        place = await reading(lambda: worktrees.repository_around(cwd).place)
        worktrees.choose_ignored(place, await reading(lambda: ignored.check_choice(worktrees, cwd, params)))
        audit.record("ignored_chosen", call.caller, cwd=place.root)
        return m.IgnoredChoice(sorted(path.decode() for path in ignored.wanted_of(worktrees.ignored_choice(place))))
