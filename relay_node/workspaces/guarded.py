"""Files by which a harness, git or a shell runs commands unasked. A change to one is as good as running a command."""

import os
from collections.abc import Iterable

from relay_node.workspaces.git import Repository

_NAMES = {
    *(b".claude", b".codex", b".pi", b".mcp.json"),
    *(b".githooks", b".husky", b".pre-commit-config.yaml", b"lefthook.yml", b".lefthook.yml"),
    *(b".envrc", b".gitmodules", b".worktreeinclude"),
}


def guarded_among(repository: Repository, paths: Iterable[bytes]) -> list[bytes]:
    """In any letter case, since a Mac's disk does not tell those apart."""
    # The last value is the one that `run_git` itself sets.
    settings = repository.git("config", "-z", "--path", "--get-all", "core.hooksPath").split(b"\0")[:-2]
    root = bytes(repository.root)
    hooks = [os.path.relpath(os.path.join(root, folder), root).lower() + b"/" for folder in settings]
    return [
        p for p in paths if _NAMES.intersection(p.lower().split(b"/")) or (p.lower() + b"/").startswith(tuple(hooks))
    ]
