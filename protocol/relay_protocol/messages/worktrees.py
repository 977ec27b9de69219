"""Isolated forks: making several, comparing them, and merging one."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from relay_protocol.messages.agents import Agent, AgentParams
from relay_protocol.messages.base import (
    Effort,
    Folder,
    Level,
    Mark,
    ModelName,
    Params,
    Reference,
    RequestId,
    Result,
    Text,
)
from relay_protocol.messages.spawn import Spawned, SpawnParams
from relay_protocol.messages.uploads import Attachments


class IsolationParams(Params, frozen=True):
    """As `fork_from` and `fork_before`."""

    source: Reference
    before: Reference | None = None


class Isolation(Result, frozen=True):
    """What an isolated fork would get. `problem` says why there can be none; `setup` is the command that would run."""

    problem: str | None
    has_checkpoint: bool = False
    setup: str | None = None


class Attempt(Params, frozen=True):
    """`fork_into` is its harness, of which `model` and `effort` then are. `number` is for its name, and is its place
    in the list unless others run on other computers.
    """

    task: Text = ""
    name: Annotated[str, Meta(max_length=200)] | None = None
    model: ModelName | None = None
    effort: Effort | None = None
    fork_into: Annotated[str, Meta(min_length=1, max_length=50)] | None = None
    number: Annotated[int, Meta(ge=1, le=8)] | None = None


class FanoutParams(Params, frozen=True):
    """Two to eight isolated forks from one point of a conversation and its files. `task` is for those with none.

    A device that carries some attempts to other computers makes up the `fanout` that all share. One may then be left.
    Each attempt gets the `attachments`, which are spent once all have started.
    """

    fork_from: Reference
    attempts: Annotated[tuple[Attempt, ...], Meta(min_length=1, max_length=8)]
    fork_before: Reference | None = None
    fork_branch: Reference | None = None
    permissions: Level | None = None
    request_id: Annotated[str, Meta(min_length=1, max_length=190)] | None = None
    task: Text = ""
    fanout: Annotated[str, Meta(pattern=r"^fanout-[0-9a-f]{12}$(?!\n)")] | None = None
    attachments: Attachments | None = None

    def __post_init__(self) -> None:
        if len(self.attempts) < 2 and not self.fanout:
            raise ValueError("A fan-out needs two to eight `attempts`")
        if not all(spawn.task for spawn in self.spawns()):
            raise ValueError("Each attempt needs a task")

    def number_of(self, index: int) -> int:
        return self.attempts[index].number or index + 1

    def spawns(self) -> list[SpawnParams]:
        """Each has the request id ID/1, ID/2 and so on, by which `spawn.progress` knows it."""
        if len(set(map(self.number_of, range(len(self.attempts))))) < len(self.attempts):
            raise ValueError("Two attempts have the same `number`")
        return [
            SpawnParams(
                name=attempt.name,
                task=next((task for task in (attempt.task, self.task) if task.strip()), None),
                fork_into=attempt.fork_into,
                model=attempt.model,
                effort=attempt.effort,
                permissions=self.permissions,
                fork_from=self.fork_from,
                fork_before=self.fork_before,
                fork_branch=self.fork_branch,
                worktree=True,
                attachments=self.attachments,
                request_id=self.request_id and f"{self.request_id}/{number}",
            )
            for number, attempt in enumerate(self.attempts, start=1)
        ]


class PrepareFanoutParams(FanoutParams, frozen=True):
    """Tasks may be missing."""

    def __post_init__(self) -> None:
        self.spawns()


class AttemptError(Result, frozen=True):
    code: str
    message: str
    data: dict[str, Any]


class AttemptResult(Result, frozen=True):
    """One of the two is null."""

    agent: Spawned | None
    error: AttemptError | None


class FileChange(Result, frozen=True):
    """`path` is from the top of the repository. The counts are of lines, and null for a binary file."""

    path: str
    status: Literal["added", "changed", "deleted"]
    added: int | None
    removed: int | None


class Usage(Result, frozen=True):
    """Tokens, summed over model requests. `cached` are among the `input`."""

    input: int = 0
    cached: int = 0
    output: int = 0


class CheckRun(Result, frozen=True):
    """`output` is the end of what it printed. It is `stale` if the files have changed since."""

    name: str
    command: str
    outcome: Literal["not_run", "running", "passed", "failed", "timed_out"]
    seconds: float = 0
    output: str = ""
    stale: bool = False


class CompareParams(Params, frozen=True):
    """Each is an isolated fork, a worktree's `fanout`, or a source that stands for all of its isolated forks."""

    agents: Annotated[tuple[Reference, ...], Meta(min_length=1, max_length=32)]


class MissingFolder(Result, frozen=True):
    """`worktree.relocate` says where it is now. `moved_to` is the node's guess."""

    folder: str
    moved_to: str | None


class Comparison(Result, frozen=True):
    """One fork since its fork point. `files` has the first 500 of `file_count`; `problem` says why it has none.

    It is `unmerged` if removing it could lose work, and `at_stake` says which. `merged` says that it has a merge to
    undo. `mark` changes with its work, and is for `agent.remove`.
    """

    agent: Agent
    task: str
    last_answer: str
    files: list[FileChange]
    file_count: int
    added: int
    removed: int
    unmerged: bool
    merged: bool
    usage: Usage
    seconds: float
    checks: list[CheckRun]
    problem: str | None = None
    at_stake: str | None = None
    mark: str | None = None
    missing: MissingFolder | None = None


class DiffParams(AgentParams, frozen=True):
    """`of` is what the `fork` has changed since its fork point, or what a `merge` or an `undo` would change now."""

    path: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None
    of: Literal["fork", "merge", "undo"] = "fork"


class Diff(Result, frozen=True):
    """A unified diff. If it is `shortened`, ask for one `path` at a time."""

    text: str
    shortened: bool


class CheckParams(AgentParams, frozen=True):
    """`name` is one of the project's checks in the computer's settings. By default all of them run."""

    name: Reference | None = None


class MergeParams(AgentParams, frozen=True):
    """`preview` changes nothing. `wait` waits for a working source or fork, where otherwise the merge is refused.

    `later` answers at once, and leaves the waiting to the node. `confirm` is a preview's `confirmation`, and allows
    the `guarded` files as they were then. With a preview's `mark`, the merge changes just what that showed, or nothing.
    `despite_prompts` goes ahead although terminals wait on a prompt, and never while one works.
    """

    preview: bool = False
    wait: bool = False
    confirm: Annotated[str, Meta(max_length=100)] | None = None
    request_id: RequestId | None = None
    mark: Mark | None = None
    later: bool = False
    despite_prompts: bool = False


class Merged(Result, frozen=True):
    """What changes in the folder `into`. `files` has the first 500 of `file_count`.

    `guarded` are harness settings and hooks among them. Only a preview has `conflicts`. `overrides` had a conflict
    with no lines to mark, and the fork's version wins. `lacking` were merged before, and the source has lost that
    since. A merge with nothing new brings those back, and is `again`. One that is `waiting` has not happened yet.
    """

    agent: str
    into: str
    files: list[FileChange]
    file_count: int
    guarded: tuple[str, ...] = ()
    confirmation: str | None = None
    conflicts: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    mark: str | None = None
    lacking: tuple[str, ...] = ()
    again: bool = False
    waiting: bool = False


class UndoParams(AgentParams, frozen=True):
    """`agent` may also be a fork that was removed and can still be recovered. The rest is as for a merge."""

    request_id: RequestId | None = None
    preview: bool = False
    mark: Mark | None = None
    despite_prompts: bool = False


class RelocateParams(AgentParams, frozen=True):
    """`folder` is where the fork's source, or its own folder, is now. `agent` may also be a fork that was removed."""

    folder: Folder


class Relocated(Result, frozen=True):
    """All agents and forks that knew the folder `old` now know it as `new`."""

    old: str
    new: str


class RemovedFork(Result, frozen=True):
    """It can be recovered until `expires_at`. `unmerged` says that it had work of its own."""

    id: str
    name: str
    source: str
    removed_at: float
    expires_at: float
    unmerged: bool
    merged: bool
