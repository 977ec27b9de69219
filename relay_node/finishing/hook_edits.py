"""What a commit's hooks change in its files, as a formatter does. It goes with the agent's work, not the person's.

It all blocks, and wants its folder `held`.
"""

from collections.abc import Collection

from relay_node.finishing.edits import Step
from relay_node.git.checkpoints import BY_HOOKS, name_of, new_stem
from relay_node.git.snapshots import Snapshots


def note_hook_edits(folder: Snapshots, owner: str, before: str, paths: Collection[bytes]) -> None:
    changes = [(change.path, change.new) for change in folder.changes(before, folder.take()) if change.path in paths]
    if changes:
        ref = new_stem(BY_HOOKS, owner, folder.cache.name)
        folder.vault.keep({f"{ref}.before": before, f"{ref}.after": folder.edited(before, changes)})


def hook_edits(folder: Snapshots, owner: str) -> list[Step]:
    kept = folder.vault.kept(f"{BY_HOOKS}/{owner}")
    refs = {name.rpartition(".")[0]: name_of(name) for name in kept}
    return [
        Step(ref, name.at, kept[f"{ref}.before"], kept[f"{ref}.after"])
        for ref, name in refs.items()
        if name.commit == folder.cache.name and {f"{ref}.before", f"{ref}.after"} <= kept.keys()
    ]
