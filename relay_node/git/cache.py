"""The git folder and index through which the node reads one working tree. It can be deleted at any time.

The repository's own settings would convert line endings, run filters, trust `assume-unchanged` and leave out nested
repositories. This folder has none of them, and its objects are the vault's.
"""

import functools
import hashlib
import os
import shutil
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

from relay_node.git.indexes import converted_files
from relay_node.git.repository import NO_SETTINGS, GitError, Repository, entries_in, joined, quoted, run_git, split
from relay_node.git.vault import Vault, Vaults
from relay_node.storage.home import write_private

_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !merge !diff !conflict-marker-size\n"
_BORROWED_SETTINGS = ("core.excludesfile", "core.ignorecase", "core.precomposeunicode")
_locks: WeakValueDictionary[Path, threading.RLock] = WeakValueDictionary()
_locks_guard = threading.Lock()


class Cache:
    def __init__(self, repository: Repository, folders: Path, vaults: Vaults) -> None:
        self.repository, self.root, self.full = repository, repository.root, repository.full
        key = os.fsencode(f"{repository.root}\0{repository.git_dir}")
        self.cache = folders / hashlib.sha256(key).hexdigest()[:24]
        self.index = self.cache / "index"
        self._vaults = vaults
        self.called_off = threading.Event()
        """Once it is set, the next git command fails instead of running."""

    @functools.cached_property
    def vault(self) -> Vault:
        return self._vaults.of_format(self.repository.object_format())

    @contextmanager
    def held(self) -> Iterator[Self]:
        with _locks_guard:
            lock = _locks.setdefault(self.cache, threading.RLock())
        with self.vault.in_use(), lock:
            self._lay_out()
            for left_by_a_crash in self.cache.glob("*.lock"):
                left_by_a_crash.unlink()
            os.utime(self.cache)
            yield self

    def git(self, *arguments: str | bytes, given: bytes = b"", also_ok: int = 0, index: str = "index") -> bytes:
        if self.called_off.is_set():
            raise GitError("called_off", "The snapshot was no longer wanted.")
        where = {
            "GIT_DIR": str(self.cache),
            "GIT_INDEX_FILE": str(self.cache / index),
            "GIT_WORK_TREE": str(self.root),
            "GIT_OBJECT_DIRECTORY": str(self.vault.objects),
            **NO_SETTINGS,
        }
        return run_git(self.repository.environ, self.root, *arguments, given=given, also_ok=also_ok, variables=where)

    def remove(self, paths: Collection[bytes], index: str = "index") -> None:
        if paths:
            self.git("update-index", "--force-remove", "-z", "--stdin", given=joined(paths), index=index)

    def fill(self, room: int | None) -> bool:
        """See that there is an index, and that the vault has all that it names. Return whether that took anything.

        Raises if that would add over `room` bytes to the vault.
        """
        if self.index.exists() and self.read("generation") == self.vault.generation().decode():
            return False
        (self.cache / "generation").unlink(missing_ok=True)
        if not self.index.exists():
            self._borrow_index()
        entries = [(id.decode(), path) for _, id, path in entries_in(self.git("ls-files", "-z", "--stage"))]
        lacking = self.vault.lacking(id for id, _ in entries)
        sizes = self.repository.sizes_of(lacking) if lacking else {}
        if room is not None and sum(sizes.values()) > room:
            raise GitError("too_big", f"{self.root} has over {room // 2**20:,} MiB of files.")
        if sizes:
            self.repository.pack_into(self.vault.objects, sizes)
        self.remove([path for id, path in entries if id in lacking and id not in sizes])
        self.note_filled()
        return True

    def note_filled(self) -> None:
        (self.cache / "generation").write_bytes(self.vault.generation())

    def configure(self) -> None:
        theirs = self.repository.settings()
        settings = {key: theirs[key] or "true" for key in _BORROWED_SETTINGS if key in theirs}
        settings |= {"core.repositoryformatversion": "1", "merge.directoryRenames": "false"}
        settings["extensions.objectformat"] = theirs.get("extensions.objectformat", "sha1")
        lines = (f"[{key.partition('.')[0]}] {key.partition('.')[2]} = {quoted(v)}\n" for key, v in settings.items())
        self._ensure("config", "".join(lines))

    def read(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return os.fsdecode((self.cache / name).read_bytes())
        return None

    def _borrow_index(self) -> None:
        """Start from the repository's own index, to spare reading every file, less each entry that may not be true."""
        own, draft = self.repository.git_dir / "index", self.cache / "borrowed"
        if not own.exists() or any(self.repository.git_dir.glob("sharedindex.*")):
            return
        shutil.copy2(own, draft)  # With its time, by which git knows which entries to doubt.
        with suppress(GitError):  # As for a sparse index, whose trees are not in the vault.
            listed = split(self.git("ls-files", "-z", "-v", "--stage", "--sparse", index=draft.name))
            plain = (b"H 100", b"H 120")  # Not assumed unchanged, sparse, unmerged or a submodule.
            doubtful = [entry.partition(b"\t")[2] for entry in listed if not entry.startswith(plain)]
            if any(path.endswith(b"/") for path in doubtful):
                return
            self.remove([*doubtful, *converted_files(self.repository)], draft.name)
            draft.rename(self.index)

    def _lay_out(self) -> None:
        """Every time, since a crash can leave any part of the folder missing."""
        (self.cache / "refs/heads").mkdir(parents=True, exist_ok=True)
        self._ensure("HEAD", "ref: refs/heads/none\n")
        self._ensure("info/attributes", _ATTRIBUTES)
        with suppress(FileExistsError):
            (self.cache / "info/exclude").symlink_to(self.repository.common_dir / "info/exclude")
        if not self.read("config"):
            self.configure()

    def _ensure(self, name: str, content: str) -> None:
        if self.read(name) != content:
            write_private(self.cache / name, os.fsencode(content))
