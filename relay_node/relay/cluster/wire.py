"""What relays say to each other. Old and new ones meet in a rolling upgrade, so a change needs new subjects."""

import struct
from enum import IntEnum
from typing import NamedTuple, Self

from relay_protocol.keys import key_to_text

_ROOT = "relay-node.v1"
_HEADER = struct.Struct(">B8s8sQQ")
ID_BYTES = 8

WHERE = b"where"
"""Asked on a node's subject. The relay that has the node answers with its own id."""
MOVED = b"moved"
"""Said on a node's subject by the relay to which it has just connected."""


def node_subject(key: bytes) -> str:
    return f"{_ROOT}.node.{key_to_text(key)}"


def relay_subject(relay: bytes) -> str:
    return f"{_ROOT}.relay.{relay.hex()}"


def bounce_subject(relay: bytes, trunk: bytes | None) -> str:
    """Where NATS tells `relay` that nobody listens at a trunk's other end. Without a trunk, it matches all."""
    return f"{_ROOT}.bounce.{relay.hex()}.{trunk.hex() if trunk else '*'}"


class Signal(IntEnum):
    OPEN = 1
    """With the node's key."""
    DATA = 2
    CLOSE = 3
    """With a close code."""
    CREDIT = 4
    """With how much more the device may send."""
    BEAT = 5
    """It takes no number of its own, but shows the next, so that a lost last packet is noticed."""
    RESET = 6
    """The sender has given up the trunk."""


class Packet(NamedTuple):
    signal: Signal
    sender: bytes
    trunk: bytes
    number: int = 0
    line: int = 0
    payload: bytes = b""

    @classmethod
    def decode(cls, message: bytes) -> Self:
        """Raises ValueError if `message` is no packet."""
        if len(message) < _HEADER.size:
            raise ValueError("a packet is too short")
        signal, sender, trunk, number, line = _HEADER.unpack_from(message)
        return cls(Signal(signal), sender, trunk, number, line, message[_HEADER.size :])

    def encode(self) -> bytes:
        return _HEADER.pack(*self[:-1]) + self.payload
