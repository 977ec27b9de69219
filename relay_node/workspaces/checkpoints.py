"""Snapshots from before each turn. A ref's name holds all that is known of one: OWNER/TIME.COMMIT.MESSAGE."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from relay_node.workspaces.git import Repository
from relay_node.workspaces.snapshots import Snapshots

_NO_COMMIT = "none"


@dataclass(frozen=True)
class Checkpoint:
    repository: Repository
    commit: str | None
    tree: str

    @classmethod
    def take(cls, folder: Snapshots, limit: int, tree: str | None) -> Self:
        """`tree` spares a snapshot, if the folder is known to hold it."""
        return cls(folder.repository, folder.repository.head(), tree or folder.take_quickly(limit))

    def keep(self, owner: str, message_id: str) -> None:
        name = f"{time.time_ns() // 10**6}.{self.commit or _NO_COMMIT}.{message_id}"
        self.repository.keep({f"checkpoints/{owner}/{name}": self.tree})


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
