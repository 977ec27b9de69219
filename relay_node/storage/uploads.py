"""Files that arrive in pieces. All that is known of one is in its name and length, so it outlasts any restart."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar
from weakref import WeakValueDictionary

import anyio

from relay_node.errors import invalid
from relay_node.storage.home import make_private_folder
from relay_node.storage.logs import logged
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import MAX_UPLOAD_BYTES, BeginUploadParams, PieceParams, Upload

T = TypeVar("T")
MAX_FOR_A_CALLER = 64
MAX_TOTAL_BYTES = 4 * MAX_UPLOAD_BYTES
KEPT_SECONDS = 24 * 3600
"""Since it was last touched."""
SAFE_SECONDS = 600
"""After that, it gives way to a new upload that finds no room."""
_SPARE_DISK_BYTES = 2**26
_SWEEP_SECONDS = 3600
_PART, _WHOLE = ".part", ".whole"


@dataclass(frozen=True)
class _Stored:
    path: Path
    size: int
    sha256: str
    received: int
    idle_seconds: float

    @classmethod
    def among(cls, paths: Iterable[Path]) -> list[Self]:
        """The longest idle first."""
        found = []
        for path in paths:
            with suppress(FileNotFoundError, ValueError):
                (_, size, sha256), status = path.stem.split("-"), path.stat()
                found.append(cls(path, int(size), sha256, status.st_size, time.time() - status.st_mtime))
        return sorted(found, key=lambda each: -each.idle_seconds)


class Uploads:
    """A caller sees only its own. Its requests take effect in the order in which they came."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    async def begin(self, caller_id: str, params: BeginUploadParams) -> Upload:
        return await self._in_turn(caller_id, lambda: self._begin(caller_id, params))

    async def write(self, caller_id: str, piece: PieceParams) -> Upload:
        return await self._in_turn(caller_id, lambda: self._write(caller_id, piece))

    async def whole(self, caller_id: str, id: str) -> Path:
        """The checked file, to read, link or move. It stays until `discard`, so a failed request can be repeated."""
        return await self._in_turn(caller_id, lambda: self._whole(caller_id, id))

    async def discard(self, caller_id: str, id: str) -> None:
        """It need not exist."""
        await self._in_turn(caller_id, lambda: _delete(self._matching(caller_id, id)))

    async def discard_all_of(self, caller_id: str) -> None:
        await self._in_turn(caller_id, lambda: shutil.rmtree(self._folder_of(caller_id), ignore_errors=True))

    async def keep_sweeping(self) -> None:
        while True:
            with logged("uploads.not_swept"):
                if self._folder.exists():
                    await anyio.to_thread.run_sync(self._sweep)
            await anyio.sleep(_SWEEP_SECONDS)

    async def _in_turn(self, caller_id: str, act: Callable[[], T]) -> T:
        async with self._turns.setdefault(caller_id, anyio.Lock(fast_acquire=True)):
            return await anyio.to_thread.run_sync(act)

    def _begin(self, caller_id: str, params: BeginUploadParams) -> Upload:
        if params.size > MAX_UPLOAD_BYTES:
            raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"An upload holds at most {MAX_UPLOAD_BYTES // 2**20:,} MiB.")
        if not self._matching(caller_id, params.id):
            make_private_folder(self._folder)
            make_private_folder(own := self._folder_of(caller_id))
            self._make_room(own, params.size)
            (own / f"{_digest(params.id)}-{params.size}-{params.sha256}{_PART}").touch(0o600)
        stored = self._find(caller_id, params.id)
        if (stored.size, stored.sha256) != (params.size, params.sha256):
            message = "This `id` is that of another file's upload. Use a new one."
            raise invalid(message, reason="upload_differs")
        return _state_of(stored, stored.received)

    def _write(self, caller_id: str, piece: PieceParams) -> Upload:
        stored, end = self._find(caller_id, piece.id), piece.offset + len(piece.data)
        if end > stored.size:
            raise invalid(f"This piece goes past the upload's {stored.size:,} bytes.")
        if not piece.offset <= stored.received < end:
            return _state_of(stored, stored.received)
        with stored.path.open("r+b") as file:
            file.seek(stored.received)
            file.write(memoryview(piece.data)[stored.received - piece.offset :])
        return _state_of(stored, end)

    def _whole(self, caller_id: str, id: str) -> Path:
        if (stored := self._find(caller_id, id)).path.suffix != _WHOLE:
            raise _missing(f"Only {stored.received:,} of that upload's {stored.size:,} bytes are here. Send the rest.")
        return stored.path

    def _find(self, caller_id: str, id: str) -> _Stored:
        for stored in self._matching(caller_id, id):
            with suppress(FileNotFoundError):
                os.utime(stored.path)
                return stored
        raise _missing("The node does not have that upload, or no longer. Send the file again.")

    def _matching(self, caller_id: str, id: str) -> list[_Stored]:
        return _Stored.among(self._folder_of(caller_id).glob(f"{_digest(id)}-*"))

    def _folder_of(self, caller_id: str) -> Path:
        return self._folder / _digest(caller_id)

    def _sweep(self) -> None:
        _delete(each for each in _Stored.among(self._folder.glob("*/*")) if each.idle_seconds > KEPT_SECONDS)

    def _make_room(self, own: Path, size: int) -> None:
        while True:
            everyones = _Stored.among(self._folder.glob("*/*"))
            callers = [each for each in everyones if each.path.parent == own]
            if len(callers) >= MAX_FOR_A_CALLER:
                rivals, limit = callers, f"{MAX_FOR_A_CALLER} uploads for each device"
            elif sum(each.size for each in everyones) + size > MAX_TOTAL_BYTES:
                rivals, limit = everyones, f"{MAX_TOTAL_BYTES // 2**30} GiB of uploads"
            else:
                break
            if rivals[0].idle_seconds < SAFE_SECONDS:
                message = f"The node holds at most {limit}. Cancel one, or try again in {SAFE_SECONDS // 60} minutes."
                raise RelayError(ErrorCode.LIMIT_EXCEEDED, message)
            _delete(rivals[:1])
        if shutil.disk_usage(own).free < size + _SPARE_DISK_BYTES:
            message = "The computer's disk has no room for this file. Free some space there, then try again."
            raise RelayError(ErrorCode.STORAGE_FAILED, message)


def _state_of(stored: _Stored, received: int) -> Upload:
    """It checks one that has all its bytes, so a crash after the last piece loses nothing."""
    if received >= stored.size and stored.path.suffix == _PART:
        with stored.path.open("rb") as file:
            os.fsync(file.fileno())
            is_intact = hashlib.file_digest(file, "sha256").hexdigest() == stored.sha256
        if not is_intact:
            _delete([stored])
            message = "What arrived is not the file that was announced, which may have changed. Send it again."
            raise invalid(message, reason="upload_damaged")
        stored.path.rename(stored.path.with_suffix(_WHOLE))
    return Upload(received, received >= stored.size)


def _delete(uploads: Iterable[_Stored]) -> None:
    for upload in uploads:
        upload.path.unlink(missing_ok=True)


def _missing(message: str) -> RelayError:
    return RelayError(ErrorCode.NOT_FOUND, message, reason="upload_missing")


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]
