"""What is stored about each isolated fork's worktree."""

from pathlib import Path
from typing import Any

import msgspec

from relay_node.git.repository import Place
from relay_protocol import messages as m

KeptAgent = dict[str, Any]
"""The record of a removed agent."""


class DoneMerge(msgspec.Struct, frozen=True):
    """The source's files `before` and `after` it, and the `base` that undoing it brings back."""

    before: str
    after: str
    base: str
    modes: list[tuple[bytes, int]] = []
    """Of the files that it deleted, where git does not know them."""
    partly_undone: bool = False
    """The source lacked some of it at the undo, and may get that back, as from a stash."""


class DoneCheck(msgspec.Struct, frozen=True):
    run: m.CheckRun
    tree: str


class LeftMerge(msgspec.Struct, frozen=True):
    """One that is left to the node: who asked for it, and on which terms."""

    caller: m.CallerDescription
    confirm: str | None
    mark: str | None
    despite_prompts: bool


class Removal(msgspec.Struct):
    at: float
    agent: KeptAgent | None
    unmerged: bool
    put_away: bool = False


class Leaver(msgspec.Struct):
    """An agent that was removed while others still worked in the worktree. It is `listed` once that has gone too."""

    at: float
    agent: KeptAgent
    listed: bool = False


class Arrival(msgspec.Struct, frozen=True):
    """How a fork came from another computer. `seal` is that computer's, and goes back with the fork's work."""

    came_from: m.Homeland
    agent_id: str | None
    seal: str
    resolved: tuple[bytes, ...] = ()
    """The files in which it has since been given its source's version."""


class FarWork(msgspec.Struct, frozen=True):
    """What has come home from a fork on another computer, and when. Its record's trees hold only the files it changed.

    `guarded` are links that lead out of the project, and files that a harness's settings name.
    """

    tree: str
    at: float
    modes: list[tuple[bytes, int]] = []
    guarded: list[bytes] = []


class WorktreeRecord(msgspec.Struct, kw_only=True):
    id: str
    agent_id: str
    name: str
    task: str
    place: Place
    branch: str
    port: int
    source: Place
    ancestors: list[str]
    """The roots that it is a copy of, directly or not. The person's own comes first."""
    origin: str
    """The tree at the fork point."""
    base: str
    """The tree of its files that the source last had: the origin, or what was last merged."""
    start: str | None = None
    """The commit at the fork point."""
    repository_inode: int | None = None
    """It tells the repository from another that has taken its path."""
    absent: list[bytes] = []
    """What the source had not checked out then."""
    fanout: str | None = None
    in_vault: bool = False
    """Until then, the trees of one that an earlier version made are in its repository."""
    moved: bool = False
    """The person has moved its folder."""
    merge_waiting: bool = False
    merge_left: LeftMerge | None = None
    merge_problem: str | None = None
    merge_at_prompt: tuple[m.WaitingTerminal, ...] = ()
    ready: bool = False
    prepared: bool = False
    """It was made ahead of time, and no spawn has taken it yet."""
    merges: list[DoneMerge] = []
    conflicts: list[bytes] = []
    """The files that it was last asked to resolve."""
    overrides: list[bytes] = []
    """Those of them that got no markers, so that nothing shows whether it has."""
    included: list[bytes] = []
    """Ignored files that it was given. They are never its work, whatever it makes of `.gitignore`."""
    generated: list[tuple[bytes, int]] = []
    """Files that a check wrote, and when. They are not its work either, until it writes to them."""
    checks: dict[str, DoneCheck] = {}
    removal: Removal | None = None
    leavers: list[Leaver] = []
    arrival: Arrival | None = None
    far: FarWork | None = None
    """Such a record only stands in for a fork, with no agent and no folder."""

    @property
    def refs(self) -> str:
        return f"forks/{self.id}"

    @property
    def environment(self) -> dict[str, str]:
        return {"PORT": str(self.port), "RELAY_NODE_PORT": str(self.port), "RELAY_NODE_SOURCE": self.source.root}

    def describe(self) -> m.Worktree:
        return m.Worktree(
            self.place.root,
            self.branch,
            self.source.root,
            self.port,
            self.fanout,
            self.merge_waiting,
            self.merge_problem,
            self.merge_at_prompt,
            self.arrival.came_from if self.arrival else None,
        )

    def is_the_persons(self) -> bool:
        """Its folder is then neither put away nor brought back. It blocks."""
        return self.moved and Path(self.place.root).exists()

    def holds(self, folder: str | Path) -> bool:
        return f"{folder}/".startswith(f"{self.place.root}/")

    def removed_agents(self) -> list[KeptAgent]:
        last = [self.removal.agent] if self.removal and self.removal.agent else []
        return [*last, *(leaver.agent for leaver in self.leavers)]
