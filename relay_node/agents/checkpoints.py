"""Keeps an agent's files as they were before each turn, so that an isolated fork can go back to them."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
import structlog

from relay_node.agents.records import AgentRecord
from relay_node.agents.worktrees import Worktrees
from relay_node.settings import CheckpointSettings
from relay_node.workspaces.checkpoints import prune_checkpoints, save_checkpoint
from relay_node.workspaces.git import WorkspaceError

log = structlog.get_logger()
GIT_SECONDS = 10
REST_SECONDS = 600
"""How long a folder goes without checkpoints after one that kept a message waiting for nothing."""


class Checkpoints:
    def __init__(self, worktrees: Worktrees, settings: CheckpointSettings) -> None:
        self._worktrees = worktrees
        self._settings = settings
        self._resting_until: dict[str, float] = {}
        self.known: dict[str, str] = {}
        """By message id, the tree of a worktree that has only just been made for that message."""

    async def before_turn(self, agent: AgentRecord, message_id: str) -> None:
        """A turn goes ahead without one, and a fork from there is told so."""
        began, tree = time.monotonic(), self.known.pop(message_id, None)
        if not self._settings.enabled or self._resting_until.get(agent.cwd, 0) > began:
            return
        try:
            await anyio.to_thread.run_sync(self._save, agent, message_id, tree)
        except (WorkspaceError, OSError) as error:
            if (reason := getattr(error, "reason", type(error).__name__)) != "not_a_repository":
                log.info("checkpoint.skipped", agent=agent.id, reason=reason)
            if time.monotonic() - began > GIT_SECONDS / 2:
                self._resting_until[agent.cwd] = began + REST_SECONDS

    def prune(self, folders: Collection[str], gone: Collection[str] = ()) -> None:
        """`gone` are agents that have been removed. It blocks."""
        days, seen = self._settings.days if self._settings.enabled else 0, set()
        for folder in folders:
            with suppress(WorkspaceError, OSError):
                if (repository := self._worktrees.repository_around(Path(folder))).common_dir not in seen:
                    seen.add(repository.common_dir)
                    prune_checkpoints(repository, days, self._settings.count, gone)

    def _save(self, agent: AgentRecord, message_id: str, tree: str | None) -> None:
        place = self._worktrees.repository_around(Path(agent.cwd)).place
        with self._worktrees.snapshots(place, GIT_SECONDS).held() as folder:
            save_checkpoint(folder, agent.id, message_id, self._settings.megabytes * 2**20, tree)
