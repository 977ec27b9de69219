"""The one way to make an agent."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol import names
from relay_protocol.messages.agents import Origin, Worktree
from relay_protocol.messages.base import Effort, Level, ModelName, Notice, Params, Reference, RequestId, Result, Text


class SpawnParams(Params, frozen=True):
    """Start an agent: new (`cli` and `cwd`), forked (`fork_from`), or on a closed conversation (`adopt`).

    `fork_branch` picks a branch of the source that was left. `compact` compacts the agent before its task.
    `worktree` gives a fork a copy of its source's files, in a git worktree that the node makes.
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

    def __post_init__(self) -> None:
        if self.name is not None and not names.is_agent_name(names.bare(self.name)):
            raise ValueError(
                f"A name has up to {names.MAX_NAME_LENGTH} letters, digits, dots, dashes and underscores, "
                "and starts with a letter or digit"
            )
        if any("\0" in text for text in (self.task, self.cwd, self.source) if text):
            raise ValueError("A task, folder or source cannot hold a NUL character")
        if self.cwd is not None and not self.cwd.startswith(("/", "~")):
            raise ValueError("`cwd` must be a whole path, starting with / or ~")
        if self.fork_from and self.adopt:
            raise ValueError("Give `fork_from` or `adopt`, not both")
        if (self.fork_before or self.fork_branch) and not self.fork_from:
            raise ValueError("`fork_before` and `fork_branch` need `fork_from`")
        if self.worktree and not self.fork_from:
            raise ValueError("Only a fork can have a worktree")
        if self.compact and self.source is None:
            raise ValueError("A new agent has nothing to compact")
        if self.source is None and not (self.cli and self.cwd):
            raise ValueError("A new agent needs `cli` and `cwd`; a fork needs `fork_from`")
        if self.source is not None and not names.bare(self.source):
            raise ValueError("The source is blank. Give an agent's name, or a conversation's id or title")

    @property
    def source(self) -> str | None:
        return self.fork_from or self.adopt


class Spawned(Result, frozen=True):
    """`draft` is the text of the `fork_before` message."""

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


class ProgressParams(Params, frozen=True):
    request_id: RequestId


class Progress(Result, frozen=True):
    """How far a spawn is. `message` says it in a sentence."""

    step: Literal["finding", "copying", "setting_up", "starting", "briefing", "compacting"]
    message: str
