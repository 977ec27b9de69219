"""Limits, before and after pairing, on a real node and its relay."""

import json
import threading
from contextlib import AsyncExitStack, suppress

import anyio
import pytest
from websockets.asyncio.client import unix_connect
from websockets.exceptions import ConnectionClosed

from relay_node.access.audit import STRANGERS_PER_HOUR
from relay_node.access.devices import FAILED_PAIRINGS_PER_MINUTE
from relay_node.api import connection
from relay_node.api.connection import READS_AT_ONCE
from relay_node.client import Client
from relay_node.client.connection import Connection
from relay_node.conversations.catalog import Catalog
from relay_node.net.dialing import dial
from relay_node.net.events import Events
from relay_node.relay import server
from relay_node.storage.home import AGENT_HEADER, Home
from relay_node.transports import admission, local
from relay_protocol import RelayError, jsonrpc, methods
from relay_protocol.channel import Channel, pass_for
from relay_protocol.keys import KeyPair
from relay_protocol.messages import AgentRemoved, EventsLost
from relay_protocol.routing import DEVICE_PATH, CloseCode
from tests.support.core import PHONE, core_on
from tests.support.processes import eventually

AS_AGENT = {AGENT_HEADER: "yes"}


@pytest.fixture
async def core(computer):
    async with core_on(computer) as core:
        yield core


@pytest.fixture
async def owner(core, world):
    async with Client(environ=world.elsewhere().env) as client:
        yield (await client.pair((await core.call("device.invite"))["link"]))[0]


def as_stranger(core):
    return Connection.through("desk", core.node.relay.url, core.node.node_key, KeyPair.generate())


async def test_strangers_are_refused_past_each_limit_and_the_owner_still_gets_in(core, owner, world, computer):
    outcomes, port = [], int(core.node.relay.url.rpartition(":")[2])
    while outcomes[-1:] != ["unreachable"]:
        assert len(outcomes) < 2 * admission.STRANGER_HANDSHAKES_PER_MINUTE
        with pytest.raises(RelayError) as refusal:
            await (await as_stranger(core)).call("device.pair", {"token": "x" * 22, "name": "guess"})
        outcomes.append(refusal.value.code)
    assert outcomes[:FAILED_PAIRINGS_PER_MINUTE] == ["pairing_failed"] * FAILED_PAIRINGS_PER_MINUTE
    assert "limit_exceeded" in outcomes
    assert len(outcomes) > admission.STRANGER_HANDSHAKES_PER_MINUTE

    async with AsyncExitStack() as stack:
        silent = [
            await stack.enter_async_context(await anyio.connect_tcp("127.0.0.1", port))
            for _ in range(server.MAX_WAITING + 1)
        ]
        lines = [
            await stack.enter_async_context(dial(core.node.relay.url, DEVICE_PATH, core.node.node_key))
            for _ in range(admission.MAX_STRANGERS + 1)
        ]
        with pytest.raises((anyio.EndOfStream, anyio.BrokenResourceError)):
            await silent[0].receive()
        await lines[0].wait_closed()
        assert lines[0].close_code == CloseCode.OVERLOADED

        assert await owner.call(methods.AGENT_LIST) == []
        async with Client(environ=world.elsewhere("new").env) as new:
            assert (await new.pair((await core.call("device.invite"))["link"]))[1].role == "owner"

    assert sum(entry["caller"]["role"] == "stranger" for entry in core.audit(computer)) <= STRANGERS_PER_HOUR + 1


@pytest.mark.thorough
async def test_a_device_over_its_limits_loses_its_oldest_connection_then_its_handshakes(core, owner, monkeypatch):
    monkeypatch.setattr(admission, "MAX_PER_DEVICE", 2)
    connections = [await owner._connect() for _ in range(3)]

    assert [await each.call("agent.list", {}) for each in connections[1:]] == [[], []]
    with pytest.raises(RelayError, match="over one of its limits"):
        await connections[0].call("agent.list", {})

    async def keep_connecting():
        for _ in range(3 * admission.DEVICE_HANDSHAKES_PER_MINUTE):
            await (await owner._connect()).close()

    with pytest.raises(RelayError, match="over one of its limits"):
        await keep_connecting()


async def test_agents_on_the_socket_cannot_crowd_out_the_owner(core, monkeypatch):
    monkeypatch.setattr(local, "MAX_CONNECTIONS_PER_ROLE", 1)
    first, second, own = [
        await Connection.local("desk", core.node.home, headers) for headers in (AS_AGENT, AS_AGENT, {})
    ]

    assert [(await each.call("caller.describe", {}))["role"] for each in (first, own)] == ["agent", "owner"]
    with pytest.raises(RelayError, match="over one of its limits"):
        await second.call("caller.describe", {})


@pytest.mark.parametrize(
    ("params", "words"),
    [
        (json.loads("[" * 40 + "]" * 40), "nested at most 32"),
        ([[]] * 3_000_000, "at most 10,000 values"),
        ({"agent": "x", "text": "x" * 1_000_001}, "longer than 1000000"),
    ],
    ids=["nesting", "values", "text"],
)
async def test_a_request_past_a_limit_is_refused_with_the_limit(owner, params, words):
    with pytest.raises(RelayError, match=words):
        await owner.call_raw("agent.send", params)


def test_brackets_and_commas_in_text_count_for_nothing():
    text = '\\"[{,' * 50_000

    assert jsonrpc.parse(json.dumps(jsonrpc.request(1, "agent.send", {"text": text})).encode()).params["text"] == text


async def test_a_message_past_the_size_limit_ends_its_connection(core):
    stranger = await as_stranger(core)
    with pytest.raises(RelayError, match="4400"):
        await stranger.call("device.pair", {"token": "x" * 5000})

    with core.node.home.socket_path() as path:
        async with unix_connect(str(path)) as own:
            own.transport.write(b"\x82\xff" + (jsonrpc.MAX_MESSAGE_BYTES + 1).to_bytes(8))  # Only a frame's header.
            await own.wait_closed()
    assert own.close_code == 1009


async def test_a_client_that_falls_behind_is_told_to_reload_and_then_goes_on():
    events = Events(capacity=10)
    follower = events.follow(events.cursor)
    for number in range(11):
        events.publish(AgentRemoved(str(number)))

    assert (await anext(follower)).event == EventsLost()
    events.publish(AgentRemoved("next"))
    assert (await anext(follower)).event == AgentRemoved("next")


@pytest.mark.parametrize("way", ["relay", "socket"])
async def test_a_client_that_stops_reading_is_cut_off_and_holds_nobody_back(core, owner, way):
    core.node.home.log_file.write_text(("x" * 999 + "\n") * 1000)
    await owner.describe()
    others = set(core.connections)
    stalled = await (owner._connect() if way == "relay" else Connection.local("desk", core.node.home, {}))
    await stalled.call("caller.describe", {})
    [its] = core.connections - others
    stalled._websocket.transport.pause_reading()

    for id in range(200):
        if its not in core.connections:
            break
        await stalled._send(json.dumps(jsonrpc.request(id, "node.logs", {"limit": 1000})).encode())
        assert await owner.call(methods.AGENT_LIST) == []

    with anyio.fail_after(20):
        while its in core.connections:  # noqa: ASYNC110
            await anyio.sleep(0.02)
    stalled._websocket.transport.abort()


async def test_a_first_frame_that_is_sent_again_costs_its_device_nothing(core, owner, world):
    own = Home.of(world.elsewhere().env).key_pair("device")
    frame = Channel.initiator(own, core.node.node_key).begin(pass_for(own.public))
    endings = []

    for _ in range(admission.STRANGER_HANDSHAKES_PER_MINUTE + 50):
        async with dial(core.node.relay.url, DEVICE_PATH, core.node.node_key) as line:
            await line.send(frame)
            with suppress(ConnectionClosed):
                await line.recv()
        endings.append(line.close_code)

    assert CloseCode.OVERLOADED in endings  # Not always the last, since the strangers' budget refills meanwhile.
    assert await owner.call(methods.AGENT_LIST) == []


async def test_a_callers_reads_take_turns_and_end_with_its_connection(core, monkeypatch):
    running = []
    release = threading.Event()
    monkeypatch.setattr(Catalog, "listing", lambda *arguments: running.append(True) or release.wait())
    greedy = core.connect(PHONE)

    for _ in range(2):
        greedy.write([jsonrpc.request(id, "conversation.list", {}) for id in range(100)])
    await anyio.to_thread.run_sync(eventually, lambda: len(running) >= READS_AT_ONCE)
    assert await core.call("agent.list") == []
    greedy.write([jsonrpc.request(id, "conversation.list", {}) for id in range(100)])
    await anyio.wait_all_tasks_blocked()
    release.set()
    await anyio.wait_all_tasks_blocked()

    assert (greedy.close_code, len(running)) == (CloseCode.OVERLOADED, READS_AT_ONCE)


async def test_a_name_that_is_not_utf8_is_answered_and_harms_nobody(core, computer):
    (computer.home / "link").symlink_to("caf\udce9")

    assert "not UTF-8" in (await core.error("spawn", cli="claude", cwd="~/link/x"))["message"]
    assert b'"caf?"' in connection._encoded(jsonrpc.success(1, "caf\udce9"), 100)
