"""The one way to make an agent."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol import names
from relay_protocol.messages.agents import Origin, Specialty, Worktree
from relay_protocol.messages.base import (
    Effort,
    Folders,
    Label,
    Labels,
    Level,
    ModelName,
    Notice,
    Params,
    Reference,
    RequestId,
    Result,
    Text,
)
from relay_protocol.messages.uploads import Attachments


class SpawnParams(Params, frozen=True):
    """Start an agent: new (`cli` and `cwd`), forked (`fork_from`), on a closed conversation (`adopt`), or a `clone`.

    `fork_branch` picks a branch of the source that was left. `compact` compacts the agent before its task.
    `fork_into` converts a fork for another harness; `model`, `effort` and `arguments` are then that one's.
    `worktree` gives it a copy of the folder's files, in a git worktree that the node makes.
    `role` makes a fork a specialist. A clone gets its source's settings and no memory; in the `profile` mode, also its
    own instructions and skills. What is given here comes before what `agent_class` says, and that before the source.
    An empty `agent_class` or `group` means none. With `start` false, the agent is made paused.
    """

    name: Annotated[str, Meta(max_length=200)] | None = None
    cli: Annotated[str, Meta(min_length=1, max_length=50)] | None = None
    task: Text | None = None
    cwd: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None
    model: ModelName | None = None
    effort: Effort | None = None
    permissions: Level | None = None
    fork_from: Reference | None = None
    fork_before: Reference | None = None
    adopt: Reference | None = None
    worktree: bool | None = None
    request_id: RequestId | None = None
    fork_branch: Reference | None = None
    compact: bool | None = None
    clone: Reference | None = None
    clone_mode: Literal["fresh", "profile"] | None = None
    role: Annotated[str, Meta(max_length=4000)] | None = None
    agent_class: Label | None = None
    group: Label | None = None
    arguments: Labels | None = None
    directories: Folders | None = None
    persistent: bool | None = None
    start: bool | None = None
    fork_into: Annotated[str, Meta(min_length=1, max_length=50)] | None = None
    attachments: Attachments | None = None

    def __post_init__(self) -> None:
        if self.attachments and not (self.task or "").strip():
            raise ValueError("Files are attached to a task, so give one")
        if self.name is not None:
            names.check(self.name)
        origins = [origin for origin in (self.fork_from, self.adopt, self.clone) if origin]
        if any("\0" in text for text in (self.task, self.cwd, self.role, *origins) if text):
            raise ValueError("A task, role, folder or source cannot hold a NUL character")
        if self.cwd is not None and not self.cwd.startswith(("/", "~")):
            raise ValueError("`cwd` must be a whole path, starting with / or ~")
        if len(origins) > 1:
            raise ValueError("Give only one of `fork_from`, `adopt` and `clone`")
        if (self.fork_before or self.fork_branch) and not self.fork_from:
            raise ValueError("`fork_before` and `fork_branch` need `fork_from`")
        if self.fork_into and not self.fork_from:
            raise ValueError("`fork_into` needs `fork_from`")
        if self.role is not None and not (self.fork_from and self.role.strip()):
            raise ValueError("A specialist needs `fork_from`, and a `role` that says what it takes over")
        if self.clone_mode and not self.clone:
            raise ValueError("`clone_mode` needs `clone`")
        if self.worktree and self.adopt:
            raise ValueError("An adopted conversation stays in its folder, so it cannot have a worktree")
        if self.compact and self.source is None:
            raise ValueError("A new agent has nothing to compact")
        if self.start is False and (self.source or (self.task or "").strip()):
            raise ValueError("Only a new agent or a clone, with no task, can be made without starting")
        if not origins and not self.agent_class and not (self.cli and self.cwd):
            raise ValueError("A new agent needs `cli` and `cwd`; a fork needs `fork_from`")
        if not all(map(names.bare, origins)):
            raise ValueError("The source is blank. Give an agent's name, or a conversation's id or title")

    @property
    def source(self) -> str | None:
        """The conversation that the agent remembers."""
        return self.fork_from or self.adopt


class Spawned(Result, frozen=True):
    """`draft` is the text of the `fork_before` message. One made with `start` false is not `ready`.

    `message_id` is that of its task, for `agent.wait`.
    """

    spawned: bool
    ready: bool
    id: str
    name: str
    node: str
    cli: str
    session_id: str
    cwd: str
    forked_from: Origin | None
    draft: str | None
    warnings: list[Notice]
    model: str | None = None
    effort: str | None = None
    permissions: Level | None = None
    worktree: Worktree | None = None
    identity: str | None = None
    home: str | None = None
    specialty: Specialty | None = None
    message_id: str | None = None


class SpawnPreview(Result, frozen=True):
    """What a spawn would be given and would warn of, as far as is known before anything starts."""

    cli: str
    permissions: Level
    warnings: list[Notice]


class Prepared(Result, frozen=True):
    """`reason` says why nothing was started. The `spawn` works all the same."""

    prepared: bool
    reason: str | None = None


class DiscardParams(Params, frozen=True):
    """`fork_from` is spelt as it was when preparing."""

    fork_from: Reference


class ProgressParams(Params, frozen=True):
    request_id: RequestId


class Progress(Result, frozen=True):
    """How far a spawn is. `message` says it in a sentence."""

    step: Literal["finding", "copying", "setting_up", "starting", "briefing", "compacting"]
    message: str
