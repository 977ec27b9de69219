"""The files that git ignores in a project, and which of them its isolated forks get."""

from typing import Annotated

from msgspec import Meta

from relay_protocol.messages.base import Params, Reference, Result

_Paths = Annotated[tuple[Annotated[str, Meta(min_length=1, max_length=4096)], ...], Meta(max_length=1000)]


class IgnoredParams(Params, frozen=True):
    """`source` is an agent or a conversation that works in the project."""

    source: Reference


class ChooseIgnoredParams(IgnoredParams, frozen=True):
    """Paths are from the top of the repository. One that is in neither list stays as it was."""

    copy: _Paths = ()
    leave: _Paths = ()

    def __post_init__(self) -> None:
        for path in (*self.copy, *self.leave):
            if "\0" in path or {"", ".", ".."} & set(path.removesuffix("/").split("/")):
                raise ValueError(f"{path[:200]!r} is not a path from the top of the repository, such as config/.env")
        if both := {path.rstrip("/") for path in self.copy} & {path.rstrip("/") for path in self.leave}:
            raise ValueError(f"{min(both)} cannot be both copied and left")


class IgnoredFile(Result, frozen=True):
    """A file, or a folder if `path` ends with a slash. `size` is in bytes; with `more`, counting stopped there.

    `settings` says that it looks like settings. It is `copied` to isolated forks, and `always` if `.worktreeinclude`
    asks for that. `points_at_source` is a file in it that names the source's folder, as it still would in a copy.
    """

    path: str
    size: int
    more: bool = False
    settings: bool = False
    copied: bool = False
    always: bool = False
    points_at_source: str | None = None


class IgnoredFiles(Result, frozen=True):
    """`files` has the first 200 of `count`: what is copied and settings first. Until `chosen`, clients offer them."""

    project: str
    chosen: bool
    files: list[IgnoredFile]
    count: int


class IgnoredChoice(Result, frozen=True):
    """All that is now copied, besides what `.worktreeinclude` asks for."""

    copied: list[str]
