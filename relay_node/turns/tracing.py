"""Notes what each turn does in git's own folder. It needs no checkpoint, so it also works where there is none."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import anyio
from anyio.abc import TaskGroup

from relay_node.storage.logs import logged
from relay_node.worktrees.checkpoints import WAIT_SECONDS
from relay_node.worktrees.register import Worktrees

if TYPE_CHECKING:
    from relay_node.git.traces import Traces


class Tracer:
    def __init__(self, worktrees: Worktrees, tasks: TaskGroup) -> None:
        self._worktrees = worktrees
        self._tasks = tasks
        self._running: set[str] = set()
        self._last_job: WeakValueDictionary[str, anyio.Event] = WeakValueDictionary()

    @functools.cached_property
    def traces(self) -> "Traces":
        from relay_node.git.traces import Traces

        return Traces(self._worktrees.home.traces_folder, self._worktrees.repository_around)

    def begin(self, owner: str, cwd: str) -> None:
        self._running.add(owner)
        self._queue(owner, functools.partial(self.traces.begin, owner, cwd))

    def hear(self, owner: str, cwd: str, has_commands: Callable[[], bool], *, working: bool) -> None:
        if working and owner not in self._running:
            self.begin(owner, cwd)
        elif not working:
            self.end(owner, has_commands)

    def end(self, owner: str, has_commands: Callable[[], bool] = lambda: False) -> None:
        if owner in self._running:
            self._running.remove(owner)
            self._queue(owner, functools.partial(self.traces.end, owner, has_commands))

    async def until_noted(self, owner: str) -> None:
        with anyio.move_on_after(WAIT_SECONDS):
            if done := self._last_job.get(owner):
                await done.wait()

    async def catch_up(self) -> None:
        """After this, `traces` knows of every turn that has ended, under this node or an earlier one."""
        for done in list(self._last_job.values()):
            await done.wait()
        if any(self._worktrees.home.traces_folder.glob("*.start")):
            await anyio.to_thread.run_sync(self.traces.end_the_rest)

    def _queue(self, owner: str, job: Callable[[], None]) -> None:
        async def run(earlier: anyio.Event | None, done: anyio.Event) -> None:
            if earlier:
                await earlier.wait()
            with logged("turn.not_traced"):
                await anyio.to_thread.run_sync(job, abandon_on_cancel=True)
            done.set()

        earlier, done = self._last_job.get(owner), anyio.Event()
        self._last_job[owner] = done
        self._tasks.start_soon(run, earlier, done)
