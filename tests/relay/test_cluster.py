"""Three relay processes on three NATS servers, with a real node and real clients behind load balancers."""

import dataclasses
import time
from contextlib import AsyncExitStack, aclosing

import anyio
import pytest

from relay_node.client import Client
from relay_protocol import methods
from relay_protocol.links import PairingLink
from relay_protocol.messages import HistoryParams, ReplyGrew, SendParams, TurnEnded, WaitParams
from tests.relay.balancer import balancer
from tests.relay.peers import TOKEN
from tests.support.nodes import REAL_CLIS

BACK_WITHIN_SECONDS = 5


@pytest.fixture
def servers(nats):
    return nats.meshed(3)


@pytest.fixture
def relays(servers, world, token_file):
    """Each is told of one server, and learns of the others from it."""
    return [
        world.elsewhere(f"relay-{n}").start("relay", "--port", "0", "--nats", server.url, "--token-file", token_file)
        for n, server in enumerate(servers)
    ]


@pytest.fixture
def fronts(relays, world):
    """Each leads to the relay of its own number for as long as that lives."""
    urls = [relay.url for relay in relays]
    return [world.enter_context(balancer(urls[n:] + urls[:n])) for n in range(len(urls))]


@pytest.fixture
def node(world, computer, fronts):
    node = world.installation(computer)
    node.settings(f'relay_token = "{TOKEN}"')
    return node.up("--relay", fronts[0])


def link_through(front, node):
    return dataclasses.replace(PairingLink.parse(node.link()), relay=front).format()


class Watcher:
    def __init__(self, node):
        self.node, self.events, self._news = node, [], anyio.Event()

    async def follow(self, cursor):
        async with aclosing(self.node.events(cursor)) as events:
            async for numbered in events:
                self.events.append(numbered)
                self._news.set()

    async def see(self, kind, count=1):
        """Return the events up to that one."""
        while len(places := [n for n, each in enumerate(self.events) if isinstance(each.event, kind)]) < count:
            self._news = anyio.Event()
            await self._news.wait()
        return self.events[: places[count - 1] + 1]


@pytest.mark.parametrize(("relay", "server"), [(0, 1), (1, 0)], ids=["the node's relay", "the node's NATS server"])
@pytest.mark.thorough_but("the node's relay")
async def test_a_relay_and_a_nats_server_die_in_mid_stream_and_nothing_is_lost_or_doubled(
    relay, server, servers, relays, fronts, node, world, computer, model
):
    node.spawn(cli="claude", cwd=computer.project, name="scout")
    async with AsyncExitStack() as stack:
        local = Watcher(await (await stack.enter_async_context(Client(environ=node.env))).first())
        phones = []
        for n, front in enumerate(fronts):
            client = await stack.enter_async_context(Client(environ=world.elsewhere(f"phone-{n}").env))
            phones.append(Watcher((await client.pair(link_through(front, node)))[0]))
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        cursor = (await local.node.call(methods.EVENTS_SUBSCRIBE)).cursor
        for watcher in (local, *phones):
            tasks.start_soon(watcher.follow, cursor)
        sent = await phones[2].node.call(methods.AGENT_SEND, SendParams("scout", "HOLD: kill\nFLOOD: 300"))
        for phone in phones:
            await phone.node.describe()
            await phone.see(ReplyGrew)
        replies, back_after = [], []

        async def wait_for_reply(phone):
            replies.append((await phone.node.call(methods.AGENT_WAIT, WaitParams("scout", sent.message_id))).reply)

        async def come_back(phone):
            await phone.node.describe()
            await phone.see(ReplyGrew, 2)
            back_after.append(time.monotonic() - killed_at)

        async with anyio.create_task_group() as during:
            for phone in phones:
                during.start_soon(wait_for_reply, phone)
            await anyio.wait_all_tasks_blocked()
            killed_at = time.monotonic()
            relays[relay].stop(kill=True)
            servers[server].kill()
            model.release("kill")
            for phone in phones:
                during.start_soon(come_back, phone)
        await phones[1].node.call(methods.AGENT_SEND, SendParams("scout", "SAY: afterwards"))

        assert max(back_after) < BACK_WITHIN_SECONDS
        assert replies == ["." * 300] * 3
        published = await local.see(TurnEnded, 2)
        assert [await phone.see(TurnEnded, 2) for phone in phones] == [published] * 3
        streamed = "".join(each.event.text for each in published if isinstance(each.event, ReplyGrew))
        assert streamed.startswith("." * 300)
        history = await phones[0].node.call(methods.CONVERSATION_HISTORY, HistoryParams("scout"))
        assert [message.text for message in history.messages if message.role == "assistant"] == [
            "." * 300,
            "afterwards",
        ]


@pytest.mark.real
@pytest.mark.parametrize("programs", [REAL_CLIS], ids=["real"])
def test_a_phone_on_one_relay_forks_a_real_conversation_on_another(fronts, node, world, computer, model):
    source = computer.converse("codex", "the code word is heron")
    phone = world.elsewhere()
    phone.json("connect", link_through(fronts[1], node))

    fork = phone.json("fork", source, "--name", "scout")
    assert fork["forked_from"]["session_id"] == source != fork["session_id"]

    assert phone.json("send", "scout", "What is the code word?", "--wait")["reply"] == "The code word is heron."
    assert model.wait_for("What is the code word?").session_id == fork["session_id"]
