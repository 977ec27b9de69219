"""Tokens that were spent, and what is left of a harness's quota."""

from typing import Annotated

from msgspec import Meta

from relay_protocol.messages.base import Params, Reference, Result
from relay_protocol.messages.search import IndexProgress, Patience
from relay_protocol.messages.worktrees import Usage


class UsageParams(Params, frozen=True):
    """Today and the days before it, by the computer's clock. `wait` is as for a search."""

    days: Annotated[int, Meta(ge=1, le=3660)] = 7
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 20
    wait: Patience = 5


class UsageShare(Result, frozen=True):
    """`id` is a day as in 2026-01-31, a harness, a model, or an agent's or else a conversation's id."""

    id: str
    name: str
    tokens: Usage
    cli: str | None = None


class UsageReport(Result, frozen=True):
    """Each list adds up to the `total`. `days` are newest first, and the others largest first.

    `agents` also has the conversations of terminals. Those past the `limit` are one entry, whose `id` is empty.
    """

    total: Usage
    days: list[UsageShare]
    agents: list[UsageShare]
    harnesses: list[UsageShare]
    models: list[UsageShare]
    index: IndexProgress


class QuotaParams(Params, frozen=True):
    """With `ask`, a harness that has not reported for some minutes is started and asked. That calls no model."""

    ask: bool = True


class QuotaWindow(Result, frozen=True):
    """One limit, such as that of `5 hours`, as the harness reported it `at` some time."""

    name: str
    used_percent: float | None
    resets_at: float | None
    at: float


class Quota(Result, frozen=True):
    """The fullest window comes first. Those that have been reset since are left out."""

    cli: str
    windows: list[QuotaWindow]


class GoOnParams(Params, frozen=True):
    """`at` is needed only if the harness has not said when its quota resets. `cancel` calls it off."""

    agent: Reference
    at: Annotated[float, Meta(gt=0)] | None = None
    cancel: bool = False
