"""A parcel is one file: its parts, then a label with their places and a manifest, then the label's length.

A part is a row of compressed blocks, so no more than a block or a line is ever in memory. It all blocks.
"""

import hashlib
import os
import secrets
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, BinaryIO, Generic, TypeVar

import msgspec

from relay_node.git.copies import delete_folder
from relay_node.git.repository import GitError
from relay_node.storage.home import Home, make_private_folder, private_opener
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

T = TypeVar("T")
_Line = TypeVar("_Line", bytes, bytearray)
REFUSED = "parcel_refused"
MAX_PART_BYTES = 2 * 2**30
"""Unpacked."""
MAX_LINE_BYTES = 64 * 2**20
_MAX_LABEL_BYTES = 8 * 2**20
_BLOCK_BYTES, _SAMPLE_BYTES = 2**18, 2**12
_SEND_LESS = "Fetch its commits there first, leave large files out, or fork it before an earlier message."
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
        start, waiting = self._file.tell(), bytearray()
        for piece in _within(pieces, name):
            waiting += piece
            while len(waiting) >= _BLOCK_BYTES:
                self._write_block(waiting[:_BLOCK_BYTES])
                del waiting[:_BLOCK_BYTES]
        self._write_block(waiting)
        self._parts[name] = start, self._file.tell() - start

    def add_lines(self, name: str, lines: Iterable[bytes]) -> None:
        self.add(name, (_checked(line) if line.endswith(b"\n") else _checked(line) + b"\n" for line in lines))

    def close(self, manifest: msgspec.Struct) -> m.Parcel:
        label = msgspec.json.encode(_Label(_FORMAT, self._parts, msgspec.Raw(msgspec.json.encode(manifest))))
        if len(label) > _MAX_LABEL_BYTES:
            raise too_big("The list of files", _MAX_LABEL_BYTES, "Ignore those that are generated.")
        self._write(label + len(label).to_bytes(4))
        return m.Parcel(self._id, self._file.tell(), self._digest.hexdigest())

    def _write_block(self, block: bytearray) -> None:
        """Trying to compress what will not shrink takes longer than sending it."""
        sample = block[:: max(len(block) // _SAMPLE_BYTES, 1)]
        content = zlib.compress(block, 1 if len(zlib.compress(sample, 1)) < 0.95 * len(sample) else 0)
        self._write(len(content).to_bytes(4) + content)

    def _write(self, piece: bytes) -> None:
        self._digest.update(piece)
        self._file.write(piece)
        if self._file.tell() > m.MAX_UPLOAD_BYTES:
            raise too_big("What would have to be sent", m.MAX_UPLOAD_BYTES, _SEND_LESS)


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
        self._path, end = path, path.stat().st_size - 4
        with path.open("rb") as file:
            if (length := int.from_bytes(os.pread(file.fileno(), 4, max(end, 0)))) > min(_MAX_LABEL_BYTES, end):
                raise refused("it is no parcel")
            text = os.pread(file.fileno(), length, end - length)
        try:
            label = msgspec.json.decode(text, type=_Label)
            if label.format != _FORMAT:
                raise refused("it is from a newer relay-node, so update this one")
            self.manifest = msgspec.json.decode(label.manifest, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise refused(f"its label is damaged ({str(error)[:200]})") from None
        self.parts = label.parts

    def pieces(self, name: str) -> Iterator[bytes]:
        return _within(self._blocks(*self.parts.get(name, (0, 0))), name)

    def lines(self, name: str) -> Iterator[bytes]:
        line = bytearray()
        for piece in self.pieces(name):
            *ends, rest = piece.split(b"\n")
            for end in ends:
                yield bytes(line + end) if line else end
                line.clear()
            line += rest
            _checked(line)
        if line:
            raise refused(f"its {name} is cut short")

    def _blocks(self, start: int, length: int) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            file.seek(start)
            while file.tell() < start + length:
                size, decompressor = min(int.from_bytes(file.read(4)), 2 * _BLOCK_BYTES), zlib.decompressobj()
                with suppress(zlib.error):
                    block = decompressor.decompress(file.read(size), _BLOCK_BYTES + 1)
                if not decompressor.eof:
                    raise refused("a part of it is damaged")
                yield block


def _within(pieces: Iterable[bytes], name: str) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_PART_BYTES:
            raise too_big(f"The part with the {name}", MAX_PART_BYTES, _SEND_LESS)
        yield piece


def _checked(line: _Line) -> _Line:
    if len(line) > MAX_LINE_BYTES:
        raise too_big("One record of the conversation", MAX_LINE_BYTES, "Fork it before that message.")
    return line
