"""Keeps an agent's files as they were before and after each turn, for diffs and for forks that go back to them."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
import structlog
from anyio.abc import TaskGroup

from relay_node.git.checkpoints import Checkpoint, prune_checkpoints, shrink
from relay_node.git.repository import GitError, Place
from relay_node.git.snapshots import Snapshots
from relay_node.git.vault import Vault
from relay_node.storage.logs import logged
from relay_node.storage.settings import CheckpointSettings
from relay_node.worktrees.register import Worktrees

log = structlog.get_logger()
WAIT_SECONDS = 10
REST_SECONDS = 600
"""How long a folder goes without checkpoints after one that kept a message waiting for nothing."""
FRESH_SECONDS = 3


@dataclass
class _Ahead:
    taken: anyio.Event = field(default_factory=anyio.Event)
    checkpoint: Checkpoint | None = None


@dataclass
class _After:
    owner: str
    folder: Snapshots
    taken: anyio.Event = field(default_factory=anyio.Event)
    checkpoint: Checkpoint | None = None


class Checkpoints:
    def __init__(self, worktrees: Worktrees, settings: CheckpointSettings, tasks: TaskGroup) -> None:
        self._worktrees = worktrees
        self._settings = settings
        self._limit = settings.total_megabytes * 2**20
        self._tasks = tasks
        self._measuring = anyio.Lock()
        self._resting_until: dict[str, float] = {}
        self._ahead: dict[str, _Ahead] = {}
        self._after: dict[str, _After] = {}
        self.enabled = settings.enabled
        self.known: dict[str, str] = {}
        """By message id, the tree of a worktree that has only just been made for that message."""

    def take_ahead(self, agent_id: str, cwd: str) -> None:
        """For a first turn, while the harness starts. Unless that turn follows soon, nothing comes of it."""
        self._tasks.start_soon(self._take_ahead, agent_id, cwd)

    async def _take_ahead(self, agent_id: str, cwd: str) -> None:
        ahead = self._ahead[agent_id] = _Ahead()
        with logged("checkpoint.failed"):
            ahead.checkpoint = await self._take_around(agent_id, cwd)
        ahead.taken.set()
        await anyio.sleep(FRESH_SECONDS)
        self._ahead.pop(agent_id, None)

    async def before_turn(self, agent_id: str, cwd: str, message_id: str) -> Checkpoint | None:
        """A turn goes ahead without one, and a fork from there is told so."""
        if ahead := self._ahead.pop(agent_id, None):
            await ahead.taken.wait()
            return ahead.checkpoint
        # The message must not wait for the last turn's snapshot as well, so this one stands in for that.
        replaced = [each for each in self._after.values() if each.owner == agent_id and not each.taken.is_set()]
        checkpoint = None
        try:
            for each in replaced:
                each.folder.called_off.set()
            checkpoint = await self._take_around(agent_id, cwd, self.known.pop(message_id, None))
        finally:
            for each in replaced:
                if checkpoint and not each.checkpoint and checkpoint.place == each.folder.repository.place:
                    each.checkpoint = replace(checkpoint, files=checkpoint.vault.hold(checkpoint.files.tree))
                each.taken.set()
        return checkpoint

    async def take(self, owner: str, place: Place) -> Checkpoint | None:
        """For a turn that has begun without waiting."""
        return await self._take(owner, place.root, lambda: self.now(place))

    def take_after(self, turn_id: str, owner: str, place: Place) -> None:
        """Start on it at once. `after_turn` must fetch it."""
        self._after[turn_id] = _After(owner, self._worktrees.snapshots(place))
        self._tasks.start_soon(self._take_after, self._after[turn_id])

    async def after_turn(self, turn_id: str, owner: str, place: Place) -> Checkpoint | None:
        if turn_id not in self._after:
            self.take_after(turn_id, owner, place)
        await self._after[turn_id].taken.wait()
        return self._after.pop(turn_id).checkpoint

    def now(self, place: Place) -> Checkpoint:
        """It blocks."""
        return self._of(self._worktrees.snapshots(place))

    def place_of(self, cwd: str) -> Place:
        """It blocks."""
        return self._worktrees.repository_around(Path(cwd)).place

    async def keep(self, checkpoint: Checkpoint, agent_id: str, cwd: str, message_id: str) -> None:
        """The turn need not wait for this."""
        with self._skipped_on_failure(agent_id, cwd):
            await anyio.to_thread.run_sync(checkpoint.keep, "checkpoints", agent_id, message_id)

    async def keep_for_turn(self, checkpoint: Checkpoint, kind: str, owner: str, turn_id: str) -> bool:
        with self._skipped_on_failure(owner, checkpoint.place.root):
            await anyio.to_thread.run_sync(checkpoint.keep, kind, owner, turn_id)
            self._tasks.start_soon(self._hold_to_limit, checkpoint.vault)
            return True
        return False

    def prune(self, gone: Collection[str] = ()) -> None:
        """`gone` are agents that have been removed. It blocks."""
        for vault in self._worktrees.vaults.existing():
            prune_checkpoints(vault, self._settings.days if self._settings.enabled else 0, self._settings.count, gone)

    def sweep(self) -> None:
        """Prune, and delete the contents that nothing needs any more. It blocks."""
        self.prune()
        for vault in self._worktrees.vaults.existing():
            shrink(vault, self._limit)

    async def _hold_to_limit(self, vault: Vault) -> None:
        async with self._measuring:
            with logged("checkpoints.not_evicted"):
                if await anyio.to_thread.run_sync(vault.size) > self._limit:
                    await anyio.to_thread.run_sync(shrink, vault, self._limit)

    async def _take(self, owner: str, cwd: str, take: Callable[[], Checkpoint]) -> Checkpoint | None:
        if self._settings.enabled and self._resting_until.get(cwd, 0) <= time.monotonic():
            with self._skipped_on_failure(owner, cwd), anyio.fail_after(WAIT_SECONDS):
                # One that comes too late still goes on, so that the next has less to read.
                return await anyio.to_thread.run_sync(take, abandon_on_cancel=True)
        return None

    async def _take_around(self, owner: str, cwd: str, tree: str | None = None) -> Checkpoint | None:
        return await self._take(owner, cwd, lambda: self._of(self._worktrees.snapshots(self.place_of(cwd)), tree))

    async def _take_after(self, after: _After) -> None:
        with logged("checkpoint.failed"):
            checkpoint = await self._take(
                after.owner, after.folder.repository.place.root, lambda: self._of(after.folder)
            )
            after.checkpoint = after.checkpoint or checkpoint
        if not after.folder.called_off.is_set():
            after.taken.set()

    def _of(self, folder: Snapshots, tree: str | None = None) -> Checkpoint:
        with folder.held():
            files = folder.vault.hold(tree or folder.take_quickly(self._settings.megabytes * 2**20, self._limit))
            head, place = folder.repository.head(), folder.repository.place
            return Checkpoint(folder.vault, head, files, place, folder.changed_at(), folder.taken_in)

    @contextmanager
    def _skipped_on_failure(self, agent_id: str, cwd: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (GitError, OSError) as error:
            if (reason := getattr(error, "reason", type(error).__name__)) not in ("not_a_repository", "called_off"):
                log.info("checkpoint.skipped", agent=agent_id, reason=reason)
            if time.monotonic() - began > WAIT_SECONDS / 2:
                self._resting_until[cwd] = began + REST_SECONDS
