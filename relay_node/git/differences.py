"""How two trees of a vault differ. It needs no working tree, so it never waits for a snapshot.

All of this blocks, and the vault is `in_use`.
"""

import re
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relay_node.git.repository import lines, split
from relay_node.git.vault import Vault
from relay_node.git.versions import Change, Version, change_from, exists, index_info

TEXT_BYTES = 8 * 2**20
"""A larger file counts as binary."""
_DIFF = ("-c", "core.quotePath=false", "-c", f"core.bigFileThreshold={TEXT_BYTES}", "diff-tree", "-r")
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class Hunk(NamedTuple):
    """The lines `old` were replaced by the lines `new`."""

    old: range
    new: range


@dataclass(frozen=True)
class Difference(Change):
    """Its `status` may also be R, and then it was at `old_path`."""

    old_path: bytes | None = None


def differences(vault: Vault, old: str, new: str, *options: str) -> list[Difference]:
    """For people to read: with renames, and with counts of lines."""
    if old == new:
        return []
    fields = iter(split(vault.git(*_DIFF, "-M", "-z", "--raw", "--numstat", *options, old, new)))
    listed, counts = [], {}
    for field in fields:
        if field.startswith(b":"):
            old_path = next(fields) if field.rpartition(b" ")[2].startswith(b"R") else None
            listed.append((change_from(field, next(fields)), old_path))
        else:
            *numbers, path = field.split(b"\t", 2)
            path = path or (next(fields), next(fields))[1]
            counts[path] = [None if number == b"-" else int(number) for number in numbers]
    found = []
    for change, old_path in listed:
        added, removed = counts.get(change.path, (0, 0))
        found.append(Difference(change.path, change.status[0], change.old, change.new, added, removed, old_path))
    return found


def patch(vault: Vault, old: str, new: str, paths: Iterable[bytes] = (), *options: str) -> bytes:
    """A renamed file needs both of its paths."""
    wanted = (b":(literal)" + path for path in paths)
    return vault.git(*_DIFF, "-p", "-M", *options, old, new, "--", *wanted)


def lines_in(text: bytes) -> list[bytes]:
    """As git counts them: a carriage return ends none."""
    return _LINE.findall(text)


def hunks_between(vault: Vault, old_id: bytes, new_id: bytes) -> list[Hunk]:
    def span(start: bytes, count: bytes) -> range:
        length = int(count or 1)
        return range(first := int(start) - bool(length), first + length)  # An empty one names the line before.

    found = _HUNK.findall(vault.git("diff", "--no-ext-diff", "--text", "-U0", old_id, new_id))
    return [Hunk(span(*each[:2]), span(*each[2:])) for each in found]


def changes_along(vault: Vault, trees: Sequence[str]) -> list[list[Change]]:
    """From each tree to the next, with no renames and no counts."""
    steps = list(zip(trees, trees[1:], strict=False))  # noqa: RUF007
    wanted = dict.fromkeys(f"{old} {new}" for old, new in steps if old != new)
    output = vault.git(*_DIFF, "-z", "--raw", "--no-renames", "--stdin", given=lines(wanted)) if wanted else b""
    found: dict[str, list[Change]] = {}
    fields, step = iter(split(output)), ""
    for field in fields:
        *headings, raw = field.split(b"\n")  # Even with -z, a pair's heading ends in a newline.
        step = headings[-1].decode() if headings else step
        found.setdefault(step, []).append(change_from(raw, next(fields)))
    return [found.get(f"{old} {new}", []) for old, new in steps]


def edited(vault: Vault, tree: str, files: Collection[tuple[bytes, Version]]) -> str:
    """The tree with these versions in it. One of zeros deletes its path."""
    if not files:
        return tree
    index = vault.folder / f"index-{secrets.token_hex(6)}"
    deletions_first = sorted(files, key=lambda file: exists(file[1]))
    try:
        vault.git("read-tree", tree, index=index)
        vault.git("update-index", "-z", "--index-info", given=index_info(deletions_first), index=index)
        return vault.git("write-tree", index=index).decode().strip()
    finally:
        index.unlink(missing_ok=True)
