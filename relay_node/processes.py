"""Child processes that speak in lines, and questions about process trees."""

import os
import re
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import anyio
import psutil
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

MAX_LINE_BYTES = 128 * 2**20
GRACE_SECONDS = 2.0
_STDERR_TAIL_BYTES = 2000
_THROWN = re.compile(r"\w*Error\b")
_CLOCK_SLACK_SECONDS = 5
_PIPE_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError)


class Child:
    """A process in a session of its own, so that a Ctrl-C meant for the node does not reach it."""

    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._process = process
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._writing = anyio.Lock()
        self._ending = anyio.Lock()
        self._ended = False
        self._stderr_tail = b""
        self.pid = process.pid

    @classmethod
    async def start(cls, argv: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> Self:
        return cls(await anyio.open_process(argv, cwd=cwd, env=environ, start_new_session=True))

    async def write_line(self, line: bytes) -> None:
        """Writing to a process that has ended does nothing; `lines` is what reports the end."""
        async with self._writing:
            with suppress(*_PIPE_GONE):
                await self._stdin.send(line + b"\n")

    async def lines(self) -> AsyncIterator[bytes]:
        """Yield the lines of stdout until it closes. Raises DelimiterNotFound on a line past the limit."""
        stream = BufferedByteReceiveStream(self._stdout)
        with suppress(anyio.IncompleteRead, *_PIPE_GONE):
            while True:
                yield await stream.receive_until(b"\n", MAX_LINE_BYTES)

    async def drain_stderr(self) -> None:
        with suppress(*_PIPE_GONE):
            async for chunk in self._stderr:
                self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]

    @property
    def last_error_lines(self) -> str:
        lines = self._stderr_tail.decode(errors="replace").strip().splitlines()
        # Node.js prints an error's message above its stack.
        return " ".join([line for line in lines if _THROWN.match(line)][-1:] or lines[-3:])

    @property
    def exit_status(self) -> int | None:
        return self._process.returncode

    async def end(self) -> None:
        """End the process and all that descends from it, gently first. It finishes even when cancelled."""
        with anyio.CancelScope(shield=True):
            async with self._ending:
                if not self._ended:
                    await self._end()
                    self._ended = True

    async def _end(self) -> None:
        # Listed first: a harness puts its commands in other process groups, and they lose their parent with it.
        family = self.descendants()
        with anyio.move_on_after(GRACE_SECONDS):
            with suppress(*_PIPE_GONE):
                await self._stdin.aclose()
            await self._process.wait()
        family += self.descendants()
        self._signal(signal.SIGTERM, family)
        with anyio.move_on_after(GRACE_SECONDS):
            await self._process.wait()
        self._signal(signal.SIGKILL, family)
        with anyio.move_on_after(GRACE_SECONDS):
            await self._process.wait()

    async def release(self) -> None:
        """Close the pipes of a process that has ended."""
        await anyio.aclose_forcefully(self._process)

    def descendants(self) -> list[psutil.Process]:
        if self.exit_status is None:
            with suppress(psutil.Error):
                return psutil.Process(self.pid).children(recursive=True)
        return []

    def _signal(self, number: signal.Signals, family: list[psutil.Process]) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)
        for member in family:
            with suppress(psutil.Error):  # psutil refuses to signal a pid that has been reused.
                member.send_signal(number)


def still_runs(pid: int, alive_at: float) -> bool:
    """Whether the process that had `pid` at a time is still there. A later one may have been given its pid."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= alive_at + _CLOCK_SLACK_SECONDS
    except (psutil.Error, ValueError):
        return False


def is_within(pid: int, root: int) -> bool:
    """Whether a process is `root` or descends from it."""
    try:
        return pid == root or root in ancestors(pid)
    except psutil.Error:
        return False


def ancestors(pid: int) -> list[int]:
    """Return the pids above a process, nearest first. Raises psutil.Error if it cannot be traced."""
    return [parent.pid for parent in psutil.Process(pid).parents()]
