"""Opening a WebSocket to a relay, for nodes and devices alike."""

import ipaddress
import os
from typing import Literal
from urllib.parse import urlsplit

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from relay_protocol.routing import MAX_ENVELOPE_BYTES, socket_url

# ImportError is how the library says that a SOCKS proxy needs python-socks.
DIAL_FAILURES = (OSError, WebSocketException, ImportError)


def dial(relay: str, path: str, node_key: bytes) -> connect:
    return connect(
        socket_url(relay, path, node_key),
        compression=None,  # Ciphertext does not shrink.
        max_size=MAX_ENVELOPE_BYTES,
        close_timeout=1,
        proxy=True if reach_of(relay) == "anywhere" else None,
    )


def reach_of(url: str) -> Literal["computer", "network", "anywhere"]:
    """From how far away an address can work."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "computer" if host == "localhost" else "network" if host.endswith(".local") else "anywhere"
    return "computer" if address.is_loopback else "anywhere" if address.is_global else "network"


def reason_for(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer"
    if isinstance(error, ConnectionError | FileNotFoundError) and error.errno:
        return os.strerror(error.errno).lower()
    return str(error)
