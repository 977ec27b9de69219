"""Returning files to before a turn, and undoing that. It all blocks, and wants its folder `held`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec

from relay_node.errors import invalid
from relay_node.finishing.edits import Edit, Edits, Step, edits_in, is_meant
from relay_node.git import merges
from relay_node.git.checkpoints import REVERTS, name_of, new_stem
from relay_node.git.composing import composed
from relay_node.git.copies import delete_folder
from relay_node.git.merges import Merge
from relay_node.git.modes import unusual_modes
from relay_node.git.partial import check_checked_out
from relay_node.git.repository import GitError, shown, steps_to
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Version, exists, nothing_like, versions_in
from relay_node.git.writing import staging_of

UNDOS_KEPT = 20
_FIELDS = ("before", "after", "modes")


@dataclass(frozen=True)
class Revert:
    """`steps` are the turn and those after it that changed the files. `uncovered` files are left alone."""

    plan: Merge
    turn: Step
    steps: list[Step]
    uncovered: list[bytes]


@dataclass(frozen=True)
class Done:
    """A revert that can be undone. The vault keeps each field under `ref`."""

    ref: str
    before: str
    after: str
    modes: str


def plan_revert(folder: Snapshots, steps: Sequence[Step], first: int | None, names: Collection[str]) -> Revert:
    """Take out the turn at `first` and all later ones. By default, that is the last which changed the files."""
    edits, uncovered = edits_in(folder, steps)
    edits = {path: each for path, each in edits.items() if not names or is_meant(path, names)}
    changing = {edit.step for each in edits.values() for edit in each}
    if first is None:
        first = max((number for number, step in enumerate(steps) if step in changing), default=len(steps) - 1)
    undone = [step for step in steps[first:] if step in changing]
    edits = {path: each for path, each in edits.items() if each[-1].step in undone}
    if unknown := set(names).difference(shown(step) for path in edits for step in steps_to(path)):
        where = f"A path is from the top of the repository, {folder.root}."
        raise invalid(f"The agent has not changed {min(unknown)} since then. {where}")
    if any(step.inexact for step in (steps[first], *undone)):
        why = "A checkpoint came too late, so it is not known what the files held before that turn."
        raise GitError("inexact", f"{why} Only later turns can be reverted.")
    delete_folder(staging_of(folder))  # Left by a crash.
    # Read afresh, ignored or not: a file that is left out would be overwritten, and past undoing.
    now = folder.take(reading=edits.keys())
    tree, conflicts = _step_by_step(folder, undone, edits, now)
    if conflicts:
        tree, conflicts = _at_one_stroke(folder, undone, now, tree, conflicts)
    changes = [change for change in folder.changes(now, tree) if change.path not in conflicts]
    check_checked_out(folder, (change.path for change in changes), ())
    left = sorted(path for path, each in uncovered.items() if each[-1].step in steps[first:] and not names)
    return Revert(Merge(now, tree, changes, sorted(set(conflicts))), steps[first], undone, left)


def _step_by_step(folder: Snapshots, steps: list[Step], edits: Edits, tree: str) -> tuple[str, list[bytes]]:
    """Return the tree without the steps' changes, and the files in which that is a conflict."""
    held, none = versions_in(folder.git("ls-tree", "-r", "-z", tree)), nothing_like(tree)
    unwritten: dict[bytes, Version] = {}
    conflicts: list[bytes] = []
    for step in reversed(steps):
        to_merge = []
        for path, each in edits.items():
            if path in conflicts or not (edit := _still_to_undo(each, step, held.get(path, none))):
                continue
            # A file that comes back may meet a folder, which only a merge notices.
            if held.get(path) == edit.new and exists(edit.new):
                held[path] = unwritten[path] = edit.old
            else:
                to_merge.append((path, edit.old))
        if to_merge:
            tree = folder.edited(tree, unwritten.items())
            merge = merges.combined(folder, step.after, tree, folder.edited(step.after, to_merge))
            unwritten = {change.path: change.new for change in merge.clean_changes()}
            held |= unwritten
            conflicts += merge.conflicts
    return folder.edited(tree, unwritten.items()), conflicts


def _at_one_stroke(
    folder: Snapshots, steps: list[Step], now: str, tree: str, conflicts: list[bytes]
) -> tuple[str, list[bytes]]:
    """Lines that several turns changed, and that are back already, conflict with each turn but not with their sum."""
    whole = composed(folder.vault, [(step.before, step.after) for step in steps])
    older = [(c.path, c.old) for c in folder.changes(whole.old, whole.new) if c.path in conflicts]
    merge = merges.combined(folder, whole.new, now, folder.edited(whole.new, older))
    held = versions_in(folder.git("ls-tree", "-r", "-z", now))
    unchanged = {path for path, _ in older}.difference(merge.conflicts, whole.mixed, (c.path for c in merge.changes))
    mended = [(path, held.get(path, nothing_like(now))) for path in unchanged]
    return folder.edited(tree, mended), [path for path in conflicts if path not in unchanged]


def _still_to_undo(edits: list[Edit], step: Step, held: Version) -> Edit | None:
    """None if the turn left the file alone, or if the file is as it was at some time before: it was reverted."""
    at = next((number for number, edit in enumerate(edits) if edit.step == step), None)
    if at is None or (held != edits[at].new and any(edit.old == held for edit in edits[: at + 1])):
        return None
    return edits[at]


def apply_revert(folder: Snapshots, owner: str, plan: Merge) -> None:
    merges.check_clear(folder, plan)
    modes = unusual_modes(folder.root, (change.path for change in plan.changes if change.status in "DT"))
    noted = folder.git("hash-object", "-w", "--stdin", given=msgspec.json.encode(list(modes.items()))).decode().strip()
    done = Done(new_stem(REVERTS, owner, folder.cache.name), plan.before, plan.after, noted)
    # Record first: undoing a revert that a crash cut short puts back what it had written.
    folder.vault.keep({f"{done.ref}.{field}": getattr(done, field) for field in _FIELDS})
    try:
        merges.apply_merge(folder, plan, {})
    except GitError as error:
        if error.reason in merges.LEFT_AS_IT_WAS:
            _forget(folder, done)
        raise
    for old in reverts_of(folder, owner)[:-UNDOS_KEPT]:
        _forget(folder, old)


def reverts_of(folder: Snapshots, owner: str) -> list[Done]:
    """Oldest first."""
    kept = folder.vault.kept(f"{REVERTS}/{owner}")
    refs = sorted({name.rpartition(".")[0] for name in kept if name_of(name).commit == folder.cache.name})
    fields = ([kept.get(f"{ref}.{field}", "") for field in _FIELDS] for ref in refs)
    return [Done(ref, *found) for ref, found in zip(refs, fields, strict=True) if all(found)]


def plan_undo(folder: Snapshots, done: Done) -> Merge:
    return merges.plan_merge(folder, done.after, done.before)


def apply_undo(folder: Snapshots, done: Done, plan: Merge) -> None:
    modes = msgspec.json.decode(folder.git("cat-file", "blob", done.modes), type=list[tuple[bytes, int]])
    merges.apply_merge(folder, plan, dict(modes))
    _forget(folder, done)


def _forget(folder: Snapshots, done: Done) -> None:
    folder.vault.keep({f"{done.ref}.{field}": None for field in _FIELDS})
