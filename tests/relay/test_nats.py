"""A relay whose NATS server is missing, locked or lost."""

import signal

import pytest

from relay_node.relay import standalone
from relay_node.relay.cluster import bus, router
from relay_protocol import RelayError
from relay_protocol.routing import CloseCode, Envelope, Kind
from tests.relay.peers import close_code_of, fetch, until


async def become(relay, status):
    async def has_it():
        return (await fetch(f"{relay.url}/readyz"))[0] == status

    await until(has_it)


async def reach(peers, relay, node, server):
    async def subscribed():
        return any(".node." in each["subject"] for each in server.report("subsz?subs=1").get("subscriptions_list", []))

    await until(subscribed)
    device, number = await peers.line(relay, node)
    await device.send(b"hello")
    return await node.receive() == Envelope(Kind.DATA, number, b"hello")


async def test_relays_are_not_ready_without_nats_and_find_each_others_nodes_when_it_is_back(peers, nats):
    server = nats.alone()
    one, other = [await peers.relay(nats=[server.url]) for _ in range(2)]
    server.kill()
    await become(one, 503)
    assert await fetch(f"{one.url}/readyz") == (503, "not connected to NATS\n")
    assert await fetch(f"{one.url}/healthz") == (200, "ok\n")
    node = await peers.node(one)
    assert await close_code_of(await peers.device(other, node)) == CloseCode.NODE_OFFLINE
    await peers.line(one, node)

    server.start()

    for relay in (one, other):
        await become(relay, 200)
    assert await reach(peers, other, node, server)


async def test_a_relay_that_stays_cut_off_sends_its_nodes_elsewhere(peers, nats, monkeypatch):
    monkeypatch.setattr(router, "CUT_OFF_SECONDS", 1)
    server = nats.alone()
    node = await peers.node(await peers.relay(nats=[server.url]))

    server.kill()

    assert await close_code_of(node.websocket) == CloseCode.RESTARTING


async def test_a_relay_that_nats_throws_out_comes_back_with_its_nodes(peers, nats, tmp_path):
    def require(password):
        (tmp_path / "nats.conf").write_text(f"authorization {{ user: relay, password: {password} }}")

    require("first")
    server = nats.alone("--config", tmp_path / "nats.conf")
    url = server.url.replace("//", "//relay:first@")
    one = await peers.relay(nats=[url])
    node = await peers.node(one)

    for password, status in (("second", 503), ("first", 200)):
        require(password)
        server.process.send_signal(signal.SIGHUP)
        await become(one, status)

    assert await reach(peers, await peers.relay(nats=[url]), node, server)


async def test_a_wrong_password_is_named_as_the_cause_and_never_shown(peers, nats, capsys):
    server = nats.alone("--user", "relay", "--pass", "right")

    with pytest.raises(RelayError, match=f"at 127.0.0.1:{server.port}: .*Authorization Violation") as failure:
        await peers.relay(nats=[server.url.replace("//", "//relay:hunter2@")])

    assert "hunter2" not in failure.value.message + "".join(capsys.readouterr())


async def test_a_server_that_does_not_run_is_named(peers, nats, monkeypatch):
    monkeypatch.setattr(bus, "START_SECONDS", 0.5)
    server = nats.alone()
    server.kill()

    with pytest.raises(RelayError, match=f"Cannot join NATS at 127.0.0.1:{server.port}: .* Check that it runs"):
        await peers.relay(nats=[server.url])


@pytest.mark.parametrize("url", ["http://host", "nats://", "nats://host:port", "nats://[::1", " , "])
def test_an_address_that_is_not_for_nats_is_refused(url):
    with pytest.raises(RelayError, match="should look like nats://host:4222"):
        bus.server_urls([url])


def test_servers_may_be_listed_as_for_other_nats_tools():
    assert bus.server_urls(["a:1, tls://b", "nats://c"]) == ["nats://a:1", "tls://b", "nats://c"]


async def test_the_missing_extra_is_named(peers, monkeypatch):
    monkeypatch.setattr(standalone, "find_spec", lambda name: None)

    with pytest.raises(RelayError, match=r"pip install '\.\[nats\]'"):
        await peers.relay(nats=["nats://127.0.0.1"])
