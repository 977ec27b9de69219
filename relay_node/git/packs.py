"""Putting commits from another computer into a repository, and taking them out again if their fork fails."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from relay_node.git.repository import GitError, Repository, lines


def lend(repository: Repository, pack: Path, name: str) -> None:
    """`pack` has been checked, and has its index beside it."""
    target, then = _place_of(repository, name), time.time() - 60
    target.parent.mkdir(exist_ok=True)
    for ending in (".pack", ".idx"):  # Git sees a pack once it has an index.
        shutil.copyfile(pack.with_suffix(ending), draft := target.with_suffix(".tmp"))
        draft.chmod(0o444)
        os.utime(draft, (then, then))
        draft.rename(target.with_suffix(ending))


def take_back(repository: Repository, name: str) -> None:
    """Unless something has come to rely on it. Git touches a pack instead of writing an object that it holds."""
    pack = _place_of(repository, name)
    index = pack.with_suffix(".idx")
    with suppress(FileNotFoundError, GitError):
        if index.exists() and (pack.stat().st_mtime != index.stat().st_mtime or _is_referred_to(repository, index)):
            return
        for file in (index, pack, pack.with_suffix(".tmp")):
            file.unlink(missing_ok=True)


def _is_referred_to(repository: Repository, index: Path) -> bool:
    with index.open("rb") as file:
        ids = [line.split()[1] for line in repository.shared_git("show-index", given=file).splitlines()]
    kinds = repository.shared_git("cat-file", "--batch-check=%(objecttype)", given=lines(ids)).split()
    commits = {id for id, kind in zip(ids, kinds, strict=True) if kind == "commit"}
    loose = repository.shared_git("rev-list", "--stdin", "--not", "--all", "--reflog", given=lines(commits))
    return not commits.issubset(loose.split())


def _place_of(repository: Repository, name: str) -> Path:
    return repository.common_dir / f"objects/pack/pack-relay-node-{name}.pack"
