"""What is stored about each isolated fork's worktree, and which repository and project a folder belongs to."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from relay_node.agents.records import AgentRecord
from relay_node.home import Home, expand
from relay_node.settings import Project, load_settings
from relay_node.store import Database, damaged
from relay_node.workspaces.git import SECONDS, Place, Repository
from relay_node.workspaces.snapshots import Snapshots
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m


class DoneMerge(msgspec.Struct, frozen=True):
    """The source's files `before` and `after` it, and the `base` and `history` that undoing it brings back."""

    before: str
    after: str
    base: str
    history: str
    modes: list[tuple[bytes, int]] = []
    """Of the files that it deleted, where git does not know them."""


class DoneCheck(msgspec.Struct, frozen=True):
    run: m.CheckRun
    tree: str


class Removal(msgspec.Struct):
    at: float
    agent: AgentRecord | None
    unmerged: bool
    put_away: bool = False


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
    history: str = ""
    """Its commits and index at that moment."""
    ready: bool = False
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

    @property
    def refs(self) -> str:
        return f"forks/{self.id}"

    @property
    def environment(self) -> dict[str, str]:
        return {"PORT": str(self.port), "RELAY_NODE_PORT": str(self.port), "RELAY_NODE_SOURCE": self.source.root}

    def describe(self) -> m.Worktree:
        return m.Worktree(self.place.root, self.branch, self.source.root, self.port)


class Worktrees:
    def __init__(self, database: Database, home: Home, environ: Mapping[str, str]) -> None:
        self.home = home
        self.environ = environ
        self._database = database
        rows = database.execute("SELECT worktree FROM worktrees ORDER BY rowid")
        try:
            self._records = {r.id: r for r in (msgspec.json.decode(row[0], type=WorktreeRecord) for row in rows)}
        except msgspec.DecodeError as error:
            raise damaged("The list of worktrees in node.sqlite", error) from None

    def all(self) -> list[WorktreeRecord]:
        return list(self._records.values())

    def owned_by(self, agent_id: str) -> WorktreeRecord | None:
        return self._first(lambda record: record.agent_id == agent_id)

    def containing(self, folder: str | Path) -> WorktreeRecord | None:
        return self._first(lambda record: f"{folder}/".startswith(f"{record.place.root}/"))

    def required(self, agent: AgentRecord) -> WorktreeRecord:
        if (record := self.owned_by(agent.id)) and record.ready:
            return record
        raise RelayError(
            ErrorCode.INVALID_INPUT, f"{agent.name} has no worktree of its own. `relay-node fork --worktree` makes one."
        )

    def save(self, record: WorktreeRecord) -> None:
        self._database.execute(
            "INSERT INTO worktrees VALUES (?1, ?2) ON CONFLICT DO UPDATE SET worktree = ?2",
            (record.id, msgspec.json.encode(record)),
        )
        self._records.setdefault(record.id, record)

    def delete(self, record: WorktreeRecord) -> None:
        self._records.pop(record.id, None)
        self._database.execute("DELETE FROM worktrees WHERE id = ?", (record.id,))

    def repository_around(self, folder: Path) -> Repository:
        """It blocks."""
        own = self.containing(folder)
        return Repository(own.place, self.environ) if own else Repository.around(folder, self.environ)

    def snapshots(self, place: Place, seconds: float = SECONDS) -> Snapshots:
        return Snapshots(Repository(place, self.environ), self.home.snapshots_folder, seconds)

    def files_of(self, own: WorktreeRecord) -> str:
        """The tree of a fork's work as it is now. It blocks."""
        with self.snapshots(own.place).held() as copy:
            untouched = [path for path, time in own.generated if modified_at(own, path) == time]
            return copy.take(since=own.base, without=[*own.included, *untouched])

    def project_for(self, root: str, cwd: Path) -> tuple[Project, Path]:
        """The settings for work in `cwd`, and where below `root` their commands run. It reads the file afresh."""
        own = self.containing(cwd)
        original = Path(own.ancestors[0] if own else root)
        projects = load_settings(self.home.settings_file).projects
        named = {expand(folder, self.home.user_home).resolve(): project for folder, project in projects.items()}
        place = original / cwd.relative_to(root)
        folder = next((folder for folder in (place, *place.parents) if folder in named), None)
        inside = folder.relative_to(original) if folder and folder.is_relative_to(original) else Path()
        return named[folder] if folder else Project(), Path(root, inside)

    def _first(self, wanted: Callable[[WorktreeRecord], bool]) -> WorktreeRecord | None:
        return next((record for record in self.all() if not record.removal and wanted(record)), None)


def modified_at(own: WorktreeRecord, path: bytes) -> int:
    try:
        return os.lstat(os.path.join(os.fsencode(own.place.root), path)).st_mtime_ns
    except OSError:
        return 0
