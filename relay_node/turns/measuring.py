"""What a turn has changed, and who else may have. All of this blocks."""

import dataclasses
import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from relay_node.conversations.catalog import Catalog, Found
from relay_node.conversations.index import files_of
from relay_node.git.checkpoints import Checkpoint, kept_for_turns
from relay_node.git.differences import Difference, changes_along, differences, edited
from relay_node.git.repository import GitError, Place, Repository, top_around
from relay_node.git.snapshots import Snapshots
from relay_node.git.uncommitted import as_committed
from relay_node.git.versions import Version
from relay_node.harnesses.display import one_line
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


def set_back(late: Checkpoint, began: float, earlier: Sequence[Turn], repository: Repository) -> Checkpoint:
    """The best guess at what a late checkpoint should have been.

    Each file that was written after the turn `began` is as the last turn left it, or else as it was committed.
    """
    vault = late.vault
    with vault.in_use():
        last = next((turn for turn in reversed(earlier) if turn.place == late.place), None)
        left = kept_for_turns(vault, [last.owner]).get(("after", last.id)) if last else None
        [changes] = changes_along(vault, [left or as_committed(repository, late), late.files.tree])
        too_new = [(each.path, each.old) for each in changes if late.taken_in.get(each.path, 0) >= began]
        return dataclasses.replace(late, files=vault.hold(edited(vault, late.files.tree, too_new)))


def unfollowed_writers(
    catalog: Catalog, place: Place, times: tuple[float, float], followed: Collection[str]
) -> list[str]:
    """Terminals that are not shared, scripts, and other installations' agents, that were at work between `times`."""
    (began, ended), states = times, catalog.live()

    def is_here(found: Found) -> bool:
        folder = Path(found.summary.cwd)
        return folder.is_absolute() and top_around(folder) == root

    def was_at_work(found: Found) -> bool:
        if states.get(transcript := found.transcript) == "working":
            return True
        if catalog.is_claimed(transcript.session_id):  # A fork that was made meanwhile has its source's calls.
            return False
        with suppress(OSError):
            said = catalog.reader(transcript.cli).messages(transcript)
            since = itertools.takewhile(lambda message: (message.at or began) >= began, said)
            return any(message.tool and message.at and message.at <= ended for message in since)
        return False

    root, others = Path(place.root), files_of(each for each in catalog.scan() if each.session_id not in followed)
    stirring = (file for file in others if file.modified / 1e9 >= began or states.get(file.transcript) == "working")
    return [
        one_line(found.title or found.name)
        for found in catalog.summaries(stirring)
        if not found.summary.helper and is_here(found) and was_at_work(found)
    ]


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
