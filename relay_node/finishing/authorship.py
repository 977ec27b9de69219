"""Telling an agent's lines from the person's, in a file that both have changed. It does no I/O."""

import itertools
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from relay_node.git.differences import Hunk

Author = Literal["agent", "person"]
_Owner = Author | Literal["both"] | None


class Text(NamedTuple):
    id: bytes
    lines: list[bytes]


Differ = Callable[[Text, Text], list[Hunk]]


def agents_part(base: Text, history: Sequence[tuple[Author, Text]], differ: Differ) -> list[bytes] | None:
    """Return `base` with those of its differences from the last text that the agent made, as `git add -p` could.

    `history` has each text that the file has had, and who made it so. None means that one of them rewrote the other's
    lines, or that their order is in doubt.
    """
    text, owners = base, list[_Owner]([None] * len(base.lines))
    removed: dict[int, Author] = {}
    hunks: list[Hunk] = []
    for author, newer in history:
        owners = _carried(owners, differ(text, newer), author)
        text, hunks = newer, differ(base, newer)
        added = {line for hunk in hunks for line in hunk.new}
        owners = [owner if line in added else None for line, owner in enumerate(owners)]
        removed = {line: removed.get(line, author) for hunk in hunks for line in hunk.old}
    result, done = list[bytes](), 0
    for old, new in hunks:
        part = _part_of([(removed[n], base.lines[n]) for n in old], [(owners[n], text.lines[n]) for n in new])
        if part is None:
            return None
        result += base.lines[done : old.start] + part
        done = old.stop
    result += base.lines[done:]
    return result if all(line.endswith(b"\n") for line in result[:-1]) else None


def _carried(owners: list[_Owner], hunks: list[Hunk], author: Author) -> list[_Owner]:
    carried, done = list[_Owner](), 0
    for old, new in hunks:
        owner: _Owner = author if {None, author}.issuperset(owners[old.start : old.stop]) else "both"
        carried += owners[done : old.start] + [owner] * len(new)
        done = old.stop
    return carried + owners[done:]


def _part_of(old: list[tuple[Author, bytes]], new: list[tuple[_Owner, bytes]]) -> list[bytes] | None:
    owners = {owner for owner, _ in (*old, *new)}
    # A line has no owner where two diffs disagree on which of several equal lines is the new one.
    if owners - {None} == {"agent"}:
        return [line for _, line in new]
    if owners <= {"person", None}:
        return [line for _, line in old]
    if owners != {"agent", "person"}:
        return None
    kept = [line for owner, line in old if owner == "person"]
    taken = [line for owner, line in new if owner == "agent"]
    if not kept or not taken:
        return kept + taken
    orders = {tuple(owner for owner, _ in itertools.groupby(owner for owner, _ in side)) for side in (old, new)}
    orders -= {("agent",), ("person",)}
    if orders == {("agent", "person")}:
        return taken + kept
    return kept + taken if orders == {("person", "agent")} else None
