"""The node's connection to its relay, and the devices that reach the node through it."""

from contextlib import suppress
from http import HTTPStatus

import anyio
import structlog
from anyio.abc import TaskGroup, TaskStatus
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from relay_node.access import gate
from relay_node.access.gate import Caller
from relay_node.api.connection import Api, Connection
from relay_node.backoff import backoff
from relay_node.dialing import DIAL_FAILURES, dial, reason_for, status_of
from relay_node.relay.closing import GONE
from relay_node.transports.admission import Admission
from relay_protocol.channel import UPLINK_PROLOGUE, Channel, ChannelError
from relay_protocol.jsonrpc import MAX_MESSAGE_BYTES
from relay_protocol.keys import KeyPair
from relay_protocol.routing import UPLINK_ACCEPTED, UPLINK_PATH, CloseCode, Envelope, Kind

log = structlog.get_logger()

HANDSHAKE_SECONDS = 10
STABLE_SECONDS = 30
SETTLED_SECONDS = 1
MAX_STRANGER_MESSAGE_BYTES = 4096


async def keep_uplink(api: Api, keys: KeyPair, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
    """Stay connected for ever. It counts as started after the first try, whichever way that went."""
    status, delays = api.node.relay, backoff()
    token = api.node.settings.relay_token if api.node.settings.relay else None
    if token and status.url.startswith("http:") and status.reach != "computer":
        log.warning("relay.token_unprotected", url=status.url, advice="Anyone on the way can read it. Use https.")

    def report(problem: str | None) -> None:
        nonlocal task_status
        if problem != status.problem:
            log.info("relay.unreachable" if problem else "relay.connected", url=status.url, problem=problem)
        status.problem = problem
        task_status.started()
        task_status = anyio.TASK_STATUS_IGNORED

    while True:
        try:
            async with dial(status.own_url, UPLINK_PATH, keys.public, token) as websocket:
                await prove_address(websocket, keys)
                report(None)
                began = anyio.current_time()
                await _Uplink(api, keys, websocket).serve()
            report("the connection was lost")
            # Two copies of one node replace each other for ever, and should at least do so slowly.
            enough = STABLE_SECONDS if websocket.close_code == CloseCode.REPLACED else SETTLED_SECONDS
            if anyio.current_time() - began > enough:
                delays = backoff()
        except (*DIAL_FAILURES, ChannelError) as error:
            report(_problem_with(error, has_token=bool(token)))
        await anyio.sleep(next(delays))


def _problem_with(error: Exception, *, has_token: bool) -> str:
    if status_of(error) != HTTPStatus.UNAUTHORIZED:
        return reason_for(error)
    cause = "it refuses this node's token" if has_token else "it wants a token"
    return f"{cause}; set `relay_token` in config.toml to one from its operator, and restart the node"


async def prove_address(websocket: ClientConnection, keys: KeyPair) -> None:
    """The relay opens a Noise handshake to our address, which only the holder of its key can answer."""
    channel = Channel.responder(keys, UPLINK_PROLOGUE)
    with anyio.fail_after(HANDSHAKE_SECONDS):
        await websocket.send(channel.shake(await websocket.recv(decode=False)) or b"")
        if await websocket.recv(decode=False) != UPLINK_ACCEPTED:
            raise ChannelError("the relay did not accept this node")


class _Uplink:
    def __init__(self, api: Api, keys: KeyPair, websocket: ClientConnection) -> None:
        self.api = api
        self.keys = keys
        self.lines: dict[int, _Line] = {}
        self.admission = Admission[_Line](api.node.devices, self._evict)
        self._websocket = websocket

    async def serve(self) -> None:
        """Return when the relay has gone, or has sent something that is no envelope."""
        try:
            async with anyio.create_task_group() as tasks:
                with suppress(ConnectionClosed, ValueError):
                    while True:
                        await self._handle(Envelope.decode(await self._websocket.recv(decode=False)), tasks)
                tasks.cancel_scope.cancel()
        finally:
            for line in list(self.lines.values()):
                line.closed()

    async def send(self, envelope: Envelope) -> None:
        with suppress(*GONE):
            await self._websocket.send(envelope.encode())

    async def _handle(self, envelope: Envelope, tasks: TaskGroup) -> None:
        line = self.lines.get(envelope.line)
        if line and envelope.kind is Kind.DATA:
            await line.receive(envelope.payload)
        elif line:
            line.closed()
        elif envelope.kind is Kind.OPEN:
            line = self.lines[envelope.line] = _Line(self, envelope.line)
            tasks.start_soon(line.hang_up_unless_paired_soon)
            self.admission.arrived(line)

    def _evict(self, line: "_Line") -> None:
        self.api.tasks.start_soon(line.hang_up, CloseCode.OVERLOADED)


class _Line:
    """One device's end-to-end channel."""

    pid = None

    def __init__(self, uplink: _Uplink, number: int) -> None:
        self.key: bytes | None = None
        self._uplink = uplink
        self._number = number
        self._channel = Channel.responder(uplink.keys)
        self._connection: Connection | None = None
        self._sending = anyio.Lock(fast_acquire=True)
        self._closed = anyio.Event()

    def identify(self) -> Caller:
        return gate.caller_for(self._uplink.api.node.devices.with_key(self.key) if self.key else None)

    async def receive(self, frame: bytes) -> None:
        try:
            if self._connection is None:
                await self._shake(frame)
                return
            if self._channel.message_limit < MAX_MESSAGE_BYTES and self.identify().role != "stranger":
                self._channel.message_limit = MAX_MESSAGE_BYTES
                self._uplink.admission.proved(self, self._channel.peer_key)
            if (message := self._channel.open(frame)) is not None:
                self._connection.receive(message)
        except ChannelError:
            await self.hang_up(CloseCode.PROTOCOL_ERROR)

    async def _shake(self, frame: bytes) -> None:
        if reply := self._channel.shake(frame):
            if self._uplink.admission.may_shake(self, self._channel.shown_pass or b"", frame):
                await self._uplink.send(Envelope(Kind.DATA, self._number, reply))
            else:
                await self.hang_up(CloseCode.OVERLOADED)
        else:
            self.key = self._channel.peer_key
            self._channel.message_limit = MAX_STRANGER_MESSAGE_BYTES
            self._uplink.api.node.devices.seen(self.key)
            self._uplink.admission.proved(self, self.key)
            self._connection = self._uplink.api.connect(self)

    async def send(self, message: bytes) -> None:
        async with self._sending:
            # Once sealed, every frame must go out, or the two ends' counters part ways.
            with anyio.CancelScope(shield=True):
                for frame in [] if self._closed.is_set() else self._channel.seal(message):
                    await self._uplink.send(Envelope(Kind.DATA, self._number, frame))

    async def hang_up(self, code: CloseCode) -> None:
        if not self._closed.is_set():
            self.closed()
            await self._uplink.send(Envelope.close(self._number, code))

    async def hang_up_unless_paired_soon(self) -> None:
        with anyio.move_on_after(HANDSHAKE_SECONDS):
            await self._closed.wait()
        if self.identify().role == "stranger":
            await self.hang_up(CloseCode.NOT_PAIRED if self.key else CloseCode.PROTOCOL_ERROR)

    def closed(self) -> None:
        self._closed.set()
        self._uplink.lines.pop(self._number, None)
        self._uplink.admission.left(self)
        if self._connection:
            self._connection.closed()
