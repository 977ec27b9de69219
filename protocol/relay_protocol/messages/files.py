"""Reading the files in a conversation's folder, and those that were attached to it."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol.messages.base import Params, Reference, Result

FilePath = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=4096)]
"""From the source's folder, or whole."""


class FileListParams(Params, frozen=True):
    """With `search`, it gives what lies below `path`, at any depth, and has all those words in its path."""

    source: Reference
    path: FilePath = ""
    search: Annotated[str, Meta(max_length=200)] = ""
    limit: Annotated[int, Meta(ge=1, le=5000)] = 500


class FolderEntry(Result, frozen=True):
    """A link has the `kind` of what it leads to. One that leads outside is `closed`, as are a node's home, a pipe and
    a device.
    """

    path: str
    kind: Literal["file", "folder", "closed"]
    size: int | None = None


class FileList(Result, frozen=True):
    """`path` and those of the `entries` are from `root`, the source's folder. `more` says that some were left out.

    The root's own list also has the `attachments`, with their whole paths.
    """

    root: str
    path: str
    entries: list[FolderEntry]
    more: bool
    attachments: tuple[FolderEntry, ...] = ()


class FileReadParams(Params, frozen=True):
    source: Reference
    path: FilePath
    offset: Annotated[int, Meta(ge=0, le=2**53)] = 0
    length: Annotated[int, Meta(ge=1, le=2**20)] = 2**18


class FilePiece(Result, frozen=True):
    """`path` is where any links led. If two pieces differ in `size` or `modified_at`, the file changed between them."""

    path: str
    size: int
    modified_at: float
    data: bytes
    next_offset: int | None
