"""Whose connection it is, when it may have come through proxies."""

import ipaddress
import re
from collections.abc import Sequence

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

LOOPBACK = (ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1"))
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def client_of(peer: str, forwarded_for: Sequence[str], proxies: Sequence[Network]) -> str | None:
    """Name the client that limits count by, or return None if a trusted proxy did not say who that is.

    Each proxy appends to X-Forwarded-For, and a client can start it with anything. So it is read from the right, and
    only for as long as the one who wrote the entry is trusted.
    """
    address = _parse(peer)
    hops = [hop for header in forwarded_for for hop in header.split(",")]
    if not hops and _among(address, proxies):
        return None
    while hops and _among(address, proxies):
        address = _parse(hops.pop())
    if address is None:
        return "unknown"
    # One subscriber has a whole /64.
    return str(address if address.version == 4 else ipaddress.IPv6Network((int(address), 64), strict=False))


def looks_like_a_proxy(peer: str, forwarded_for: Sequence[str], proxies: Sequence[Network]) -> bool:
    """Whether a neighbour forwards for others without being trusted, which is likely an oversight."""
    address = _parse(peer)
    return bool(forwarded_for and address and address.is_private and not _among(address, proxies))


def _among(address: Address | None, networks: Sequence[Network]) -> bool:
    return address is not None and any(address in network for network in networks)


def _parse(text: str) -> Address | None:
    match = _WITH_PORT.fullmatch(text.strip())
    try:
        address = ipaddress.ip_address(match[1] or match[2] if match else text.strip())
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, ipaddress.IPv6Address) else address
