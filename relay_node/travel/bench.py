"""A scratch repository in which a parcel's git objects are put together, or checked before anything else sees them.

It reads other repositories' objects, writes to none, and has none of their settings. It all blocks.
"""

import hashlib
import re
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from relay_node.git import repository as git
from relay_node.git.repository import GitError, Place, Repository, joined, lines, quoted, shown
from relay_node.git.vault import Vault
from relay_node.git.versions import Change, Version, changes_in, format_of, index_info, nothing_like
from relay_node.travel.parcels import refused

MAX_FILES_BYTES = 8 * 2**30
MAX_LISTING_BYTES = 64 * 2**20
"""A few small trees that name each other can stand for billions of files."""
_LARGEST_IN_MEMORY = "1g"
_SETTINGS = ("core.bigFileThreshold=1m", "core.quotePath=false", "core.fsync=none")
_UNCONVERTED = "* -text -filter -ident !eol !working-tree-encoding !diff\n"
_ENTRY = re.compile(rb"(\d+) (\w+) (\w+) +(\S+)\t([^\0]*)\0")
# Old histories have these flaws, and they are no danger. All that else git's check knows is refused.
_HARMLESS = """zeroPaddedFilemode badFilemode badTimezone badDate zeroPaddedDate badEmail missingEmail badName
    missingNameBeforeEmail missingSpaceBeforeEmail missingSpaceBeforeDate"""
_STRICTLY = "--strict=" + ",".join(f"{flaw}=ignore" for flaw in _HARMLESS.split())


@dataclass(frozen=True)
class Listing:
    """All of a tree: its files and links, and the id of every object."""

    files: dict[bytes, Version]
    objects: set[str]


class Bench:
    def __init__(
        self, folder: Path, environ: Mapping[str, str], like: str, reading: Iterable[Path], shallow: Iterable[str] = ()
    ) -> None:
        """`like` is any object id, for its length. `reading` are folders of objects."""
        self.folder, self._environ = folder, environ
        self.format = format_of(like)
        self.nothing = nothing_like(like)
        self.empty_tree = hashlib.new(self.format, b"tree 0\0").hexdigest()
        files = {
            "HEAD": b"ref: refs/heads/none\n",
            "config": f"[core] repositoryformatversion = 1\n[extensions] objectformat = {self.format}\n".encode(),
            "info/attributes": _UNCONVERTED.encode(),
            "objects/info/alternates": lines(quoted(str(objects)) for objects in reading),
            "shallow": lines(shallow),
        }
        for name in ("refs", "info", "objects/info", "objects/pack"):
            (folder / name).mkdir(parents=True)
        for name, content in files.items():
            if content:
                (folder / name).write_bytes(content)

    def output(self, *arguments: str | bytes | Path, given: bytes = b"", work: Path | None = None) -> Iterator[bytes]:
        where = {"GIT_DIR": str(self.folder), "GIT_ALLOC_LIMIT": _LARGEST_IN_MEMORY, **git.NO_SETTINGS}
        environment = git.environment_for_git(self._environ, where | {"GIT_WORK_TREE": str(work or self.folder)})
        argv = [*git.GIT, *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
        with TemporaryFile(dir=self.folder) as asked, TemporaryFile(dir=self.folder) as errors:
            asked.write(given)
            asked.seek(0)
            with subprocess.Popen(
                argv, cwd=work or self.folder, env=environment, stdin=asked, stdout=subprocess.PIPE, stderr=errors
            ) as process:
                assert process.stdout
                (limit := threading.Timer(git.SECONDS, process.kill)).start()
                try:
                    while piece := process.stdout.read(2**18):
                        yield piece
                    process.wait()
                finally:
                    limit.cancel()
                    process.kill()
            if process.returncode:
                errors.seek(0)
                complaint = " ".join(shown(errors.read(500)).split()).rstrip(".") or "it took too long"
                raise GitError("git_failed", f"git failed: {complaint}.")

    def start_of(
        self, most: int, *arguments: str | bytes | Path, given: bytes = b"", work: Path | None = None
    ) -> bytes:
        """It stops soon after `most` bytes."""
        text = bytearray()
        for piece in self.output(*arguments, given=given, work=work):
            text += piece
            if len(text) > most:
                break
        return bytes(text)

    def git(self, *arguments: str | bytes | Path, given: bytes = b"", work: Path | None = None) -> bytes:
        if len(text := self.start_of(MAX_LISTING_BYTES, *arguments, given=given, work=work)) > MAX_LISTING_BYTES:
            raise GitError("too_big", "There are too many files to carry: about half a million fit.")
        return text

    def tree_with(self, tree: str, files: Iterable[tuple[bytes, Version]]) -> str:
        self.git("read-tree", tree)
        self.git("update-index", "-z", "--index-info", given=index_info(files))
        return self.git("write-tree", "--missing-ok").decode().strip()

    def tree_of(self, root: Path, paths: Iterable[bytes]) -> str:
        self.git("read-tree", "--empty")
        self.git("update-index", "--add", "--remove", "-z", "--stdin", given=joined(paths), work=root)
        return self.git("write-tree").decode().strip()

    def check_out(self, tree: str, folder: Path) -> None:
        self.git("read-tree", "-u", "--reset", tree, work=folder)

    def pack(self, wanted: Iterable[str], besides: Iterable[str] = ()) -> Iterator[bytes]:
        """What is packed already stays as it is. The rest is left for the parcel to compress."""
        asked = lines([*wanted, *(f"^{each}" for each in besides)])
        return self.output(
            "pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset", "--compression=0", given=asked
        )

    def admit(self, name: str, pieces: Iterable[bytes], advice: str = "") -> Path:
        """Git checks each object, that all they name is here, and that no tree has `..` or `.git` in any spelling."""
        pack = self.folder / f"objects/pack/{name}.pack"
        with pack.open("xb") as file:
            file.writelines(pieces)
        try:
            self.git("index-pack", _STRICTLY, pack)
        except GitError as error:
            lacks = "did not receive expected object" in error.message
            raise refused(advice if advice and lacks else error.message.rstrip(".")) from None
        return pack

    def check_kinds(self, kinds: Mapping[str | None, str]) -> None:
        ids = list(filter(None, kinds))
        found = self.git("cat-file", "--batch-check=%(objecttype)", given=lines(ids)).decode().splitlines()
        if found != [kinds[id] for id in ids]:
            raise refused("it names a commit or files that are not here. If the clone has just changed, try again")

    def listing(self, tree: str) -> Listing:
        files, objects, size = {}, {tree}, 0
        for entry in _ENTRY.finditer(self.git("ls-tree", "-r", "-t", "-l", "-z", tree)):
            mode, kind, id, length, path = entry.groups()
            if kind == b"blob" and not length.isdigit():
                raise refused(f"the clone here lacks the contents of {shown(path)}. If it is partial, fetch them")
            if kind == b"commit" or {b"", b".", b"..", b".git"}.intersection(path.lower().split(b"/")):
                raise refused(f"{shown(path)} is no place for a file")
            objects.add(id.decode())
            if kind == b"blob":
                files[path], size = Version(mode, id), size + int(length)
        if size > MAX_FILES_BYTES:
            raise refused(f"its files unpack to over {MAX_FILES_BYTES // 2**30} GiB")
        return Listing(files, objects)

    def changes(self, old: str, new: str) -> list[Change]:
        changes = changes_in(self.git("diff-tree", "-r", "-t", "-z", "--no-renames", old, new))
        return [change for change in changes if b"040000" not in (change.old.mode, change.new.mode)]

    def contents(self, versions: Iterable[Version]) -> Iterator[bytes]:
        text, at = self.git("cat-file", "--batch=%(objectsize)", given=lines(v.id.decode() for v in versions)), 0
        while at < len(text):
            start = text.index(b"\n", at) + 1
            at = start + int(text[at:start]) + 1
            yield text[start : at - 1]

    def put_into(self, vault: Vault, objects: set[str]) -> None:
        """The vault is `in_use`."""
        if lacking := vault.lacking(objects - {self.empty_tree}):
            Repository(Place(*[str(self.folder)] * 3), self._environ).pack_into(vault.objects, lacking)


def shallow_commits(repository: Repository) -> list[str]:
    file = repository.common_dir / "shallow"
    return file.read_text().split() if file.exists() else []
