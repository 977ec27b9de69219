"""The files that git ignores in a working tree. Each function takes snapshots that are held, and were just taken."""

import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from relay_node.git.guarded import ANY_HARNESS_SETTINGS
from relay_node.git.snapshots import Snapshots

INCLUDE_FILE = ".worktreeinclude"
MOST_LISTED = 200
_COUNTED_IN_ONE, _COUNTED_IN_ALL, _COUNTED_AT_LEAST = 20_000, 100_000, 100
_SETTINGS_BYTES = 2**20
_READ_WHATEVER_THEIR_NAMES = 100
_READ_BYTES = 256 * 2**10
_PATHSPECS_AT_ONCE = 200
_SETTINGS = re.compile(
    ANY_HARNESS_SETTINGS
    + rb"|\.env(\..+|rc)?|.+\.(env|local|tfvars)|(.+\.)?local[._].+|.+\.override\.ya?ml|master\.key"
    rb"|\.(npmrc|yarnrc(\.yml)?|nvmrc|tool-versions|(python|node|ruby)-version|dev\.vars)"
    rb"|(app)?(config|settings|secrets?|credentials|database)(\..+)?\.(json|ya?ml|toml|ini|py|php|js|ts|exs)",
    re.IGNORECASE,
)
_NOT_SETTINGS = re.compile(rb".*(\.(log|pyc|bak|swp|orig|db|sqlite3?)|~)", re.IGNORECASE)
_HARNESS_FOLDER = re.compile(rb"(^|/)%s/$" % ANY_HARNESS_SETTINGS)
_WHERE_TOOLS_KEEP_PATHS = re.compile(
    rb"(\.pth|\.egg-link|/__editable__[^/]*\.py|/CMakeCache\.txt|/(\.?bin|Scripts)/[^/]+)$"
)


@dataclass(frozen=True)
class Entry:
    """A file, or a folder with a slash at its end. `files` are those that were counted, and there may be `more`."""

    path: bytes
    files: list[bytes]
    size: int
    more: bool

    @property
    def is_settings(self) -> bool:
        named = bool(_HARNESS_FOLDER.search(self.path)) or all(map(looks_like_settings, self.files))
        return named and bool(self.files) and not self.more and self.size <= _SETTINGS_BYTES


def looks_like_settings(path: bytes) -> bool:
    name = os.path.basename(path)
    return bool(_SETTINGS.fullmatch(name)) and not _NOT_SETTINGS.fullmatch(name)


def listing(source: Snapshots) -> list[bytes]:
    """A folder that holds nothing else stands for its files."""
    return source.left_out("--exclude-standard", "--directory", "--no-empty-directory")


def always_included(source: Snapshots) -> list[bytes]:
    patterns = source.root / INCLUDE_FILE
    return source.left_out(f"--exclude-from={patterns}") if patterns.is_file() else []


def files_in(source: Snapshots, paths: Collection[bytes]) -> list[bytes]:
    """The ignored files that are, or lie in, any of these. Git follows no link on the way."""
    specs = [b":(literal)" + path.rstrip(b"/") for path in paths]
    batches = (specs[start : start + _PATHSPECS_AT_ONCE] for start in range(0, len(specs), _PATHSPECS_AT_ONCE))
    return sorted({file for batch in batches for file in source.left_out("--exclude-standard", "--", *batch)})


def is_within(path: bytes, folder: bytes) -> bool:
    """Or is the same."""
    return (path.rstrip(b"/") + b"/").startswith(folder.rstrip(b"/") + b"/")


def measured(source: Snapshots, paths: Iterable[bytes]) -> Iterator[Entry]:
    room = _COUNTED_IN_ALL
    for path in paths:
        most = max(min(room, _COUNTED_IN_ONE), _COUNTED_AT_LEAST)
        found = list(islice(_nearest_first(source, path), most + 1))
        room -= len(found)
        yield Entry(path, [file for file, _ in found], sum(size for _, size in found), len(found) > most)


def pointing_at(folders: Sequence[str], source: Snapshots, files: Iterable[bytes]) -> bytes | None:
    """One of the files that links into any of `folders`, or names it in its text. Of many, it reads the likely ones."""
    names = re.compile(rb"(?<![\w.-])(%s)(?![\w.-])" % b"|".join(re.escape(os.fsencode(each)) for each in folders))
    # An editable install comes first, since it is what makes a fork run the source's code.
    ranked = sorted(files, key=lambda path: (not path.endswith(b".pth"), path.count(b"/")))
    for number, path in enumerate(ranked):
        with suppress(OSError):
            mode = os.lstat(full := source.full(path)).st_mode
            if stat.S_ISLNK(mode) and names.match(os.readlink(full)):
                return path
            if stat.S_ISREG(mode) and (number < _READ_WHATEVER_THEIR_NAMES or _WHERE_TOOLS_KEEP_PATHS.search(path)):
                with open(full, "rb") as file:
                    text = file.read(_READ_BYTES)
                if b"\0" not in text and names.search(text):
                    return path
    return None


def _nearest_first(source: Snapshots, path: bytes) -> Iterator[tuple[bytes, int]]:
    waiting = deque([path.rstrip(b"/")])
    while waiting:
        with suppress(OSError):
            status = os.lstat(full := source.full(path := waiting.popleft()))
            if stat.S_ISDIR(status.st_mode):
                waiting.extend(path + b"/" + name for name in os.listdir(full))
            else:
                yield path, status.st_size
