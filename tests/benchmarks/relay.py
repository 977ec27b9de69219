"""What an idle connection and a frame cost one relay process: `./run bench relay [CONNECTIONS]`.

Each row has a fresh server. Memory is the growth of its resident set, and times are its CPU time. Nodes prove their
keys as real ones do. It fails if a connection takes 40 KiB or more without TLS.
"""

import asyncio
import resource
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import trustme
from websockets.asyncio.client import connect

from relay_protocol.routing import Envelope, Kind
from tests.relay.nats_cluster import NatsCluster
from tests.relay.peers import Peers
from tests.support.nodes import World

CONNECTIONS = 10_000
BUDGET_KIB = 40
AT_ONCE, FIRST = 50, 1000
IDLE_SECONDS = 20  # One round of keep-alive pings.
FRAMES, FRAME_BYTES = 20_000, 256
PATIENT = {"ping_interval": None, "open_timeout": None}


class Meter:
    def __init__(self, pid):
        self._process = psutil.Process(pid)
        self.at_start = self._process.memory_info().rss
        self._cpu = sum(self._process.cpu_times()[:2])

    def kib_each(self, count):
        return (self._process.memory_info().rss - self.at_start) / 1024 / count

    def since_lap(self):
        """In CPU seconds."""
        return sum(self._process.cpu_times()[:2]) - self._cpu

    def lap(self):
        self._cpu += (spent := self.since_lap())
        return spent


async def hold(what, pid, count, open_one):
    """Print a row, and return the KiB that each connection took."""
    meter, held, starts = Meter(pid), [], range(0, count, AT_ONCE)
    for start in starts:
        held += await asyncio.gather(*(open_one(n) for n in range(start, min(start + AT_ONCE, count))))
        if start < FIRST:  # Later, pings to those who are already there would be counted too.
            connecting = meter.since_lap() / len(held)
    meter.lap()
    began = time.monotonic()
    for start in starts:  # Real clients ping too, once in each round.
        for websocket in held[start : start + AT_ONCE]:
            await websocket.ping()
        await asyncio.sleep(began + IDLE_SECONDS * (start + AT_ONCE) / count - time.monotonic())
    idle, kib = meter.lap() / (time.monotonic() - began), meter.kib_each(count)
    assert all(websocket.close_code is None for websocket in held), "some connections were closed"
    figures = f"{meter.at_start / 2**20:.0f} MiB | {kib:.1f} KiB | {connecting * 1000:.1f} ms | {idle:.0%}"
    print(f"| {what} | {figures} |", flush=True)
    return kib


async def pass_frames(pids, send, receive):
    """Return each process's CPU microseconds for a frame."""
    meters = [Meter(pid) for pid in pids]
    for _ in range(FRAMES // AT_ONCE):
        for _ in range(AT_ONCE):
            await send(bytes(FRAME_BYTES))
        for _ in range(AT_ONCE):
            await receive()
    return [meter.lap() / FRAMES * 10**6 for meter in meters]


class Benchmark:
    def __init__(self, folder, stack, count):
        self._folder, self._count = folder, count
        self._world = stack.enter_context(World(folder))
        self._nats = stack.enter_context(NatsCluster(folder))
        self._relays = []
        self.notes = []

    def _relay(self, *flags):
        relay = self._world.elsewhere(f"relay-{len(self._relays)}")
        self._relays.append(relay.start("relay", "--port", "0", "--max-kib-per-second", "0", *flags))
        return relay

    def stop_relays(self):
        for relay in self._relays:
            relay.stop(kill=True)

    async def bare(self):
        code = "import asyncio, tests.benchmarks.relay_baseline as b; asyncio.run(b.serve_bare())"
        server = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stdout=subprocess.PIPE)
        url, held = f"ws://127.0.0.1:{int(await server.stdout.readline())}", []

        async def open_one(n):
            held.append(websocket := await connect(url, proxy=None, compression=None, **PATIENT))
            return websocket

        try:
            await hold("bare `websockets`, the baseline", server.pid, self._count, open_one)
            [each] = await pass_frames([server.pid], held[0].send, held[0].recv)
            self.notes.append(f"A frame of {FRAME_BYTES} bytes, echoed by bare `websockets`: {each:.0f} µs.")
        finally:
            for websocket in held:
                websocket.transport.abort()
            server.kill()
            await server.wait()

    async def _nodes(self, what, relay, peers, **options):
        async def open_one(n):
            return (await peers.node(relay, **PATIENT, **options)).websocket

        return await hold(what, relay.process.pid, self._count, open_one)

    async def _frames(self, peers, near, far, pids):
        node = await peers.node(far, **PATIENT)
        device, number = await peers.line(near, node, **PATIENT)
        return await pass_frames(pids, lambda frame: node.send(Envelope(Kind.DATA, number, frame)), device.recv)

    async def nodes(self):
        relay = self._relay()
        async with Peers() as peers:
            kib = await self._nodes("nodes", relay, peers)
            [each] = await self._frames(peers, relay, relay, [relay.process.pid])
        self.notes.append(f"Through one relay: {each:.0f} µs.")
        return kib

    async def clustered_nodes(self):
        server = self._nats.alone()
        relay, other = [self._relay("--nats", server.url) for _ in range(2)]
        meter = Meter(server.process.pid)
        async with Peers() as peers:
            kib = await self._nodes("nodes, with NATS", relay, peers)
            in_nats = meter.kib_each(self._count)
            costs = await self._frames(peers, other, relay, [each.process.pid for each in (relay, other, server)])
        self.notes.append(
            "Through two: {:.0f} µs on the node's, {:.0f} on the device's, {:.0f} in NATS.".format(*costs)
        )
        self.notes.append(f"The NATS server grew by {in_nats:.1f} KiB for each node.")
        return kib

    async def clustered_devices(self):
        server = self._nats.alone()
        relay, other = [self._relay("--nats", server.url) for _ in range(2)]
        async with Peers() as peers:
            nodes = [await peers.node(other, **PATIENT) for _ in range(AT_ONCE)]
            meter = Meter(other.process.pid)

            async def open_one(n):
                return (await peers.line(relay, nodes[n % AT_ONCE], **PATIENT))[0]

            kib = await hold("devices, with their nodes on another relay", relay.process.pid, self._count, open_one)
            self.notes.append(f"That other relay grew by {meter.kib_each(self._count):.1f} KiB for each device.")
        return kib

    async def nodes_over_tls(self):
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self._folder / "tls.pem")
        authority.configure_trust(context)
        async with Peers() as peers:
            relay = self._relay("--tls-cert", self._folder / "tls.pem")
            await self._nodes("nodes, with the relay's own TLS", relay, peers, ssl=context)


def main(count=CONNECTIONS):
    if not str(count).isdecimal():
        return f"{count} is not a number of connections. For example: ./run bench relay 1000"
    count, (_, hard) = int(count), resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < count + 1100:
        return f"This needs {count + 1100:,} open files, and `ulimit -Hn` allows {hard:,}."
    resource.setrlimit(resource.RLIMIT_NOFILE, (count + 1100, hard))
    asyncio.sslproto.SSLProtocol.max_size = 17 * 1024  # Or the clients' buffers alone would take gigabytes.
    print(f"| {count:,} idle connections | process at start | memory each | CPU to connect one | of a core, idle |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench, largest = Benchmark(Path(folder), stack, count), 0
        for row in (bench.bare, bench.nodes, bench.clustered_nodes, bench.clustered_devices, bench.nodes_over_tls):
            largest = max(largest, asyncio.run(row()) or 0)
            bench.stop_relays()
    print("", *bench.notes, sep="\n")
    return f"A connection took {largest:.1f} KiB, and the budget is {BUDGET_KIB}." if largest >= BUDGET_KIB else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
