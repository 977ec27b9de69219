"""The connection to NATS. It delivers in order and at most once, so its users must notice what is lost."""

import re
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

import anyio
import nats.errors
import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from relay_protocol import ErrorCode, RelayError

log = structlog.get_logger()

Handler = Callable[[Msg], Awaitable[None]]

START_SECONDS = 10
ANSWER_SECONDS = 2
_RETRY_SECONDS = 0.2
_MAX_QUEUED_BYTES = 64 * 2**20
_LEAST_PAYLOAD_BYTES = 65 * 1024
_FAILURES = (nats.errors.Error, OSError)


def server_urls(given: Sequence[str]) -> list[str]:
    """Each may be a list with commas, as NATS's own tools take it. No message quotes one: it can hold a password."""
    urls = [url if "://" in url else f"nats://{url}" for text in given for url in re.findall(r"[^,\s]+", text)]
    with suppress(ValueError):
        if urls and all(u.scheme in ("nats", "tls") and u.hostname and u.port != 0 for u in map(urlsplit, urls)):
            return urls
    raise RelayError(ErrorCode.CANNOT_START, "--nats should look like nats://host:4222, or tls://host:4222.")


class Bus:
    def __init__(self, urls: Sequence[str], name: str) -> None:
        self._urls = server_urls(urls)
        self._name = name
        self._client = Client()
        self._handlers: dict[str, Handler] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._queue: deque[tuple[str, bytes, str]] = deque()
        self._queued_bytes = 0
        self._queued = anyio.Event()
        self._closed = anyio.Event()
        self._stopping = False
        self._last_error = "no answer"

    @property
    def connected(self) -> bool:
        return self._client.is_connected

    async def start(self) -> None:
        """Wait a while for NATS, which is often started at the same moment."""
        with anyio.move_on_after(START_SECONDS) as waiting:
            await self._connect(give_up_if_refused=waiting)
        if not self.connected:
            servers = ", ".join(urlsplit(url).netloc.rpartition("@")[2] for url in self._urls)
            raise RelayError(
                ErrorCode.CANNOT_START,
                f"Cannot join NATS at {servers}: {self._last_error}. Check that it runs, and the address and password.",
            )
        if self._client.max_payload < _LEAST_PAYLOAD_BYTES:
            raise RelayError(ErrorCode.CANNOT_START, "NATS's max_payload is too small for a frame. Set it to 1MB.")

    async def keep_connected(self) -> None:
        """The library reconnects by itself, but gives up for good when a server sends it an error."""
        while True:
            await self._closed.wait()
            self._closed = anyio.Event()
            await anyio.sleep(_RETRY_SECONDS)
            await self._connect()

    async def keep_sending(self) -> None:
        while True:
            await self._queued.wait()
            self._queued = anyio.Event()
            await self._send_queued()

    async def stop(self) -> None:
        self._stopping = True
        with anyio.move_on_after(1, shield=True), suppress(*_FAILURES):
            await self._send_queued()
            await self._client.close()

    def publish(self, subject: str, payload: bytes, reply_to: str = "") -> None:
        """Never waits. The message is dropped if NATS is away or far behind."""
        if self.connected and self._queued_bytes < _MAX_QUEUED_BYTES:
            self._queue.append((subject, payload, reply_to))
            self._queued_bytes += len(payload)
            self._queued.set()

    async def ask(self, subject: str, payload: bytes) -> bytes | None:
        """Return the first answer, or None if nobody gives one in time."""
        with anyio.move_on_after(ANSWER_SECONDS), suppress(*_FAILURES):
            if self.connected:
                return (await self._client.request(subject, payload, ANSWER_SECONDS)).data
        return None

    async def listen(self, subject: str, handler: Handler) -> None:
        """It holds across reconnections. Return once the server knows, if there is a server."""
        if subject not in self._handlers:
            self._handlers[subject] = handler
            with anyio.move_on_after(ANSWER_SECONDS), suppress(*_FAILURES):
                if self.connected or self._client.is_reconnecting:
                    await self._subscribe(subject)
                if self.connected:
                    await self._client.flush()
                    await self._client.flush()  # The library lets a ping overtake what it has buffered.

    async def stop_listening(self, subject: str) -> None:
        self._handlers.pop(subject, None)
        if subscription := self._subscriptions.pop(subject, None):
            with anyio.move_on_after(ANSWER_SECONDS), suppress(*_FAILURES):
                await subscription.unsubscribe()

    async def _subscribe(self, subject: str) -> None:
        subscription = await self._client.subscribe(subject, cb=self._handlers[subject])
        # Its listener may have left, or come again, while that waited.
        if subject not in self._handlers or self._subscriptions.setdefault(subject, subscription) is not subscription:
            await subscription.unsubscribe()

    async def _send_queued(self) -> None:
        while self._queue:
            subject, payload, reply_to = self._queue.popleft()
            self._queued_bytes -= len(payload)
            with suppress(*_FAILURES):
                await self._client.publish(subject, payload, reply_to)

    async def _connect(self, give_up_if_refused: anyio.CancelScope | None = None) -> None:
        async def note_error(error: Exception) -> None:
            reason = "connection refused" if isinstance(error, ConnectionRefusedError) else str(error) or "no answer"
            reason = reason.removeprefix("nats: ")
            if reason != self._last_error:
                log.warning("nats.problem", problem=reason)
            self._last_error = reason
            if give_up_if_refused and "authorization violation" in reason.lower():
                give_up_if_refused.cancel()

        async def note_lost() -> None:
            if not self._stopping:
                log.warning("nats.disconnected")

        async def note_connected() -> None:
            self._last_error = "no answer"
            log.info("nats.connected", server=url.netloc.rpartition("@")[2] if (url := client.connected_url) else None)

        async def note_closed() -> None:
            self._closed.set()

        client = Client()
        await client.connect(
            self._urls,
            name=self._name,
            no_echo=True,
            max_reconnect_attempts=-1,
            reconnect_time_wait=_RETRY_SECONDS,  # type: ignore[arg-type]
            # A server whose machine has vanished closes nothing, and is noticed only by these.
            ping_interval=1,
            max_outstanding_pings=3,
            flush_timeout=ANSWER_SECONDS,
            error_cb=note_error,
            disconnected_cb=note_lost,
            reconnected_cb=note_connected,
            closed_cb=note_closed,
        )
        self._client, self._subscriptions = client, {}
        with suppress(*_FAILURES):
            for subject in list(self._handlers):
                if subject in self._handlers:
                    await self._subscribe(subject)
        await note_connected()
