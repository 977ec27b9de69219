"""What a parcel says about itself. It is another computer's word, so each field has a bound."""

import hmac
from typing import Annotated

import msgspec
from msgspec import Meta

from relay_node.conversations.unfinished import Unfinished
from relay_node.storage.home import Home
from relay_protocol import messages as m
from relay_protocol.messages.base import AbsolutePath, Effort, ModelName
from relay_protocol.messages.travel import ObjectId

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]+$(?!\n)", max_length=100)]
Name = Annotated[str, Meta(max_length=1000)]
Modes = list[tuple[bytes, Annotated[int, Meta(ge=0, le=0o777)]]]


class Ticket(msgspec.Struct, frozen=True):
    """It says where a fork's work goes. Its own computer has sealed it, so the other cannot name another folder."""

    trip: Id
    folder: AbsolutePath
    agent_id: Id | None
    seal: Id

    @classmethod
    def issued(cls, home: Home, trip: str, folder: str, agent_id: str | None) -> "Ticket":
        """A fork adds a dot and an ending of its own to `trip`, since one parcel can make several."""
        facts = msgspec.json.encode(["relay-node ticket", trip.partition(".")[0], folder, agent_id])
        return cls(trip, folder, agent_id, hmac.new(home.key_pair("node").private, facts, "sha256").hexdigest())

    def is_of(self, home: Home) -> bool:
        return hmac.compare_digest(self.seal, self.issued(home, self.trip, self.folder, self.agent_id).seal)


class Files(msgspec.Struct, frozen=True):
    """The parcel's `commits` lead to `head`, and its `files` hold what else `tree` and `ignored` need."""

    ticket: Ticket
    head: ObjectId | None
    tree: ObjectId
    ignored: ObjectId | None
    modes: Modes
    inside: Annotated[str, Meta(max_length=4096)]
    """The source's folder, from the top of the repository."""
    shallow: list[ObjectId]


class CarriedFork(msgspec.Struct, frozen=True, kw_only=True, tag="fork"):
    """Its `conversation` is in the format of `cli`, or in the neutral form if that is to be `converted`."""

    node: Name
    address: Id
    agent_id: Id | None
    name: Name
    session_id: Id
    title: Name | None
    cli: Id
    converted: bool
    name_stem: Name
    permissions: m.Level
    model: ModelName | None
    effort: Effort | None
    instructions: Annotated[str, Meta(max_length=m.MAX_INSTRUCTIONS_BYTES)]
    newest: m.Message | None
    cut_before: m.Message | None
    unfinished: Unfinished | None
    warnings: Annotated[list[m.Notice], Meta(max_length=20)]
    told: Annotated[list[Name], Meta(max_length=5)]
    """More lines for its brief."""
    files: Files | None


class CarriedChanges(msgspec.Struct, frozen=True, tag="changes"):
    """The trees hold only `paths`, and the parcel's `files` all that they need."""

    ticket: Ticket
    name: Name
    paths: list[bytes]
    old: ObjectId
    new: ObjectId
    modes: Modes
