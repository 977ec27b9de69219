"""Changing files in a folder where the person may be saving at the same moment.

Git would check every file and then write them all. Here each is swapped with its new version, and what came out is
checked. If that is a save, everything is swapped back.
"""

import hashlib
import itertools
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relay_node.git.copies import delete_folder
from relay_node.git.modes import set_mode
from relay_node.git.repository import GitError, shown
from relay_node.git.snapshots import Snapshots
from relay_node.git.swapping import exchange, move_unless_taken
from relay_node.git.versions import Change, Version, exists, format_of

CHANGED_MEANWHILE = "changed_meanwhile"
NOT_WRITTEN = "not_written"
_IN_THE_WAY = (FileExistsError, FileNotFoundError, NotADirectoryError, IsADirectoryError)


@dataclass(frozen=True)
class _Swap:
    """`slot` holds the version that `file` does not."""

    change: Change
    file: bytes
    slot: bytes

    def make(self) -> None:
        self._replace(self.change.old, self.change.new)

    def take_back(self) -> None:
        with suppress(*_IN_THE_WAY):  # What was saved over the new version stays.
            self._replace(self.change.new, self.change.old)

    def has_caught_a_save(self) -> bool:
        return os.path.lexists(self.slot) and not any(_holds(self.slot, v) for v in (self.change.old, self.change.new))

    def rescue(self) -> bytes:
        """Two saves met, one on each version. Return the path at which the earlier one now lies."""
        endings = (b".saved-%d" % number for number in itertools.count(1))
        ending = next(ending for ending in endings if not os.path.lexists(self.file + ending))
        os.makedirs(os.path.dirname(self.file), exist_ok=True)
        move_unless_taken(self.slot, self.file + ending)
        return self.change.path + ending

    def _replace(self, present: Version, wanted: Version) -> None:
        folder = os.path.dirname(self.file)
        if os.path.realpath(folder) != folder or (exists(present) and not _holds(self.file, present)):
            raise FileExistsError
        if not exists(present):
            _delete_if_only_folders(self.file)
            os.makedirs(folder, exist_ok=True)
            move_unless_taken(self.slot, self.file)
        elif exists(wanted):
            exchange(self.slot, self.file)
            if not _holds(self.slot, present):
                exchange(self.slot, self.file)
                raise FileExistsError
        else:
            os.rename(self.file, self.slot)
            if not _holds(self.slot, present):
                move_unless_taken(self.slot, self.file)
                raise FileExistsError


def write_changes(folder: Snapshots, changes: Sequence[Change], modes: Mapping[bytes, int]) -> None:
    """All of them, or none."""
    changes, staging = sorted(changes, key=lambda change: change.status != "D"), staging_of(folder)
    swaps = [_Swap(c, folder.full(c.path), bytes(staging / str(number))) for number, c in enumerate(changes)]
    made: list[_Swap] = []
    try:
        _stage(folder, swaps, modes)
        for swap in swaps:
            swap.make()
            made.append(swap)
        if any(swap.has_caught_a_save() for swap in swaps):  # From a program that already had the file open.
            raise FileExistsError
    except OSError as error:
        for swap in reversed(made):
            swap.take_back()
        rescued = [swap.rescue() for swap in swaps[: len(made) + 1] if swap.has_caught_a_save()]
        _tidy_up(staging, made)
        raise _explained(error, rescued) from None
    _tidy_up(staging, made)


def staging_of(folder: Snapshots) -> Path:
    """In the folder, since a rename does not cross disks. Each installation has its own."""
    return folder.root / f".relay-node-{hashlib.sha256(bytes(folder.cache)).hexdigest()[:8]}"


def _stage(folder: Snapshots, swaps: list[_Swap], modes: Mapping[bytes, int]) -> None:
    delete_folder(staging := staging_of(folder))
    staging.mkdir(0o700)
    try:
        (staging / ".gitignore").write_text("*\n")
        folder.export((swap.change.new for swap in swaps), staging)
    except (OSError, GitError) as error:
        delete_folder(staging)
        raise GitError(NOT_WRITTEN, f"Nothing was changed, since {folder.root} cannot be written: {error}") from None
    for swap in swaps:
        if swap.change.path in modes:
            set_mode(swap.slot, modes[swap.change.path])


def _tidy_up(staging: Path, made: list[_Swap]) -> None:
    delete_folder(staging)
    for swap in made:
        folder = swap.file
        with suppress(OSError):
            while not os.path.lexists(folder) and (folder := os.path.dirname(folder)) != bytes(staging.parent):
                os.rmdir(folder)


def _explained(error: OSError, rescued: list[bytes]) -> GitError:
    if not isinstance(error, _IN_THE_WAY):
        where = f" at {os.fsdecode(error.filename)}" if error.filename else ""
        return GitError(NOT_WRITTEN, f"Nothing was changed, since writing failed{where}: {error.strerror}.")
    also = f" It was saved twice, and the other version is {', '.join(map(shown, rescued))}." if rescued else ""
    return GitError(CHANGED_MEANWHILE, f"A file was saved just then, so nothing was changed.{also} Try again.")


def _holds(file: bytes, version: Version) -> bool:
    digest = hashlib.new(format_of(version.id))
    try:
        status = os.lstat(file)
        digest.update(b"blob %d\0" % status.st_size)
        if stat.S_IFMT(status.st_mode) != stat.S_IFMT(int(version.mode, 8)):
            return False
        if stat.S_ISLNK(status.st_mode):
            digest.update(os.readlink(file))
        else:
            with open(file, "rb") as content:
                hashlib.file_digest(content, lambda: digest)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return digest.hexdigest().encode() == version.id


def _delete_if_only_folders(path: bytes) -> None:
    for folder, _, _ in os.walk(path, topdown=False) if not os.path.islink(path) else ():
        with suppress(OSError):
            os.rmdir(folder)
