"""A home's keepers: starting them, leaving them to the next node, and finding those that the last one left."""

import asyncio
import marshal
import os
import secrets
import socket
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from weakref import WeakSet

import anyio
import psutil

from relay_node.net.sockets import short_path
from relay_node.process import frames, start_keeper
from relay_node.process.children import Child
from relay_node.process.door import SUFFIX
from relay_node.process.keeper_line import KeeperLine
from relay_node.process.lineage import KEEPER_WORD, peer_of
from relay_node.process.survivors import end_recorded, pids_in, records_in
from relay_protocol import ErrorCode, RelayError

T = TypeVar("T")
_KEEPER = (sys.executable, "-I", "-S", start_keeper.__file__)
_PSUTIL_FOLDER = str(Path(psutil.__file__).parents[1])
_GREETING_SECONDS = 10


@dataclass
class Keepers:
    """`folder` has their records and sockets, and lies beside the lock that the home's node holds."""

    folder: Path
    patience: float = 0
    node_fails: Callable[[], bool] = lambda: False
    """Whether the node is unwinding after an error. That ends no child that is kept."""
    _children: WeakSet[Child] = field(default_factory=WeakSet)
    _found: list[Child] = field(default_factory=list)

    async def start(self, argv: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> Child:
        os.stat(f"{cwd}/.")  # So that a folder that cannot be entered is an error here, not a child that ends at once.
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        record, raw = self.folder / secrets.token_hex(8), os.fsencode
        job = marshal.dumps((list(map(raw, argv)), raw(cwd), {raw(k): raw(v) for k, v in environ.items()}))
        command = [*_KEEPER, KEEPER_WORD, str(record), str(self.folder.with_name("node.lock")), _PSUTIL_FOLDER]
        ours, theirs = socket.socketpair()
        with ours, theirs, anyio.CancelScope(shield=True):
            pid = _spawn(command, theirs)
            line = await _line_over(ours)
        line.say(len(job).to_bytes(start_keeper.JOB_LENGTH_BYTES, "big"), job)
        (child := self._child(pid, line, record)).attend(self.patience)
        return child

    def attend(self) -> None:
        """Only once the node has started, or one that fails at each start would keep agents running unseen for ever."""
        for child in self._children:
            child.attend(self.patience)

    def let_go(self) -> None:
        """From now on, all that is kept belongs to the next node."""
        for child in list(self._children):
            child.let_go()

    def versions(self) -> set[int]:
        """Those that the next node has to speak."""
        return {child.keeper_version for child in self._children if child.keeper_version}

    async def find(self, home_lock: int) -> int:
        """Take over the keepers that wait for a node. End what else is recorded, and return how much that was."""
        lines: dict[Path, KeeperLine | None] = {}

        async def call_on(record: Path) -> None:
            lines[record] = await _line_to(record, home_lock)

        async with anyio.create_task_group() as tasks:
            for record in records_in(self.folder):
                tasks.start_soon(call_on, record)
        if any(line and line.is_under_a_keeper for line in lines.values()):
            advice = "An agent cannot start the node while agents wait for one. Run `relay-node up` in your own shell."
            raise RelayError(ErrorCode.CANNOT_START, advice)
        for record, line in list(lines.items()):
            if line and line.version in frames.KNOWN_VERSIONS:
                self._found.append(self._child(pids_in(record)[0], line, record))
                del lines[record]
            elif line:
                line.transport.abort()
        return await anyio.to_thread.run_sync(end_recorded, lines) if lines else 0

    def claim(self, read: Callable[[Child], T | None]) -> list[T]:
        """What `read` makes of each child that was found, where it knows what that is."""
        known = {child: made for child in self._found if (made := read(child)) is not None}
        self._found = [child for child in self._found if child not in known]
        return list(known.values())

    async def end_unclaimed(self) -> None:
        unclaimed, self._found = self._found, []
        await release_all(unclaimed)

    def _child(self, pid: int, line: KeeperLine, record: Path) -> Child:
        self._children.add(child := Child(pid, line, record, self.node_fails))
        return child


async def release_all(children: Iterable[Child]) -> None:
    async with anyio.create_task_group() as tasks:
        for child in children:
            tasks.start_soon(child.release)


def end_survivors(folder: Path) -> int:
    """End every keeper of a home with all below it, and return how many processes that was. It blocks."""
    return end_recorded(records_in(folder))


def _spawn(command: list[str], line: socket.socket) -> int:
    """Not through asyncio, which kills its subprocesses when it closes, and has a thread wait for each."""
    # It gets none of the node's streams, or whoever reads those would wait for it too.
    streams = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0) for number in (1, 2)]
    plumbing = [(os.POSIX_SPAWN_DUP2, line.fileno(), 0), *streams]
    return os.posix_spawn(command[0], command, os.environ, file_actions=plumbing)


async def _line_over(connection: socket.socket) -> KeeperLine:
    own = socket.socket(fileno=connection.detach())
    return (await asyncio.get_running_loop().create_unix_connection(KeeperLine, sock=own))[1]


async def _line_to(record: Path, home_lock: int) -> KeeperLine | None:
    """None unless the very process that the record names listens there."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(False)
        with short_path(record.with_suffix(SUFFIX)) as path:
            connection.connect(str(path))
        if [peer_of(connection)] == pids_in(record)[:1]:
            socket.send_fds(connection, [bytes([frames.VERSION])], [home_lock])
            line = await _line_over(connection)
            with anyio.move_on_after(_GREETING_SECONDS):
                await line.greeted.wait()
            return line
    return None
