"""Listing, searching and reading, each bounded in time and memory. It all blocks."""

import heapq
import os
import stat
import time
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relay_node.errors import invalid
from relay_node.files.confinement import Confinement
from relay_protocol import RelayError
from relay_protocol.messages import FileList, FileListParams, FilePiece, FileReadParams, FolderEntry

LOOK_SECONDS = 5
_MAX_FOLDERS_WAITING = 50_000
_SEARCHED_LAST = frozenset(
    {"__pycache__", "build", "dist", "node_modules", "site-packages", "target", "vendor", "venv"}
)
"""With hidden ones. They are large, and seldom hold what is meant."""


class _Child(NamedTuple):
    is_folder: bool
    name: str


def read(inside: Confinement, params: FileReadParams) -> FilePiece:
    with inside.opened(real := inside.resolve(params.path)) as file:
        if stat.S_ISDIR((status := os.fstat(file)).st_mode):
            raise invalid(f"{params.path or real} is a folder.", reason="folder")
        wanted = min(params.length, status.st_size - params.offset)
        data = os.pread(file, wanted, params.offset) if wanted > 0 else b""
    end = params.offset + len(data)
    next_offset = end if data and end < status.st_size else None
    return FilePiece(inside.shown(real), status.st_size, status.st_mtime, data, next_offset)


def listing(inside: Confinement, params: FileListParams, attachments: Sequence[Path]) -> FileList:
    folder, deadline = inside.resolve(params.path), time.monotonic() + LOOK_SECONDS
    words = _folded(params.search).split()
    if words:
        found, more = _search(inside, folder, words, params.limit, deadline)
    else:
        found, more = _list(inside, folder, params.limit, deadline)
    attached = [file for file in attachments if folder == inside.root and _matches(words, _folded(file.name))]
    return FileList(
        str(inside.root),
        inside.shown(folder),
        [_entry(inside, path) for path in found],
        more or time.monotonic() > deadline,
        tuple(entry for file in attached[-params.limit :] if (entry := _entry(inside, file)).kind == "file"),
    )


def _list(inside: Confinement, folder: Path, limit: int, deadline: float) -> tuple[list[Path], bool]:
    children = _children(inside, folder, deadline)
    first = heapq.nsmallest(limit + 1, children, key=lambda child: (not child.is_folder, child.name.casefold()))
    return [folder / child.name for child in first[:limit]], len(first) > limit


def _search(inside: Confinement, top: Path, words: list[str], limit: int, deadline: float) -> tuple[list[Path], bool]:
    """Shallow folders first. It follows no link, and stays out of `.git`."""
    found: list[Path] = []
    likely, unlikely, more = deque([top]), deque[Path](), False
    while (waiting := likely or unlikely) and len(found) <= limit and time.monotonic() <= deadline:
        folder = waiting.popleft()
        above = _folded("/".join(folder.relative_to(top).parts))
        try:
            for child in _children(inside, folder, deadline):
                if len(found) <= limit and _matches(words, f"{above}/{_folded(child.name)}"):
                    found.append(folder / child.name)
                if not child.is_folder or child.name == ".git":
                    continue
                if len(likely) + len(unlikely) >= _MAX_FOLDERS_WAITING:
                    more = True
                elif child.name in _SEARCHED_LAST or child.name.startswith("."):
                    unlikely.append(folder / child.name)
                else:
                    waiting.append(folder / child.name)
        except RelayError:
            if folder == top:
                raise
    name = words[-1].rpartition("/")[2]
    found.sort(key=lambda path: name not in (_folded(path.name), _folded(path.stem)))
    return found[:limit], more or len(found) > limit


def _matches(words: list[str], path: str) -> bool:
    """One word must end in its own name, or a folder that matches would bring all that it holds."""
    name = path.rpartition("/")[2]
    return not words or (all(word in path for word in words) and any(word.rpartition("/")[2] in name for word in words))


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def _children(inside: Confinement, folder: Path, deadline: float) -> Iterator[_Child]:
    with inside.opened(folder) as handle:
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            raise invalid(f"{inside.shown(folder)} is a file.", reason="file")
        with os.scandir(handle) as entries:
            for entry in entries:
                if time.monotonic() > deadline:
                    return
                yield _Child(entry.is_dir(follow_symlinks=False), entry.name)


def _entry(inside: Confinement, path: Path) -> FolderEntry:
    """It says no more of a thing than opening it would."""
    with suppress(RelayError), inside.opened(inside.resolve(str(path))) as handle:
        if stat.S_ISDIR((status := os.fstat(handle)).st_mode):
            return FolderEntry(inside.shown(path), "folder")
        return FolderEntry(inside.shown(path), "file", status.st_size)
    return FolderEntry(inside.shown(path), "closed")
