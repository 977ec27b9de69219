"""Reading JSON lines that another program wrote, and may still be writing, in memory that does not grow with them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from anyio.from_thread import check_cancelled

T = TypeVar("T")

_BLOCK_BYTES = 256 * 1024
_OBJECT = msgspec.json.Decoder(dict[str, Any])
# JavaScript writes half a surrogate pair when it cuts a string inside an emoji. Strict JSON readers refuse that.
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f]..)|.)", re.IGNORECASE)
# Making thousands of paths takes longer than listing their folders.
_path = lru_cache(maxsize=50_000)(Path)


def decode(line: bytes, decoder: msgspec.json.Decoder[T]) -> T | None:
    """Return None for a line that is damaged or has another shape."""
    try:
        return decoder.decode(line)
    except msgspec.ValidationError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        mended = _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["half"] else escape[0], line)
        return decode(mended, decoder) if mended != line else None


def object_in(line: bytes) -> dict[str, Any]:
    """Empty for a line that is damaged or is no object."""
    return decode(line, _OBJECT) or {}


def lines_forward(path: Path, start: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yield each line that is not blank, with its offset."""
    with path.open("rb") as file:
        offset = file.seek(start) if start else 0
        for line in file:
            check_cancelled()
            if not line.isspace():
                yield offset, line
            offset += len(line)


def lines_backward(path: Path, end: int | None = None, start: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yield each line that is not blank, with its offset, from the byte `end` back to the byte `start`."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        position = size if end is None else min(end, size)
        later_parts: list[bytes] = []
        while position > start:
            check_cancelled()
            length = min(_BLOCK_BYTES, position - start)
            position -= length
            block = os.pread(file.fileno(), length, position)
            stop = len(block)
            while (newline := block.rfind(b"\n", 0, stop)) >= 0 or position == start:
                line = b"".join([block[newline + 1 : stop], *reversed(later_parts)])
                later_parts.clear()
                if line and not line.isspace():
                    yield position + newline + 1, line
                if newline < 0:
                    return
                stop = newline
            later_parts.append(block[:stop])


def files_in(folder: str, suffix: str = "") -> list[os.DirEntry[str]]:
    """List a folder quickly. One that is missing or closed to us is empty."""
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if entry.name.endswith(suffix)]
    except OSError:
        return []


def files_below(folder: str) -> Iterator[os.DirEntry[str]]:
    """At any depth. A link to a folder is not followed."""
    waiting = files_in(folder)
    while waiting:
        with suppress(OSError):
            if (entry := waiting.pop()).is_dir(follow_symlinks=False):
                waiting += files_in(entry.path)
            elif entry.is_file():
                yield entry


def path_of(file: os.DirEntry[str]) -> Path:
    return _path(file.path)


def whole_lines_end(path: Path) -> int:
    """Return the offset at which a later read should start: the last line may still be on its way."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size == 0 or os.pread(file.fileno(), 1, size - 1) == b"\n":
            return size
    return next((offset for offset, _ in lines_backward(path, size)), 0)


def cached_until_changed(read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Remember what was read from a file for as long as the file stays the same."""

    @lru_cache(maxsize=8)  # Few, since every version of a file that grows would stay.
    def read_version(path: Path, _size: int, _modified: int) -> T:
        return read(path)

    @wraps(read)
    def read_current(path: Path) -> T:
        status = path.stat()
        return read_version(path, status.st_size, status.st_mtime_ns)

    return read_current
