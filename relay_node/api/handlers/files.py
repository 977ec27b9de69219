"""Reading a conversation's folder. What does it is imported on first use."""

from pathlib import Path

from relay_node.api.connection import Call, Table
from relay_node.conversations.catalog import reading
from relay_node.profiles import attachments
from relay_node.profiles.homes import AgentHome
from relay_node.spawn.sources import Source, Sources
from relay_node.storage.home import Home
from relay_protocol import messages as m
from relay_protocol import methods


def add_handlers(table: Table, home: Home, sources: Sources) -> None:
    @table.reads(methods.FILE_LIST)
    async def list_files(call: Call, params: m.FileListParams) -> m.FileList:
        from relay_node.files import browsing, confinement

        source = await sources.to_read(params.source)
        attached = await reading(lambda: attachments_of(source))
        inside = await reading(lambda: confinement.Confinement(home, source.cwd, attached))
        return await reading(lambda: browsing.listing(inside, params, attached))

    @table.reads(methods.FILE_READ)
    async def read(call: Call, params: m.FileReadParams) -> m.FilePiece:
        from relay_node.files import browsing, confinement

        source = await sources.to_read(params.source)
        inside = await reading(lambda: confinement.Confinement(home, source.cwd, attachments_of(source)))
        return await reading(lambda: browsing.read(inside, params))

    def attachments_of(source: Source) -> list[Path]:
        if source.agent:
            return attachments.all_in(AgentHome.of(home, source.agent.record.id).attachments)
        conversation = source.transcript or (source.terminal and source.terminal.session)
        own = AgentHome.of_conversation(home, conversation.session_id) if conversation else None
        return attachments.all_in(own.attachments) if own else []
