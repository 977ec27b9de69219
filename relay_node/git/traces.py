"""What turns leave in git's own folder, which no snapshot holds: hooks, settings, and staged files. It blocks."""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from relay_node.git.repository import GitError, Repository, entries_in
from relay_node.git.setups import SETTING, Setups, digest
from relay_node.storage.home import make_private_folder, write_private

T = TypeVar("T")
_STAGED_KEPT = 5000


class _Start(msgspec.Struct):
    cwd: str
    setup: dict[str, str]
    is_over: bool = False
    """The turn has ended, but has left a command running."""


class _Left(msgspec.Struct):
    originals: dict[str, str] = {}
    """By the name of each hook or setting that a turn has changed, its digest from before."""
    staged: list[str] = []


class Traces:
    """All of a repository's worktrees share its hooks and settings, so what any agent did there counts for each."""

    def __init__(self, folder: Path, repository_around: Callable[[Path], Repository]) -> None:
        self._folder = folder
        self._setups = Setups(repository_around)
        self._lock = threading.RLock()
        self._goes_on: dict[Path, Callable[[], bool]] = {}
        """By the file of each start that this node follows, whether the turn or one of its commands still runs."""

    def begin(self, owner: str, cwd: str) -> None:
        """What the owner's last turn left running, or a turn that was never seen to end, ends here."""
        file, setup = self._start_of(owner), {}
        make_private_folder(self._folder)
        with self._lock:
            self._goes_on.pop(file, None)
            self._close(file)
        with suppress(GitError, FileNotFoundError):  # The turn may be the one that makes the repository.
            setup = self._setups.of(repository := self._setups.repository_around(Path(cwd))).digests
            shutil.copyfile(repository.git_dir / "index", file.with_suffix(".index"))
        with self._lock:
            self._goes_on[file] = lambda: True
            file.write_bytes(msgspec.json.encode(_Start(cwd, setup)))

    def end(self, owner: str, has_commands: Callable[[], bool]) -> None:
        """While a command of its goes on, what changes still counts as the turn's."""
        with self._lock:
            self._goes_on[file := self._start_of(owner)] = has_commands
            self._close(file)

    def end_the_rest(self) -> None:
        """Those whose commands have ended, and those whose end was missed, as in a crash."""
        with self._lock:
            for file in self._folder.glob("*.start"):
                if not self._goes_on.get(file, lambda: False)():
                    self._close(file)

    def changed(self, repository: Repository) -> dict[str, str]:
        """By name, the digests of the hooks and settings that agents have changed, and the owner has not accepted."""
        with self._lock:
            self._catch_up(repository)
            (now, places), left = self._setups.of(repository), _read(self._left_in(repository), _Left) or _Left()
        return {
            name: now.get(name, "")
            for name, original in sorted(left.originals.items())
            if now.get(name, "") != original
            and (name.startswith(SETTING) or any(map(Path(name).is_relative_to, places)))
        }

    def accept(self, repository: Repository, shown: dict[str, str]) -> None:
        with self._lock:
            now, left = self.changed(repository), _read(self._left_in(repository), _Left) or _Left()
            for name, _ in now.items() & shown.items():
                del left.originals[name]
            write_private(self._left_in(repository), msgspec.json.encode(left))

    def staged(self, repository: Repository) -> set[str]:
        """The ids of the contents that were staged during turns."""
        return set((_read(self._left_in(repository), _Left) or _Left()).staged)

    def _catch_up(self, repository: Repository) -> None:
        """With the turns and commands that still run, as in another worktree."""
        for file in self._folder.glob("*.start"):
            with suppress(GitError):
                if not (start := _read(file, _Start)):
                    continue
                if (theirs := self._setups.repository_around(Path(start.cwd))).common_dir == repository.common_dir:
                    start.setup = self._note(theirs, start, [])
                    write_private(file, msgspec.json.encode(start))

    def _close(self, file: Path) -> None:
        index, goes_on = file.with_suffix(".index"), self._goes_on.pop(file, lambda: False)
        if start := _read(file, _Start):
            try:
                repository = self._setups.repository_around(Path(start.cwd))
                stays = goes_on()  # First, so that all is seen which a command did that has just ended.
                setup = self._note(repository, start, [] if start.is_over else _staged_since(repository, index))
            except GitError:
                if start.setup and os.path.isdir(start.cwd):
                    return  # The turn has broken the repository. What else it did shows once that is mended.
            else:
                if stays:
                    self._goes_on[file] = goes_on
                    write_private(file, msgspec.json.encode(_Start(start.cwd, setup, is_over=True)))
                    index.unlink(missing_ok=True)
                    return
        for each in (file, index):
            each.unlink(missing_ok=True)

    def _note(self, repository: Repository, start: _Start, staged: list[str]) -> dict[str, str]:
        now = self._setups.of(repository).digests
        changed = {name: start.setup.get(name, "") for name, _ in start.setup.items() ^ now.items()}
        if changed or staged:
            left = _read(self._left_in(repository), _Left) or _Left()
            left = _Left(changed | left.originals, [*left.staged, *staged][-_STAGED_KEPT:])
            write_private(self._left_in(repository), msgspec.json.encode(left))
        return now

    def _start_of(self, owner: str) -> Path:
        return self._folder / f"{digest(owner.encode())}.start"

    def _left_in(self, repository: Repository) -> Path:
        return self._folder / f"{digest(bytes(repository.common_dir))}.left"


def _staged_since(repository: Repository, earlier: Path) -> list[str]:
    with suppress(GitError, FileNotFoundError):
        if not earlier.exists() or earlier.read_bytes() != (repository.git_dir / "index").read_bytes():
            old, new = (entries_in(repository.git("ls-files", "-z", "--stage", index=i)) for i in (earlier, None))
            return [id.decode() for _, id, _ in set(new).difference(old)]
    return []


def _read(file: Path, kind: type[T]) -> T | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=kind)
    return None
