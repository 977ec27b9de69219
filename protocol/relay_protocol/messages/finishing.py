"""Finishing an agent's work: reverting it, committing it, pushing it, and opening a pull request."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol.messages.agents import AgentParams
from relay_protocol.messages.base import Mark, Notice, Reference, Result
from relay_protocol.messages.worktrees import Diff, FileChange

RepositoryPath = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=4096)]
"""A file or a folder, from the top of the repository."""
RepositoryPaths = Annotated[tuple[RepositoryPath, ...], Meta(max_length=2000)]
GitName = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f]*$(?!\n)", min_length=1, max_length=250)]
GitText = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=60_000)]
Part = Literal["agent", "agent_lines", "both", "yours"]
WhyLeft = Literal["yours", "entangled", "not_chosen", "nested"]


class UnrevertParams(AgentParams, frozen=True):
    """`preview` changes nothing, and with `show` it gives the `diff` of that file, or of all for the empty text.

    With a preview's `mark`, just what that showed is changed, or nothing. `despite_prompts` is as for a merge.
    """

    preview: bool = False
    show: RepositoryPath | None = None
    mark: Mark | None = None
    despite_prompts: bool = False


class RevertParams(UnrevertParams, frozen=True):
    """Take out what the agent did to `paths`, or to all files, in one turn and all later ones.

    That is `turn`, named as for a diff, or the first if `from_start`, or else the last that changed those
    files. `rewind` takes the conversation back to there as well.
    """

    turn: Reference | None = None
    from_start: bool = False
    paths: RepositoryPaths = ()
    rewind: bool = False

    def __post_init__(self) -> None:
        if self.turn and self.from_start:
            raise ValueError("Give `turn` or `from_start`, and not both")


class Reverted(Result, frozen=True):
    """What changes in `folder`. `files` has the first 500 of `file_count`. Only a preview has `conflicts`.

    `turns` is the number of turns whose changes go, and `turn` is the first one's number. After a rewind, `draft` is
    the message that began it.
    """

    agent: str
    folder: str
    files: list[FileChange]
    file_count: int
    mark: str
    conflicts: tuple[str, ...] = ()
    turn: int | None = None
    turns: int = 0
    warnings: tuple[Notice, ...] = ()
    diff: Diff | None = None
    rewound: bool = False
    draft: str | None = None


class CommitParams(UnrevertParams, frozen=True):
    """Commit the agent's changes, or only the `paths`. A file that is named goes in even if the person changed it.

    Of a file that both changed, only the agent's lines go in, unless it is to be `whole`. `branch` is first made and
    switched to. `confirm` is a preview's `confirmation`, and allows what was `guarded` then.
    """

    message: GitText = ""
    branch: GitName | None = None
    paths: RepositoryPaths = ()
    whole: bool = False
    confirm: Mark | None = None

    def __post_init__(self) -> None:
        if not self.preview and not self.message.strip():
            raise ValueError("A commit needs a `message`")


class CommitFile(FileChange, frozen=True):
    """`part` says whose changes go in.

    They are all the `agent`'s, or only the `agent_lines` of a file that both changed, or those of `both`, or `yours`.
    """

    part: Part


class LeftFile(Result, frozen=True):
    """An uncommitted file that stays out.

    Its changes are `yours`, or `entangled` with yours, or the agent's but `not_chosen`, or `nested` in another
    repository.
    """

    path: str
    status: Literal["added", "changed", "deleted"]
    why: WhyLeft


class Committed(Result, frozen=True):
    """`files` and `left` have the first 500 of their counts. `commit` is null in a preview, and `branch` on none.

    `hooks` are those that run, `branch_hooks` those that a new branch would add, and `output` is what they printed.
    `guarded` are the hooks, git's settings and guarded files that an agent has changed. `problem` says why a preview
    could not be committed.
    """

    agent: str
    folder: str
    branch: str | None
    files: list[CommitFile]
    file_count: int
    left: list[LeftFile]
    left_count: int
    hooks: tuple[str, ...]
    branch_hooks: tuple[str, ...]
    author: str | None
    signed: bool
    guarded: tuple[str, ...]
    confirmation: str | None
    mark: str
    problem: str | None = None
    warnings: tuple[Notice, ...] = ()
    diff: Diff | None = None
    commit: str | None = None
    output: str = ""


class DraftParams(AgentParams, frozen=True):
    """`paths` and `whole` are as for the commit."""

    paths: RepositoryPaths = ()
    whole: bool = False


class GitPushParams(AgentParams, frozen=True):
    """`remote` is a remote's name, by default the one that git would use. The rest is as for a commit."""

    remote: GitName | None = None
    preview: bool = False
    mark: Mark | None = None
    confirm: Mark | None = None


class OutgoingCommit(Result, frozen=True):
    id: str
    subject: str
    author: str
    at: float


class GitPushed(Result, frozen=True):
    """`branch` goes to `remote_branch` at each of the `addresses`, which are shown without their secrets.

    `commits` has the newest 5,000 of `commit_count` that the branch there lacks. While something is `guarded`, a
    preview does not reach the remote, and goes by the last fetch. `link` opens a pull request. The rest is as for a
    commit.
    """

    agent: str
    folder: str
    remote: str
    addresses: tuple[str, ...]
    branch: str
    remote_branch: str
    new_branch: bool
    up_to_date: bool
    commits: list[OutgoingCommit]
    commit_count: int
    hooks: tuple[str, ...]
    guarded: tuple[str, ...]
    confirmation: str | None
    mark: str
    link: str | None
    problem: str | None = None
    pushed: bool = False
    output: str = ""


class PullRequestParams(AgentParams, frozen=True):
    """For the branch that is checked out, which must have been pushed. The text is by default its last commit's."""

    title: GitName | None = None
    body: GitText | None = None
    base: GitName | None = None
    draft: bool = False
    remote: GitName | None = None
    preview: bool = False
    mark: Mark | None = None


class PullRequest(Result, frozen=True):
    """`url` is the pull request if it `exists`, and otherwise a page that opens one. It is made only `with_gh`."""

    repository: str
    branch: str
    title: str
    body: str
    with_gh: bool
    url: str
    mark: str
    exists: bool = False
    created: bool = False
