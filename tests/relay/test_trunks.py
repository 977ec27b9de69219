"""Two relays' trunks, joined by a network in which the test decides what arrives."""

import math

import anyio
import pytest

from relay_node.relay.cluster.exchange import Exchange
from relay_node.relay.cluster.trunks import SILENT_BEATS, WINDOW_BYTES
from relay_node.relay.cluster.wire import Packet
from relay_node.relay.tally import Tally
from relay_protocol.routing import CloseCode

NEAR, FAR, KEY = b"near....", b"far.....", bytes(32)


class Phone:
    def __init__(self):
        self.heard, self.close_code = [], None
        self.says, self._said = anyio.create_memory_object_stream(math.inf)

    async def receive(self):
        return await anext(self._said, None)

    def put(self, frame):
        self.heard.append(frame)

    def close(self, code):
        self.close_code = self.close_code or code
        self.says.close()


class Network:
    """It is also the node, which echoes once `reading` is set."""

    def __init__(self, tasks):
        self.on_the_way, self.open_lines, self.reading = [], 0, anyio.Event()
        self.relays = {id: Exchange(id, self._transmit, {KEY: self}, tasks, Tally()) for id in (NEAR, FAR)}
        self._tasks = tasks

    def _transmit(self, relay, packet):
        self.on_the_way.append((relay, packet.encode()))

    async def carry(self, device):
        self.open_lines += 1
        await self.reading.wait()
        while (frame := await device.receive()) is not None:
            device.put(frame)
        self.open_lines -= 1

    def call(self, *frames):
        self._tasks.start_soon(self.relays[NEAR].carry, FAR, KEY, phone := Phone())
        for frame in frames:
            phone.says.send_nowait(frame)
        return phone

    async def deliver(self, lose=None):
        """Deliver until all is quiet, but for the packet at the place `lose`."""
        place = 0
        await anyio.wait_all_tasks_blocked()
        while self.on_the_way:
            batch, self.on_the_way = self.on_the_way, []
            for relay, message in batch:
                if place != lose:
                    self.relays[relay].receive(Packet.decode(message))
                place += 1
            await anyio.wait_all_tasks_blocked()

    def beat(self):
        for relay in self.relays.values():
            relay.beat()


@pytest.fixture
async def network():
    async with anyio.create_task_group() as tasks:
        yield Network(tasks)
        tasks.cancel_scope.cancel()


@pytest.mark.parametrize("lost", range(5), ids=["open", "first up", "last up", "first down", "last down"])
async def test_whichever_packet_is_lost_the_line_is_closed_and_nothing_after_the_gap_arrives(network, lost):
    network.reading.set()
    phone = network.call(b"one", b"two")

    await network.deliver(lose=lost)
    network.beat()
    await network.deliver()

    assert phone.heard in ([], [b"one"])
    assert (phone.close_code, network.open_lines) == (CloseCode.NODE_OFFLINE, 0)
    again = network.call(b"three")
    await network.deliver()
    assert (again.heard, again.close_code) == ([b"three"], None)


async def test_an_idle_line_lasts_as_long_as_the_beats_arrive(network):
    network.reading.set()
    phone = network.call()
    for _ in range(2 * SILENT_BEATS):
        await network.deliver()
        network.beat()
    await network.deliver()
    assert (phone.close_code, network.open_lines) == (None, 1)

    for _ in range(SILENT_BEATS + 1):
        network.beat()
    await anyio.wait_all_tasks_blocked()

    assert (phone.close_code, network.open_lines) == (CloseCode.NODE_OFFLINE, 0)


async def test_relays_with_no_line_between_them_say_nothing(network):
    network.reading.set()
    network.call().says.close()
    await network.deliver()
    network.beat()
    await network.deliver()

    network.beat()

    assert (network.on_the_way, network.open_lines) == ([], 0)


async def test_a_device_waits_for_a_slow_node_and_fills_no_relay(network):
    frames = [bytes([n]) * (WINDOW_BYTES // 8) for n in range(24)]
    phone = network.call(*frames)

    await network.deliver()
    assert phone.says.statistics().current_buffer_used == 16
    network.reading.set()
    await network.deliver()

    assert phone.heard == frames
