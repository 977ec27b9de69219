"""The node's place in an Agent Relay workspace."""

from collections.abc import Callable
from typing import Protocol
from weakref import WeakValueDictionary

import anyio
import msgspec

from relay_node.access.enrolment import Enrolment
from relay_node.access.shares import Registration, Shares
from relay_node.errors import unavailable
from relay_node.net.events import Events
from relay_node.profiles.permissions import narrower
from relay_node.storage.database import Database
from relay_node.storage.home import Home, write_private
from relay_node.storage.settings import Settings
from relay_protocol import messages as m
from relay_protocol import names

NOT_CONNECTED_YET = "It has not connected yet."
_KEY_REFUSED = "The engine no longer accepts the workspace's key. Run `relay-node join` again, with the new one."


class Transport(Protocol):
    """What the methods need of the engine."""

    async def enrol(self, params: m.JoinParams) -> Enrolment:
        """A node that is enrolled there already keeps its id and its token."""

    async def withdraw(self) -> None:
        """Take the node and its agents offline. It never fails: an engine that is not told finds out by itself."""

    async def register(self, name: str, invocation_id: str | None) -> Registration:
        """Get a name for an agent. A taken one is `spawn_agent_name_in_use`, and no connection is `unavailable`."""


class Membership:
    def __init__(self, home: Home, settings: Settings, database: Database, events: Events) -> None:
        self.settings = settings
        self.database = database
        self.events = events
        self.joining = anyio.Lock()
        """Held to join or to leave."""
        self.problem: str | None = NOT_CONNECTED_YET
        """Why the node is not connected."""
        self.refused_key: str | None = None
        self.refused_tokens: set[str] = set()
        """The workspace's ids of the agents whose replies wait for a token."""
        self.enrolment: Enrolment | None = None
        self._file = home.path / "workspace.json"
        self._transport: Transport | None = None
        self._changed = anyio.Event()
        self._naming: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._damage: str | None = None
        try:
            self.enrolment = msgspec.json.decode(self._file.read_bytes(), type=Enrolment)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, msgspec.DecodeError):  # The node is still of use without its workspace.
            self._damage = f"{self._file} cannot be read. Run `relay-node leave`, then join again."

    @property
    def shares(self) -> Shares:
        return Shares(self.database, self.enrolment.node_id if self.enrolment else None)

    @property
    def level(self) -> m.Level:
        """The level set on joining, under today's ceiling."""
        return narrower(self.joined().permissions, self.settings.permission_ceiling)

    def joined(self) -> Enrolment:
        if self.enrolment is None:
            raise unavailable(
                "not_joined",
                self._damage or f"{self.settings.name} is in no Agent Relay workspace. Run `relay-node join` first.",
            )
        return self.enrolment

    def keep(self, new: Enrolment | None) -> None:
        if new:
            write_private(self._file, msgspec.json.encode(new))
        else:
            self._file.unlink(missing_ok=True)
            self.problem = NOT_CONNECTED_YET
        self.enrolment, self._damage = new, None
        self.changed()

    def describe(self) -> m.Membership:
        if (own := self.enrolment) is None:
            return m.Membership(joined=False, problem=self._damage)
        shared = {share.agent_id: share.name for share in self.shares.all()}
        return m.Membership(
            joined=True,
            url=own.url,
            owner=own.owner_name,
            permissions=self.level,
            problem=self.problem or (_KEY_REFUSED if own.key == self.refused_key else self._token_problem()),
            shared=tuple(shared),
            name=own.node_name,
            names=shared,
            others=self.settings.workspace.others,
        )

    def _token_problem(self) -> str | None:
        if silenced := [share.name for share in self.shares.all() if share.remote_id in self.refused_tokens]:
            return (
                f"The engine refuses the token of {', '.join(silenced)} and gives no new one, so replies wait. "
                "`relay-node share --as NAME` starts afresh under another name, without them."
            )
        return None

    def naming(self, name: str) -> anyio.Lock:
        """Held from asking the workspace for a name until an agent has it, or has failed to start."""
        return self._naming.setdefault(names.folded(name), anyio.Lock())

    def carry_by(self, transport: Transport) -> None:
        self._transport = transport
        self.changed()

    async def transport(self) -> Transport:
        while self._transport is None:
            await self._changed.wait()
        return self._transport

    def changed(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def until(self, condition: Callable[[], object]) -> None:
        """`condition` is tried again after each change to the membership, its connection or the roster."""
        while not condition():
            await self._changed.wait()
