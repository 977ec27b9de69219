"""Making a worktree that holds a copy of a folder's files."""

import errno
import os
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relay_node.git import git_folders, ignored, indexes, packs
from relay_node.git.modes import set_mode, unusual_modes
from relay_node.git.partial import absent_from
from relay_node.git.repository import GitError, Repository
from relay_node.git.snapshots import Snapshots
from relay_node.git.vault import Hold

_TRIES_TO_DELETE = 20


@dataclass(frozen=True)
class Carried:
    """What came from another computer beside the files: a pack of `commits`, and a folder of `ignored` files."""

    commits: Path | None
    ignored: Path


@dataclass(frozen=True)
class Point:
    """A folder at one moment: its files, its commit, and what else a copy needs that a tree does not hold."""

    files: Hold
    head: str | None
    index: indexes.Index | None
    """None stands for an index that matches `head`."""
    modes: dict[bytes, int]
    included: list[bytes]
    ignored: list[bytes]
    """All that git ignores, included or not. A folder stands for its files."""
    absent: list[bytes]
    carried: Carried | None = None


def point_of(source: Snapshots, earlier: tuple[str, str | None] | None = None, wanted: Collection[bytes] = ()) -> Point:
    """Take the folder as it is, or put today's ignored files with an `earlier` tree and commit.

    `wanted` are ignored files and folders to include, besides those that the project itself lists.
    """
    repository = source.repository
    index, head, tree = indexes.Index.of(repository), repository.head(), source.take()
    with ThreadPoolExecutor(2) as beside:
        listing = beside.submit(ignored.listing, source)
        absent = beside.submit(absent_from, repository)
        modes = unusual_modes(source.root, source.paths())
        included = sorted({*ignored.always_included(source), *ignored.files_in(source, wanted)})
    if earlier:
        tree, head = earlier[0], (earlier[1] and repository.object_named(earlier[1])) or head
    files = source.vault.hold(tree)
    return Point(files, head, None if earlier else index, modes, included, listing.result(), absent.result())


def make_copy(source: Repository, point: Point, copy: Snapshots, branch: str) -> str:
    """`copy` is on a repository that does not exist yet. Its git folder must be named like its root.

    Return the commit that it starts at.
    """
    own = copy.repository
    if point.carried and point.carried.commits:
        packs.lend(source, point.carried.commits, own.git_dir.name)
    # A worktree needs a commit, and the person's own branch must stay without one.
    commit = point.head or source.shared_git("commit-tree", "-m", "Nothing yet", source.shared_git("mktree"))
    with git_folders.changing_worktrees:
        source.git("worktree", "add", "--quiet", "--no-checkout", "-b", branch, own.root, commit)
    with copy.held():
        copy.check_out(point.files.tree)
    fill_in(source, point, copy)
    return commit


def fill_in(source: Repository, point: Point, copy: Snapshots) -> None:
    """Give a copy that has the point's tree all that a tree does not hold."""
    own = copy.repository
    with copy.held():
        for path, mode in point.modes.items():
            set_mode(copy.full(path), mode)
        give_index(source, point, copy)
        if point.carried:  # The repositories inside this clone are not those of the files.
            git_folders.make_submodule_folders(None, own)
        else:
            timed = [bytes(file.relative_to(own.root)) for file in git_folders.copy_inner(source, own)]
            indexes.enter_as_unchanged(copy.index, own, timed)
    git_folders.finish(own, source.git_dir)
    for path in point.included:
        target = own.root / os.fsdecode(path)
        if target.parent.resolve() == target.parent and not os.path.lexists(target):  # No link on the way.
            _copy((point.carried.ignored if point.carried else source.root) / os.fsdecode(path), target)


def give_index(source: Repository, point: Point, copy: Snapshots) -> None:
    own = copy.repository
    with copy.held():
        if point.index:
            indexes.enter_as_unchanged(copy.index, own, indexes.copy_index(point.index, source, own))
        else:
            indexes.index_like(source, own)


def delete_copy(copy: Repository, branch: str, tip: str | None = None) -> None:
    """Leave nothing of it, but for its branch if that has moved on from `tip`. After a crash, this can be run again."""
    for tries_left in reversed(range(_TRIES_TO_DELETE)):
        try:
            delete_folder(copy.root)
            break
        except OSError as error:  # The git of a node that was killed may still be writing there.
            if error.errno != errno.ENOTEMPTY or not tries_left:
                raise
    with git_folders.changing_worktrees, suppress(GitError):  # The person may be on that branch.
        delete_folder(copy.git_dir)
        with suppress(OSError):
            copy.git_dir.parent.rmdir()
        if (now := copy.tip_of(branch)) and tip in (None, now):
            copy.shared_git("branch", "--delete", "--force", branch)


def delete_folder(folder: Path) -> None:
    with suppress(FileNotFoundError):
        try:
            shutil.rmtree(folder)
        except PermissionError:  # Some tools make their folders read-only.
            for parent, folders, _ in os.walk(folder):
                for path in (Path(parent, name) for name in folders):
                    if not path.is_symlink():
                        path.chmod(0o700)
            shutil.rmtree(folder)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target, follow_symlinks=False)
