"""A worktree's own git folder: making it known to its repository, and copying those of repositories inside it."""

import itertools
import os
import shutil
import stat
import threading
from contextlib import suppress
from pathlib import Path

from relay_node.git import indexes, inner
from relay_node.git.repository import GitError, Place, Repository, run_git, split, steps_to
from relay_node.storage.home import make_private_folder

changing_worktrees = threading.Lock()
"""Git fails on finding another worktree half made."""
_KEYS = "git-crypt/keys"
"""git-crypt looks for its keys in each worktree's own git folder."""
_NOT_SHARED = ("", "false", "no", "off", "0", "umask")


def register(copy: Repository, branch: str, staged: str = "HEAD") -> None:
    """Join a folder and its git folder again. If git has pruned that, it is made anew, on the branch."""
    with changing_worktrees:
        if not (copy.git_dir / "HEAD").exists():
            copy.git_dir.mkdir(parents=True, exist_ok=True)
            (copy.git_dir / "commondir").write_text("../..\n")
            (copy.git_dir / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
        (copy.git_dir / "gitdir").write_bytes(bytes(copy.root / ".git") + b"\n")
        _point(copy.root, copy.git_dir)
    if not (copy.git_dir / "index").exists():
        copy.git("read-tree", staged)
    _repoint_inner(copy, copy)
    finish(copy, copy.common_dir)


def link_keys(copy: Repository, source_git_dir: Path) -> None:
    """Each by itself: `git-crypt lock` deletes a key, and must find only a link."""
    for key in (source_git_dir / _KEYS).glob("*"):
        if not os.path.lexists(copy.git_dir / _KEYS / key.name):
            (copy.git_dir / _KEYS).mkdir(parents=True, exist_ok=True)
            (copy.git_dir / _KEYS / key.name).symlink_to(os.path.relpath(key.resolve(), copy.git_dir / _KEYS))


def finish(copy: Repository, source_git_dir: Path) -> None:
    """Give a new git folder what `git worktree add` leaves out."""
    link_keys(copy, source_git_dir)
    sharing = copy.shared_git("config", "--type=bool-or-str", "core.sharedRepository", also_ok=1)
    if sharing.lower() not in _NOT_SHARED:
        _share(copy.git_dir, stat.S_IMODE((copy.git_dir / "index").stat().st_mode))


def where_git_has(place: Place) -> Path | None:
    """The folder that a linked worktree's git folder belongs to, which `git worktree move` keeps up to date."""
    with suppress(OSError):
        named = os.fsdecode(Path(place.git_dir, "gitdir").read_bytes().rstrip(b"\n"))
        return Path(place.git_dir, named).parent.resolve(strict=True)
    return None


def named_by(folder: Path) -> Path | None:
    """The git folder that a `.git` file names, whether or not it is there."""
    with suppress(OSError):
        if (folder / ".git").is_file():
            return folder / os.fsdecode((folder / ".git").read_bytes().removeprefix(b"gitdir: ").rstrip(b"\n"))
    return None


def make_submodule_folders(source: Repository | None, copy: Repository) -> None:
    """Or git would call those submodules deleted."""
    for path in map(os.fsdecode, indexes.submodule_paths(copy)):
        folder = copy.root / path
        if (not source or (source.root / path).is_dir()) and folder.resolve() == folder and not folder.exists():
            with suppress(NotADirectoryError):
                folder.mkdir(parents=True)


def copy_inner(source: Repository, copy: Repository) -> list[Path]:
    """Make the copies of submodules and nested repositories into repositories. Return the files whose times it set."""
    make_submodule_folders(source, copy)
    timed = []
    for number, original in enumerate(inner.directly_inside(source, untracked=True)):
        folder = copy.root / original.root.relative_to(source.root)
        if folder.resolve() == folder and not folder.is_file():
            is_module = original.git_dir.is_relative_to(source.git_dir / "modules")
            git_dir = copy.git_dir / (original.git_dir.relative_to(source.git_dir) if is_module else f"nested/{number}")
            if not is_module:
                make_private_folder(git_dir.parent)  # The original may lie in a private folder.
            try:
                own, index = _copy_repository(original, folder, git_dir), indexes.Index.of(original)
                timed += [folder / os.fsdecode(path) for path in indexes.copy_index(index, original, own)]
                timed += copy_inner(original, own)
            except (GitError, OSError):  # It comes as plain files.
                (folder / ".git").unlink(missing_ok=True)
                shutil.rmtree(git_dir, ignore_errors=True)
    return timed


def copy_git_folder(source: Path, target: Path, leaving_out: tuple[str, ...] = (), *, links: bool = True) -> None:
    """Objects never change, so they are shared where the disk allows. Without `links`, it copies what those lead to."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        special = (n for n in names if not (os.path.isdir(path := os.path.join(folder, n)) or os.path.isfile(path)))
        return [*special, *(name for name in names if name.endswith(".lock")), *leaving_out * (Path(folder) == source)]

    def link_or_copy(file: str, copied: str) -> None:
        with suppress(OSError):
            if not os.stat(file).st_mode & stat.S_IWUSR or "/lfs/objects/" in file:
                return os.link(os.path.realpath(file), copied)
        with suppress(FileNotFoundError):  # Git was at work there.
            shutil.copy2(file, copied)
        return None

    shutil.copytree(source, target, symlinks=links, ignore=left_out, copy_function=link_or_copy, dirs_exist_ok=True)


def _copy_repository(original: Repository, folder: Path, git_dir: Path) -> Repository:
    """Not as a worktree of the original: `git submodule update` in one would point the original at the copy."""
    copy_git_folder(original.git_dir, git_dir, ("modules", "nested", "worktrees", "gitdir"), links=False)
    folder.mkdir(parents=True, exist_ok=True)
    _point(folder, git_dir)
    is_linked = original.git_dir != original.common_dir
    if is_linked:  # It shares the person's branches, and must move none.
        (git_dir / "commondir").write_bytes(bytes(original.common_dir) + b"\n")
        if head := original.head():
            (git_dir / "HEAD").write_text(f"{head}\n")
    own = Repository(
        Place(str(folder), str(git_dir), str(original.common_dir if is_linked else git_dir)), original.environ
    )
    _forget_work_tree(own, git_dir)
    return own


def _repoint_inner(copy: Repository, outer: Repository) -> None:
    """After a move, repositories inside a worktree still name their git folders by the old path."""
    others = split(outer.git("ls-files", "-z", "--others", "--exclude-standard"))
    listed = {*indexes.submodule_paths(outer), *(os.path.dirname(path) for path in others)}
    for path in filter(None, {step for each in listed for step in steps_to(each)}):
        folder = outer.root / os.fsdecode(path)
        _, found, rest = str(named_by(folder) or "").partition(f"/worktrees/{copy.git_dir.name}/")
        if found and (git_dir := (copy.git_dir / rest).resolve()).is_relative_to(copy.git_dir) and git_dir.is_dir():
            _point(folder, git_dir)
            _forget_work_tree(copy, git_dir)
            if repository := inner.repository_at(outer, path):
                _repoint_inner(copy, repository)


def _forget_work_tree(any_repository: Repository, git_dir: Path) -> None:
    """Git then goes by where the `.git` file lies."""
    for file in filter(Path.exists, (git_dir / "config", git_dir / "config.worktree")):
        run_git(any_repository.environ, Path("/"), "config", "--file", file, "--unset-all", "core.worktree", also_ok=5)


def _point(folder: Path, git_dir: Path) -> None:
    if folder.resolve() == folder and not (folder / ".git").is_dir():
        (folder / ".git").unlink(missing_ok=True)  # An agent may have made it a link.
        (folder / ".git").write_bytes(b"gitdir: " + bytes(git_dir) + b"\n")


def _share(git_dir: Path, mode: int) -> None:
    """`mode` is what git gave a file that it wrote there."""
    runs = (mode & 0o444) >> 2
    for parent, folders, files in itertools.chain([(str(git_dir.parent), [], [])], os.walk(git_dir)):
        folders[:] = set(folders) - {"modules", "nested"}  # Each of those has its own settings.
        with suppress(PermissionError):  # Another member of the group made it.
            os.chmod(parent, mode | runs | (stat.S_ISGID if mode & 0o060 else 0))
        for file in (Path(parent, name) for name in files):
            if (status := file.lstat()).st_nlink == 1 and stat.S_ISREG(status.st_mode) and status.st_mode & 0o200:
                file.chmod(mode | runs if status.st_mode & stat.S_IXUSR else mode)
