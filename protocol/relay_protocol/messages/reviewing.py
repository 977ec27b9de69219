"""What an agent has changed: in one turn, or in all."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol.messages.base import Mark, Notice, Params, Reference, Result


class TurnListParams(Params, frozen=True):
    """`source` is as `fork_from`. The newest `limit` turns are given, oldest first."""

    source: Reference
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 500


class TurnChanges(Result, frozen=True):
    """One turn in a git repository. A rewind leaves it on the list, as it leaves the files.

    `message_id` began it, and is null if the harness did. The counts are 0 until it has `ended_at`, and unless it is
    `known`, which takes both of its checkpoints. One that is `inexact` is not to be reverted. `others` were at work in
    the same folder meanwhile.
    """

    id: str
    number: int
    session_id: str
    message_id: str | None
    prompt: str
    began_at: float
    ended_at: float | None
    known: bool
    file_count: int
    added: int
    removed: int
    inexact: bool
    others: tuple[str, ...]


class ChangesParams(Params, frozen=True):
    """`turn` is `last`, a turn's number or id, or the id of the message that began it.

    With no `turn`, `of` is what all of its `turns` changed, what an isolated `fork` has changed since its fork point,
    or what is `uncommitted` in its folder. By default it is `fork` for an isolated fork, `turns` for any other agent
    or shared terminal, and else `uncommitted`.
    """

    source: Reference
    turn: Reference | None = None
    of: Literal["turns", "fork", "uncommitted"] | None = None

    def __post_init__(self) -> None:
        if self.turn and self.of:
            raise ValueError("Give `turn` or `of`, and not both")


class ChangedFile(Result, frozen=True):
    """`path` is from the top of the repository. The counts are of lines, and null for a binary file.

    `status` is `added`, `changed`, `deleted`, or `renamed` from `old_path`. `version` changes when its patch does.
    """

    path: str
    status: str
    added: int | None
    removed: int | None
    old_path: str | None = None
    version: str = ""


class Changes(Result, frozen=True):
    """`of` is `turn`, `turns`, `fork` or `uncommitted`, and `label` says that in words.

    `files` has the first 2,000 of `file_count`. `warnings` say where these may not be exactly the agent's changes.
    """

    of: str
    label: str
    root: str
    files: list[ChangedFile]
    file_count: int
    added: int
    removed: int
    warnings: list[Notice]
    mark: str
    turn: TurnChanges | None = None


class PatchParams(ChangesParams, frozen=True):
    """`path` is a file or a folder. With the `mark` of a list, the patch is of what that listed, or is refused."""

    path: Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")] | None = None
    mark: Mark | None = None
    offset: Annotated[int, Meta(ge=0)] = 0


class Patch(Result, frozen=True):
    """Up to 1 MiB of a unified diff, which goes on at `next_offset`. One of over 32 MiB is `shortened` to that."""

    text: str
    next_offset: int | None
    shortened: bool
