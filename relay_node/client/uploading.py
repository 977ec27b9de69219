"""Sending a file to a node in pieces, of which only a few are in memory."""

import hashlib
import os
import stat
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import anyio

from relay_node.errors import first_in, invalid
from relay_protocol import RelayError, methods
from relay_protocol import messages as m

if TYPE_CHECKING:
    from relay_node.client.node import Node

Read = Callable[[int, int], Awaitable[bytes]]
"""Given an offset and a length, it returns at least one byte from there, and at most that many."""
OnProgress = Callable[[int, int], None]
"""It is given how many bytes the node has, and of how many."""

PIECES_IN_FLIGHT = 4
_SMALLEST_PIECE_BYTES = 2**15
_BRISK_SECONDS, _SLOW_SECONDS = 1, 3
"""Pieces grow while they are answered briskly. On a slow line they shrink, since other requests wait behind them."""


async def upload(
    node: "Node", size: int, sha256: str, read: Read, on_progress: OnProgress | None = None, *, id: str | None = None
) -> str:
    """Return the upload's id once the node has checked it. It outlasts a lost connection and a restart of the node."""
    params = m.BeginUploadParams(id or str(uuid.uuid4()), size, sha256)
    sender = _Sender(node, params, read, on_progress, await node.call(methods.UPLOAD_BEGIN, params))
    try:
        while not sender.state.complete:
            await sender.send_until_gap()
    except BaseException as error:
        await cancel(node, params.id)
        raise first_in(error) from None
    return params.id


async def cancel(node: "Node", id: str) -> None:
    """If it can be done at once. The node sweeps up the rest."""
    with anyio.move_on_after(1, shield=True), suppress(RelayError):
        if node.connected:
            await node.call_raw(methods.UPLOAD_CANCEL.name, m.UploadParams(id))


async def upload_file(node: "Node", path: Path, on_progress: OnProgress | None = None, *, id: str | None = None) -> str:
    """Of a file that grows, as a log does, it sends what was there at the start."""
    with open_plain_file(path) as file:

        async def read(offset: int, length: int) -> bytes:
            return await anyio.to_thread.run_sync(os.pread, file.fileno(), length, offset)

        digest, size, hashed = hashlib.sha256(), os.fstat(file.fileno()).st_size, 0
        while hashed < size and (piece := await read(hashed, min(m.MAX_PIECE_BYTES, size - hashed))):
            digest.update(piece)
            hashed += len(piece)
        return await upload(node, hashed, digest.hexdigest(), read, on_progress, id=id)


def open_plain_file(path: Path) -> BinaryIO:
    try:
        file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))  # noqa: SIM115
    except OSError as error:
        raise invalid(f"Cannot read {path}: {error.strerror}.") from None
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise invalid(f"{path} is a pipe or a device. Save what it gives to a file first.")
    return file


@dataclass
class _Sender:
    _node: "Node"
    _params: m.BeginUploadParams
    _read: Read
    _on_progress: OnProgress | None
    state: m.Upload
    _piece_bytes: int = 2 * _SMALLEST_PIECE_BYTES
    _has_gap: bool = False

    async def send_until_gap(self) -> None:
        """Pieces that are sent again over a new connection may overtake each other, and the node drops those."""
        offset, room, self._has_gap = self.state.received, anyio.Semaphore(PIECES_IN_FLIGHT), False
        (turn := anyio.Event()).set()
        async with anyio.create_task_group() as tasks:
            while offset < self._params.size and not self._has_gap:
                await room.acquire()
                length = min(self._piece_bytes, self._params.size - offset)
                tasks.start_soon(self._pass_on, offset, length, turn, turn := anyio.Event(), room)
                offset += length

    async def _pass_on(
        self, offset: int, length: int, turn: anyio.Event, next_turn: anyio.Event, room: anyio.Semaphore
    ) -> None:
        """Several are read at once, since each read may be a round trip to another node. They are sent in order."""
        data = b""
        while len(data) < length:
            if not (more := await self._read(offset + len(data), length - len(data))):
                raise invalid("The file shrank while it was being sent. Send it again.")
            data += more
        await turn.wait()
        next_turn.set()
        await self._send(m.PieceParams(self._params.id, offset, data))
        room.release()

    async def _send(self, piece: m.PieceParams) -> None:
        began = anyio.current_time()
        self.state = await self._node.call(methods.UPLOAD_WRITE, piece)
        self._has_gap |= self.state.received < piece.offset
        if (seconds := anyio.current_time() - began) < _BRISK_SECONDS:
            self._piece_bytes = min(max(self._piece_bytes, 2 * len(piece.data)), m.MAX_PIECE_BYTES)
        elif seconds > _SLOW_SECONDS:
            self._piece_bytes = max(len(piece.data) // 2, _SMALLEST_PIECE_BYTES)
        if self._on_progress:
            self._on_progress(self.state.received, self._params.size)
