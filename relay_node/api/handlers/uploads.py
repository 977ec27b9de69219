"""Receiving a file in pieces."""

from relay_node.api.connection import Call, Table
from relay_node.storage.uploads import Uploads
from relay_protocol import messages as m
from relay_protocol import methods


def add_handlers(table: Table, uploads: Uploads) -> None:
    @table.handles(methods.UPLOAD_BEGIN)
    async def begin(call: Call, params: m.BeginUploadParams) -> m.Upload:
        return await uploads.begin(call.caller.id, params)

    @table.handles(methods.UPLOAD_WRITE)
    async def write(call: Call, params: m.PieceParams) -> m.Upload:
        return await uploads.write(call.caller.id, params)

    @table.handles(methods.UPLOAD_CANCEL)
    async def cancel(call: Call, params: m.UploadParams) -> m.Upload:
        await uploads.discard(call.caller.id, params.id)
        return m.Upload(0, False)
