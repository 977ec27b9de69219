"""A parcel is one file: its parts, then a label with their places and a manifest, then the label's length.

Neither writing nor reading one holds more than a piece or a line of it in memory. It all blocks.
"""

import hashlib
import os
import secrets
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, Generic, TypeVar

import msgspec

from relay_node.git.copies import delete_folder
from relay_node.git.repository import GitError
from relay_node.storage.home import Home, make_private_folder, private_opener
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

T = TypeVar("T")
REFUSED = "parcel_refused"
MAX_CONVERSATION_BYTES = 2 * 2**30
MAX_LINE_BYTES = 64 * 2**20
_MAX_LABEL_BYTES = 8 * 2**20
_PIECE_BYTES = 2**18
_FORMAT = 1
_Count = Annotated[int, msgspec.Meta(ge=0, le=m.MAX_UPLOAD_BYTES)]


class _Label(msgspec.Struct):
    format: int
    parts: dict[str, tuple[_Count, _Count]]
    manifest: msgspec.Raw


def refused(why: str) -> GitError:
    return GitError(REFUSED, f"What the other computer sent was refused, and nothing was changed: {why}.")


def too_big(what: str, limit: int, advice: str) -> GitError:
    return GitError("too_big", f"{what} is over {limit // 2**20:,} MiB, which is too much to carry. {advice}")


@contextmanager
def scratch_folder(home: Home) -> Iterator[Path]:
    make_private_folder(home.parcels_folder)
    folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=home.parcels_folder))
    try:
        yield folder
    finally:
        delete_folder(folder)


class Packer:
    def __init__(self, id: str, file: BinaryIO) -> None:
        self._id, self._file, self._digest = id, file, hashlib.sha256()
        self._parts: dict[str, tuple[int, int]] = {}

    def add(self, name: str, pieces: Iterable[bytes]) -> None:
        start = self._file.tell()
        for piece in pieces:
            self._write(piece)
        self._parts[name] = start, self._file.tell() - start

    def add_lines(self, name: str, lines: Iterable[bytes]) -> None:
        def compressed() -> Iterator[bytes]:
            compressor = zlib.compressobj(1)
            for line in _within_limits(lines):
                yield compressor.compress(line if line.endswith(b"\n") else line + b"\n")
            yield compressor.flush()

        self.add(name, compressed())

    def close(self, manifest: msgspec.Struct) -> m.Parcel:
        label = msgspec.json.encode(_Label(_FORMAT, self._parts, msgspec.Raw(msgspec.json.encode(manifest))))
        if len(label) > _MAX_LABEL_BYTES:
            raise too_big("The list of files", _MAX_LABEL_BYTES, "Ignore those that are generated.")
        self._write(label + len(label).to_bytes(4))
        return m.Parcel(self._id, self._file.tell(), self._digest.hexdigest())

    def _write(self, piece: bytes) -> None:
        self._digest.update(piece)
        self._file.write(piece)
        if self._file.tell() > m.MAX_UPLOAD_BYTES:
            advice = "Push the commits and fetch them there, or leave large files out."
            raise too_big("What would have to be sent", m.MAX_UPLOAD_BYTES, advice)


@contextmanager
def packing(home: Home) -> Iterator[Packer]:
    make_private_folder(home.parcels_folder)
    path = home.parcels_folder / secrets.token_hex(16)
    try:
        with open(path, "xb", opener=private_opener) as file:
            yield Packer(path.name, file)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def piece_of(home: Home, params: m.ReadParcelParams) -> m.ParcelPiece:
    try:
        with open(path := home.parcels_folder / params.id, "rb") as file:
            os.utime(path)
            return m.ParcelPiece(os.pread(file.fileno(), params.length, min(params.offset, m.MAX_UPLOAD_BYTES)))
    except FileNotFoundError:
        message = "What was being carried is gone: its node has restarted, or it was left for an hour. Try again."
        raise RelayError(ErrorCode.NOT_FOUND, message, reason="parcel_missing") from None


def drop(home: Home, id: str) -> None:
    (home.parcels_folder / id).unlink(missing_ok=True)


class Opened(Generic[T]):
    """One that has arrived."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path, size = path, path.stat().st_size
        length = int.from_bytes(b"".join(self._read(max(size - 4, 0), 4)))
        if length > min(_MAX_LABEL_BYTES, size - 4):
            raise refused("it is no parcel")
        try:
            label = msgspec.json.decode(b"".join(self._read(size - 4 - length, length)), type=_Label)
            if label.format != _FORMAT:
                raise refused("it is from a newer relay-node, so update this one")
            self.manifest = msgspec.json.decode(label.manifest, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise refused(f"its label is damaged ({str(error)[:200]})") from None
        self.parts = label.parts

    def pieces(self, name: str) -> Iterator[bytes]:
        return self._read(*self.parts.get(name, (0, 0)))

    def lines(self, name: str) -> Iterator[bytes]:
        return _within_limits(self._lines(name))

    def _lines(self, name: str) -> Iterator[bytes]:
        decompressor, line = zlib.decompressobj(), bytearray()
        try:
            for piece in self.pieces(name):
                while not decompressor.eof and (text := decompressor.decompress(piece, _PIECE_BYTES)):
                    piece, (*ends, rest) = decompressor.unconsumed_tail, text.split(b"\n")
                    for end in ends:
                        yield bytes(line + end) if line else end
                        line.clear()
                    line += rest
                    _check_line(line)
        except zlib.error:
            raise refused("its conversation is damaged") from None
        if line or not decompressor.eof:
            raise refused("its conversation is cut short")

    def _read(self, start: int, length: int) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            file.seek(start)
            while piece := file.read(min(_PIECE_BYTES, start + length - file.tell())):
                yield piece


def _within_limits(lines: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for line in lines:
        _check_line(line)
        if (size := size + len(line) + 1) > MAX_CONVERSATION_BYTES:
            raise too_big("The conversation", MAX_CONVERSATION_BYTES, "Fork it before an earlier message.")
        yield line


def _check_line(line: bytes | bytearray) -> None:
    if len(line) > MAX_LINE_BYTES:
        raise too_big("One record of the conversation", MAX_LINE_BYTES, "Fork it before that message.")
