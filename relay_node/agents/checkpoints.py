"""Keeps an agent's files as they were before each turn, so that an isolated fork can go back to them."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import structlog

from relay_node.agents.records import AgentRecord
from relay_node.agents.worktrees import Worktrees
from relay_node.logs import logged
from relay_node.settings import CheckpointSettings
from relay_node.workspaces.checkpoints import Checkpoint, prune_checkpoints
from relay_node.workspaces.git import WorkspaceError

log = structlog.get_logger()
GIT_SECONDS = 10
REST_SECONDS = 600
"""How long a folder goes without checkpoints after one that kept a message waiting for nothing."""
FRESH_SECONDS = 3


@dataclass
class _Ahead:
    taken: anyio.Event = field(default_factory=anyio.Event)
    checkpoint: Checkpoint | None = None


class Checkpoints:
    def __init__(self, worktrees: Worktrees, settings: CheckpointSettings) -> None:
        self._worktrees = worktrees
        self._settings = settings
        self._resting_until: dict[str, float] = {}
        self._ahead: dict[str, _Ahead] = {}
        self.known: dict[str, str] = {}
        """By message id, the tree of a worktree that has only just been made for that message."""

    async def take_ahead(self, agent: AgentRecord) -> None:
        """For a first turn, while the harness starts. Unless that turn follows soon, nothing comes of it."""
        ahead = self._ahead[agent.id] = _Ahead()
        with logged("checkpoint.failed"):
            ahead.checkpoint = await self._take(agent, None)
        ahead.taken.set()
        await anyio.sleep(FRESH_SECONDS)
        self._ahead.pop(agent.id, None)

    async def before_turn(self, agent: AgentRecord, message_id: str) -> Checkpoint | None:
        """A turn goes ahead without one, and a fork from there is told so."""
        if ahead := self._ahead.pop(agent.id, None):
            await ahead.taken.wait()
            return ahead.checkpoint
        return await self._take(agent, self.known.pop(message_id, None))

    async def keep(self, checkpoint: Checkpoint, agent: AgentRecord, message_id: str) -> None:
        """The turn need not wait for this."""
        with self._skipped_on_failure(agent):
            await anyio.to_thread.run_sync(checkpoint.keep, agent.id, message_id)

    def prune(self, folders: Collection[str], gone: Collection[str] = ()) -> None:
        """`gone` are agents that have been removed. It blocks."""
        days, seen = self._settings.days if self._settings.enabled else 0, set()
        for folder in folders:
            with suppress(WorkspaceError, OSError):
                if (repository := self._worktrees.repository_around(Path(folder))).common_dir not in seen:
                    seen.add(repository.common_dir)
                    prune_checkpoints(repository, days, self._settings.count, gone)

    async def _take(self, agent: AgentRecord, tree: str | None) -> Checkpoint | None:
        def take() -> Checkpoint:
            place = self._worktrees.repository_around(Path(agent.cwd)).place
            with self._worktrees.snapshots(place, GIT_SECONDS).held() as folder:
                return Checkpoint.take(folder, self._settings.megabytes * 2**20, tree)

        if self._settings.enabled and self._resting_until.get(agent.cwd, 0) <= time.monotonic():
            with self._skipped_on_failure(agent):
                return await anyio.to_thread.run_sync(take)
        return None

    @contextmanager
    def _skipped_on_failure(self, agent: AgentRecord) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (WorkspaceError, OSError) as error:
            if (reason := getattr(error, "reason", type(error).__name__)) != "not_a_repository":
                log.info("checkpoint.skipped", agent=agent.id, reason=reason)
            if time.monotonic() - began > GIT_SECONDS / 2:
                self._resting_until[agent.cwd] = began + REST_SECONDS
