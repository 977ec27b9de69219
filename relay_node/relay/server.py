"""The relay's one port: WebSockets for nodes and devices, and the app's files for everything else."""

import asyncio
import errno
import functools
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus
from typing import NamedTuple

from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from relay_node.relay.app_files import AppFiles
from relay_node.relay.router import Node, Router
from relay_node.relay.switchboard import Switchboard
from relay_node.relay.tally import Role, Tally
from relay_protocol import ErrorCode, RelayError
from relay_protocol.keys import key_from_text
from relay_protocol.routing import DEVICE_PATH, MAX_ENVELOPE_BYTES, UPLINK_PATH

MAX_WAITING = 512
_QUEUED_BY_THE_SYSTEM = 4096
_ROLES: dict[str, Role] = {UPLINK_PATH: "node", DEVICE_PATH: "device"}


class Route(NamedTuple):
    role: Role
    key: bytes


class Visitor(ServerConnection):
    on_leaving: Callable[[], None] | None = None

    def connection_lost(self, exc: Exception | None) -> None:
        if self.on_leaving:
            self.on_leaving()
        super().connection_lost(exc)


Screen = Callable[[Visitor, Request, Route | None], Response | None]
"""Sees each request first, and answers those that are to go no further."""


@asynccontextmanager
async def serve_relay(host: str, port: int, only_node: bytes, resident: Node) -> AsyncIterator[int]:
    """Listen, and yield the port. This is the relay built into a node, which carries no other."""

    def screen(visitor: Visitor, request: Request, route: Route | None) -> Response | None:
        if route and route.role == "node" and route.key != only_node:
            return visitor.respond(HTTPStatus.FORBIDDEN, "This relay belongs to another node.\n")
        return None

    async with listening(host, port, Switchboard(Router({only_node: resident}), Tally()), screen, AppFiles()) as bound:
        yield bound


@asynccontextmanager
async def listening(
    host: str,
    port: int,
    switchboard: Switchboard,
    screen: Screen,
    app_files: AppFiles,
    tls: ssl.SSLContext | None = None,
) -> AsyncIterator[int]:
    waiting: dict[ServerConnection, None] = {}

    class Newcomer(Visitor):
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

    def answer(websocket: ServerConnection, request: Request) -> Response | None:
        assert isinstance(websocket, Visitor)
        route = _route(request.path)
        return screen(websocket, request, route) or (None if route else app_files.response_for(request))

    async def handle(websocket: ServerConnection) -> None:
        if websocket.request and (route := _route(websocket.request.path)):
            websocket.request.headers.clear()  # They would be kept for as long as the connection, token and all.
            join = switchboard.serve_node if route.role == "node" else switchboard.serve_device
            await join(websocket, route.key, functools.partial(waiting.pop, websocket, None))

    with listening_explained(host, port, "--"):
        server = await serve(
            handle,
            host,
            port,
            ssl=tls,
            process_request=answer,
            create_connection=Newcomer,
            max_queue=4,
            backlog=MAX_WAITING // 16,
            compression=None,
            max_size=MAX_ENVELOPE_BYTES,
            close_timeout=1,
            server_header=None,
        )
    try:
        # asyncio has one number for both. If it accepted a whole crowd at once, as after a restart, the later ones
        # would push out the earlier before any had finished its handshake.
        for listener in server.sockets:
            with listener.dup() as same:
                same.listen(_QUEUED_BY_THE_SYSTEM)
        yield next(iter(server.sockets)).getsockname()[1]
    finally:
        server.close()


@contextmanager
def listening_explained(host: str, port: int, flag_prefix: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        # asyncio gives no number when none of a name's addresses is this computer's.
        number = error.errno if isinstance(error, OSError) and not isinstance(error, socket.gaierror) else None
        if number in (None, errno.EADDRNOTAVAIL):
            problem = f"{host}: this computer has no such address. Give {flag_prefix}host 0.0.0.0 to listen on all."
        else:
            problem = f"port {port}: {os.strerror(number or 0).lower()}. Choose another with {flag_prefix}port."
        raise RelayError(ErrorCode.CANNOT_START, f"Cannot listen on {problem}") from None


def _route(target: str) -> Route | None:
    folder, _, address = target.rpartition("/")
    try:
        return Route(_ROLES[f"{folder}/"], key_from_text(address))
    except (KeyError, ValueError):
        return None
