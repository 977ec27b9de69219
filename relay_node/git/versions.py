"""Files as trees and indexes hold them, and the forms in which git lists and takes those. It does no I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from relay_node.git.repository import entries_in, joined, split

LINK = b"120000"
"""The mode of a symbolic link."""
FORMATS = {40: "sha1", 64: "sha256"}
"""By the length of their ids."""


class Version(NamedTuple):
    """A file as a tree has it. Where there is none, both are zeros."""

    mode: bytes
    id: bytes


@dataclass(frozen=True)
class Change:
    """`status` is A, D, M or, for a change between file and link, T. The counts are None for a binary file."""

    path: bytes
    status: str
    old: Version
    new: Version
    added: int | None = None
    removed: int | None = None


def change_from(raw: bytes, path: bytes, *counts: int | None) -> Change:
    """`raw` is a line of git's `--raw` format."""
    old_mode, new_mode, old, new, status = raw.removeprefix(b":").split()
    return Change(path, status.decode(), Version(old_mode, old), Version(new_mode, new), *counts)


def changes_in(raw: bytes) -> list[Change]:
    """Read `--raw -z --no-renames`."""
    fields = split(raw)
    return list(map(change_from, fields[::2], fields[1::2]))


def versions_in(listing: bytes) -> dict[bytes, Version]:
    """Read `ls-files -z --stage` or `ls-tree -z`."""
    return {path: Version(mode, id) for mode, id, path in entries_in(listing)}


def index_info(files: Iterable[tuple[bytes, Version]]) -> bytes:
    """For `update-index -z --index-info`."""
    return joined(b"%s %s\t%s" % (*version, path) for path, version in files)


def exists(version: Version) -> bool:
    return int(version.mode) != 0


def is_plain_file(version: Version) -> bool:
    return version.mode.startswith(b"100")


def nothing_like(id: str) -> Version:
    """No file, in a repository that has such ids."""
    return Version(b"000000", b"0" * len(id))


def format_of(id: str | bytes) -> str:
    return FORMATS[len(id)]
