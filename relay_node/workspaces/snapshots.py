"""A working tree's files as a git tree, byte for byte, without touching the tree or its index.

The repository's own settings would convert line endings, run filters, trust `assume-unchanged` and leave out nested
repositories. So snapshots have a git folder and an index of their own, and share only the objects.
"""

import hashlib
import os
import shutil
import stat
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from relay_node.home import write_private
from relay_node.workspaces.git import SECONDS, Repository, WorkspaceError, joined, run_git, split

MAX_BYTES = 2 * 2**30
_CONVERSIONS = ("text", "eol", "crlf", "filter", "ident", "working-tree-encoding")
_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !merge !diff !conflict-marker-size\n"
_BORROWED_SETTINGS = ("core.excludesfile", "core.ignorecase", "core.precomposeunicode")
_PLACEHOLDER = b".relay-node-placeholder"
_locks: WeakValueDictionary[Path, threading.RLock] = WeakValueDictionary()
_locks_guard = threading.Lock()


@dataclass(frozen=True)
class Change:
    """`status` is A, D, M or, for a change between file and link, T. The counts are None for a binary file."""

    path: bytes
    status: str
    added: int | None = None
    removed: int | None = None


class Snapshots:
    """Use it `held`. Its folder, in `folders`, is only a cache."""

    def __init__(self, repository: Repository, folders: Path, seconds: float = SECONDS) -> None:
        self.repository = repository
        self.root = repository.root
        self.folder = folders / hashlib.sha256(os.fsencode(f"{self.root}\0{repository.git_dir}")).hexdigest()[:24]
        self._seconds = seconds

    @contextmanager
    def held(self) -> Iterator["Snapshots"]:
        with _locks_guard:
            lock = _locks.setdefault(self.folder, threading.RLock())
        with lock:
            self._lay_out()
            (self.folder / "index.lock").unlink(missing_ok=True)  # Left by a crash.
            os.utime(self.folder)
            yield self

    def git(self, *arguments: str | bytes, given: bytes = b"", also_ok: int = 0, index: str = "index") -> bytes:
        variables = {
            "GIT_DIR": str(self.folder),
            "GIT_INDEX_FILE": str(self.folder / index),
            "GIT_WORK_TREE": str(self.root),
            "GIT_OBJECT_DIRECTORY": str(self.repository.common_dir / "objects"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        return run_git(
            self.repository.environ,
            self.root,
            *arguments,
            given=given,
            also_ok=also_ok,
            variables=variables,
            seconds=self._seconds,
        )

    def take(
        self,
        limit: int = MAX_BYTES,
        *,
        since: str | None = None,
        reading: Collection[bytes] = (),
        without: Collection[bytes] = (),
    ) -> str:
        """Return the tree of all that is tracked or not ignored. Raises if over `limit` bytes are new or changed.

        Ignoring a file of the tree `since` does not delete it. The paths in `reading` are read afresh, ignored or not,
        and those in `without` are left out.
        """
        self._configure()
        self._forget_tidiness()
        tree = self._retried(limit, since, reading)
        self._remove(without)
        return self.git("write-tree").decode().strip() if without else tree

    def take_quickly(self, limit: int) -> str:
        """Like `take`, but it notices a change to git's own settings only once the index changes too."""
        return self._retried(limit, None, ())

    def check_out(self, tree: str) -> None:
        self.git("-c", "checkout.workers=0", "read-tree", "-u", "--reset", tree)

    def changes(self, old: str, new: str) -> list[Change]:
        fields = split(self._diff_trees("-r", "-z", "--raw", "--numstat", old, new))
        count = len(fields) // 3
        counts = ([None if n == b"-" else int(n) for n in line.split(b"\t")[:2]] for line in fields[2 * count :])
        return [Change(fields[2 * n + 1], chr(fields[2 * n][-1]), *lines) for n, lines in enumerate(counts)]

    def diff(self, old: str, new: str, paths: Iterable[bytes]) -> bytes:
        literal = (b":(literal)" + path for path in paths)
        return self._diff_trees("-p", old, new, "--", *literal)

    def paths(self) -> list[bytes]:
        return split(self.git("ls-files", "-z"))

    def unusual_modes(self, paths: Iterable[bytes]) -> dict[bytes, int]:
        """Git knows only two modes, and a private file must stay private."""
        modes, prefix = {}, bytes(self.root) + b"/"
        for path in paths:
            try:
                mode = os.lstat(prefix + path).st_mode
            except OSError:
                continue
            if mode not in (0o100644, 0o100755) and stat.S_ISREG(mode):
                modes[path] = stat.S_IMODE(mode)
        return modes

    def set_modes(self, modes: Mapping[bytes, int]) -> None:
        """Whether a file can be run stays as git has it."""
        for path, mode in modes.items():
            if self._is_file(path) and not os.path.islink(full := self._full(path)):
                runs = os.stat(full).st_mode & stat.S_IXUSR
                os.chmod(
                    full, mode if runs == mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2 if runs else mode & ~0o111
                )

    def ignored(self) -> list[bytes]:
        """What the last snapshot left out. A whole folder ends with a slash."""
        return split(
            self.git("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory", "--no-empty-directory")
        )

    def left_out_matching(self, patterns: Path) -> list[bytes]:
        return split(self.git("ls-files", "-z", "-o", "-i", f"--exclude-from={patterns}"))

    def _diff_trees(self, *arguments: str | bytes) -> bytes:
        """Git would read the index for nothing, and fail if it is damaged."""
        return self.git("-c", "core.quotePath=false", "diff-tree", "--no-renames", *arguments, index="absent")

    def _retried(self, limit: int, since: str | None, reading: Collection[bytes]) -> str:
        if not (self.folder / "index").exists():
            self._borrow_index()
        try:
            return self._take(limit, since, reading)
        except WorkspaceError as error:
            if not any(word in str(error) for word in ("invalid object", "index file", "bad signature")):
                raise
        # It is damaged, or git has since cleaned up objects that only it knew of.
        (self.folder / "index").unlink(missing_ok=True)
        self._forget_tidiness()
        return self._take(limit, since, reading)

    def _take(self, limit: int, since: str | None, reading: Collection[bytes]) -> str:
        self._remove(reading)
        with ThreadPoolExecutor(1) as beside:
            listing = beside.submit(self._untracked)
            fields = split(self.git("diff-files", "-z", "--name-status"))
        changed = {path: status for status, path in zip(fields[::2], fields[1::2], strict=True)}
        gone = [path for path, status in changed.items() if status == b"D"]
        self._remove(gone)
        new = self._untracked() if any(os.path.isdir(self._full(path)) for path in gone) else listing.result()
        wanted = {*self._inside_repositories(new), *changed.keys() - gone, *filter(self._is_file, reading)}
        if self._may_be_untidy([*wanted, *gone]):
            wanted = self._tidied(wanted, since, reading)
        self._check_size(wanted, limit)
        if wanted:
            self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=joined(sorted(wanted)))
        (self.folder / "tidy").write_text(self._own_index_state())
        return self.git("write-tree").decode().strip()

    def _untracked(self) -> list[bytes]:
        return split(self.git("ls-files", "-z", "-o", "--exclude-standard"))

    def _inside_repositories(self, untracked: list[bytes]) -> list[bytes]:
        """Git lists a nested repository as one folder, but looks inside any folder of which the index has an entry."""
        opened: list[bytes] = []
        while closed := [
            path + _PLACEHOLDER for path in untracked if path.endswith(b"/") and path + _PLACEHOLDER not in opened
        ]:
            empty = self.git("hash-object", "--stdin").strip()
            entries = (b"100644 %s\t%s" % (empty, path) for path in closed)
            self.git("update-index", "-z", "--index-info", given=joined(entries))
            opened += closed
            untracked = self._untracked()
        self._remove(opened)
        return [path for path in untracked if not path.endswith(b"/")]

    def _may_be_untidy(self, changed: Iterable[bytes]) -> bool:
        same_index = self._read("tidy") == self._own_index_state()
        return not same_index or any(os.path.basename(path) == b".gitignore" for path in changed)

    def _tidied(self, wanted: set[bytes], since: str | None, reading: Collection[bytes]) -> set[bytes]:
        """A file that is ignored belongs in a snapshot only if it is tracked, or was in the tree `since`."""
        self._forget_tidiness()
        matching = ("ls-files", "-z", "-c", "-i", "--exclude-standard")
        with ThreadPoolExecutor(1) as beside:
            tracked = beside.submit(self.repository.git, *matching)
            held = set(split(self.git(*matching)))
        belonging = {*split(tracked.result()), *reading}
        unwanted = held - belonging
        if since:
            differing = split(self.git("diff-index", "--cached", "-z", "--name-status", since))
            statuses = dict(zip(differing[1::2], differing[::2], strict=True))
            unwanted = {path for path in unwanted if statuses.get(path) == b"A"}
            belonging.update(path for path, status in statuses.items() if status == b"D")
        self._remove(unwanted)
        return (wanted - unwanted).union(filter(self._is_file, belonging - held))

    def _check_size(self, paths: Iterable[bytes], limit: int) -> None:
        sizes = {}
        for path in paths:
            with suppress(OSError):
                sizes[path] = os.lstat(self._full(path)).st_size
        if sum(sizes.values()) > limit:
            largest = max(sizes, key=sizes.__getitem__).decode(errors="replace")
            raise WorkspaceError(
                "too_big",
                f"{self.root} has over {limit // 2**20:,} MiB of new or changed files, such as {largest}. "
                "Commit or ignore the large ones.",
            )

    def _borrow_index(self) -> None:
        """Start from the repository's own index, to spare reading every file, less each entry that may not be true."""
        own = self.repository.git_dir / "index"
        converts = self.repository.git("config", "core.autocrlf", also_ok=1).strip().lower() not in (b"", b"false")
        if converts or not own.exists() or any(self.repository.git_dir.glob("sharedindex.*")):
            return
        shutil.copy2(own, self.folder / "index")  # With its time, by which git knows which entries to doubt.
        try:
            unconverted = f":(exclude,attr:{' '.join(f'!{name}' for name in _CONVERSIONS)})"
            doubtful = split(self.repository.git("ls-files", "-z", "--", ".", unconverted))
            entries = (entry.partition(b"\t") for entry in split(self.git("ls-files", "-z", "-v", "--stage")))
            plain = (b"H 100", b"H 120")  # Not assumed unchanged, sparse, unmerged or a submodule.
            self._remove(doubtful + [path for facts, _, path in entries if not facts.startswith(plain)])
        except WorkspaceError:
            (self.folder / "index").unlink()

    def _lay_out(self) -> None:
        """Every time, since a crash can leave any part of the folder missing."""
        (self.folder / "refs/heads").mkdir(parents=True, exist_ok=True)
        self._ensure("HEAD", "ref: refs/heads/none\n")
        self._ensure("info/attributes", _ATTRIBUTES)
        with suppress(FileExistsError):
            (self.folder / "info/exclude").symlink_to(self.repository.common_dir / "info/exclude")
        if not self._read("config"):
            self._configure()

    def _configure(self) -> None:
        listed = (os.fsdecode(entry).partition("\n") for entry in split(self.repository.git("config", "-z", "--list")))
        theirs = {key: value for key, _, value in listed}
        settings = {key: theirs[key] or "true" for key in _BORROWED_SETTINGS if key in theirs}
        settings |= {"core.repositoryformatversion": "1", "merge.directoryRenames": "false"}
        settings["extensions.objectformat"] = theirs.get("extensions.objectformat", "sha1")
        lines = (f"[{key.partition('.')[0]}] {key.partition('.')[2]} = {_quoted(v)}\n" for key, v in settings.items())
        self._ensure("config", "".join(lines))

    def _ensure(self, name: str, content: str) -> None:
        """Never in place: a git that only reads may be using the folder."""
        if self._read(name) != content:
            write_private(self.folder / name, os.fsencode(content))

    def _read(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return os.fsdecode((self.folder / name).read_bytes())
        return None

    def _remove(self, paths: Collection[bytes]) -> None:
        if paths:
            self.git("update-index", "--force-remove", "-z", "--stdin", given=joined(paths))

    def _forget_tidiness(self) -> None:
        (self.folder / "tidy").unlink(missing_ok=True)

    def _own_index_state(self) -> str:
        with suppress(FileNotFoundError):
            status = (self.repository.git_dir / "index").stat()
            return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
        return ""

    def _full(self, path: bytes) -> bytes:
        return os.path.join(bytes(self.root), path)

    def _is_file(self, path: bytes) -> bool:
        """Or a link, and not behind one."""
        full = self._full(path)
        direct = os.path.realpath(os.path.dirname(full)) == os.path.dirname(full)
        return direct and (os.path.islink(full) or os.path.isfile(full))


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
