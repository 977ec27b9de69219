"""Which node is where. One relay keeps that in memory; `cluster` does the same for many."""

from collections.abc import Mapping
from typing import Protocol

from relay_node.relay.ends import Node
from relay_node.relay.uplinks import Uplink
from relay_protocol.routing import CloseCode


class Router(Protocol):
    @property
    def problem(self) -> str | None:
        """Why some nodes cannot be found just now, if that is so."""

    async def add(self, key: bytes, uplink: Uplink) -> None:
        """Lead devices to this uplink from now on, and dismiss any earlier one with its key, wherever that is."""

    async def remove(self, key: bytes, uplink: Uplink) -> None:
        """Forget an uplink, unless a later one has taken its place."""

    async def find(self, key: bytes) -> Node | None:
        """Return None if the node is offline, or cannot be found in time."""


class MemoryRouter:
    problem = None

    def __init__(self, residents: Mapping[bytes, Node] | None = None) -> None:
        """`residents` are in this process, and need no uplink."""
        self._residents = residents or {}
        self.uplinks: dict[bytes, Uplink] = {}

    async def add(self, key: bytes, uplink: Uplink) -> None:
        # A node that changed networks is back before its old connection has timed out.
        if earlier := self.uplinks.get(key):
            earlier.dismiss(CloseCode.REPLACED)
        self.uplinks[key] = uplink

    async def remove(self, key: bytes, uplink: Uplink) -> None:
        if self.uplinks.get(key) is uplink:
            del self.uplinks[key]

    async def find(self, key: bytes) -> Node | None:
        return self._residents.get(key) or self.uplinks.get(key)
