"""What a working tree holds and its last commit does not, found without running a filter."""

import os
import tempfile
from pathlib import Path

from relay_node.git.checkpoints import Checkpoint
from relay_node.git.differences import edited
from relay_node.git.indexes import converted_files, unchanged_files
from relay_node.git.repository import GITLINK, Repository, split
from relay_node.git.versions import nothing_like, versions_in


def as_committed(repository: Repository, now: Checkpoint) -> str:
    """The snapshot, with each file that git would call changed as the commit has it. The vault is `in_use`."""
    vault = now.vault
    committed = versions_in(repository.git("ls-tree", "-r", "-z", "--full-tree", now.commit)) if now.commit else {}
    present = versions_in(vault.git("ls-tree", "-r", "-z", now.files.tree))
    submodules = tuple(path + b"/" for path, version in committed.items() if version.mode == GITLINK)
    absent = nothing_like(now.files.tree)
    differing = {
        path: version
        for path in committed.keys() | present.keys()
        if (version := committed.get(path, absent)) != present.get(path, absent)
        and version.mode != GITLINK
        and not path.startswith(submodules)
    }
    if differing and (repository.git_dir / "index").exists():
        for path, id in _unchanged_though_different(repository, vault.folder):
            if path in differing and differing[path].id == id:
                del differing[path]
    lacking = vault.lacking(version.id.decode() for version in differing.values() if version != absent)
    if at_hand := (repository.sizes_of(lacking) if lacking else {}):
        repository.pack_into(vault.objects, at_hand)
    never_fetched = lacking - at_hand.keys()  # In a partial clone.
    readable = [(path, version) for path, version in differing.items() if version.id.decode() not in never_fetched]
    return edited(vault, now.files.tree, readable)


def _unchanged_though_different(repository: Repository, private: Path) -> set[tuple[bytes, bytes]]:
    """Files that git converts on checking out, or leaves out of a sparse checkout."""
    skipped = (entry[2:] for entry in split(repository.git("ls-files", "-z", "-t")) if entry.startswith(b"S"))
    if not (special := {*converted_files(repository), *skipped}):
        return set()
    indexed_at = (repository.git_dir / "index").stat().st_mtime_ns

    def is_newer(path: bytes) -> bool:
        """Git compares times only to the second."""
        return os.path.lexists(full := repository.full(path)) and os.lstat(full).st_mtime_ns > indexed_at

    with tempfile.TemporaryDirectory(dir=private) as scratch:
        trusted = unchanged_files(repository, Path(scratch))
    return {(path, id) for path, id in trusted if path in special and not is_newer(path)}
