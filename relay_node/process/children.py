"""Child processes that speak in lines. Each runs under a keeper, which holds its pipes and sees to its end."""

import os
import re
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from relay_node.net.rates import Budget
from relay_node.process import frames
from relay_node.process.family import GRACE_SECONDS
from relay_node.process.frames import framed
from relay_node.process.keeper_line import Ending, KeeperLine
from relay_node.process.survivors import end_recorded
from relay_node.wording import without_colours

MAX_LINE_BYTES = 128 * 2**20
LINES_PER_SECOND = 1000
BYTES_PER_LINE = 16 * 1024
"""A longer line counts as several."""
_BURST_LINES = 10_000
_REAP_SECONDS = 0.002
_THROWN = re.compile(r"\w*Error\b")
StartChild = Callable[[Sequence[str], Path, Mapping[str, str]], Awaitable["Child"]]
"""Takes a command, its folder and its environment."""


class Child:
    """It has a session of its own, so that a Ctrl-C meant for the node does not reach it. `pid` is its keeper's.

    It ends with the node, unless it has been given a label. Then it waits for the next node.
    """

    def __init__(self, pid: int, line: KeeperLine, record: Path, node_fails: Callable[[], bool]) -> None:
        self.pid = pid
        self._line = line
        self._record = record
        self._node_fails = node_fails
        self._committed = line.position
        self._pace = Budget(LINES_PER_SECOND, _BURST_LINES)
        self._ending = anyio.Lock()
        self.is_kept = bool(line.label)
        self.is_let_go = False
        self.before_letting_go: Callable[[], None] = lambda: None
        self.caught_up = anyio.Event()
        """Set once the lines that it wrote while there was no node have been dealt with."""

    def attend(self, patience: float) -> None:
        """It is to wait this many seconds from when this node goes."""
        self._line.say(framed(frames.PATIENCE, b"%f" % patience))

    @property
    def label(self) -> bytes:
        return bytes(self._line.label)

    @property
    def keeper_version(self) -> int | None:
        """None once the keeper has gone."""
        return None if self._line.lost.is_set() else self._line.version or frames.VERSION

    @property
    def silence(self) -> tuple[float, float] | None:
        """For one that was found: from when until when it had written nothing."""
        return self._line.silence

    def take_notes(self) -> bytes:
        """Those that an earlier node left."""
        notes, self._line.notes = self._line.notes, bytearray()
        return bytes(notes)

    @property
    def uncommitted_bytes(self) -> int:
        return self._line.position - self._committed

    def commit(self, lines: Sequence[bytes] = (), *, notes: bytes | None = None, label: bytes | None = None) -> None:
        """In one step: write to it, count all that `lines()` has yielded as dealt with, and leave word of that.

        Writing to a process that has ended does nothing; `lines()` is what reports the end.
        """
        parts = {frames.INPUT: b"".join(line + b"\n" for line in lines) or None, frames.NOTES: notes}
        given = (framed(kind, part) for kind, part in (parts | {frames.LABEL: label}).items() if part is not None)
        self._committed = self._line.position
        self.is_kept |= label is not None
        self._line.say(*given, framed(frames.COMMIT, b"%d" % self._committed))

    async def lines(self) -> AsyncIterator[bytes]:
        """Yield the lines of stdout until it closes. Raises DelimiterNotFound on a line past the limit.

        A process that floods is read slowly, so that it waits and the node does not.
        """
        line, searched = self._line, 0
        while True:
            await self.stay_if_let_go()
            end = line.output.find(b"\n", searched)
            if (line.received_until if end < 0 else line.position) >= line.held_until:
                self.caught_up.set()
            if end >= 0:
                text, searched = bytes(line.output[:end]), 0
                del line.output[: end + 1]
                line.position += end + 1
                yield text
                if self.caught_up.is_set():
                    await self._pace.spend(1 + end / BYTES_PER_LINE)
            elif line.is_output_closed:
                return
            elif (searched := len(line.output)) > MAX_LINE_BYTES:
                raise anyio.DelimiterNotFound(MAX_LINE_BYTES)
            else:
                await line.more_output()

    async def wait(self) -> None:
        """Until it has ended, for one whose stdout is not read."""
        self._line.hurry()
        await self._line.over.wait()
        await self.stay_if_let_go()

    async def stay_if_let_go(self) -> None:
        """What follows is the next node's business, so this waits to be cancelled."""
        if self.is_let_go:
            await anyio.sleep_forever()

    @property
    def ending(self) -> Ending:
        """Once it has ended. A keeper that has not told of that was killed."""
        return self._line.ending or Ending(128 + signal.SIGKILL)

    @property
    def last_error_lines(self) -> str:
        lines = without_colours(self.ending.stderr_tail[-2000:]).strip().splitlines()
        # Node.js prints an error's message above its stack.
        return " ".join([line for line in lines if _THROWN.match(line)][-1:] or lines[-3:])

    @property
    def how_it_ended(self) -> str:
        with suppress(ValueError):
            return f"was ended by {signal.Signals(self.ending.status - 128).name}"
        return f"ended with status {self.ending.status}"

    def let_go(self) -> None:
        """If it is kept, leave it running for the next node."""
        if self.is_kept and not self.is_let_go:
            self.before_letting_go()
            self.is_let_go = True
            self._line.transport.close()

    async def end(self, leave_seconds: float = GRACE_SECONDS) -> None:
        """Close its input, give it time to leave, then end it and its descendants. It finishes even when cancelled."""
        if self.is_kept and self._node_fails():
            self.before_letting_go = lambda: None  # Tasks are half unwound, so the last notes are the better ones.
            self.let_go()
        if self.is_let_go:
            return
        line, self.is_kept = self._line, False
        with anyio.CancelScope(shield=True):
            async with self._ending:
                line.say(framed(frames.CLOSE_INPUT))
                with anyio.move_on_after(leave_seconds):
                    await line.over.wait()
                line.say(framed(frames.END))
                with anyio.move_on_after(3 * GRACE_SECONDS):
                    if not line.over.is_set():
                        await self.wait()
                if line.ending is None and self._record.exists():  # The keeper was killed or is stuck.
                    await anyio.to_thread.run_sync(end_recorded, [self._record])
                    line.transport.abort()

    async def release(self) -> None:
        """End it at once if it still runs, and let its keeper go. It finishes even when cancelled."""
        await self.end(leave_seconds=0)
        self._line.say(framed(frames.RELEASE))
        with anyio.move_on_after(GRACE_SECONDS, shield=True), suppress(ChildProcessError):
            await self._line.lost.wait()
            # A keeper that another process started is not ours to wait for.
            while not self.is_let_go and not os.waitpid(self.pid, os.WNOHANG)[0]:  # noqa: ASYNC110, ASYNC222
                await anyio.sleep(_REAP_SECONDS)
        self._line.transport.abort()
