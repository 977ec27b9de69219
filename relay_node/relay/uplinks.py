"""A node that is connected to this process. All its devices share its one WebSocket."""

import itertools
from contextlib import suppress

import anyio
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from relay_node.relay.closing import GONE
from relay_node.relay.ends import Device
from relay_node.relay.inlet import Inlet
from relay_protocol.channel import UPLINK_PROLOGUE, Channel
from relay_protocol.keys import KeyPair
from relay_protocol.routing import UPLINK_ACCEPTED, CloseCode, Envelope, Kind

PROOF_SECONDS = 10
MAX_LINES_PER_NODE = 2048


async def challenge(websocket: ServerConnection, key: bytes) -> None:
    """Open a handshake to the address. Its second message proves the responder's key, so the third is never sent."""
    channel = Channel.initiator(KeyPair.generate(), key, UPLINK_PROLOGUE)
    with anyio.fail_after(PROOF_SECONDS):
        await websocket.send(channel.begin())
        channel.shake(await websocket.recv(decode=False))


class Uplink:
    def __init__(self, websocket: ServerConnection, inlet: Inlet) -> None:
        self.close_code = CloseCode.PROTOCOL_ERROR
        self._websocket = websocket
        self._inlet = inlet
        self._devices: dict[int, Device] = {}
        self._numbers = itertools.count(1)
        self._reading = anyio.CancelScope()
        self._accepted = False

    @property
    def full(self) -> bool:
        return len(self._devices) >= MAX_LINES_PER_NODE

    async def serve(self) -> None:
        """Return when the node has gone, has been dismissed, or has sent something that is no envelope."""
        try:
            with self._reading, suppress(ConnectionClosed, ValueError):
                self._accepted = True
                await self._websocket.send(UPLINK_ACCEPTED)
                while True:
                    self._deliver(Envelope.decode(await self._inlet.read()))
        finally:
            self._accepted = False
            for device in list(self._devices.values()):
                device.close(CloseCode.NODE_OFFLINE)

    def dismiss(self, code: CloseCode) -> None:
        self.close_code = code
        self._reading.cancel()

    async def carry(self, device: Device) -> None:
        if not self._accepted or self.full:
            device.close(CloseCode.OVERLOADED if self._accepted else CloseCode.NODE_OFFLINE)
            return
        number = next(self._numbers)
        self._devices[number] = device
        try:
            with suppress(*GONE):
                await self._websocket.send(Envelope(Kind.OPEN, number).encode())
                while (frame := await device.receive()) is not None:
                    await self._websocket.send(Envelope(Kind.DATA, number, frame).encode())
                await self._websocket.send(Envelope.close(number, CloseCode.NORMAL).encode())
        finally:
            self._devices.pop(number, None)
            device.close(CloseCode.NODE_OFFLINE)  # Either that, or the device has gone and will not hear it.

    def _deliver(self, envelope: Envelope) -> None:
        if (device := self._devices.get(envelope.line)) and envelope.kind is Kind.DATA:
            device.put(envelope.payload)
        elif device:
            device.close(envelope.close_code)
            del self._devices[envelope.line]
