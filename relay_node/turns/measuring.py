"""What a turn has changed, once both of its snapshots are there. All of this blocks."""

import dataclasses
import itertools
import os
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from relay_node.git.checkpoints import Checkpoint
from relay_node.git.differences import Difference, differences, edited
from relay_node.git.repository import GitError, Repository
from relay_node.git.snapshots import Snapshots, Version
from relay_node.turns.records import Turn

_CLOCK_SECONDS = 0.05
"""A file's times come from a coarser clock."""
_MOVES_READ = 200


def measured(turn: Turn, after: Checkpoint, folder: Snapshots) -> tuple[Turn, Checkpoint]:
    assert turn.before
    vault = after.vault
    with vault.in_use():
        found = differences(vault, turn.before, after.files.tree)
        if untouched := list(_only_ignored_differently(found, folder.repository, turn.began)):
            after = dataclasses.replace(after, files=vault.hold(edited(vault, after.files.tree, untouched)))
            found = differences(vault, turn.before, after.files.tree)
    counted = replace(
        turn,
        after=after.files.tree,
        switched=bool(found) and after.commit != turn.commit and _has_switched(folder.repository, turn.commit),
        files=len(found),
        added=sum(each.added or 0 for each in found),
        removed=sum(each.removed or 0 for each in found),
    )
    return counted, after


def _only_ignored_differently(
    found: list[Difference], repository: Repository, began: float
) -> Iterator[tuple[bytes, Version]]:
    """A file enters or leaves the snapshots with a change to `.gitignore`. A revert must not delete or restore it."""
    if not any(os.path.basename(each.path) == b".gitignore" for each in found):
        return
    for each in found:
        with suppress(OSError):
            if each.status in "AD" and os.lstat(repository.full(each.path)).st_ctime < began - _CLOCK_SECONDS:
                yield each.path, each.old


def _has_switched(repository: Repository, since: str | None) -> bool:
    """Whether `HEAD` has moved by anything but commits. With no reflog to say, it may have."""
    with suppress(GitError):
        log = repository.without_files("log", "-g", "--no-show-signature", f"-{_MOVES_READ}", "--format=%H %gs", "HEAD")
        moves = [line.decode(errors="replace").partition(" ")[::2] for line in log.splitlines()]
        made = [how for _, how in itertools.takewhile(lambda move: move[0] != since, moves)]
        return not made or not all(how.startswith(("commit:", "commit (initial)", "commit (amend)")) for how in made)
    return True
