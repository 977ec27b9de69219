"""Numbered events, so that a client resumes where it stopped.

Subscribers read from one shared, bounded log. A slow one costs no memory: it falls off the end and is told so.
"""

import time
from collections import deque
from collections.abc import AsyncGenerator
from dataclasses import dataclass

import anyio
import msgspec

from relay_protocol.messages import DevicePaired, DeviceRevoked, Event, EventsLost, NumberedEvent, Role

MAX_EVENTS = 20_000
MAX_BYTES = 16 * 2**20


@dataclass(frozen=True, slots=True)
class _Entry:
    event: Event
    size: int


class Events:
    def __init__(self, capacity: int = MAX_EVENTS) -> None:
        self._capacity = capacity
        self._log: deque[_Entry] = deque()
        self._bytes = 0
        self._published = anyio.Event()
        # From the clock, so that a cursor from before a restart is older than all of these.
        self.cursor = time.time_ns() // 1000

    def publish(self, event: Event) -> None:
        entry = _Entry(event, len(msgspec.json.encode(event)))
        self._log.append(entry)
        self._bytes += entry.size
        self.cursor += 1
        while len(self._log) > self._capacity or (self._bytes > MAX_BYTES and len(self._log) > 1):
            self._bytes -= self._log.popleft().size
        self._published.set()
        self._published = anyio.Event()

    async def follow(self, after: int) -> AsyncGenerator[NumberedEvent, None]:
        while True:
            behind = self.cursor - after
            if behind == 0:
                await self._published.wait()
            elif 0 < behind <= len(self._log):
                after += 1
                yield NumberedEvent(after, self._log[-behind].event)
            else:
                after = self.cursor
                yield NumberedEvent(after, EventsLost())


def may_see(role: Role, event: Event) -> bool:
    return role == "owner" or (role == "viewer" and not isinstance(event, DevicePaired | DeviceRevoked))
