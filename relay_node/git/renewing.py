"""Keeping a copy that was made ahead of time true to its source, at less cost than making it again."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from relay_node.git import copies, git_folders, indexes, inner
from relay_node.git.copies import Point
from relay_node.git.modes import set_mode
from relay_node.git.repository import Repository
from relay_node.git.snapshots import Snapshots

_COPIED_BY_GIT = ("info/sparse-checkout", "config.worktree")
_NEVER_CHANGED_IN_PLACE = ("objects", "lfs")


@dataclass(frozen=True)
class Likeness:
    """What a copy was made from. The two digests stand for what it takes from its source, beside the point."""

    point: Point
    inside: list[Repository]
    git_folders: bytes
    included: bytes

    @classmethod
    def of(cls, source: Repository, point: Point, inside: list[Repository] | None = None) -> Self:
        """Take it before the copy is made, so that a change in between shows."""
        inside = list(inner.all_inside(source, untracked=True)) if inside is None else inside
        folders = {folder for each in inside for folder in (each.git_dir, each.common_dir)}
        of_git = [*(bytes(source.git_dir / name) for name in _COPIED_BY_GIT), *_files_in(sorted(map(bytes, folders)))]
        return cls(point, inside, _stamp(of_git), _stamp(_files_in(map(source.full, point.included))))

    def has_files_of(self, other: "Likeness") -> bool:
        """All is the same, but perhaps for the index."""
        ours, theirs = (
            (
                each.point.files.tree,
                each.point.head,
                each.point.modes,
                each.point.absent,
                each.git_folders,
                each.included,
            )
            for each in (self, other)
        )
        return ours == theirs

    def can_become(self, other: "Likeness") -> bool:
        """Whether `renew` can do it."""
        is_plain = not self.inside and not other.inside and other.point.head is not None
        return is_plain and (self.git_folders, self.point.absent) == (other.git_folders, other.point.absent)


def is_in_place(copy: Repository, branch: str, commit: str | None) -> bool:
    """The person can see it in `git worktree list`, and so remove or move it."""
    with suppress(OSError):
        on_branch = (copy.git_dir / "HEAD").is_file() and git_folders.where_git_has(copy.place) == copy.root
        return on_branch and (copy.root / ".git").is_file() and copy.head() == copy.tip_of(branch) == commit
    return False


def is_untouched(copy: Snapshots) -> bool:
    with copy.held():
        return not copy.git("diff-files", "--name-only")


def settle(copy: Snapshots) -> None:
    """Git reads a file again for as long as it is as new as the index. Call this a second after writing them."""
    with copy.held():
        copy.git("update-index", "-q", "--refresh", "--force-write-index", also_ok=1)
        # Or each `git status` of a harness would read every file. With converted files, this could run a filter.
        if not indexes.converted_files(copy.repository):
            copy.repository.git("update-index", "-q", "--ignore-submodules", "--refresh", also_ok=1)


def renew(source: Repository, old: Likeness, new: Likeness, copy: Snapshots) -> None:
    """Leave it as `make_copy` would. Its branch is at the new commit already.

    Ignored files stay while those that it was given are still right, since they can be many.
    """
    with copy.held():
        copy.git("clean", "-ffdq", *["-x"] * (old.included != new.included or not new.point.included))
        copy.check_out(new.point.files.tree)
        for path in old.point.modes.keys() - new.point.modes.keys():
            set_mode(copy.full(path), 0o644)
    copies.fill_in(source, new.point, copy)


def put_on_branch(copy: Repository, branch: str, commit: str) -> None:
    """Its files and its index stay as they are."""
    copy.shared_git("update-ref", f"refs/heads/{branch}", commit)
    copy.without_files("symbolic-ref", "HEAD", f"refs/heads/{branch}")


def drop_branch(copy: Repository, branch: str) -> None:
    copy.shared_git("update-ref", "-d", f"refs/heads/{branch}")


def _files_in(paths: Iterable[bytes]) -> Iterator[bytes]:
    for path in paths:
        if os.path.islink(path) or not os.path.isdir(path):
            yield path
            continue
        for parent, folders, files in os.walk(path):
            if Path(os.fsdecode(parent), "HEAD").is_file():
                folders[:] = [name for name in folders if os.fsdecode(name) not in _NEVER_CHANGED_IN_PLACE]
            yield from (os.path.join(parent, name) for name in sorted(files))


def _stamp(files: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for file in files:
        with suppress(OSError):
            now = os.lstat(file)
            digest.update(b"%s\0%d %d %d %d\0" % (file, now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns))
    return digest.digest()
