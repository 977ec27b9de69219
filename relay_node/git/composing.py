"""One writer's changes over several turns, without what others changed in between.

The result is a pair of trees. The new one is the last turn's, so its line numbers are those of real files. The old
one is made up: the files as they would be had only the others written. All of this blocks, and the vault is `in_use`.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relay_node.git.differences import TEXT_BYTES, changes_along, edited, hunks_between, lines_in
from relay_node.git.vault import Vault
from relay_node.git.versions import Change, Version, exists


@dataclass(frozen=True)
class Composed:
    old: str
    new: str
    shared: frozenset[bytes] = frozenset()
    """The writer's files that someone else changed too, between its turns."""
    mixed: frozenset[bytes] = frozenset()
    """Those of them in which that was the writer's own lines. What was overwritten no longer counts as the writer's."""


class Edit(NamedTuple):
    """The lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[bytes]


def composed(vault: Vault, turns: Sequence[tuple[str, str]]) -> Composed:
    """`turns` are the trees before and after each, oldest first."""
    trees = [tree for turn in turns for tree in turn]
    if trees[1:-1:2] == trees[2::2]:
        return Composed(trees[0], trees[-1])
    without: dict[bytes, Version] = {}
    shared, mixed, generation = set(), set(), vault.generation()
    for number, changes in enumerate(changes_along(vault, trees)):
        for change in changes:
            if number % 2 == 0:
                without.setdefault(change.path, change.old)
            elif change.path in without:
                own = without.pop(change.path)
                if own not in (change.old, change.new):  # Or nothing of the writer's is left.
                    version, overlaps = _carried(vault, generation, own, change)
                    without[change.path] = version
                    shared.add(change.path)
                    mixed |= {change.path} if overlaps else set()
    return Composed(edited(vault, trees[-1], without.items()), trees[-1], frozenset(shared), frozenset(mixed))


def both_applied(base: Sequence[bytes], undoing: Sequence[Edit], theirs: Sequence[Edit]) -> tuple[list[bytes], bool]:
    """Apply two sets of edits. Where they overlap `theirs` win, and the second value says so.

    Git's merge would also refuse edits that merely touch, as when two writers add to the end of a file by turns.
    """
    kept, overlaps = [], False
    for edit in undoing:
        meeting = [other for other in theirs if other.start <= edit.end and edit.start <= other.end]
        inside = [other for other in meeting if other.start < edit.end and edit.start < other.end]
        overlaps |= bool(inside)
        if any(other.start <= edit.start and edit.end <= other.end for other in inside):
            continue
        restored = Counter(
            line for other in meeting if other in inside or other[:2] == edit[:2] for line in other.lines
        )
        still_gone = []
        for line in edit.lines:
            restored[line] -= 1
            still_gone += [line] * (restored[line] < 0)
        kept.append(edit._replace(lines=still_gone))
    result, at = list[bytes](), 0
    for edit in sorted([*kept, *theirs], key=lambda edit: edit[:2]):
        result += [*base[at : edit.start], *edit.lines]
        at = max(at, edit.end)
    result += base[at:]
    return [line if line.endswith(b"\n") else line + b"\n" for line in result[:-1]] + result[-1:], overlaps


@functools.lru_cache(500)
def _carried(vault: Vault, generation: bytes, own: Version, other: Change) -> tuple[Version, bool]:
    """Make another's change in `own`, the version that lacks the writer's. Also say whether the two overlap.

    Each look at all turns asks the same again. An answer holds for the vault's `generation`.
    """
    mode = own.mode if exists(own) and other.old.mode == other.new.mode else other.new.mode
    if other.old.id == other.new.id:
        return Version(mode, own.id) if exists(own) else own, False
    if own.id == other.old.id and exists(other.new):
        return Version(mode, other.new.id), False
    ids = [version.id if exists(version) else None for version in (other.old, own, other.new)]
    if other.status != "M" or not all(version.mode[:2] in (b"10", b"00") for version in (own, other.new)):
        return other.new, True
    base, own_text, other_text = texts = [vault.git("cat-file", "blob", id) if id else b"" for id in ids]
    if any(b"\0" in text[:8000] or len(text) > TEXT_BYTES for text in texts):
        return other.new, True
    base_lines = lines_in(base)
    undoing = _edits(vault, other.old, own, own_text) if exists(own) else [Edit(0, len(base_lines), [])]
    result, overlaps = both_applied(base_lines, undoing, _edits(vault, other.old, other.new, other_text))
    if not result and not exists(own):
        return own, True
    id = vault.git("hash-object", "-w", "--no-filters", "--stdin", given=b"".join(result)).strip()
    return Version(mode, id), overlaps or not exists(own)


def _edits(vault: Vault, old: Version, new: Version, new_text: bytes) -> list[Edit]:
    new_lines, hunks = lines_in(new_text), hunks_between(vault, old.id, new.id)
    return [Edit(was.start, was.stop, new_lines[now.start : now.stop]) for was, now in hunks]
