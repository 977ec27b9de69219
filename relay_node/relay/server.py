"""The relay's one port: WebSockets for nodes and devices, and the app's files for everything else."""

import asyncio
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from relay_node.relay.app_files import AppFiles
from relay_node.relay.switchboard import Switchboard
from relay_protocol import ErrorCode, RelayError
from relay_protocol.keys import key_from_text
from relay_protocol.routing import DEVICE_PATH, MAX_ENVELOPE_BYTES, UPLINK_PATH

MAX_WAITING = 512


@asynccontextmanager
async def serve_relay(host: str, port: int, only_node: bytes | None = None) -> AsyncIterator[int]:
    """Listen, and yield the port. A relay built into a node names it in `only_node`, and carries no other."""
    switchboard, app_files = Switchboard(), AppFiles()
    waiting: dict[ServerConnection, None] = {}

    class Newcomer(ServerConnection):
        """Those who connect and say nothing must not use up the process's files. The oldest of them makes room."""

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            waiting[self] = None
            if len(waiting) > MAX_WAITING:
                waiting.pop(oldest := next(iter(waiting)))
                oldest.transport.abort()

        def connection_lost(self, exc: Exception | None) -> None:
            waiting.pop(self, None)
            super().connection_lost(exc)

    def screen(websocket: ServerConnection, request: Request) -> Response | None:
        route = _route(request.path)
        if route is None:
            return app_files.response_for(request)
        if route[0] == UPLINK_PATH and only_node not in (None, route[1]):
            return websocket.respond(HTTPStatus.FORBIDDEN, "This relay belongs to another node.\n")
        return None

    async def handle(websocket: ServerConnection) -> None:
        if websocket.request and (route := _route(websocket.request.path)):
            path, key = route
            admit = functools.partial(waiting.pop, websocket, None)
            await (switchboard.serve_node if path == UPLINK_PATH else switchboard.serve_device)(websocket, key, admit)

    try:
        server = await serve(
            handle,
            host,
            port,
            process_request=screen,
            create_connection=Newcomer,
            max_queue=4,
            backlog=1024,
            compression=None,
            max_size=MAX_ENVELOPE_BYTES,
            close_timeout=1,
            server_header=None,
        )
    except OSError as error:
        raise RelayError(
            ErrorCode.CANNOT_START, f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None
    try:
        yield next(iter(server.sockets)).getsockname()[1]
    finally:
        server.close()


def _route(target: str) -> tuple[str, bytes] | None:
    folder, _, address = target.rpartition("/")
    try:
        return (f"{folder}/", key_from_text(address)) if f"{folder}/" in (DEVICE_PATH, UPLINK_PATH) else None
    except ValueError:
        return None
