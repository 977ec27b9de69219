"""What turns leave in git's own folder, which no snapshot holds: hooks, settings, and staged files. It blocks."""

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from relay_node.git.repository import GitError, Repository, entries_in, split
from relay_node.git.secrets import without_secrets
from relay_node.storage.home import make_private_folder, write_private

T = TypeVar("T")
_MANAGERS = re.compile(r"\.(githooks|husky|pre-commit-config\.ya?ml)|\.?lefthook(-local)?(\.\w+)?", re.IGNORECASE)
_SETTING = "git setting "
_STAGED_KEPT = 5000
_FILES_READ = 500


class _Start(msgspec.Struct):
    cwd: str
    setup: dict[str, str]


class _Left(msgspec.Struct):
    originals: dict[str, str] = {}
    """By the name of each hook or setting that a turn has changed, its digest from before."""
    staged: list[str] = []


class Traces:
    """All of a repository's worktrees share its hooks and settings, so what any agent did there counts for each."""

    def __init__(self, folder: Path, repository_around: Callable[[Path], Repository]) -> None:
        self._folder = folder
        self._repository_around = repository_around
        self._lock = threading.RLock()

    def begin(self, owner: str, cwd: str) -> None:
        """A turn of the owner's that was never seen to end, ends here."""
        self.end(owner)
        start, setup = self._start_of(owner), {}
        make_private_folder(self._folder)
        with suppress(GitError, FileNotFoundError):  # The turn may be the one that makes the repository.
            setup = _setup_of(repository := self._repository_around(Path(cwd)))[0]
            shutil.copyfile(repository.git_dir / "index", start.with_suffix(".index"))
        with self._lock:
            start.write_bytes(msgspec.json.encode(_Start(cwd, setup)))

    def end(self, owner: str) -> None:
        with self._lock:
            self._close(self._start_of(owner))

    def end_all_but(self, running: Collection[str]) -> None:
        """The end of a turn can be missed, as in a crash."""
        with self._lock:
            for file in set(self._folder.glob("*.start")).difference(map(self._start_of, list(running))):
                self._close(file)

    def changed(self, repository: Repository) -> dict[str, str]:
        """By name, the digests of the hooks and settings that agents have changed, and the owner has not accepted."""
        with self._lock:
            self._catch_up(repository)
            (now, places), left = _setup_of(repository), _read(self._left_in(repository), _Left) or _Left()
        return {
            name: now.get(name, "")
            for name, original in sorted(left.originals.items())
            if now.get(name, "") != original
            and (name.startswith(_SETTING) or any(map(Path(name).is_relative_to, places)))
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
        """With the turns that still run, as in another worktree."""
        for file in self._folder.glob("*.start"):
            with suppress(GitError):
                if not (start := _read(file, _Start)):
                    continue
                if (theirs := self._repository_around(Path(start.cwd))).common_dir == repository.common_dir:
                    write_private(file, msgspec.json.encode(_Start(start.cwd, self._note(theirs, start, []))))

    def _close(self, file: Path) -> None:
        index = file.with_suffix(".index")
        with suppress(GitError):
            if start := _read(file, _Start):
                repository = self._repository_around(Path(start.cwd))
                self._note(repository, start, _staged_since(repository, index))
        for each in (file, index):
            each.unlink(missing_ok=True)

    def _note(self, repository: Repository, start: _Start, staged: list[str]) -> dict[str, str]:
        now = _setup_of(repository)[0]
        changed = {name: start.setup.get(name, "") for name, _ in start.setup.items() ^ now.items()}
        if changed or staged:
            left = _read(self._left_in(repository), _Left) or _Left()
            left = _Left(changed | left.originals, [*left.staged, *staged][-_STAGED_KEPT:])
            write_private(self._left_in(repository), msgspec.json.encode(left))
        return now

    def _start_of(self, owner: str) -> Path:
        return self._folder / f"{_digest(owner.encode())}.start"

    def _left_in(self, repository: Repository) -> Path:
        return self._folder / f"{_digest(bytes(repository.common_dir))}.left"


def _setup_of(repository: Repository) -> tuple[dict[str, str], list[Path]]:
    """A digest of each setting and of each file that says what a commit runs, and the places of such files."""
    values: dict[str, list[bytes]] = {}
    hooks, home = [repository.common_dir / "hooks"], repository.environ.get("HOME", "~")
    for entry in split(repository.git("config", "-z", "--list")):
        key, _, value = entry.partition(b"\n")
        values.setdefault(_SETTING + without_secrets(key.decode(errors="replace")), []).append(entry)
        if key == b"core.hookspath" and value != os.devnull.encode():
            hooks.append(repository.root / re.sub(r"^~(?=/)", lambda _: home, os.fsdecode(value)))
    managers = [repository.root / name for name in os.listdir(repository.root) if _MANAGERS.fullmatch(name)]
    places = [*hooks, *managers, repository.common_dir / "info/attributes"]
    setup = {name: _digest(b"\0".join(entries)) for name, entries in values.items()}
    for file in (file for place in places for file in _files_in(place)):
        with suppress(OSError), file.open("rb") as content:
            name = bytes(file).decode(errors="replace")
            setup[name] = hashlib.file_digest(content, "sha256").hexdigest()[:24] + "x" * os.access(file, os.X_OK)
    return setup, places


def _files_in(place: Path, depth: int = 2) -> Iterator[Path]:
    with suppress(OSError):
        if place.is_file() and place.suffix != ".sample":
            yield place
        # Git's own names first, so that no number of other files hides a hook.
        inside = sorted(place.iterdir(), key=lambda each: not _is_hook(each.name)) if depth and place.is_dir() else []
        for each in inside[:_FILES_READ]:
            yield from _files_in(each, depth - 1)


def _is_hook(name: str) -> bool:
    starts = ("pre-commit", "pre-push", "pre-auto-gc", "prepare-commit-msg", "commit-msg", "reference-transaction")
    return name in (*starts, "post-commit", "post-checkout", "post-index-change")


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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
