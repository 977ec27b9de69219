"""The node's place in an Agent Relay workspace."""

from typing import Annotated

from msgspec import Meta

from relay_protocol.messages.agents import AgentParams
from relay_protocol.messages.base import Level, Params, Reference, Result


class JoinParams(Params, frozen=True):
    """`key` is the workspace's, `owner` the owner's name in it, and `permissions` the most that work from it gets."""

    url: Annotated[str, Meta(max_length=2000)]
    key: Reference
    owner: Reference
    permissions: Level | None = None


class Membership(Result, frozen=True):
    """`shared` has the ids of the agents that appear in the workspace. `problem` says why it is not connected."""

    joined: bool
    url: str | None = None
    owner: str | None = None
    permissions: Level | None = None
    problem: str | None = None
    shared: tuple[str, ...] = ()


class ShareParams(AgentParams, frozen=True):
    shared: bool = True
