"""The isolated forks' worktrees, and which repository and project a folder belongs to."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
import msgspec

from relay_node.errors import invalid
from relay_node.git.partial import still_with_absent, with_checked_out
from relay_node.git.repository import GitError, Place, Repository
from relay_node.git.shelves import Shelf
from relay_node.git.snapshots import Snapshots
from relay_node.git.vault import Vaults
from relay_node.process.children import StartChild
from relay_node.storage.database import Database, damaged
from relay_node.storage.home import Home, expand
from relay_node.storage.settings import Project, load_settings
from relay_node.worktrees.records import WorktreeRecord
from relay_protocol import ErrorCode, RelayError


@dataclass(frozen=True)
class Work:
    """A fork's files, and its record's two trees with whatever it has merely checked out since."""

    tree: str
    origin: str
    base: str


class Worktrees:
    def __init__(self, database: Database, home: Home, environ: Mapping[str, str], start_child: StartChild) -> None:
        self.start_child = start_child
        self.home = home
        self.environ = environ
        self.vaults = Vaults(home.vaults_folder, environ)
        self._database = database
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        rows = database.execute("SELECT worktree FROM worktrees ORDER BY rowid")
        try:
            self._records = {r.id: r for r in (msgspec.json.decode(row[0], type=WorktreeRecord) for row in rows)}
            rows = database.execute("SELECT repository, choice FROM ignored_choices")
            self._choices = {row[0]: msgspec.json.decode(row[1], type=dict[str, bool]) for row in rows}
        except msgspec.DecodeError as error:
            raise damaged("The list of worktrees in node.sqlite", error) from None

    def all(self) -> list[WorktreeRecord]:
        return [record for record in list(self._records.values()) if not record.far]

    def stand_ins(self) -> dict[str, WorktreeRecord]:
        """By its trip, the work of each fork on another computer that has come home."""
        return {id: record for id, record in list(self._records.items()) if record.far}

    def owned_by(self, agent_id: str) -> WorktreeRecord | None:
        return self._first(lambda record: record.agent_id == agent_id)

    def containing(self, folder: str | Path) -> WorktreeRecord | None:
        return self._first(lambda record: record.holds(folder))

    def of(self, agent_id: str, folder: str | Path) -> WorktreeRecord | None:
        """The one that an agent owns or works in."""
        return self.owned_by(agent_id) or self.containing(folder)

    def required(self, agent_id: str, name: str) -> WorktreeRecord:
        if (record := self.owned_by(agent_id)) and record.ready:
            return record
        raise invalid(f"{name} has no worktree of its own. `relay-node fork --worktree` makes one.")

    @asynccontextmanager
    async def locked(self, *records: WorktreeRecord | None) -> AsyncIterator[None]:
        """Removing, recovering, handing over, forking and merging all hold this. Take it before any agent's lock."""
        async with AsyncExitStack() as held:
            for id in sorted({record.id for record in records if record}):
                await held.enter_async_context(self._locks.setdefault(id, anyio.Lock()))
            yield

    @asynccontextmanager
    async def entering(self, folder: Path) -> AsyncIterator[None]:
        """For putting an agent on the roster that is to work in a folder, or to copy it."""
        own = next((record for record in self.all() if record.holds(folder) and not record.moved), None)
        async with self.locked(own):
            if own and own.removal:
                message = f"{own.name} has just been removed, with its folder. `relay-node recover` brings it back."
                raise RelayError(ErrorCode.SPAWN_FORK_UNAVAILABLE, message, reason="folder_missing")
            yield

    def save(self, record: WorktreeRecord) -> None:
        self._database.execute(
            "INSERT INTO worktrees VALUES (?1, ?2) ON CONFLICT DO UPDATE SET worktree = ?2",
            (record.id, msgspec.json.encode(record)),
        )
        self._records.setdefault(record.id, record)

    def change(self, record: WorktreeRecord, **changes: object) -> None:
        """Inside a transaction, it is stored with the rest or not at all."""

        def take_over() -> None:
            for field, value in changes.items():
                setattr(record, field, value)

        self.save(msgspec.structs.replace(record, **changes))
        self._database.once_stored(take_over)

    def delete(self, record: WorktreeRecord) -> None:
        self._records.pop(record.id, None)
        self._database.execute("DELETE FROM worktrees WHERE id = ?", (record.id,))

    def ignored_choice(self, place: Place) -> dict[str, bool] | None:
        """By path, whether the repository's isolated forks get what git ignores there. None until the owner chooses."""
        return self._choices.get(place.common_dir)

    def choose_ignored(self, place: Place, changes: dict[str, bool]) -> None:
        choice = self._choices.get(place.common_dir, {}) | changes
        self._database.execute(
            "INSERT OR REPLACE INTO ignored_choices VALUES (?, ?)", (place.common_dir, msgspec.json.encode(choice))
        )
        self._choices[place.common_dir] = choice

    def repository_around(self, folder: Path) -> Repository:
        """It blocks."""
        own = self.containing(folder)
        return Repository(own.place, self.environ) if own else Repository.around(folder, self.environ)

    def snapshots(self, place: Place) -> Snapshots:
        return Snapshots(Repository(place, self.environ), self.home.snapshots_folder, self.vaults)

    def shelf_of(self, own: WorktreeRecord) -> Shelf:
        return Shelf(Repository(own.place, self.environ), own.branch, self.home.trash_folder / own.id)

    def keep(self, own: WorktreeRecord, *trees: str) -> None:
        """For as long as the worktree can be recovered. It blocks."""
        self.vaults.for_id(own.origin).keep({f"{own.refs}/{tree}": tree for tree in trees})

    def project_for(self, root: str, cwd: Path) -> tuple[Project, Path]:
        """The settings for work in `cwd`, and where below `root` their commands run. It reads the file afresh."""
        cwd = cwd if cwd.is_relative_to(root) else Path(root)  # An agent may have gone elsewhere.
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


def check_kept(folder: Snapshots, own: WorktreeRecord, trees: list[str]) -> None:
    if folder.vault.lacking(trees):
        raise GitError(
            "copies_missing",
            f"The earlier files of {own.name} are no longer in {folder.vault.folder}. "
            f"Its work is still in {own.place.root}: go on from there by hand.",
        )


def work_in(copy: Snapshots, own: WorktreeRecord) -> Work:
    """`copy` is the fork's folder, and is held."""
    check_kept(copy, own, [own.origin, own.base])
    untouched = [path for path, time in own.generated if modified_at(own, path) == time]
    tree = still_with_absent(copy, own.base, copy.take(since=own.base, without=[*own.included, *untouched]))
    if own.absent and own.start:
        return Work(tree, *(with_checked_out(copy, old, tree, own.absent, own.start) for old in (own.origin, own.base)))
    return Work(tree, own.origin, own.base)


def modified_at(own: WorktreeRecord, path: bytes) -> int:
    try:
        return os.lstat(os.path.join(os.fsencode(own.place.root), path)).st_mtime_ns
    except OSError:
        return 0
