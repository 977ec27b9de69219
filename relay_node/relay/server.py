"""The relay's one port: WebSockets for nodes and devices, and the app's files for everything else."""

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


@asynccontextmanager
async def serve_relay(host: str, port: int, only_node: bytes | None = None) -> AsyncIterator[int]:
    """Listen, and yield the port. A relay built into a node names it in `only_node`, and carries no other."""
    switchboard, app_files = Switchboard(), AppFiles()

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
            await (switchboard.serve_node if path == UPLINK_PATH else switchboard.serve_device)(websocket, key)

    try:
        server = await serve(
            handle,
            host,
            port,
            process_request=screen,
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
