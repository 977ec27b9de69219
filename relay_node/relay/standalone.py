"""Puts together a relay that runs alone. A node's built-in relay imports none of this."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import anyio
import structlog

from relay_node.relay.addresses import LOOPBACK, Network
from relay_node.relay.app_files import AppFiles
from relay_node.relay.door import Door
from relay_node.relay.limits import Occupancy
from relay_node.relay.router import Router
from relay_node.relay.server import listening
from relay_node.relay.switchboard import Switchboard
from relay_node.relay.tally import Tally
from relay_node.relay.tls import server_context
from relay_node.relay.tokens import Tokens
from relay_protocol import ErrorCode, RelayError

log = structlog.get_logger()

_LAST_CLOSE_SECONDS = 1.5


@dataclass(frozen=True)
class Options:
    """Those of `relay-node relay`."""

    host: str
    port: int
    max_connections: int = 0
    max_per_address: int = 0
    max_connects_per_minute: int = 0
    max_kib_per_second: int = 0
    nats: Sequence[str] = field(default=(), repr=False)  # A URL can hold a password.
    tls_cert: Path | None = None
    tls_key: Path | None = None
    token_file: Path | None = None
    proxies: Sequence[Network] = LOOPBACK
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None


@dataclass(frozen=True)
class RunningRelay:
    url: str
    metrics_url: str | None
    switchboard: Switchboard

    async def drain(self, seconds: float) -> None:
        nodes, devices = len(self.switchboard.uplinks), len(self.switchboard.devices)
        log.info("relay.draining", nodes=nodes, devices=devices, seconds=seconds)
        with anyio.move_on_after(seconds + _LAST_CLOSE_SECONDS):
            await self.switchboard.drain(seconds)


@asynccontextmanager
async def running_relay(options: Options) -> AsyncIterator[RunningRelay]:
    tally = Tally()
    tokens = Tokens(options.token_file) if options.token_file else None
    tls = server_context(options.tls_cert, options.tls_key or options.tls_cert) if options.tls_cert else None
    occupancy = Occupancy(options.max_connections, options.max_per_address, options.max_connects_per_minute)
    async with AsyncExitStack() as stack:
        router = await stack.enter_async_context(_router_for(options.nats, tally))
        switchboard = Switchboard(router, tally, options.max_kib_per_second * 1024)
        door = Door(switchboard, occupancy, options.proxies, tokens)
        metrics_url = None
        if options.metrics_port is not None:
            from relay_node.relay.metrics import serve_metrics

            metrics = serve_metrics(options.metrics_host, options.metrics_port, switchboard)
            port = await stack.enter_async_context(metrics)
            metrics_url = _url("http", options.metrics_host, port) + "/metrics"
        port = await stack.enter_async_context(
            listening(options.host, options.port, switchboard, door.screen, AppFiles().read_ahead(), tls)
        )
        yield RunningRelay(_url("https" if tls else "http", options.host, port), metrics_url, switchboard)
        with anyio.move_on_after(_LAST_CLOSE_SECONDS):
            await switchboard.drain(0)  # Whoever is left is told why.


def _router_for(nats: Sequence[str], tally: Tally) -> AbstractAsyncContextManager[Router]:
    if not nats:
        return nullcontext(Router())
    if not find_spec("nats"):
        raise RelayError(
            ErrorCode.CANNOT_START,
            "--nats needs relay-node's `nats` extra. In its checkout, run `pip install '.[nats]'`.",
        )
    from relay_node.relay.cluster.router import joined_cluster

    return joined_cluster(nats, tally)


def _url(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
