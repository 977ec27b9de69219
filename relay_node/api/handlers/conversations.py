"""Reading conversations."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from relay_node.access.audit import Audit
from relay_node.agents import delivery
from relay_node.agents.missing import loss_of
from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.api.viewers import Viewers
from relay_node.conversations import paging
from relay_node.conversations.catalog import Catalog, reading
from relay_node.conversations.paging import Pager
from relay_node.harnesses import display
from relay_node.harnesses.interface import Harness
from relay_node.net.events import Events
from relay_node.profiles.permissions import narrower
from relay_node.spawn.family import family_tree
from relay_node.spawn.inheriting import inherited_profile
from relay_node.spawn.sources import Source, Sources
from relay_node.storage.home import Home, make_private_folder
from relay_node.storage.settings import Settings
from relay_node.terminals.sharing import Terminals
from relay_node.worktrees.register import Worktrees
from relay_protocol import messages as m
from relay_protocol import methods, names

_LOOKED_AT = 100


def add_handlers(
    table: Table,
    audit: Audit,
    catalog: Catalog,
    events: Events,
    harnesses: Mapping[str, Harness],
    home: Home,
    pager: Pager,
    roster: Roster,
    settings: Settings,
    sources: Sources,
    terminals: Terminals,
    viewers: Viewers,
    worktrees: Worktrees,
) -> None:
    copies = f"{home.worktrees_folder}/"

    @table.reads(methods.FOLDER_LIST)
    async def list_folders(call: Call, params: m.NoParams) -> list[str]:
        agents, pinned = [agent.record for agent in roster.all()], roster.conversations()
        saved = await reading(lambda: catalog.listing(_LOOKED_AT, pinned, copies))
        used = [(each.updated_at, each.cwd) for each in agents] + [(each.updated_at, each.cwd) for each in saved]
        folders = dict.fromkeys(project_of(cwd) for _, cwd in sorted(used, reverse=True))
        return await reading(lambda: [cwd for cwd in folders if not cwd.startswith(copies) and os.path.isdir(cwd)])

    def project_of(folder: str) -> str:
        own = worktrees.containing(folder)
        return own.ancestors[0] if own else folder

    @table.reads(methods.CONVERSATION_HISTORY)
    async def history(call: Call, params: m.HistoryParams) -> m.History:
        source = await source_of(call, params)
        reader, transcript = catalog.reader(source.cli), source.transcript
        terminal = source.terminal or (terminals.with_id(source.agent.record.id) if source.agent else None)
        began = events.history_began(terminal.id if terminal else source.agent.record.id if source.agent else "")
        page, more = await reading(lambda: pager.page(reader, transcript, params, began)) if transcript else ([], False)
        live = terminal or source.agent
        if not live or source.left or params.before:
            return m.History(page, more, "", events.cursor)
        activity = live.activity
        recent = [new for new in activity.recent.values() if params.tools or not new.tool]
        if source.agent and source.agent.record.working and not terminal:
            page, unread = paging.with_unread(page, recent)
        else:
            page, unread = paging.with_unsaved(page, recent), 0
        if terminal:
            page = list(map(terminal.sent.with_own_id, page))
        elif source.agent:
            page[:0] = loss_in(source)
            page += map(display.shortened, map(delivery.shown, unsent := source.agent.outbox.that_are("unsent")))
            unread += len(unsent) if unread else 0
        more = more or len(page) > params.limit
        return m.History(page[-params.limit :], more, activity.streaming, events.cursor, min(unread, params.limit))

    @table.reads(methods.CONVERSATION_READ)
    async def read(call: Call, params: m.ReadParams) -> m.Excerpt:
        source = await source_of(call, params)
        return await reading(lambda: paging.excerpt_of(messages_of(source), params))

    @table.reads(methods.CONVERSATION_GET)
    async def get(call: Call, params: m.SourceParams) -> m.SourceDetails:
        source = await source_of(call, params)
        reader, transcript = catalog.reader(source.cli), source.transcript
        context = await reading(lambda: reader.context(transcript)) if transcript else None
        unfinished = await reading(lambda: source.unfinished(reader))
        profile = await reading(lambda: inherited_profile(source, reader))
        return m.SourceDetails(
            name=source.name,
            cli=source.cli,
            cwd=source.cwd,
            agent_id=source.agent.record.id if source.agent else None,
            session_id=transcript.session_id if transcript else None,
            context_tokens=context.tokens if context else None,
            context_window=await harnesses[source.cli].context_window(context) if context else None,
            unfinished=display.one_line(unfinished.request) if unfinished else None,
            title=source.title or source.name,
            permissions=narrower(profile.permissions, settings.permission_ceiling) if profile else None,
            model=profile.model if profile else None,
        )

    @table.reads(methods.CONVERSATION_TREE)
    async def tree(call: Call, params: m.SourceParams) -> list[m.Branch]:
        source = await source_of(call, params)
        return await reading(lambda: family_tree(source, roster, catalog))

    @table.handles(methods.CONVERSATION_EXPORT)
    async def export(call: Call, params: m.ExportParams) -> m.Export:
        from relay_node.conversations.export import export  # Its Markdown parser is slow to import, and seldom needed.

        if params.path:
            call.check_local("choose the file")
        source, file = await source_of(call, params), None
        title = source.title or source.name
        if params.path and not params.preview:
            file = Path(params.path)
        elif not params.preview:
            make_private_folder(home.exports_folder)
            stem = names.agent_name_from(title) or source.cli
            file = home.exports_folder / f"{stem}-{time.strftime('%Y-%m-%d')}-{secrets.token_hex(3)}.md"
        result = await reading(lambda: export(title, messages_of(source), file, tools=params.tools))
        if file and source.transcript:
            audit.record("exported", call.caller, session_id=source.transcript.session_id)
        return result

    async def source_of(call: Call, params: m.SourceParams | m.HistoryParams) -> Source:
        if call.caller.role != "owner":
            return await viewers.source(params.source, params.branch)
        return await sources.to_read(params.source, params.branch)

    def messages_of(source: Source) -> Iterator[m.Message]:
        return catalog.reader(source.cli).messages(source.transcript) if source.transcript else iter(loss_in(source))

    def loss_in(source: Source) -> list[m.Message]:
        """A note in place of a transcript that is gone."""
        loss = loss_of(source.agent) if source.agent and not source.transcript else None
        return [display.note("transcript-gone", "node", loss, None)] if loss else []
