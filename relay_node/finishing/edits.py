"""What an agent's turns did to each file. It all blocks, and wants its folder `held`."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from relay_node.git.differences import changes_along
from relay_node.git.repository import NO_SETTINGS, joined, run_git, shown, split, steps_to
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Change, Version, exists, is_plain_file, versions_in


@dataclass(frozen=True)
class Step:
    """One turn: the folder's trees `before` and `after` it, and the commit that was checked out at its start."""

    id: str
    began: float
    before: str
    after: str
    head: str | None = None
    inexact: bool = False
    shared: bool = False
    """Another writer was at work in the folder."""


@dataclass(frozen=True)
class Edit:
    step: Step
    old: Version
    new: Version


Edits = dict[bytes, list[Edit]]


def edits_in(folder: Snapshots, steps: Sequence[Step]) -> tuple[Edits, Edits]:
    """Return each file's edits, oldest first, and apart those by which a file that was ignored came into sight.

    Such a file may have been there all along, as a `.env` is, so it is nobody's work.
    """
    along = changes_along(folder.vault, [tree for step in steps for tree in (step.before, step.after)])
    ignored = _ignored_when_added(folder, steps[0].before, along) if steps else set()
    edits: Edits = {}
    uncovered: Edits = {}
    for number, step in enumerate(steps):
        for change in along[2 * number]:
            kind = uncovered if (2 * number, change.path) in ignored else edits
            kind.setdefault(change.path, []).append(Edit(step, change.old, change.new))
    return edits, uncovered


def is_meant(path: bytes, names: Collection[str]) -> bool:
    """Whether it is named, or lies in a folder that is. A name that is not UTF-8 is known as it is shown."""
    return any(shown(step) in names for step in steps_to(path))


def trees_of(folder: Snapshots, changes: Sequence[Change]) -> tuple[str, str]:
    """Two trees that hold only these files, as they are before and after."""
    empty = folder.git("mktree").decode().strip()
    old = folder.edited(empty, [(change.path, change.old) for change in changes if exists(change.old)])
    return old, folder.edited(empty, [(change.path, change.new) for change in changes if exists(change.new)])


@contextmanager
def scratch_in(folder: Snapshots) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=folder.cache) as scratch:
        yield Path(scratch)


def _ignored_when_added(folder: Snapshots, first: str, along: list[list[Change]]) -> set[tuple[int, bytes]]:
    """`along` has each turn's changes, and then those between it and the next."""
    if not any(change.status == "A" for changes in along[::2] for change in changes):
        return set()
    rules = {path: v for path, v in versions_in(folder.git("ls-tree", "-r", "-z", first)).items() if _has_rules(path)}
    added: dict[frozenset[tuple[bytes, Version]], list[tuple[int, bytes]]] = {}
    for number, changes in enumerate(along):
        for change in changes if number % 2 == 0 else ():
            if change.status == "A":
                added.setdefault(frozenset(rules.items()), []).append((number, change.path))
        rules |= {change.path: change.new for change in changes if _has_rules(change.path)}
    found: set[tuple[int, bytes]] = set()
    for then, files in added.items():
        ignored = _ignored_by(folder, {path: v for path, v in then if is_plain_file(v)}, [path for _, path in files])
        found.update(file for file in files if file[1] in ignored)
    return found


def _has_rules(path: bytes) -> bool:
    return path == b".gitignore" or path.endswith(b"/.gitignore")


def _ignored_by(folder: Snapshots, rules: dict[bytes, Version], paths: list[bytes]) -> set[bytes]:
    with scratch_in(folder) as scratch:
        folder.export(rules.values(), scratch)
        (top := scratch / "top").mkdir()
        for number, path in enumerate(rules):
            (target := top / os.fsdecode(path)).parent.mkdir(parents=True, exist_ok=True)
            (scratch / str(number)).rename(target)
        where = {"GIT_DIR": str(folder.cache), "GIT_OBJECT_DIRECTORY": str(folder.vault.objects), **NO_SETTINGS}
        asking = ("--work-tree=.", "check-ignore", "--no-index", "-z", "--stdin")
        given = joined(b"./" + path for path in paths)  # Or a leading colon would be read as magic.
        found = run_git(folder.repository.environ, top, *asking, given=given, also_ok=1, variables=where)
    return {path.removeprefix(b"./") for path in split(found)}
