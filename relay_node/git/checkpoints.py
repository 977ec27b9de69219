"""Snapshots from before and after each turn.

A ref's name is KIND/OWNER/TIME.COMMIT.ID. The id is a message's under `checkpoints`, from which forks start, and a
turn's under `before` and `after`. What undoes a revert, and what a commit's hooks changed, are named and expire alike,
with the name of their folder's cache for a commit, since an agent may go on in another folder.
"""

import bisect
import functools
import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from relay_node.git.repository import Place
from relay_node.git.vault import Hold, Vault

_NO_COMMIT = "none"
_KINDS = ("checkpoints", "before", "after")
REVERTS, BY_HOOKS = "reverts", "hooks"
_LOW_WATER = 0.8
"""Evicting goes on to this share of the limit, so that it is not needed again at the next turn."""


@dataclass(frozen=True)
class Checkpoint:
    vault: Vault
    commit: str | None
    files: Hold
    place: Place
    changed_at: float
    """Nothing in it was written later than this."""
    taken_in: Mapping[bytes, float]
    """The files that have changed since the folder's last snapshot, and when."""

    def keep(self, kind: str, owner: str, id: str) -> None:
        self.vault.keep({f"{new_stem(kind, owner, self.commit or _NO_COMMIT)}.{id}": self.files.tree})
        self.vault.release(self.files)


class Name(NamedTuple):
    at: float
    owner: str
    commit: str | None
    message_id: str


def new_stem(kind: str, owner: str, commit: str) -> str:
    """A ref's name, up to the dot before its id."""
    return f"{kind}/{owner}/{time.time_ns() // 10**6}.{commit}"


def name_of(ref: str) -> Name:
    *_, owner, name = ref.split("/")
    at, commit, message_id = name.split(".", 2)
    return Name(int(at) / 1000, owner, None if commit == _NO_COMMIT else commit, message_id)


def find_checkpoint(vault: Vault, message_id: str) -> tuple[str, str | None] | None:
    """Return its tree, and the commit that was checked out. The vault is `in_use`."""
    kept = ((tree, name_of(ref)) for ref, tree in vault.kept("checkpoints").items())
    return next(((tree, name.commit) for tree, name in kept if name.message_id == message_id), None)


def kept_for_turns(vault: Vault, owners: Collection[str]) -> dict[tuple[str, str], str]:
    """The trees by kind and turn; of two, the later. The vault is `in_use`."""
    kept = vault.kept(*(f"{kind}/{owner}" for kind in _KINDS[1:] for owner in owners))
    return {(ref.partition("/")[0], name_of(ref).message_id): tree for ref, tree in kept.items()}


def prune_checkpoints(vault: Vault, days: float, count: int, gone: Collection[str] = ()) -> None:
    """Keep each owner's newest `count` of each kind, for `days`, and none of the owners that are `gone`."""
    oldest_kept, seen, dropped = time.time() - days * 86400, Counter[str](), []
    for ref, _ in _newest_first(vault):
        name, group = name_of(ref), ref.rpartition("/")[0]
        seen[group] += 1
        dropped += [ref] * (name.owner in gone or seen[group] > count or name.at < oldest_kept)
    dropped += [
        ref for ref in vault.kept(REVERTS, BY_HOOKS) if name_of(ref).owner in gone or name_of(ref).at < oldest_kept
    ]
    vault.keep(dict.fromkeys(dropped))


def shrink(vault: Vault, limit: int) -> None:
    """Delete what nothing needs, and then the oldest checkpoints until all fits. What forks need always stays."""
    with vault.alone():
        checkpoints = _newest_first(vault)
        needed = [*vault.kept("forks", REVERTS, BY_HOOKS).values(), *vault.held()]

        @functools.cache
        def size_with(count: int) -> int:
            return vault.size_of([*needed, *(tree for _, tree in checkpoints[:count])])

        if size_with(len(checkpoints)) > limit * _LOW_WATER:
            of_last_turn = (size for count in range(len(_KINDS) + 1) if (size := size_with(count)) <= limit)
            room = max(limit * _LOW_WATER, size_with(0), *of_last_turn)
            fitting = bisect.bisect_right(range(1, len(checkpoints) + 1), room, key=size_with)
            vault.keep(dict.fromkeys(ref for ref, _ in checkpoints[fitting:]))
        vault.collect(limit)


def _newest_first(vault: Vault) -> list[tuple[str, str]]:
    return sorted(vault.kept(*_KINDS).items(), key=lambda kept: name_of(kept[0]).at, reverse=True)
