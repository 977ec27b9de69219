"""A worktree that holds a copy of a folder's files, from its making until nothing of it is left."""

import hashlib
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relay_node.workspaces.git import Repository, WorkspaceError
from relay_node.workspaces.snapshots import Snapshots

INCLUDE_FILE = ".worktreeinclude"
_changing_worktrees = threading.Lock()  # Git fails on finding another worktree half made.


@dataclass(frozen=True)
class Point:
    """A folder at one moment: its files, its commit, and what else a copy needs that a tree does not hold."""

    tree: str
    head: str | None
    index: dict[str, bytes] | None
    """By name, the files of git's index. None stands for an index that matches `head`."""
    modes: dict[bytes, int]
    included: list[bytes]
    ignored: list[bytes]


def point_of(source: Snapshots, earlier: tuple[str, str | None] | None = None) -> Point:
    """Take the folder as it is, or put today's ignored files with an `earlier` tree and commit."""
    repository, patterns = source.repository, source.root / INCLUDE_FILE
    tree, head = source.take(), repository.head()
    index = {
        file.name: file.read_bytes() for name in ("index", "sharedindex.*") for file in repository.git_dir.glob(name)
    }
    with ThreadPoolExecutor(1) as beside:
        ignored = beside.submit(source.ignored)
        modes = source.unusual_modes(source.paths())
        included = source.left_out_matching(patterns) if patterns.is_file() else []
    left = [path for path in ignored.result() if not any(each.startswith(path) for each in included)]
    if earlier:
        return Point(
            earlier[0], (earlier[1] and repository.object_named(earlier[1])) or head, None, modes, included, left
        )
    return Point(tree, head, index, modes, included, left)


def make_copy(source: Repository, point: Point, copy: Snapshots, branch: str) -> None:
    """`copy` is on a repository that does not exist yet. Its git folder must be named like its root."""
    own = copy.repository
    # A worktree needs a commit, and the person's own branch must stay without one.
    commit = point.head or source.shared_git("commit-tree", "-m", "Nothing yet", source.shared_git("mktree"))
    with _changing_worktrees:
        source.git("worktree", "add", "--quiet", "--no-checkout", "-b", branch, own.root, commit)
    with copy.held():
        copy.check_out(point.tree)
    for name, content in (point.index or {}).items():
        (own.git_dir / name).write_bytes(content)
    if point.index is None:
        own.git("read-tree", commit)
    copy.set_modes(point.modes)
    for path in point.included:
        if (target := _inside(own.root, path)) and not os.path.lexists(target):
            _copy(source.root / os.fsdecode(path), target)


def history_of(copy: Repository, branch: str) -> str:
    """A mark that changes when anything is committed or staged."""
    facts = (copy.head(), copy.object_named(f"refs/heads/{branch}"), copy.git("ls-files", "--stage", "-z"))
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def put_away(copy: Repository, branch: str, refs: str, trash: Path | None) -> None:
    """Take a worktree out of its repository. Its commits stay under `refs`, and its files go to `trash` if given.

    After a crash, this can be run again.
    """
    if copy.git_dir.exists() and copy.root.exists():
        with suppress(WorkspaceError):
            copy.keep({f"{refs}/head": copy.head()})
            copy.keep({f"{refs}/staged": copy.git("write-tree").decode().strip()})
    if trash and copy.root.exists():
        trash.parent.mkdir(mode=0o700, exist_ok=True)
        copy.root.rename(trash)
    delete_folder(copy.root)
    with _changing_worktrees:
        delete_folder(copy.git_dir)
        with suppress(OSError):
            copy.git_dir.parent.rmdir()
    with suppress(WorkspaceError):  # The repository may be gone, or the person may be on that branch.
        if tip := copy.object_named(f"refs/heads/{branch}"):
            copy.keep({f"{refs}/branch": tip})
            with _changing_worktrees:
                copy.shared_git("branch", "--delete", "--force", branch)


def bring_back(own: Repository, branch: str, refs: str, trash: Path) -> None:
    """Undo `put_away`. After a crash, this can be run again."""
    kept = {ref.rpartition("/")[2]: id for ref, id in own.kept(refs).items()}
    if not (commit := kept.get("head") or kept.get("branch")):
        raise WorkspaceError("git_failed", f"The repository no longer has its commits. Its files are in {trash}.")
    if not trash.exists() and not own.root.exists():
        raise WorkspaceError("folder_missing", f"Its files are no longer in {trash}.")
    with _changing_worktrees:
        if not own.object_named(f"refs/heads/{branch}"):
            own.shared_git("branch", branch, kept.get("branch", commit))
        if not own.git_dir.exists():
            place = branch if own.object_named(f"refs/heads/{branch}") == commit else commit
            own.shared_git("worktree", "add", "--quiet", "--force", "--no-checkout", own.root, place)
    own.git("read-tree", kept.get("staged", commit))
    for entry in trash.iterdir() if trash.exists() else ():
        if entry.name != ".git":
            entry.rename(own.root / entry.name)
    delete_folder(trash)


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


def _inside(root: Path, path: bytes) -> Path | None:
    """None if a link on the way leads elsewhere."""
    target = root / os.fsdecode(path)
    return target if target.parent.resolve() == target.parent else None


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target, follow_symlinks=False)
