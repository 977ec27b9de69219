"""Running `git` so that nothing in a repository can make it run anything else."""

import itertools
import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from relay_node.wording import first_few
from relay_protocol import ErrorCode, RelayError

SECONDS = 600
NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
GITLINK = b"160000"
"""The mode of a submodule's entry."""
SIZES = "--batch-check=%(objectname) %(objectsize:disk)"
_ENTRY = re.compile(rb"(\d+) (?:blob |commit )?(\w+)(?: \d)?\t([^\0]*)\0")
"""A tree has the kind of object before its id, and an index has the stage after it."""
_SAFE = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "submodule.recurse=false",
    "protocol.allow=never",
)
GIT = ("git", *(word for setting in _SAFE for word in ("-c", setting)))
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")
_OWN_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",  # Or even a command that only reads rewrites the person's index.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    **{f"GIT_{role}_NAME": "relay-node" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "relay-node@localhost" for role in ("AUTHOR", "COMMITTER")},
}
_UNFINISHED = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}


class GitError(RelayError):
    """A repository or a working tree does not allow it."""

    def __init__(self, reason: str, message: str, paths: Iterable[bytes] = ()) -> None:
        files = sorted(map(shown, paths))
        super().__init__(ErrorCode.UNAVAILABLE, message, reason=reason, **{"files": files} if files else {})
        self.reason = reason


def shown(path: bytes) -> str:
    return path.decode(errors="replace")


def some_of(paths: Sequence[bytes], most: int = 3) -> str:
    return first_few(list(map(shown, paths[:most])), most, len(paths))


def environment_for_git(environ: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    kept = {key: value for key, value in environ.items() if not key.startswith("GIT_") or key in _KEPT_VARIABLES}
    return {**kept, **_OWN_VARIABLES, **variables}


def run_git(
    environ: Mapping[str, str],
    cwd: Path,
    *arguments: str | bytes | Path,
    given: bytes | BinaryIO = b"",
    also_ok: int = 0,
    variables: Mapping[str, str] | None = None,
) -> bytes:
    """`also_ok` is an exit status that is an answer and no failure."""
    try:
        done = subprocess.run(
            [*GIT, *arguments],
            cwd=cwd,
            env=environment_for_git(environ, variables or {}),
            input=given if isinstance(given, bytes) else None,
            stdin=None if isinstance(given, bytes) else given,
            capture_output=True,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise GitError("git_failed", f"git took over {SECONDS} seconds in {cwd}.") from None
    except FileNotFoundError:
        if cwd.is_dir():
            raise GitError("git_failed", "git is not on the node's PATH. Install it.") from None
        raise GitError("folder_missing", f"{cwd} no longer exists.") from None
    if done.returncode == 129:
        raise GitError("git_failed", "This needs git 2.38 or newer. Update it.")
    if done.returncode not in (0, also_ok):
        complaint = " ".join(shown(done.stderr).split())[-500:].rstrip(".")
        raise GitError("git_failed", f"git failed in {cwd}: {complaint}.")
    return done.stdout


def split(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]


def joined(paths: Iterable[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)


def lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()


def entries_in(listing: bytes) -> list[tuple[bytes, bytes, bytes]]:
    """Each mode, id and path that `ls-files -z --stage` or `ls-tree -z` has listed."""
    return _ENTRY.findall(listing)


def steps_to(path: bytes) -> list[bytes]:
    """Each folder on the way, and then the path itself."""
    return list(itertools.accumulate(path.split(b"/"), lambda folder, name: folder + b"/" + name))


def quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def sizes_in(listing: str) -> dict[str, int]:
    """Read the answer to `SIZES`."""
    return {id: int(size) for id, size in map(str.split, listing.splitlines()) if size.isdigit()}


def is_top_of_repository(folder: Path) -> bool:
    """An empty `.git` folder, which Codex's sandbox leaves about, makes none."""
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git/HEAD")


def top_around(folder: Path) -> Path | None:
    """Without asking git."""
    return next(filter(is_top_of_repository, (folder, *folder.parents)), None)


@dataclass(frozen=True)
class Place:
    """A working tree and its git folders. They are recorded, since an agent can rewrite a worktree's `.git` file."""

    root: str
    git_dir: str
    common_dir: str

    @property
    def project(self) -> str:
        """The repository's main working tree, or its own folder if it is bare."""
        return self.common_dir.removesuffix("/.git")


class Repository:
    def __init__(self, place: Place, environ: Mapping[str, str]) -> None:
        self.place = place
        self.environ = environ
        self.root, self.git_dir, self.common_dir = Path(place.root), Path(place.git_dir), Path(place.common_dir)

    @classmethod
    def around(cls, folder: Path, environ: Mapping[str, str]) -> Self:
        # Looked for first: on a Mac without developer tools, running git opens a dialog.
        if top := top_around(folder):
            asked = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
            try:
                found = os.fsdecode(run_git(environ, folder, "rev-parse", *asked)).split("\n")[:-1]
            except GitError as error:
                raise _explained(error, top) from None
            if len(found) == 3 and folder.is_relative_to(found[0]):
                return cls(Place(*found), environ)
        raise GitError("not_a_repository", f"{folder} is not in a git repository. Run `git init` there first.")

    def git(
        self, *arguments: str | bytes | Path, given: bytes = b"", also_ok: int = 0, index: Path | None = None
    ) -> bytes:
        where = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.root)}
        where |= {"GIT_INDEX_FILE": str(index)} if index else {}
        return run_git(self.environ, self.root, *arguments, given=given, also_ok=also_ok, variables=where)

    def shared_git(self, *arguments: str | bytes | Path, given: bytes | BinaryIO = b"", also_ok: int = 0) -> str:
        """For refs and worktrees, which outlast any one working tree."""
        where = {"GIT_DIR": str(self.common_dir)}
        output = run_git(self.environ, self.common_dir, *arguments, given=given, also_ok=also_ok, variables=where)
        return os.fsdecode(output).strip()

    def without_files(self, *arguments: str | bytes, given: bytes = b"", also_ok: int = 0) -> bytes:
        """For this working tree's `HEAD` and index, which outlast its folder."""
        where = {"GIT_DIR": str(self.git_dir)}
        return run_git(self.environ, self.git_dir, *arguments, given=given, also_ok=also_ok, variables=where)

    def full(self, path: bytes) -> bytes:
        return os.path.join(bytes(self.root), path)

    def head(self) -> str | None:
        return self.without_files("rev-parse", "--quiet", "--verify", "HEAD", also_ok=1).decode().strip() or None

    def tip_of(self, branch: str) -> str | None:
        return self.object_named(f"refs/heads/{branch}")

    def settings(self) -> dict[str, str]:
        """Of a key with several values, the last."""
        listed = (os.fsdecode(entry).partition("\n") for entry in split(self.git("config", "-z", "--list")))
        return {key: value for key, _, value in listed}

    def object_format(self) -> str:
        return self.shared_git("rev-parse", "--show-object-format")

    def sizes_of(self, ids: Iterable[str]) -> dict[str, int]:
        """What each object takes on disk. One that the repository lacks is left out."""
        return sizes_in(self.shared_git("cat-file", SIZES, given=lines(ids)))

    def pack_into(self, objects: Path, ids: Iterable[str]) -> None:
        """Copy objects to another folder of objects. Not even a temporary file is written in the repository."""
        (objects / "pack").mkdir(parents=True, exist_ok=True)
        where = {
            "GIT_DIR": str(self.common_dir),
            "GIT_OBJECT_DIRECTORY": str(objects),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted(str(self.common_dir / "objects")),
        }
        packing = ("pack-objects", "--quiet", "--non-empty", "--window=0", objects / "pack/pack")
        run_git(self.environ, objects, *packing, given=lines(ids), variables=where)

    def object_named(self, name: str) -> str | None:
        return self.shared_git("rev-parse", "--quiet", "--verify", f"{name}^{{object}}", also_ok=1) or None

    def check_settled(self) -> None:
        doing = next((what for file, what in _UNFINISHED.items() if (self.git_dir / file).exists()), None)
        if doing or self.git("ls-files", "--unmerged"):
            raise GitError(
                "repository_busy",
                f"{self.root} is in the middle of {doing or 'resolving conflicts'}. Finish or abort that first.",
            )


def _explained(error: GitError, top: Path) -> GitError:
    if "dubious ownership" in str(error):
        advice = "If you trust it, add it to git's `safe.directory` setting."
        return GitError("git_failed", f"The repository {top} belongs to another user. {advice}")
    if "not a git repository" in str(error) or "invalid gitfile" in str(error):
        advice = "If that has moved, run `git worktree repair` in it."
        return GitError("not_a_repository", f"{top / '.git'} does not lead to a git repository. {advice}")
    return error
