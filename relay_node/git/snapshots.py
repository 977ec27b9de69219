"""A working tree's files as a git tree, byte for byte, without touching the tree, its index or its repository."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MappingProxyType

from relay_node.git import inner
from relay_node.git.cache import Cache
from relay_node.git.repository import GitError, joined, shown, split, steps_to
from relay_node.git.versions import Change, Version, change_from, index_info

MAX_BYTES = 2 * 2**30
_PLACEHOLDER = b".relay-node-placeholder"


class Snapshots(Cache):
    """Use it `held`."""

    taken_in: Mapping[bytes, float] = MappingProxyType({})
    """The files that its snapshots found changed, and when each was."""

    def take(
        self, *, since: str | None = None, reading: Collection[bytes] = (), without: Collection[bytes] = ()
    ) -> str:
        """Return the tree of all that is tracked or not ignored. Raises if over `MAX_BYTES` are new or changed.

        Ignoring a file of the tree `since` does not delete it. The paths in `reading` are read afresh, ignored or not,
        and those in `without` are left out.
        """
        self.configure()
        self._forget_tidiness()
        tree = self._retried(MAX_BYTES, None, since, reading)
        self.remove(without)
        return self.git("write-tree").decode().strip() if without else tree

    def take_quickly(self, limit: int, room: int) -> str:
        """Like `take`, but it notices a change to git's own settings only once the index changes too.

        `limit` is for new or changed files, and `room` for committed ones that the vault does not have yet.
        """
        return self._retried(limit, room, None, ())

    def changed_at(self) -> float:
        """The time of the newest change that any snapshot has taken in."""
        with suppress(ValueError):
            if (at := float(self.read("changed") or 0)) <= time.time():  # Or the clock has been set back.
                return at
        return 0

    def check_out(self, tree: str) -> None:
        self.git("-c", "checkout.workers=0", "read-tree", "-u", "--reset", tree)
        self.note_filled()

    def export(self, versions: Iterable[Version], folder: Path) -> None:
        """Write files into a folder, each under its place in the list. A deletion has a place, and no file."""
        with self._spare_index((b"%d" % number, version) for number, version in enumerate(versions)):
            self.git("checkout-index", "--all", f"--prefix={folder}/", index="spare")

    def edited(self, tree: str, files: Collection[tuple[bytes, Version]]) -> str:
        if not files:
            return tree
        with self._spare_index(files, tree):
            return self.git("write-tree", index="spare").decode().strip()

    def changes(self, old: str, new: str) -> list[Change]:
        fields = split(self._diff_trees("-r", "-z", "--raw", "--numstat", old, new)) if old != new else []
        count = len(fields) // 3
        counts = ([None if n == b"-" else int(n) for n in line.split(b"\t")[:2]] for line in fields[2 * count :])
        return [change_from(fields[2 * n], fields[2 * n + 1], *lines) for n, lines in enumerate(counts)]

    def diff(self, old: str, new: str, paths: Iterable[bytes]) -> bytes:
        return self._diff_trees("-p", old, new, "--", *(b":(literal)" + path for path in paths))

    def paths(self) -> list[bytes]:
        return split(self.git("ls-files", "-z"))

    def left_out(self, *options: str | bytes) -> list[bytes]:
        """What the last snapshot does not hold, and the patterns that `options` name match."""
        return split(self.git("ls-files", "-z", "-o", "-i", *options))

    @contextmanager
    def _spare_index(self, files: Iterable[tuple[bytes, Version]], tree: str = "--empty") -> Iterator[None]:
        try:
            self.git("read-tree", tree, index="spare")
            self._enter(files, "spare")
            yield
        finally:
            (self.cache / "spare").unlink(missing_ok=True)

    def _diff_trees(self, *arguments: str | bytes) -> bytes:
        """Git would read the index for nothing, and fail if it is damaged."""
        return self.git("-c", "core.quotePath=false", "diff-tree", "--no-renames", *arguments, index="absent")

    def _retried(self, limit: int, room: int | None, since: str | None, reading: Collection[bytes]) -> str:
        try:
            if self.fill(room):
                self._forget_tidiness()
            return self._take(limit, since, reading)
        except GitError as error:
            if not any(word in str(error) for word in ("invalid object", "index file", "bad signature")):
                raise
        self.index.unlink(missing_ok=True)  # It is damaged.
        self.note_filled()
        self._forget_tidiness()
        return self._take(limit, since, reading)

    def _take(self, limit: int, since: str | None, reading: Collection[bytes]) -> str:
        self.remove(reading)
        with ThreadPoolExecutor(1) as beside:
            listing = beside.submit(self._list_untracked)
            fields = split(self.git("diff-files", "-z", "--name-status"))
        changed = {path: status for status, path in zip(fields[::2], fields[1::2], strict=True)}
        gone = [path for path, status in changed.items() if status == b"D"]
        self._note_changed(gone)
        self.remove(gone)
        # Git does not look into a folder that has taken the place of a file in the index.
        is_stale = any(os.path.isdir(self.full(path)) for path in gone)
        untracked = self._untracked(self._list_untracked() if is_stale else listing.result())
        wanted = {*untracked, *changed.keys() - gone, *filter(self._is_file, reading)}
        if self._may_be_untidy([*wanted, *gone]):
            wanted = self._tidied(wanted, since, reading)
        self._check_size(wanted, limit)
        if wanted:
            self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=joined(sorted(wanted)))
            self._note_changed(wanted)
        (self.cache / "tidy").write_text(self._own_index_state())
        return self.git("write-tree").decode().strip()

    def _note_changed(self, paths: Collection[bytes]) -> None:
        """For a file that has gone, the nearest folder that is left tells when."""

        def changed_at(path: bytes) -> float:
            for step in reversed([b"", *steps_to(path)]):
                with suppress(OSError):
                    return os.lstat(self.full(step)).st_ctime
            return 0

        if paths:
            self.taken_in = {**self.taken_in, **{path: changed_at(path) for path in paths}}
            (self.cache / "changed").write_text(repr(max(self.changed_at(), *self.taken_in.values())))

    def _list_untracked(self) -> list[bytes]:
        return split(self.git("ls-files", "-z", "-o", "--exclude-standard"))

    def _untracked(self, untracked: list[bytes]) -> list[bytes]:
        """Git lists a nested repository as one folder, but looks inside any folder of which the index has an entry."""
        opened: list[bytes] = []
        while True:
            closed = {path + _PLACEHOLDER for path in untracked if path.endswith(b"/")}.difference(opened)
            if not closed:
                self.remove(opened)
                return [path for path in untracked if not path.endswith(b"/")]
            empty = Version(b"100644", self.git("hash-object", "--stdin").strip())
            self._enter((path, empty) for path in closed)
            opened += closed
            untracked = self._list_untracked()

    def _enter(self, files: Iterable[tuple[bytes, Version]], index: str = "index") -> None:
        self.git("update-index", "-z", "--index-info", given=index_info(files), index=index)

    def _may_be_untidy(self, changed: Iterable[bytes]) -> bool:
        same_index = self.read("tidy") == self._own_index_state()
        return not same_index or any(os.path.basename(path) == b".gitignore" for path in changed)

    def _tidied(self, wanted: set[bytes], since: str | None, reading: Collection[bytes]) -> set[bytes]:
        """A file that is ignored belongs in a snapshot only if it is tracked, or was in the tree `since`."""
        self._forget_tidiness()
        matching = ("ls-files", "-z", "-c", "-i", "--exclude-standard")
        with ThreadPoolExecutor(2) as beside:
            tracked, of_submodules = beside.submit(self.repository.git, *matching), beside.submit(self._of_submodules)
            held = set(split(self.git(*matching)))
        belonging = {*split(tracked.result()), *of_submodules.result(), *reading}
        unwanted = held - belonging
        if since:
            differing = split(self.git("diff-index", "--cached", "-z", "--name-status", since))
            statuses = dict(zip(differing[1::2], differing[::2], strict=True))
            unwanted = {path for path in unwanted if statuses.get(path) == b"A"}
            belonging.update(path for path, status in statuses.items() if status == b"D")
        self.remove(unwanted)
        missing = belonging.difference(self.paths() if of_submodules.result() else held)
        return (wanted - unwanted).union(filter(self._is_file, missing))

    def _of_submodules(self) -> list[bytes]:
        """What the outer repository ignores does not hold in them."""
        return [
            inner.prefix_of(submodule, self.root) + path
            for submodule in inner.all_inside(self.repository, untracked=False)
            for path in split(submodule.git("ls-files", "-z", "-c", "-o", "--exclude-standard"))
        ]

    def _check_size(self, paths: Iterable[bytes], limit: int) -> None:
        sizes = {}
        for path in paths:
            with suppress(OSError):
                sizes[path] = os.lstat(self.full(path)).st_size
        if sum(sizes.values()) > limit:
            largest = shown(max(sizes, key=sizes.__getitem__))
            raise GitError(
                "too_big",
                f"{self.root} has over {limit // 2**20:,} MiB of new or changed files, such as {largest}. "
                "Commit or ignore the large ones.",
            )

    def _forget_tidiness(self) -> None:
        (self.cache / "tidy").unlink(missing_ok=True)

    def _own_index_state(self) -> str:
        with suppress(FileNotFoundError):
            status = (self.repository.git_dir / "index").stat()
            return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
        return ""

    def _is_file(self, path: bytes) -> bool:
        """Or a link, and not behind one."""
        full = self.full(path)
        direct = os.path.realpath(os.path.dirname(full)) == os.path.dirname(full)
        return direct and (os.path.islink(full) or os.path.isfile(full))
