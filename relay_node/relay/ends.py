"""The two ends of a line. Either may be connected to this process, or to another relay of its cluster."""

from typing import Protocol

from relay_protocol.routing import CloseCode


class Device(Protocol):
    async def receive(self) -> bytes | None:
        """Return the device's next frame, or None once it has gone or has been closed."""

    def put(self, frame: bytes) -> None:
        """Pass on a frame without waiting: a node's other devices must not wait for a slow one."""

    def close(self, code: CloseCode) -> None:
        """End the line after the frames that were put. Only the first code counts."""


class Node(Protocol):
    @property
    def full(self) -> bool:
        """Whether it is known to have no room for another device."""

    async def carry(self, device: Device) -> None:
        """Pass frames both ways, in order, until the line ends. If one is lost, the device is closed."""
