"""WebSockets whose far end may have gone, or stopped reading."""

from contextlib import suppress

import anyio
from websockets.asyncio.connection import Connection
from websockets.exceptions import ConnectionClosed

# asyncio raises AttributeError on aborting a transport that closed by itself once it had flushed its buffer.
GONE = (ConnectionClosed, AttributeError)
_CLOSE_SECONDS = 1


async def close_or_abort(websocket: Connection, code: int) -> None:
    """The library's own time limit starts only once all that is buffered has been sent, which may be never."""
    with suppress(*GONE):
        with anyio.move_on_after(_CLOSE_SECONDS):
            await websocket.close(code)
        websocket.transport.abort()
