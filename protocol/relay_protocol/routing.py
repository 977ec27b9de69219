"""What a relay can see: where to connect, and the envelope around each device's frames on a node's uplink."""

import struct
from enum import IntEnum
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from relay_protocol.channel import MAX_FRAME_BYTES
from relay_protocol.keys import key_to_text

DEVICE_PATH = "/v1/connect/"
UPLINK_PATH = "/v1/uplink/"
UPLINK_ACCEPTED = b"accepted"

_HEADER = struct.Struct(">BQ")
MAX_ENVELOPE_BYTES = _HEADER.size + MAX_FRAME_BYTES


class CloseCode(IntEnum):
    """Why a WebSocket was closed. These pass the relay unsealed, so they are hints and not proof."""

    NORMAL = 1000
    RESTARTING = 1012
    PROTOCOL_ERROR = 4400
    NOT_PAIRED = 4401
    NODE_OFFLINE = 4404
    REPLACED = 4409
    OVERLOADED = 4429


class Kind(IntEnum):
    OPEN = 1
    DATA = 2
    CLOSE = 3


class Envelope(NamedTuple):
    kind: Kind
    line: int
    """The relay's number for one device's connection."""
    payload: bytes = b""

    @classmethod
    def close(cls, line: int, code: CloseCode) -> Self:
        return cls(Kind.CLOSE, line, code.to_bytes(2))

    @property
    def close_code(self) -> CloseCode:
        return CloseCode(int.from_bytes(self.payload))

    @classmethod
    def decode(cls, frame: bytes) -> Self:
        """Raises ValueError if `frame` is no envelope."""
        if len(frame) < _HEADER.size:
            raise ValueError("an envelope is too short")
        kind, line = _HEADER.unpack_from(frame)
        return cls(Kind(kind), line, frame[_HEADER.size :])

    def encode(self) -> bytes:
        return _HEADER.pack(self.kind, self.line) + self.payload


def relay_url(text: str) -> str:
    """Return a relay's address in its one spelling: http or https, with no closing slash. Raises ValueError."""
    url = urlsplit(text.strip())
    scheme = {"http": "http", "ws": "http", "https": "https", "wss": "https"}.get(url.scheme)
    if not url.geturl().isprintable() or " " in url.geturl():
        scheme = None
    if not scheme or not url.hostname or url.port == 0 or url.username or url.query or url.fragment:
        raise ValueError("it should look like https://relay.example.com")
    return f"{scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"


def socket_url(relay: str, path: str, node_key: bytes) -> str:
    return "ws" + relay.removeprefix("http") + path + key_to_text(node_key)
