"""Files that git tracks but has not checked out: outside a sparse checkout, or in a submodule that is not there.

Checking them out, or putting them away again, changes what a folder holds and is nobody's work.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from relay_node.git import inner
from relay_node.git.repository import GITLINK, GitError, Repository, entries_in, split
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Version


def absent_from(repository: Repository) -> list[bytes]:
    """Where a whole folder is absent, it stands for its files. Such a folder, and a submodule, end with a slash."""
    found = set()
    for entry in split(repository.git("ls-files", "-z", "-t", "--stage", "--sparse")):
        facts, _, path = entry.partition(b"\t")
        if facts.startswith(b"S") and not os.path.lexists(repository.full(path)):
            found.add(next(step for step in _places_of(path) if not os.path.lexists(repository.full(step))))
        elif facts[2:].startswith(GITLINK):
            if submodule := inner.repository_at(repository, path):
                found.update(path + b"/" + each for each in absent_from(submodule))
            elif os.path.isdir(folder := repository.full(path)) and not os.listdir(folder):
                found.add(path + b"/")
    return sorted(found)


def among(absent: Collection[bytes], paths: Iterable[bytes]) -> list[bytes]:
    places = set(absent)
    return [path for path in paths if not places.isdisjoint(_places_of(path))] if places else []


def still_with_absent(folder: Snapshots, base: str, tree: str) -> str:
    """Put back into `tree`, which the folder holds, the files of `base` that are only not checked out."""
    gone = {change.path: change.old for change in folder.changes(base, tree) if change.status == "D"}
    absent = among(absent_from(folder.repository), gone) if gone else []
    return folder.edited(tree, [(path, gone[path]) for path in absent])


def with_checked_out(folder: Snapshots, base: str, tree: str, absent: Collection[bytes], commit: str) -> str:
    """Add to `base`, as `commit` has them, the files that were `absent` then and are in `tree` now."""
    added = among(absent, (change.path for change in folder.changes(base, tree) if change.status == "A"))
    return folder.edited(base, list(_committed(folder, folder.repository, commit, set(added))))


def check_checked_out(folder: Snapshots, changed: Iterable[bytes], added: Collection[bytes]) -> None:
    """A file can be `added` outside a sparse checkout, but not in a submodule that is not there."""
    missing = [path for path in changed if not os.path.lexists(folder.full(path))]
    absent = absent_from(folder.repository) if missing else []
    in_submodules = among([path for path in absent if os.path.isdir(folder.full(path))], missing)
    if refused := in_submodules or set(among(absent, missing)).difference(added):
        command = "git submodule update --init" if in_submodules else "git sparse-checkout add"
        message = f"{folder.root} has not checked out files that would change. Run `{command}` there first."
        raise GitError("not_checked_out", message, refused)


def _committed(
    folder: Snapshots, repository: Repository, commit: str, wanted: set[bytes]
) -> Iterator[tuple[bytes, Version]]:
    """It also brings their contents into the vault."""
    prefix, files = inner.prefix_of(repository, folder.root), {}
    with suppress(GitError):  # Without the commit, they count as added.
        for mode, id, path in entries_in(repository.git("ls-tree", "-r", "-z", commit)) if wanted else ():
            if mode == GITLINK and (submodule := inner.repository_at(repository, path)):
                yield from _committed(folder, submodule, id.decode(), set(among([prefix + path + b"/"], wanted)))
            elif mode != GITLINK and prefix + path in wanted:
                files[prefix + path] = Version(mode, id)
        if lacking := files and folder.vault.lacking(version.id.decode() for version in files.values()):
            repository.pack_into(folder.vault.objects, lacking)
        yield from files.items()


def _places_of(path: bytes) -> Iterator[bytes]:
    """Like `steps_to`, but each folder ends with a slash."""
    yield from (path[: at + 1] for at, byte in enumerate(path) if byte == ord("/"))
    yield path
