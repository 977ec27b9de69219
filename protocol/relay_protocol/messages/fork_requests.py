"""An agent's request to be forked. It is no approval, so that a script which allows all of those never spawns."""

from typing import Annotated, Literal, Self

from msgspec import Meta

from relay_protocol.messages.agents import TurnResult
from relay_protocol.messages.base import Level, Params, Reference, Result
from relay_protocol.messages.spawn import Spawned

REQUESTED_FORK = "fork-request/"
"""How the `request_id` of a requested fork begins. All owners share such an id, so that two devices make one fork."""
_Name = Annotated[str, Meta(min_length=1, max_length=200)]


class MadeFork(Params, frozen=True):
    """`message_id` is that of its task. Its computer's ceiling may have narrowed its `permissions`."""

    id: _Name
    name: _Name
    node: _Name
    message_id: _Name
    permissions: Level | None = None

    @classmethod
    def of(cls, fork: Spawned) -> Self:
        return cls(fork.id, fork.name, fork.node, fork.message_id or "", fork.permissions)


class RequestedFork(Result, frozen=True):
    """`computer` is the agent's word for another node. `problem` says why the last try to make it failed.

    It is `settled` once the agent that asked has been told its result, or that it was declined.
    """

    task: str
    harness: str
    model: str | None = None
    effort: str | None = None
    computer: str | None = None
    made: MadeFork | None = None
    problem: str | None = None
    settled: bool = False

    @property
    def waits(self) -> bool:
        return not (self.made or self.settled)


class ForkRequest(Result, frozen=True):
    """`agent` is the name of the agent that asks, and `cli` its harness. `reason` is its own.

    Each fork starts with about `context_tokens` of history, if that is known. Isolated ones share the id `fanout`.
    """

    id: str
    agent: str
    agent_id: str
    cli: str
    asked_at: float
    reason: str
    forks: tuple[RequestedFork, ...]
    isolated: bool
    permissions: Level
    fanout: str | None = None
    context_tokens: int | None = None

    @property
    def waits(self) -> bool:
        """Whether the owner has yet to answer it, or some of it."""
        return any(fork.waits for fork in self.forks)


class ForkAnswerParams(Params, frozen=True):
    """`allow` makes those of its forks that belong on this computer, and leaves the others for the caller to carry.

    `deny` declines all that have not been made.
    """

    id: Reference
    decision: Literal["allow", "deny"]
    reason: Annotated[str, Meta(max_length=4000)] | None = None


class ForkReportParams(Params, frozen=True):
    """News of a fork on another computer: that it was `made`, or later its `result`. The first `fork` is 0."""

    id: Reference
    fork: Annotated[int, Meta(ge=0)]
    made: MadeFork | None = None
    result: TurnResult | None = None
