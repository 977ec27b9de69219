"""Where the contents of snapshots lie: a bare repository in the node's private home.

It borrows no object from the person's repositories, so nothing that they do there can take one away.
"""

import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakSet

from relay_node.git.repository import NO_SETTINGS, SIZES, lines, run_git, sizes_in
from relay_node.git.versions import FORMATS, format_of
from relay_node.storage.home import make_private_folder, write_private


@dataclass(frozen=True, eq=False)
class Hold:
    """While this object lives, its tree is not collected."""

    tree: str


class Vault:
    """A tree lasts while the vault is `in_use`, and beyond that if it is kept or held. All of this blocks."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self.folder = folder
        self.objects = folder / "objects"
        self._holds: WeakSet[Hold] = WeakSet()
        self._changing_holds = threading.Lock()
        self._environ = environ
        self._users = 0
        self._turn = threading.Condition()
        self._changing_refs = threading.Lock()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._turn:
            self._lay_out()
            self._users += 1
        try:
            yield
        finally:
            with self._turn:
                self._users -= 1
                self._turn.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._turn:
            self._turn.wait_for(lambda: not self._users)
            yield

    def hold(self, tree: str) -> Hold:
        """The vault is `in_use`, or the tree is held already. Unlike the rest, this never waits for a collection."""
        with self._changing_holds:
            self._holds.add(hold := Hold(tree))
        return hold

    def release(self, hold: Hold) -> None:
        with self._changing_holds:
            self._holds.discard(hold)

    def held(self) -> list[str]:
        with self._changing_holds:
            return [hold.tree for hold in self._holds]

    def keep(self, trees: Mapping[str, str | None]) -> None:
        """Point refs at trees, or with None delete them."""
        orders = [f"update refs/{ref} {id}" if id else f"delete refs/{ref}" for ref, id in trees.items()]
        with self._changing_refs:
            for ref in ("packed-refs", *(f"refs/{ref}" for ref in trees)):
                (self.folder / f"{ref}.lock").unlink(missing_ok=True)  # Left by a crash.
            if orders:
                self._git("update-ref", "--stdin", given=lines(orders))

    def kept(self, *below: str) -> dict[str, str]:
        listing = self._git("for-each-ref", "--format=%(refname:lstrip=1) %(objectname)", *(f"refs/{b}" for b in below))
        return dict(line.split(" ") for line in listing.splitlines())

    def lacking(self, ids: Iterable[str]) -> set[str]:
        wanted = set(ids)
        return wanted - sizes_in(self._git("cat-file", SIZES, given=lines(wanted))).keys()

    def generation(self) -> bytes:
        """It changes whenever objects may have gone."""
        with suppress(FileNotFoundError):
            return (self.folder / "generation").read_bytes()
        return b""

    def size(self) -> int:
        counts = dict(line.split(": ") for line in self._git("count-objects", "--verbose").splitlines())
        return sum(int(counts[kind]) for kind in ("size", "size-pack", "size-garbage")) * 1024

    def size_of(self, trees: Iterable[str]) -> int:
        return int(self._git("rev-list", "--objects", "--disk-usage", "--stdin", given=lines(set(trees))))

    def collect(self, limit: int) -> None:
        """Delete what is neither kept nor held. Use it `alone`."""
        self.keep(dict.fromkeys(self.kept("held")) | {f"held/{tree}": tree for tree in self.held()})
        self._next_generation()
        self._git("prune", "--expire=now")
        for left_by_a_crash in self.folder.glob("index-*"):
            left_by_a_crash.unlink()
        size, needed = self.size(), self.size_of(self.kept("").values())
        # Packs hold committed files, and rewriting them is slow: only where it gains much, or meets the limit.
        if size - needed > limit / 10 or size > limit >= needed:
            self._git("repack", "--quiet", "-a", "-d", "-n", "--window=0", "--no-write-bitmap-index")

    def git(self, *arguments: str | bytes, given: bytes = b"", index: Path | None = None) -> bytes:
        where = {"GIT_DIR": str(self.folder), **NO_SETTINGS, **({"GIT_INDEX_FILE": str(index)} if index else {})}
        return run_git(self._environ, self.folder, *arguments, given=given, variables=where)

    def _next_generation(self) -> None:
        write_private(self.folder / "generation", secrets.token_hex(8).encode())

    def _lay_out(self) -> None:
        if not all((self.folder / part).exists() for part in ("generation", "HEAD", "objects", "refs")):
            make_private_folder(self.folder.parent)
            make_private_folder(self.folder)
            self._git("init", "--quiet", "--bare", "--template=", f"--object-format={self.folder.name}")
            self._next_generation()

    def _git(self, *arguments: str, given: bytes = b"") -> str:
        return self.git(*arguments, given=given).decode()


class Vaults:
    """Git cannot mix the two kinds of object id, so each has a vault, made when it is first used."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self._by_format = {name: Vault(folder / name, environ) for name in FORMATS.values()}

    def of_format(self, name: str) -> Vault:
        return self._by_format[name]

    def for_id(self, id: str) -> Vault:
        return self._by_format[format_of(id)]

    def existing(self) -> list[Vault]:
        return [vault for vault in self._by_format.values() if vault.generation()]
