"""A fork onto another computer, and its work on the way home. One node packs a parcel, and a device carries it."""

from typing import Annotated

from msgspec import Meta

from relay_protocol.messages.agents import AgentParams
from relay_protocol.messages.base import Folder, Mark, Params, Reference, Result
from relay_protocol.messages.spawn import SpawnParams
from relay_protocol.messages.uploads import MAX_PIECE_BYTES, ByteCount, UploadId

ObjectId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$(?!\n)")]
Commits = Annotated[tuple[ObjectId, ...], Meta(max_length=2000)]
ParcelId = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$(?!\n)")]
_Fanout = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+$(?!\n)", max_length=64)]
_Path = Annotated[str, Meta(min_length=1, max_length=4096)]


class ProjectParams(Params, frozen=True):
    source: Reference


class Project(Result, frozen=True):
    """`commits` are its root commits and some later ones. They are null if the source works in no repository."""

    cli: str
    commits: tuple[str, ...] | None


class LocateParams(Params, frozen=True):
    """`commits` and `cli` are a `Project`'s, or `cli` is the harness to convert into. `cwd` names the clone."""

    cli: Annotated[str, Meta(min_length=1, max_length=50)]
    commits: Commits | None = None
    cwd: Folder | None = None


class Clone(Result, frozen=True):
    """With no `folder` there is none, and the repository is sent. It `has` these commits and git `filters`."""

    folder: str | None
    has: tuple[str, ...] = ()
    filters: tuple[str, ...] = ()


class PackParams(Params, frozen=True):
    """Of `fork`, only the source, the point and the harness count. `has` and `filters` are the `Clone`'s.

    `ignored` are the ignored files and folders that travel too, from the top of the repository. A source in no
    repository goes `without_files`. The forks of one `fanout` get one starting point, and names with their `number`.
    """

    fork: SpawnParams
    has: Commits = ()
    filters: Annotated[tuple[_Path, ...], Meta(max_length=100)] = ()
    ignored: Annotated[tuple[_Path, ...], Meta(max_length=1000)] = ()
    without_files: bool = False
    fanout: _Fanout | None = None
    number: Annotated[int, Meta(ge=1, le=8)] | None = None

    def __post_init__(self) -> None:
        _check_can_travel(self.fork)


class Parcel(Result, frozen=True):
    """It is kept until `travel.drop`, for an hour after it was last read. One of a fork's work has its `state`."""

    id: str
    size: int
    sha256: str
    state: str | None = None


class ParcelParams(Params, frozen=True):
    id: ParcelId


class ReadParcelParams(ParcelParams, frozen=True):
    offset: ByteCount
    length: Annotated[int, Meta(ge=1, le=MAX_PIECE_BYTES)]


class ParcelPiece(Result, frozen=True):
    data: bytes


class LandParams(SpawnParams, frozen=True, kw_only=True):
    """A `spawn` whose source is in an `upload`. `folder` is the `Clone`'s, and `confirm` a `Held.confirmation`."""

    upload: UploadId
    folder: Folder | None = None
    confirm: Mark | None = None
    fanout: _Fanout | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_can_travel(self)

    def spawn(self) -> SpawnParams:
        """Without what differs when the same request is carried again."""
        return SpawnParams(**{name: getattr(self, name) for name in SpawnParams.__struct_fields__})


class Held(Result, frozen=True):
    """What would run unasked on `node`. It is the `data` of a `needs_confirmation`.

    `files` are harness settings and hooks that differ from the clone's, and links that lead out of the project: the
    first 500 of `file_count`. `diff` shows them, unless it is `shortened`. `setup` is that computer's set-up command.
    """

    node: str
    files: tuple[str, ...]
    file_count: int
    diff: str
    shortened: bool
    setup: str | None
    confirmation: str


class PackWorkParams(AgentParams, frozen=True):
    """While the fork works this is refused, unless it is only to look at the `unfinished` work."""

    unfinished: bool = False


class TakeWorkParams(Params, frozen=True):
    upload: UploadId


class TakenWork(Result, frozen=True):
    """`worktree.merge`, `worktree.undo` and their diffs now take `trip` for an `agent`."""

    trip: str


class NoteMergeParams(AgentParams, frozen=True):
    """`state` is that of the parcel that was merged at home. Without it, a merge was undone there."""

    state: ObjectId | None = None


class TakeConflictsParams(AgentParams, frozen=True):
    upload: UploadId


def _check_can_travel(fork: SpawnParams) -> None:
    if not fork.fork_from:
        raise ValueError("Only a fork can go to another computer. Give `fork_from`")
    if fork.role is not None:
        raise ValueError("A specialist shares a folder with its source, so it cannot go to another computer")
    if fork.worktree is False:
        raise ValueError("A fork on another computer always gets a worktree")
