"""From turns to the pair of trees between which their changes lie. All of this blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

from relay_node.git.checkpoints import kept_for_turns
from relay_node.git.composing import composed
from relay_node.git.repository import GitError, Place
from relay_node.git.vault import Hold, Vault
from relay_node.turns.records import Turn
from relay_node.worktrees.checkpoints import Checkpoints
from relay_node.worktrees.register import Worktrees


@dataclass(frozen=True)
class WorkOfTurns:
    """What `turns` changed, and nobody else between them, is what differs from `old` to `new`.

    Both trees last as long as this does. For one turn they are its snapshots.
    """

    place: Place
    vault: Vault
    old: Hold
    new: Hold
    turns: tuple[Turn, ...]
    missing: tuple[Turn, ...] = ()
    """Left out: they have no snapshots, or had them in another working tree than the last."""
    shared: frozenset[bytes] = frozenset()
    """Files that someone else changed too, between the turns."""
    mixed: frozenset[bytes] = frozenset()
    """Those of them in which that was the agent's own lines, so that `old` may make little sense by itself."""


def work_of(turns: Sequence[Turn], worktrees: Worktrees, checkpoints: Checkpoints) -> WorkOfTurns:
    """A turn that is still running counts as far as it has come. Raises if none of them has its snapshots."""
    last = next((turn for turn in reversed(turns) if turn.before and turn.place), None)
    if not (last and last.before and last.place):
        raise _no_snapshots(turns, "No checkpoint could be taken", "`relay-node logs` says why.")
    vault = worktrees.vaults.for_id(last.before)
    with vault.in_use():
        kept = kept_for_turns(vault, {turn.owner for turn in turns})
        pairs: dict[str, tuple[str, str]] = {}
        for turn in turns:
            if turn.place == last.place and (before := kept.get(("before", turn.id))):
                after = kept.get(("after", turn.id)) if turn.ended else checkpoints.now(last.place).files.tree
                pairs |= {turn.id: (before, after)} if after else {}
        if not pairs:
            advice = "[checkpoints] in config.toml says how many are kept."
            raise _no_snapshots(turns, "There are no longer both checkpoints", advice)
        whole = composed(vault, list(pairs.values()))
        used, missing = tuple(t for t in turns if t.id in pairs), tuple(t for t in turns if t.id not in pairs)
        old, new = vault.hold(whole.old), vault.hold(whole.new)
        return WorkOfTurns(last.place, vault, old, new, used, missing, whole.shared, whole.mixed)


def _no_snapshots(turns: Sequence[Turn], why: str, advice: str) -> GitError:
    which = f"turn {turns[0].number}" if len(turns) == 1 else "any turn"
    return GitError("no_checkpoint", f"{why} for {which}, so what it changed is not known. {advice}")
