"""Joins each device's connection to its node's uplink."""

import itertools
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import anyio
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from relay_node.relay.closing import close_or_abort
from relay_protocol.channel import MAX_FRAME_BYTES, UPLINK_PROLOGUE, Channel, ChannelError
from relay_protocol.jsonrpc import MAX_MESSAGE_BYTES
from relay_protocol.keys import KeyPair
from relay_protocol.routing import UPLINK_ACCEPTED, CloseCode, Envelope, Kind

PROOF_SECONDS = 10
MAX_BACKLOG_BYTES = 2 * MAX_MESSAGE_BYTES
MAX_TOTAL_BACKLOG_BYTES = 16 * MAX_MESSAGE_BYTES
STALL_SECONDS = 30
MAX_LINES_PER_NODE = 2048


class _Line:
    """Frames on their way to one device. A device that falls too far behind is cut off, so that no other waits."""

    def __init__(self, backlog: "_Backlog") -> None:
        self._backlog = backlog
        self._frames: deque[bytes] = deque()
        self._bytes = 0
        self._news = anyio.Event()
        self.close_code: CloseCode | None = None
        self.writing = anyio.CancelScope()

    def put(self, frame: bytes) -> None:
        if self.close_code is not None:
            return
        self._frames.append(frame)
        self._count(len(frame))
        self._news.set()
        if self._bytes > (MAX_BACKLOG_BYTES if self._backlog.bytes < MAX_TOTAL_BACKLOG_BYTES else 2 * MAX_FRAME_BYTES):
            self.discard()
            self.close(CloseCode.OVERLOADED)
            self.writing.cancel()

    def discard(self) -> None:
        self._frames.clear()
        self._count(-self._bytes)

    def _count(self, size: int) -> None:
        self._bytes += size
        self._backlog.bytes += size

    def close(self, code: CloseCode) -> None:
        self.close_code = self.close_code or code
        self._news.set()

    async def write_to(self, device: ServerConnection) -> None:
        with self.writing, suppress(ConnectionClosed):
            while self._frames or self.close_code is None:
                if self._frames:
                    self._count(-len(self._frames[0]))
                    self.writing.deadline = anyio.current_time() + STALL_SECONDS
                    await device.send(self._frames.popleft())
                    self.writing.deadline = math.inf
                else:
                    self._news = anyio.Event()
                    await self._news.wait()
        self.discard()
        self.close(CloseCode.OVERLOADED if self.writing.cancelled_caught else CloseCode.NORMAL)
        await close_or_abort(device, self.close_code or CloseCode.NORMAL)


class _Backlog:
    bytes = 0


class _Node:
    def __init__(self, websocket: ServerConnection) -> None:
        self.websocket = websocket
        self.lines: dict[int, _Line] = {}
        self.numbers = itertools.count(1)
        self.reading = anyio.CancelScope()

    async def send(self, envelope: Envelope) -> None:
        await self.websocket.send(envelope.encode())


class Switchboard:
    def __init__(self) -> None:
        self._nodes: dict[bytes, _Node] = {}
        self._backlog = _Backlog()

    async def serve_node(self, websocket: ServerConnection, key: bytes, admit: Callable[[], None]) -> None:
        try:
            await _challenge(websocket, key)
        except (ChannelError, TimeoutError, ConnectionClosed):
            return await websocket.close(CloseCode.PROTOCOL_ERROR)
        admit()
        # A node that changed networks is back before its old connection has timed out.
        if earlier := self._nodes.get(key):
            earlier.reading.cancel()
        node = self._nodes[key] = _Node(websocket)
        try:
            with node.reading, suppress(ConnectionClosed, ValueError):
                await websocket.send(UPLINK_ACCEPTED)
                while True:
                    envelope = Envelope.decode(await websocket.recv(decode=False))
                    if (line := node.lines.get(envelope.line)) and envelope.kind is Kind.DATA:
                        line.put(envelope.payload)
                    elif line:
                        node.lines.pop(envelope.line).close(envelope.close_code)
        finally:
            if self._nodes.get(key) is node:
                del self._nodes[key]
            for line in node.lines.values():
                line.close(CloseCode.NODE_OFFLINE)
        return await close_or_abort(
            websocket, CloseCode.REPLACED if node.reading.cancel_called else CloseCode.PROTOCOL_ERROR
        )

    async def serve_device(self, websocket: ServerConnection, key: bytes, admit: Callable[[], None]) -> None:
        """Once a connection is admitted, it is for the node to say how long it may stay."""
        node = self._nodes.get(key)
        if node is None:
            return await websocket.close(CloseCode.NODE_OFFLINE)
        if len(node.lines) >= MAX_LINES_PER_NODE:
            return await websocket.close(CloseCode.OVERLOADED)
        admit()
        number = next(node.numbers)
        line = node.lines[number] = _Line(self._backlog)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(line.write_to, websocket)
                with suppress(ConnectionClosed):
                    await node.send(Envelope(Kind.OPEN, number))
                    while len(frame := await websocket.recv(decode=False)) <= MAX_FRAME_BYTES and not line.close_code:
                        await node.send(Envelope(Kind.DATA, number, frame))
                    line.close(CloseCode.PROTOCOL_ERROR)
                line.close(CloseCode.NODE_OFFLINE)  # Either that, or the device has gone and will not hear it.
        finally:
            node.lines.pop(number, None)
            line.discard()
        with suppress(ConnectionClosed):
            await node.send(Envelope.close(number, CloseCode.NORMAL))
        return None


async def _challenge(websocket: ServerConnection, key: bytes) -> None:
    """Open a handshake to the address. Its second message proves the responder's key, so the third is never sent."""
    channel = Channel.initiator(KeyPair.generate(), key, UPLINK_PROLOGUE)
    with anyio.fail_after(PROOF_SECONDS):
        await websocket.send(channel.begin())
        channel.shake(await websocket.recv(decode=False))
