"""Each of our parsers as a function of bytes, which raises only if the parser fails in a way that it must not."""

import functools
import json
from contextlib import suppress
from unittest import mock

import msgspec

from fakes.computer import Computer
from fakes.models import ModelServer
from relay_node.harnesses import Harnesses, jsonl
from relay_node.harnesses.codex.open_turn import open_turn
from relay_node.harnesses.history import Transcript
from relay_node.storage.settings import Settings, load_settings
from relay_protocol import RelayError, jsonrpc
from relay_protocol.channel import Channel, ChannelError
from relay_protocol.keys import KeyPair
from relay_protocol.links import PairingLink
from relay_protocol.methods import METHODS
from relay_protocol.routing import Envelope, Kind

NODE, DEVICE = (KeyPair.from_private(bytes([number]) * 32) for number in (1, 2))
ID = "00000000-0000-4000-8000-000000000000"


def frames(data, scratch):
    with suppress(ValueError):
        envelope = Envelope.decode(data)
        assert envelope.encode() == data
        assert envelope.kind is not Kind.CLOSE or envelope.close_code
    parsed = jsonrpc.parse(data)
    for request in parsed if isinstance(parsed, list) else [parsed]:
        if isinstance(request, jsonrpc.Malformed):
            msgspec.json.encode(jsonrpc.failure(request.id, request.error))
        elif method := METHODS.get(request.method):
            try:
                msgspec.json.encode(method.decode_params(request.params))
            except RelayError as error:
                msgspec.json.encode(jsonrpc.failure(None, error))


def channel(data, scratch):
    """The first byte says how far an honest handshake gets before the rest is sent."""
    device, node = Channel.initiator(DEVICE, NODE.public), Channel.responder(NODE)
    stage, frame = data[0] % 5 if data else 0, data[1:]
    second = node.shake(device.begin()) if stage else None
    if stage > 2:
        node.shake(device.shake(second))
    with suppress(ChannelError):
        if stage == 4:  # A paired device can seal anything.
            node.open(device._noise.encrypt(frame[:60_000]))
            return
        (node.shake, node.shake, device.shake, node.open)[stage](frame)
        assert stage == 0, "a forged frame was accepted"  # Anyone who knows the node's key may begin.


def links(data, scratch):
    with suppress(RelayError):
        link = PairingLink.parse(data.decode(errors="surrogateescape"))
        assert PairingLink.parse(link.format()) == link
        msgspec.json.encode([link.relay, link.token])


def settings(data, scratch):
    (scratch / "config.toml").write_bytes(data)
    with suppress(RelayError):
        load_settings(scratch / "config.toml")


@mock.patch.object(jsonl, "check_cancelled", object)
def transcripts(cli, data, scratch):
    (file := scratch / f"{cli}_{ID}.jsonl").write_bytes(data)
    reader, transcript = _reader(cli, scratch), Transcript(cli, scratch, ID, file)
    messages = list(reader.messages(transcript))
    read = [messages, reader.summarize(transcript), reader.branches(transcript), reader.birth(transcript)]
    read += [reader.tip(transcript), reader.usage(transcript, 0), reader.context(transcript)]
    for before in (None, *(message.id for message in messages[-2:] if message.forkable)):
        with suppress(LookupError if before else ()):
            read += [reader.inheritance(transcript, before), *reader.check_whole(transcript, before, None)]
    read += [open_turn(transcript)] if cli == "codex" else []
    # What is read must also have the types that clients are promised.
    for value in filter(None, read):
        for each in value if isinstance(value, list) else [value]:
            msgspec.json.decode(msgspec.json.encode(each), type=type(each))
    return read


@functools.cache
def _reader(cli, scratch):
    return Harnesses({"HOME": str(scratch), "PATH": ""}, Settings())[cli].history


TARGETS = {"frames": frames, "channel": channel, "links": links, "settings": settings}
TARGETS |= {cli: functools.partial(transcripts, cli) for cli in ("claude", "codex", "pi")}


def seeds_for(name, folder):
    if name == "frames":
        params = {"agent": "a", "text": "hi", "images": [{"media_type": "image/png", "data": "aGk="}]}
        requests = [
            jsonrpc.request(1, "agent.send", params),
            jsonrpc.request("1", "spawn", {"fork_from": "a", "name": "b"}),
        ]
        requests += [jsonrpc.request(1.5, method, {}) for method in METHODS]
        return [Envelope.close(1, 4400).encode(), *(json.dumps(each).encode() for each in (requests[:2], *requests))]
    if name == "channel":
        return [bytes([stage]) + bytes(size) for stage in range(5) for size in (1, 48, 64)]
    if name == "links":
        return [
            PairingLink(url, NODE.public, "t" * 22).format().encode()
            for url in ("https://a.example/x", "http://[::1]:1")
        ]
    if name == "settings":
        return [b'name = "a"\nport = 1\nrelay = "https://a.example"\ndrain_seconds = 1.5\n[codex]\nhomes = ["~/a"]\n']
    with ModelServer() as model:
        computer = Computer(folder / "computer", model.url)
        ids = [computer.converse(name, *prompts) for prompts in (["hi"], ["RUN: echo hi", "WRITE: a.txt hi"])]
    return [computer.transcript(name, id).read_bytes() for id in ids]
