"""Finding a fork's folder, its source's and their repository again after the person has moved or pruned something."""

import glob
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import anyio

from relay_node.agents.roster import Roster
from relay_node.errors import invalid, unavailable
from relay_node.git import git_folders
from relay_node.git.moving_in import move_in
from relay_node.git.repository import GitError, Place, Repository
from relay_node.git.snapshots import Snapshots
from relay_node.storage.settings import CheckpointSettings
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Worktrees
from relay_protocol import RelayError
from relay_protocol.messages import Relocated


class Locator:
    def __init__(self, roster: Roster, worktrees: Worktrees, settings: CheckpointSettings) -> None:
        self._roster = roster
        self._worktrees = worktrees
        self._settings = settings
        self._mending = anyio.Lock()

    async def follow(self, own: WorktreeRecord) -> None:
        """Catch up with what git knows. What that does not mend, the methods below explain."""
        async with self._mending:
            with suppress(GitError, OSError):
                self._note_moves(await anyio.to_thread.run_sync(_moved_by_git, own))
                if not own.in_vault:
                    await self.move_in(Repository(own.place, self._worktrees.environ))
                await anyio.to_thread.run_sync(self._mend, own)

    async def move_in(self, repository: Repository) -> None:
        records, worktrees = self._worktrees.all(), self._worktrees
        here = [own for own in records if own.place.common_dir == repository.place.common_dir]
        forks = {own.id: worktrees.shelf_of(own) if own.removal and own.removal.put_away else None for own in here}
        agents = {agent.record.id for agent in self._roster.all()} | {own.agent_id for own in records}
        await anyio.to_thread.run_sync(move_in, repository, worktrees.vaults, agents, forks, self._settings.days)
        for own in here:
            if not own.in_vault and own in worktrees.all():
                own.in_vault = True
                worktrees.save(own)

    async def relocate(self, own: WorktreeRecord, folder: Path) -> Relocated:
        async with self._worktrees.locked(*self._sharing_with(own)), self._mending:
            moves = await anyio.to_thread.run_sync(self._moves_to, own, folder)
            self._note_moves(moves)
            for each in self._sharing_with(own):
                await anyio.to_thread.run_sync(self._mend, each, each is own)
        await self.follow(own)
        return Relocated(*min(moves.items(), key=lambda move: ("/.git" in move[0], len(move[0]))))

    # These block.

    def copy_of(self, own: WorktreeRecord) -> Snapshots:
        self.check_repository(own)
        if not Path(own.place.root).is_dir():
            again = f"`relay-node rm {own.name} --discard` and then `recover` bring back what it had committed"
            raise _missing(own, own.place.root, f"{own.name}'s folder", None, f"If it is gone, {again}.")
        if not Path(own.place.git_dir).is_dir():
            what = f"The repository {own.place.project} no longer knows {own.name}'s branch."
            advice = f"Name the project's folder, even if it is the same: {_command(own, 'FOLDER')}."
            raise _gone(f"{what} {advice}", own.place.project, _guess(own))
        return self._worktrees.snapshots(own.place)

    def source_of(self, own: WorktreeRecord) -> Snapshots:
        self.check_repository(own)
        source = self._worktrees.snapshots(own.source)
        if removed := next((o for o in self._worktrees.all() if o.place == own.source and _is_shelved(o)), None):
            advice = f"`relay-node recover {removed.name}` brings it back."
            raise unavailable("folder_missing", f"The source's folder went with {removed.name}. {advice}")
        if not source.root.is_dir() or not source.repository.git_dir.is_dir():
            raise _missing(own, own.source.root, "The source's folder", None)
        source.repository.check_settled()
        return source

    def check_repository(self, own: WorktreeRecord) -> None:
        if not _knows(Repository(own.place, self._worktrees.environ), own):
            project = own.place.project
            if Path(project).is_dir():
                advice = f"If that has moved, say where to: {_command(own, 'FOLDER')}."
                raise _gone(f"{project} no longer holds {own.name}'s repository. {advice}", project, _guess(own))
            raise _missing(own, project, "The project's folder", _guess(own))

    def _sharing_with(self, own: WorktreeRecord) -> list[WorktreeRecord]:
        return [each for each in self._worktrees.all() if each.place.common_dir == own.place.common_dir and each.ready]

    def _mend(self, own: WorktreeRecord, even_without_branch: bool = False) -> None:
        copy = Repository(own.place, self._worktrees.environ)
        if own.removal or not copy.root.is_dir() or not (copy.common_dir / "HEAD").exists():
            return
        if not copy.git_dir.exists() and not copy.tip_of(own.branch):
            if not even_without_branch:
                return  # Another project may have taken this one's place.
            copy.shared_git("branch", own.branch, (own.start and copy.object_named(own.start)) or "HEAD")
        linked = git_folders.named_by(copy.root), git_folders.where_git_has(own.place)
        if linked != (copy.git_dir, copy.root):
            git_folders.register(copy, own.branch)
        git_folders.link_keys(copy, copy.common_dir)

    def _moves_to(self, own: WorktreeRecord, folder: Path) -> dict[str, str]:
        named, old = git_folders.named_by(folder), own.place
        if named and named.name == Path(old.git_dir).name and not own.removal and not Path(old.root).exists():
            return {old.root: str(folder)}
        if Path(old.git_dir).is_dir() and Path(own.source.root).is_dir():
            raise invalid(f"The source of {own.name} is still in {own.source.root}, so nothing was changed.")
        found = Repository.around(folder, self._worktrees.environ)
        if not _knows(found, own):
            raise invalid(f"{found.root} is another repository: it lacks the commit that {own.name} began at.")
        moves = {old.project: found.place.project, old.common_dir: found.place.common_dir}
        if not all(Path(_moved(path, moves)).is_dir() for path in (own.source.root, own.source.git_dir)):
            moves |= {own.source.root: found.place.root, own.source.git_dir: found.place.git_dir}  # A linked worktree.
        return {old: new for old, new in moves.items() if old != new} or moves

    def _note_moves(self, moves: Mapping[str, str]) -> None:
        """Only what is no longer at its old path moves: another project may have taken that over."""
        for own in self._worktrees.all() if moves else ():
            before, in_old_repository = own.place, Path(own.place.git_dir).is_dir() or _is_the_same(own.place, own)
            if not in_old_repository or not Path(own.place.root).is_dir():
                own.place = Place(*(_moved(path, moves) for path in astuple(own.place)))
            if not in_old_repository or not Path(own.source.root).is_dir():
                own.source = Place(*(_moved(path, moves) for path in astuple(own.source)))
            own.ancestors = [*(_moved_if_gone(path, moves) for path in own.ancestors[:-1]), own.source.root]
            own.moved = own.moved or own.place.root != before.root
            for record in own.removed_agents():
                record["cwd"] = _moved_if_gone(record["cwd"], moves)
            self._worktrees.save(own)
        for agent in self._roster.all() if moves else ():
            if (cwd := _moved_if_gone(agent.record.cwd, moves)) != agent.record.cwd:
                agent.amend(cwd=cwd)
                agent.note(f"Your folder has been moved. You now work in {cwd}.")
            agent.announce()


def _moved_by_git(own: WorktreeRecord) -> dict[str, str]:
    found = {place.root: git_folders.where_git_has(place) for place in (own.place, own.source)}
    return {old: str(new) for old, new in found.items() if new and not Path(old).exists()}


def _knows(repository: Repository, own: WorktreeRecord) -> bool:
    """Whether it is the fork's repository, or a copy of that."""
    return (repository.common_dir / "HEAD").exists() and bool(
        (repository.common_dir / "worktrees" / Path(own.place.git_dir).name).is_dir()
        or _is_the_same(repository.place, own)
        or not own.start  # Earlier versions did not record it.
        or repository.object_named(own.start)
    )


def _is_the_same(place: Place, own: WorktreeRecord) -> bool:
    with suppress(OSError):
        return Path(place.common_dir).stat().st_ino == own.repository_inode
    return False


def _moved(path: str, moves: Mapping[str, str]) -> str:
    old = max((old for old in moves if Path(path).is_relative_to(old)), key=len, default=None)
    return str(Path(moves[old], Path(path).relative_to(old))) if old else path


def _moved_if_gone(path: str, moves: Mapping[str, str]) -> str:
    return path if Path(path).is_dir() else _moved(path, moves)


def _is_shelved(own: WorktreeRecord) -> bool:
    return bool(own.removal) and not own.moved


def _guess(own: WorktreeRecord) -> str | None:
    """A folder beside the old one whose repository knows the fork."""
    inside = f"*/.git/worktrees/{glob.escape(Path(own.place.git_dir).name)}"
    with suppress(OSError):
        return next((str(found.parents[2]) for found in Path(own.place.project).parent.glob(inside)), None)
    return None


def _command(own: WorktreeRecord, folder: str) -> str:
    return f"`relay-node recover {own.name} --moved-to {folder}`"


def _missing(own: WorktreeRecord, folder: str, what: str, guess: str | None, otherwise: str = "") -> RelayError:
    advice = f"If it has moved{f', as to {guess}' if guess else ''}, say so: {_command(own, 'FOLDER')}."
    return _gone(f"{what}, {folder}, no longer exists. {advice} {otherwise}".strip(), folder, guess)


def _gone(message: str, folder: str, guess: str | None) -> RelayError:
    return unavailable("folder_missing", message, folder=folder, moved_to=guess)
