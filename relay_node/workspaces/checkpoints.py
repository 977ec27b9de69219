"""Snapshots from before each turn. A ref's name holds all that is known of one: OWNER/TIME.COMMIT.MESSAGE."""

import time
from collections import defaultdict
from collections.abc import Collection

from relay_node.workspaces.git import Repository
from relay_node.workspaces.snapshots import Snapshots

_NO_COMMIT = "none"


def save_checkpoint(folder: Snapshots, owner: str, message_id: str, limit: int, tree: str | None) -> None:
    """`tree` spares a snapshot, if the folder is known to hold it."""
    name = f"{time.time_ns() // 10**6}.{folder.repository.head() or _NO_COMMIT}.{message_id}"
    folder.repository.keep({f"checkpoints/{owner}/{name}": tree or folder.take_quickly(limit)})


def find_checkpoint(repository: Repository, message_id: str) -> tuple[str, str | None] | None:
    """Return its tree, and the commit that was checked out."""
    for ref, tree in repository.kept("checkpoints").items():
        _, commit, message = ref.rpartition("/")[2].split(".", 2)
        if message == message_id:
            return tree, None if commit == _NO_COMMIT else commit
    return None


def prune_checkpoints(repository: Repository, days: float, count: int, gone: Collection[str] = ()) -> None:
    """Keep each owner's newest `count`, for `days`, and none of the owners that are `gone`."""
    oldest_kept, by_owner = (time.time() - days * 86400) * 1000, defaultdict(list)
    for ref in repository.kept("checkpoints"):
        _, owner, name = ref.split("/")
        by_owner[owner].append((int(name.partition(".")[0]), ref))
    repository.keep(
        {
            ref: None
            for owner, refs in by_owner.items()
            for rank, (at, ref) in enumerate(sorted(refs, reverse=True))
            if owner in gone or rank >= count or at < oldest_kept
        }
    )
