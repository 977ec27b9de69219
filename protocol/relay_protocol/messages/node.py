"""The node, and who is calling it."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from relay_protocol.messages.base import AbsolutePath, Level, Notice, Params, Result

FORK_CAPABILITY = "relay:spawn-fork:v1"

Role = Literal["owner", "viewer", "agent", "workspace", "stranger"]
"""A stranger holds a key that is not paired. A workspace caller comes through Agent Relay."""


class Capability(Result, frozen=True):
    name: str
    kind: str
    metadata: dict[str, Any]


class NodeDescription(Result, frozen=True):
    """`abilities` has, for each harness, which of `history`, `fork`, `branches`, `terminal` and `compact` it offers.

    `shares_terminals` says whether `terminal.install` has been called. A node that leaves it out has no such method.
    `started_at` differs after each restart. A node that leaves it out has neither `node.restart` nor `node.status`.
    `harnesses` are those that can be started, each with what it lacks of `fork`, `images`, `models` and `levels`.
    Without `fork`, its forks are `retold`, if its abilities have them at all.
    Without `levels`, it counts as `full`. `labels` are the harnesses' names for people.
    """

    name: str
    version: str
    machine_id: str
    capabilities: list[Capability]
    permission_ceiling: Level = "edit"
    default_permissions: Level = "ask"
    user_home: str | None = None
    abilities: dict[str, tuple[str, ...]] | None = None
    shares_terminals: bool | None = None
    started_at: float | None = None
    harnesses: dict[str, tuple[str, ...]] | None = None
    labels: dict[str, str] | None = None

    @property
    def usable_harnesses(self) -> list[str]:
        return self.forkable_harnesses if self.harnesses is None else list(self.harnesses)

    @property
    def forkable_harnesses(self) -> list[str]:
        offers = (c.metadata.get("harnesses", []) for c in self.capabilities if c.name == FORK_CAPABILITY)
        return list(next(offers, []))


class CallerDescription(Result, frozen=True, omit_defaults=True):
    """`id` is a device's or an agent's, or `local` for the owner at the computer.

    An owner that is `in_terminal` was started by a shared terminal's harness, so it may be a model that is calling.
    """

    role: Role
    id: str
    name: str
    in_terminal: bool = False


class Check(Result, frozen=True):
    """One finding of `doctor`. `advice` says what to do next."""

    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    advice: str | None = None


class NodeStatus(Result, frozen=True):
    """What a restart would bring: the code on disk, or the settings there, are not those that run.

    `problem` says why the last restart was refused, until either changes again.
    """

    new_code: bool
    new_settings: bool
    problem: str | None = None


class Restarting(Result, frozen=True):
    """The code on disk, of `version`, has checked itself, and the node is about to become it.

    That is done once `node.describe` gives another `started_at`.
    """

    version: str
    started_at: float


class LogParams(Params, frozen=True):
    """The newest `limit` lines, of those that follow the cursor `after` if one is given."""

    after: Annotated[str, Meta(pattern=r"^[0-9]{1,20}:[0-9]{1,18}$")] | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class LogLines(Result, frozen=True):
    lines: list[str]
    cursor: str


class BackupParams(Params, frozen=True):
    """Only a caller on the computer may choose the file. By default it goes in the home's `backups` folder."""

    path: AbsolutePath | None = None


class Backup(Result, frozen=True):
    """A file on the computer."""

    path: str
    created_at: float
    agents: int
    devices: int
    warnings: tuple[Notice, ...] = ()


class RestoreParams(Params, frozen=True):
    path: AbsolutePath
