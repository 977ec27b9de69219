"""A session in a process of the node's own, which a later node can go on with."""

from abc import abstractmethod

import msgspec

from relay_node.harnesses.grants import Grants
from relay_node.harnesses.session import Launch, Listener, Session
from relay_node.harnesses.wire import Json, Wire


class KeptSession(Session):
    """All that it knows is noted with the keeper in the same step as each write, so the two never disagree.

    For that, nothing may be awaited between a change to what it knows and the write that goes with it. Notes are stored
    data: a newer node reads them, so their structs only gain fields, and those have defaults.
    """

    def __init__(self, wire: Wire, launch: Launch, listener: Listener) -> None:
        super().__init__(launch, listener)
        self.wire = wire
        self.offered: Json = {}
        """What the harness said of itself when it was opened. It is noted only once."""
        self.taken: set[str] = set()
        """The ids of the prompts that are sure to reach the harness."""
        self.grants = Grants()

    @property
    def pid(self) -> int:
        return self.wire.pid

    @property
    def is_let_go(self) -> bool:
        return self.wire.child.is_let_go

    def note_soon(self) -> None:
        self.wire.note_soon()

    async def close(self) -> None:
        await self.wire.close()

    @abstractmethod
    def memory(self) -> msgspec.Struct:
        """The rest of what it knows, besides its report."""

    @abstractmethod
    def recall(self, memory: msgspec.Raw) -> None:
        """Before `run`, in place of `open`. It asks its open questions again."""

    async def catch_up(self) -> None:
        """After `recall`, return once it has heard what it missed, and can take requests."""
        await self.wire.child.caught_up.wait()
