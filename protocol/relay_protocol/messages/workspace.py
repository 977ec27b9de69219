"""The node's place in an Agent Relay workspace."""

from typing import Annotated

from msgspec import Meta, field

from relay_protocol.messages.agents import AgentParams
from relay_protocol.messages.base import Level, Params, Reference, Result


class JoinParams(Params, frozen=True):
    """`key` is the workspace's, `owner` the owner's name in it, and `permissions` the most that work from it gets.

    `name` is the node's there. Joining the same workspace again changes the key, owner and level, and nothing else.
    """

    url: Annotated[str, Meta(max_length=2000)]
    key: Reference
    owner: Reference
    permissions: Level | None = None
    name: Reference | None = None


class Membership(Result, frozen=True):
    """`shared` has the ids of the agents that appear in the workspace. `problem` says why it is not connected.

    `name` is the node's there, and `names` gives each shared agent's by its id. `others` are those whom the settings
    allow plain spawns, releases and messages.
    """

    joined: bool
    url: str | None = None
    owner: str | None = None
    permissions: Level | None = None
    problem: str | None = None
    shared: tuple[str, ...] = ()
    name: str | None = None
    names: dict[str, str] = field(default_factory=dict)
    others: tuple[str, ...] = ()


class ShareParams(AgentParams, frozen=True):
    """`name` is what the workspace calls the agent, by default its own. It stays when the agent is renamed."""

    shared: bool = True
    name: Reference | None = None
