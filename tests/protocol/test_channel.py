import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from relay_protocol.channel import MAX_FRAME_BYTES, UPLINK_PROLOGUE, Channel, ChannelError
from relay_protocol.keys import KeyPair

DEVICE, NODE = KeyPair.generate(), KeyPair.generate()


def joined(device=None):
    device, node = device or Channel.initiator(DEVICE, NODE.public), Channel.responder(NODE)
    node.shake(device.shake(node.shake(device.begin())))
    return device, node


@settings(max_examples=20)
@given(st.integers(0, 200_000))
@example(65_518)
@example(65_519)
def test_a_message_of_any_length_arrives_whole(length):
    device, node = joined()
    message = (bytes(range(251)) * 800)[:length]

    frames = device.seal(message)

    assert max(map(len, frames)) <= MAX_FRAME_BYTES
    assert [node.open(frame) for frame in frames] == [None] * (len(frames) - 1) + [message]
    assert node.peer_key == DEVICE.public


@pytest.mark.parametrize(
    "device",
    [Channel.initiator(DEVICE, KeyPair.generate().public), Channel.initiator(DEVICE, NODE.public, UPLINK_PROLOGUE)],
    ids=["another node's key", "the relay's prologue"],
)
def test_a_handshake_meant_for_something_else_fails(device):
    with pytest.raises(ChannelError):
        joined(device)


@pytest.mark.parametrize("fault", ["altered", "repeated", "after a lost one", "cut short"])
def test_a_frame_that_was_tampered_with_is_refused(fault):
    device, node = joined()
    first, second, third = (device.seal(text)[0] for text in (b"one", b"two", b"three"))
    node.open(first)
    frames = {"altered": bytes([second[0] ^ 1]) + second[1:], "repeated": first, "after a lost one": third}

    with pytest.raises(ChannelError):
        node.open(frames.get(fault, second[:5]))


def test_a_message_past_the_limit_is_refused_at_its_first_frame():
    device, node = joined()
    node.message_limit = 4096

    with pytest.raises(ChannelError, match="longer than 4096"):
        node.open(device.seal(bytes(100_000))[0])
