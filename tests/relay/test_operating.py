"""TLS, metrics, draining and the command line."""

import signal
import ssl
import sys

import anyio
import pytest
import trustme
from websockets.exceptions import InvalidStatus

from relay_node.relay.tls import server_context
from relay_protocol import RelayError
from relay_protocol.routing import CloseCode, Envelope, Kind
from tests.relay.peers import TOKEN, close_code_of, fetch, get, samples_in, until


def issue(folder):
    """Write a certificate and its key, and return a client's context that trusts it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    authority.configure_trust(context)
    return context


async def test_tls_takes_up_a_renewed_certificate_and_drops_no_connection(peers, tmp_path):
    trusting_first = issue(tmp_path)
    relay = await peers.relay(tls_cert=tmp_path / "cert.pem", tls_key=tmp_path / "key.pem")
    node = await peers.node(relay, ssl=trusting_first)

    trusting_second = issue(tmp_path)
    device, number = await peers.line(relay, node, ssl=trusting_second)
    await device.send(bytes(60_000))

    assert relay.url.startswith("https://")
    assert await node.receive() == Envelope(Kind.DATA, number, bytes(60_000))
    with pytest.raises(ssl.SSLCertVerificationError):
        await peers.device(relay, node, ssl=trusting_first)
    (tmp_path / "key.pem").write_text("half written")
    await peers.line(relay, node, ssl=trusting_second)


def test_files_that_are_no_certificate_and_its_key_are_named(tmp_path):
    issue(tmp_path)
    trustme.CA().private_key_pem.write_to_path(tmp_path / "other.pem")

    for key, words in (("other.pem", "is not the key of"), ("cert.pem", "as PEM"), ("none", "none: No such file")):
        with pytest.raises(RelayError, match=words):
            server_context(tmp_path / "cert.pem", tmp_path / key)


async def test_metrics_count_what_happened_and_are_not_on_the_public_port(peers, token_file):
    relay = await peers.relay(metrics_port=0, token_file=token_file)
    node = await peers.node(relay, token=TOKEN)
    device, _ = await peers.line(relay, node)
    await device.send(b"12345")
    await node.receive()
    with pytest.raises(InvalidStatus):
        await peers.node(relay)

    samples = samples_in((await fetch(relay.metrics_url))[1])

    expected = {
        "relay_ready": 1,
        "relay_connections:node": 1,
        "relay_connections:device": 1,
        "relay_accepted_total:device": 1,
        "relay_received_frames_total:device": 1,
        "relay_received_bytes_total:device": 5,
        "relay_refused_total:token": 1,
        "relay_refused_total:full": 0,
    }
    assert {name: samples[name] for name in expected} == expected
    assert (await fetch(f"{relay.url}/metrics"))[0] == 404


def test_a_built_in_relay_has_no_metrics_and_loads_no_library_for_them(world, computer):
    node = world.installation(computer)
    node.command = [sys.executable, "-X", "importtime", "-m", "relay_node"]

    assert get(f"{node.up().url}/metrics")[0] == 404

    imported = {line.rpartition("|")[2].strip() for line in node.log.read_text().splitlines()}
    assert "relay_node.relay.server" in imported
    assert not imported & {"nats", "prometheus_client", "relay_node.relay.standalone"}
    assert not imported & {"relay_node.search", "relay_node.conversations.backlog", "relay_node.usage.quotas"}
    assert not imported & {"relay_node.changes.reviewing", "relay_node.finishing", "relay_node.travel.parcels"}
    assert not imported & {"rich.console", "greenlet._greenlet"}, "the test tools bring these, and a node has no use"


async def test_a_drain_closes_one_connection_after_another_and_then_ends(peers):
    relay = await peers.relay()
    nodes = [await peers.node(relay) for _ in range(4)]
    closed_after = []

    async def note_close(node):
        assert await close_code_of(node.websocket) == CloseCode.RESTARTING
        closed_after.append(anyio.current_time() - began)

    async with anyio.create_task_group() as tasks:
        began = anyio.current_time()
        for node in nodes:
            tasks.start_soon(note_close, node)
        await relay.drain(1)

    assert [seconds > 0.24 * count for count, seconds in enumerate(closed_after, start=1)] == [True] * 4


async def test_on_sigterm_a_relay_takes_nobody_new_and_carries_the_rest_until_they_have_left(peers, world):
    relay = world.elsewhere().start("relay", "--port", "0", "--drain-seconds", "3600")
    node = await peers.node(relay)
    device, number = await peers.line(relay, node)
    assert await fetch(f"{relay.url}/readyz") == (200, "ok\n")

    relay.process.send_signal(signal.SIGTERM)

    async def draining():
        return await fetch(f"{relay.url}/readyz") == (503, "draining\n")

    await until(draining)
    with pytest.raises(InvalidStatus, match="503"):
        await peers.device(relay, node)
    await device.send(b"still carried")
    assert await node.receive() == Envelope(Kind.DATA, number, b"still carried")
    await node.websocket.close()
    assert await anyio.to_thread.run_sync(relay.process.wait) == 0


async def test_a_second_signal_ends_a_drain(peers, world):
    relay = world.elsewhere().start("relay", "--port", "0", "--drain-seconds", "3600")
    node = await peers.node(relay)
    relay.process.send_signal(signal.SIGTERM)

    async def draining():
        return "relay.draining" in relay.log.read_text()

    await until(draining)
    await anyio.to_thread.run_sync(relay.stop)

    assert await close_code_of(node.websocket) == CloseCode.RESTARTING


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tls-key", "key.pem"], "Add --tls-cert"),
        (["--trusted-proxy", "proxy.example.com"], "such as 10.0.0.0/8"),
        (["--token-file", TOKEN], "Cannot use --token-file: No such file"),
        (["--host", "192.0.2.1"], "this computer has no such address"),
    ],
)
def test_a_bad_option_is_explained(world, flags, words):
    message = world.elsewhere().json("relay", "--port", "0", *flags, status=1)["error"]["message"]

    assert words in message
    assert TOKEN not in message
