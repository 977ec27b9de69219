"""Running `git` so that nothing in a repository can make it run anything else."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SECONDS = 600
_SAFE = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "submodule.recurse=false")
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


class WorkspaceError(Exception):
    """The message is a sentence for the owner, and `reason` a word for programs."""

    def __init__(self, reason: str, message: str, paths: Iterable[bytes] = ()) -> None:
        super().__init__(message)
        self.reason = reason
        self.paths = sorted(map(shown, paths))


def shown(path: bytes) -> str:
    return path.decode(errors="replace")


def run_git(
    environ: Mapping[str, str],
    cwd: Path,
    *arguments: str | bytes | Path,
    given: bytes = b"",
    also_ok: int = 0,
    variables: Mapping[str, str] | None = None,
    seconds: float = SECONDS,
) -> bytes:
    """`also_ok` is an exit status that is an answer and no failure."""
    kept = {key: value for key, value in environ.items() if not key.startswith("GIT_") or key in _KEPT_VARIABLES}
    argv = ["git", *(word for setting in _SAFE for word in ("-c", setting)), *arguments]
    try:
        done = subprocess.run(
            argv,
            cwd=cwd,
            env={**kept, **_OWN_VARIABLES, **(variables or {})},
            input=given,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise WorkspaceError("git_failed", f"git took over {seconds:.0f} seconds in {cwd}.") from None
    except FileNotFoundError:
        if cwd.is_dir():
            raise WorkspaceError("git_failed", "git is not on the node's PATH. Install it.") from None
        raise WorkspaceError("folder_missing", f"{cwd} no longer exists.") from None
    if done.returncode == 129:
        raise WorkspaceError("git_failed", "This needs git 2.38 or newer. Update it.")
    if done.returncode not in (0, also_ok):
        complaint = " ".join(shown(done.stderr).split())[-500:].rstrip(".")
        raise WorkspaceError("git_failed", f"git failed in {cwd}: {complaint}.")
    return done.stdout


def split(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]


def joined(paths: Iterable[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)


@dataclass(frozen=True)
class Place:
    """A working tree and its git folders. They are recorded, since an agent can rewrite a worktree's `.git` file."""

    root: str
    git_dir: str
    common_dir: str


class Repository:
    def __init__(self, place: Place, environ: Mapping[str, str]) -> None:
        self.place = place
        self.environ = environ
        self.root, self.git_dir, self.common_dir = Path(place.root), Path(place.git_dir), Path(place.common_dir)

    @classmethod
    def around(cls, folder: Path, environ: Mapping[str, str]) -> Self:
        # Looked for first: on a Mac without developer tools, running git opens a dialog.
        if any((parent / ".git").exists() for parent in (folder, *folder.parents)):
            asked = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
            found = os.fsdecode(run_git(environ, folder, "rev-parse", *asked)).split("\n")[:-1]
            if len(found) == 3 and folder.is_relative_to(found[0]):
                return cls(Place(*found), environ)
        raise WorkspaceError("not_a_repository", f"{folder} is not in a git repository. Run `git init` there first.")

    def git(self, *arguments: str | bytes | Path, given: bytes = b"", also_ok: int = 0) -> bytes:
        where = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.root)}
        return run_git(self.environ, self.root, *arguments, given=given, also_ok=also_ok, variables=where)

    def shared_git(self, *arguments: str | bytes | Path, given: bytes = b"", also_ok: int = 0) -> str:
        """For refs and worktrees, which outlast any one working tree."""
        where = {"GIT_DIR": str(self.common_dir)}
        output = run_git(self.environ, self.common_dir, *arguments, given=given, also_ok=also_ok, variables=where)
        return os.fsdecode(output).strip()

    def head(self) -> str | None:
        return self.git("rev-parse", "--quiet", "--verify", "HEAD", also_ok=1).decode().strip() or None

    def object_named(self, name: str) -> str | None:
        return self.shared_git("rev-parse", "--quiet", "--verify", f"{name}^{{object}}", also_ok=1) or None

    def check_settled(self) -> None:
        doing = next((what for file, what in _UNFINISHED.items() if (self.git_dir / file).exists()), None)
        if doing or self.git("ls-files", "--unmerged"):
            raise WorkspaceError(
                "repository_busy",
                f"{self.root} is in the middle of {doing or 'resolving conflicts'}. Finish or abort that first.",
            )

    # Private refs keep objects from git's clean-up. Those that name trees stay out of `git log --all`.

    def keep(self, objects: Mapping[str, str | None]) -> None:
        """Point refs below refs/relay-node at objects, or with None delete them."""
        lines = (
            f"update refs/relay-node/{ref} {id}\n" if id else f"delete refs/relay-node/{ref}\n"
            for ref, id in objects.items()
        )
        if objects:
            self.shared_git("update-ref", "--stdin", given="".join(lines).encode())

    def kept(self, below: str) -> dict[str, str]:
        listing = self.shared_git(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", f"refs/relay-node/{below}"
        )
        return dict(line.split(" ") for line in listing.splitlines())
