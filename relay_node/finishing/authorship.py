"""Telling an agent's lines from the person's, in a file that both have changed. It does no I/O."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from relay_node.git.differences import Hunk

Author = Literal["agent", "person"]
_Owner = Author | Literal["both"] | None
_EDITS_COMBINED = 12


class Text(NamedTuple):
    id: bytes
    lines: list[bytes]


History = Sequence[tuple[Author, Text]]
Differ = Callable[[Text, Text], list[Hunk]]


def agents_part(base: Text, history: History, differ: Differ) -> list[bytes] | None:
    """Return `base` with those of its differences from the last text that the agent made, as `git add -p` could.

    `history` has each text that the file has had, and who made it so. None means that one of them rewrote the other's
    lines, or that their order is in doubt.
    """
    if not history:
        return base.lines
    results = (divide(base, history, differ) for divide in (_picked_from_diff, _woven))
    return next((result for result in results if result is not None and _is_sound(base, history, result)), None)


def _picked_from_diff(base: Text, history: History, differ: Differ) -> list[bytes] | None:
    """It compares each text with `base`, so it knows which lines have been committed meanwhile."""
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
    return result


@dataclass
class _Line:
    content: bytes
    added_by: Author | None = None
    removed_by: Author | None = None


def _woven(base: Text, history: History, differ: Differ) -> list[bytes] | None:
    """It compares each text only with the one before, which pairs equal lines better. It knows of no commit."""
    lacking, woven, text = Counter(base.lines) - Counter(history[0][1].lines), list(map(_Line, base.lines)), base
    for author, newer in history:
        if author == "agent" and text != base and lacking & (Counter(newer.lines) - Counter(text.lines)):
            return None  # `base` may have these lines already.
        places = [place for place, line in enumerate(woven) if not line.removed_by]
        for old, new in reversed(differ(text, newer)):
            gone = [woven[places[number]] for number in old]
            if new and any(line.added_by not in (None, author) for line in gone):
                return None
            for line in gone:
                line.removed_by = author
            at = places[old.stop - 1] + 1 if old.stop else 0
            woven[at:at] = [_Line(newer.lines[number], author) for number in new]
        text = newer
    kept = ((None, None), (None, "person"), ("agent", None))
    return [line.content for line in woven if (line.added_by, line.removed_by) in kept]


def _is_sound(base: Text, history: History, result: list[bytes]) -> bool:
    untouched = set(base.lines).intersection(history[-1][1].lines)
    if not untouched.issubset(result) or not _leaves_only_the_persons(base, history, result):
        return False
    if result in (base.lines, history[-1][1].lines):
        return True
    return all(line.endswith(b"\n") for line in result[:-1]) and _adds_up(base, history, result)


def _leaves_only_the_persons(base: Text, history: History, result: list[bytes]) -> bool:
    """Whether each line that stays uncommitted was once added or removed by the person."""
    added, removed, old = set[bytes](), set[bytes](), Counter(base.lines)
    for author, text in history:
        new = Counter(text.lines)
        if author == "person":
            added.update(new - old)
            removed.update(old - new)
        old = new
    taken = Counter(result)
    return added.issuperset(old - taken) and removed.issuperset(taken - old)


def _adds_up(base: Text, history: History, result: list[bytes]) -> bool:
    """Whether the result's lines are those of `base` after some of the agent's edits, each taken whole.

    Diffs pair equal lines, such as closing braces, as they please, which can give one writer's to the other. Counting
    depends on no pairing. The edits that are missing were committed or reverted before.
    """
    texts = [base, *(text for _, text in history)]
    edits = [
        _tally(new.lines) - _tally(old.lines) for (who, new), old in zip(history, texts, strict=False) if who == "agent"
    ]
    sums = {0}
    for edit in edits[-_EDITS_COMBINED:]:
        sums |= {total + edit for total in sums}
    return _tally(result) - _tally(base.lines) in {*sums, *itertools.accumulate(reversed(edits))}


def _tally(lines: list[bytes]) -> int:
    """It is the same for the same lines in any order."""
    return sum(map(hash, lines))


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
