"""A bad network between a device and a relay, on loopback."""

import dataclasses
from contextlib import asynccontextmanager, suppress

import anyio

from relay_protocol.links import PairingLink


class Proxy:
    def __init__(self, port, own_port):
        self.url = f"http://127.0.0.1:{own_port}"
        self.swallowing = set()
        """Directions, "up" and "down", in which bytes vanish without a word."""
        self.swallowed = anyio.Event()
        self._port = port
        self._connections = set()

    def in_front_of(self, link):
        return dataclasses.replace(PairingLink.parse(link), relay=self.url).format()

    def cut(self):
        self.swallowing.clear()
        for scope in self._connections:
            scope.cancel()

    async def carry(self, device):
        async def copy(source, target, direction):
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for chunk in source:
                    if direction in self.swallowing:
                        self.swallowed.set()
                    else:
                        await target.send(chunk)
            tasks.cancel_scope.cancel()

        async with device:
            try:
                relay = await anyio.connect_tcp("127.0.0.1", self._port)
            except OSError:
                return
            async with relay, anyio.create_task_group() as tasks:
                self._connections.add(tasks.cancel_scope)
                tasks.start_soon(copy, device, relay, "up")
                tasks.start_soon(copy, relay, device, "down")
            self._connections.discard(tasks.cancel_scope)


@asynccontextmanager
async def proxy_to(url):
    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener, anyio.create_task_group() as tasks:
        proxy = Proxy(int(url.rpartition(":")[2]), listener.extra(anyio.abc.SocketAttribute.local_port))
        tasks.start_soon(listener.serve, proxy.carry)
        yield proxy
        tasks.cancel_scope.cancel()
