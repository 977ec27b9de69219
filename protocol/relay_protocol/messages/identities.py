"""Who did what: identities, the feed and its lint."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol.messages.base import Folder, Notice, Params, Result

MAX_POST_LENGTH = 4000
Author = Annotated[str, Meta(min_length=1, max_length=200)]
Task = Annotated[str, Meta(min_length=1, max_length=200)]


class WhoamiParams(Params, frozen=True):
    """`session_id` tells apart the conversations of a terminal's harness that holds several in one process."""

    task: Task | None = None
    session_id: Author | None = None


class Identity(Result, frozen=True):
    identity: str


class PostParams(WhoamiParams, frozen=True, kw_only=True):
    """`author` is only a claim. The feed keeps it beside the writer that the node saw."""

    text: Annotated[str, Meta(max_length=MAX_POST_LENGTH)]
    author: Author | None = None

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise ValueError("The post is empty")


class Post(Result, frozen=True):
    """`writer` is the identity that the node saw write it, or `owner`, or `relay-node`.

    A `fold` or an `accept` settles what was written until then as `subject`. A `notice` is the node's own, and needs
    the owner if it has a `subject`, which is then an agent's id.
    """

    id: int
    at: float
    kind: Literal["post", "notice", "fold", "accept"]
    author: str
    writer: str
    text: str
    subject: str | None = None


class FeedParams(Params, frozen=True):
    """The newest `limit` posts, or those that precede the post `before`."""

    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    before: Annotated[int, Meta(ge=0, le=2**53)] | None = None


class LintParams(Params, frozen=True):
    """It reads the last `days` of the feed and of `folder`, or else of every folder that a session has worked in."""

    folder: Folder | None = None
    days: Annotated[float, Meta(gt=0, le=3650)] = 14


class Evidence(Result, frozen=True):
    """`place` is a post's id, a file and line, a commit or a worktree's path."""

    kind: Literal["feed", "fleet_feed", "commit", "worktree"]
    place: str
    author: str
    at: float
    text: str


class Finding(Result, frozen=True):
    """A `phantom` had no session in the 30 minutes before it wrote. `two_identities` is one process with two names.

    `evidence` has the newest few of `count` writes.
    """

    kind: Literal["phantom", "two_identities"]
    identity: str
    likely_parent: str | None
    message: str
    count: int
    evidence: list[Evidence]


class Lint(Result, frozen=True):
    """`checked` counts the writes that name an identity. `warnings` says what could not be read."""

    findings: list[Finding]
    checked: int
    warnings: list[Notice]


class SettleParams(LintParams, frozen=True, kw_only=True):
    """`fold` puts an identity's work under `parent`, by default the likely one. `accept` retires the name."""

    identity: Author
    remedy: Literal["fold", "accept"]
    parent: Author | None = None
