"""The node, and who is calling it."""

from typing import Any, Literal

from relay_protocol.messages.base import Level, Result

FORK_CAPABILITY = "relay:spawn-fork:v1"

Role = Literal["owner", "viewer", "agent", "stranger"]
"""A stranger holds a key that is not paired."""


class Capability(Result, frozen=True):
    name: str
    kind: str
    metadata: dict[str, Any]


class NodeDescription(Result, frozen=True):
    name: str
    version: str
    machine_id: str
    capabilities: list[Capability]
    permission_ceiling: Level = "edit"
    default_permissions: Level = "ask"
    user_home: str | None = None

    @property
    def forkable_harnesses(self) -> list[str]:
        offers = (c.metadata.get("harnesses", []) for c in self.capabilities if c.name == FORK_CAPABILITY)
        return list(next(offers, []))


class CallerDescription(Result, frozen=True):
    """`id` is a device's or an agent's, or `local` for the owner at the computer."""

    role: Role
    id: str
    name: str


class Check(Result, frozen=True):
    """One finding of `doctor`. `advice` says what to do next."""

    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    advice: str | None = None
