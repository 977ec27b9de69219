"""Three-way merges between snapshots, and bringing a working tree to the result without losing a byte of it."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from relay_node.git.copies import delete_folder
from relay_node.git.modes import unusual_modes
from relay_node.git.partial import check_checked_out
from relay_node.git.repository import GitError, split, steps_to
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Change
from relay_node.git.writing import CHANGED_MEANWHILE, NOT_WRITTEN, staging_of, write_changes
from relay_node.marks import mark_of

_IN_THE_WAY = "in_the_way"
LEFT_AS_IT_WAS = (_IN_THE_WAY, CHANGED_MEANWHILE, NOT_WRITTEN)
"""The reasons for which `apply_merge` fails with the folder unchanged."""
_MARKER = re.compile(rb"^(?:<{7}|>{7}) (?:fork|source)\b", re.MULTILINE)


@dataclass(frozen=True)
class Merge:
    """What a folder holds `before`, and would hold `after`: with markers, if there are `conflicts`."""

    before: str
    after: str
    changes: list[Change]
    conflicts: list[bytes]

    def clean_changes(self) -> list[Change]:
        """Where a file meets a folder, git renames the file and keeps what is in the folder."""
        near = tuple(path + ending for path in self.conflicts for ending in (b"/", b"~"))
        return [c for c in self.changes if c.path not in self.conflicts and not c.path.startswith(near)]

    @property
    def mark(self) -> str:
        """Of all that it would change, and of nothing else in the folder."""
        facts = [(change.path, *change.old, *change.new) for change in self.changes], self.conflicts
        return mark_of(facts)


def plan_merge(
    folder: Snapshots, base: str, other: str, names: tuple[str, str] = ("source", "fork"), *, also: str | None = None
) -> Merge:
    """Combine the folder as it is now with what changed from `base` to `other`. Nothing is written to it.

    The plan's `before` will also do for a merge from the tree `also`.
    """
    delete_folder(staging_of(folder))  # Left by a crash.
    changes = folder.changes(base, other)
    check_checked_out(folder, (c.path for c in changes), {c.path for c in changes if c.status == "A"})
    # Read afresh, ignored or not: a file that is left out of `before` would be overwritten, and past undoing.
    reading = {change.path for change in (*changes, *folder.changes(also or other, other))}
    return combined(folder, base, folder.take(since=base, reading=reading), other, names)


def combined(folder: Snapshots, base: str, own: str, other: str, names: tuple[str, str] = ("source", "fork")) -> Merge:
    # Git finds a merge's base only through history, so make one up in which `base` is the only parent.
    parent, heads = folder.git("commit-tree", "-m", "base", base).strip(), folder.cache / "refs/heads"
    for name, tree in zip(names, (own, other), strict=True):
        (heads / name).write_bytes(folder.git("commit-tree", "-m", name, "-p", parent, tree))
    try:
        output = folder.git("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *names, also_ok=1)
    finally:
        for name in names:
            (heads / name).unlink()
    after, *conflicts = split(output)
    # Where a file meets a folder, git names the file after its side.
    conflicts = [re.sub(rb"~(source|fork)$", b"", path) for path in conflicts]
    return Merge(own, after.decode(), folder.changes(own, after.decode()), sorted(set(conflicts)))


def with_clean_changes(folder: Snapshots, base: str, own: str, other: str) -> str:
    """The tree `own`, with what changed from `base` to `other` in each file where that is no conflict."""
    return folder.edited(own, [(c.path, c.new) for c in combined(folder, base, own, other).clean_changes()])


def check_clear(folder: Snapshots, merge: Merge) -> None:
    """Git would silently overwrite an ignored file that stands where the merge puts a file or a folder."""
    leaving = {change.path for change in merge.changes if change.status == "D"}
    added = (change.path for change in merge.changes if change.status == "A")
    if in_the_way := {found for path in added for found in _standing_at(bytes(folder.root), path)} - leaving:
        raise GitError(_IN_THE_WAY, "Files that git ignores are in the way. Move them, then try again.", in_the_way)


def apply_merge(folder: Snapshots, merge: Merge, modes: Mapping[bytes, int]) -> None:
    """Within the same `held` as its plan. A file keeps its mode, and one that is added gets it from `modes`."""
    check_clear(folder, merge)
    own = unusual_modes(folder.root, (change.path for change in merge.changes if change.status == "M"))
    new = {c.path: modes[c.path] for c in merge.changes if c.status in "AT" and c.path in modes}
    write_changes(folder, merge.changes, own | new)


def still_marked(folder: Snapshots, paths: list[bytes]) -> Iterator[bytes]:
    for path in paths:
        with suppress(OSError):
            if stat.S_ISREG(os.lstat(full := folder.full(path)).st_mode):
                with open(full, "rb") as file:
                    yield from [path] if any(map(_MARKER.match, file)) else []


def _standing_at(root: bytes, path: bytes) -> Iterator[bytes]:
    """List what would have to go for a file to be written at `path`."""
    for step in steps_to(path):
        full = os.path.join(root, step)
        if not os.path.lexists(full):
            return
        if os.path.islink(full) or not os.path.isdir(full):
            yield step
            return
    for folder, folders, files in os.walk(os.path.join(root, path)):
        links = (name for name in folders if os.path.islink(os.path.join(folder, name)))
        yield from (os.path.relpath(os.path.join(folder, name), root) for name in (*files, *links))
