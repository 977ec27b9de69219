"""One suite for both routers: a node and its devices on one relay, and on two that NATS joins."""

import anyio
import pytest

from relay_node.relay import devices, uplinks
from relay_node.relay.cluster.trunks import WINDOW_BYTES
from relay_protocol.channel import MAX_FRAME_BYTES
from relay_protocol.routing import CloseCode, Envelope, Kind
from tests.relay.peers import close_code_of


@pytest.fixture(params=["memory", "nats"])
async def relays(request, peers, nats):
    """The node's relay, and the devices'."""
    if request.param == "memory":
        return [await peers.relay()] * 2
    server = nats.alone()
    return [await peers.relay(nats=[server.url]) for _ in range(2)]


@pytest.fixture
async def node(peers, relays):
    return await peers.node(relays[0])


async def test_frames_arrive_whole_in_order_and_only_on_their_own_line(peers, relays, node):
    (one, first), (other, second) = [await peers.line(relays[1], node) for _ in range(2)]
    frames = [bytes([n]) * size for n, size in enumerate([0, 1, *[MAX_FRAME_BYTES] * (4 * WINDOW_BYTES // 2**16)])]

    async def echo():
        for _ in frames:
            await node.send(await node.receive())
        await node.send(Envelope(Kind.DATA, second, b"for the other"))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(echo)
        for frame in frames:
            await one.send(frame)
        assert [await one.recv() for _ in frames] == frames

    assert first != second
    assert await other.recv() == b"for the other"


async def test_either_end_hears_the_others_last_words_and_then_its_close(peers, relays, node):
    (one, first), (other, second) = [await peers.line(relays[1], node) for _ in range(2)]

    await node.send(Envelope(Kind.DATA, first, b"go away"))
    await node.send(Envelope.close(first, CloseCode.NOT_PAIRED))
    await other.send(b"goodbye")
    await other.close()

    assert (await one.recv(), await close_code_of(one)) == (b"go away", CloseCode.NOT_PAIRED)
    heard = []
    while len(heard) < 2:
        heard += [envelope] if (envelope := await node.receive()).line == second else []
    assert heard == [Envelope(Kind.DATA, second, b"goodbye"), Envelope.close(second, CloseCode.NORMAL)]


async def test_devices_are_told_when_their_node_is_offline(peers, relays, node):
    device, _ = await peers.line(relays[1], node)

    node.websocket.transport.abort()

    assert await close_code_of(device) == CloseCode.NODE_OFFLINE
    assert await close_code_of(await peers.device(relays[1], node)) == CloseCode.NODE_OFFLINE


async def test_a_node_that_connects_again_takes_the_place_of_its_old_connection(peers, relays, node):
    device, _ = await peers.line(relays[1], node)

    again = await peers.node(relays[1], node.keys)

    assert await close_code_of(node.websocket) == CloseCode.REPLACED
    assert await close_code_of(device) == CloseCode.NODE_OFFLINE
    device, number = await peers.line(relays[0], again)
    await device.send(b"hello")
    assert await again.receive() == Envelope(Kind.DATA, number, b"hello")


async def test_a_node_has_room_for_so_many_lines_wherever_they_come_from(peers, relays, node, monkeypatch):
    monkeypatch.setattr(uplinks, "MAX_LINES_PER_NODE", 2)
    for relay in relays:
        await peers.line(relay, node)

    assert await close_code_of(await peers.device(relays[1], node)) == CloseCode.OVERLOADED


async def test_a_frame_that_is_too_long_ends_its_line(peers, relays, node):
    device, number = await peers.line(relays[1], node)

    await device.send(bytes(MAX_FRAME_BYTES + 1))

    assert await close_code_of(device) == CloseCode.PROTOCOL_ERROR
    assert await node.receive() == Envelope.close(number, CloseCode.NORMAL)


async def test_a_device_that_stops_reading_is_cut_off_and_holds_nobody_back(peers, relays, node, monkeypatch):
    monkeypatch.setattr(devices, "MAX_BACKLOG_BYTES", 4 * MAX_FRAME_BYTES)
    (stalled, its), (other, number) = [await peers.line(relays[1], node) for _ in range(2)]
    stalled.transport.pause_reading()

    for _ in range(200):  # More than the system's buffers hold.
        await node.send(Envelope(Kind.DATA, its, bytes(MAX_FRAME_BYTES)))
    await node.send(Envelope(Kind.DATA, number, b"still here"))

    assert await other.recv() == b"still here"
    assert await node.receive() == Envelope.close(its, CloseCode.NORMAL)
