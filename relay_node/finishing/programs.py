"""Running git and `gh` as the person would, with their hooks, identity and keys, but with nobody to answer a prompt."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from relay_node.git.repository import GitError, Repository
from relay_node.git.secrets import without_secrets

HOOK_SECONDS = 600
QUIET_SECONDS = 30
_OUTPUT_CHARS = 8000
# Hooks that set unstaged edits aside, as pre-commit and lint-staged do, put them back on an interrupt alone.
_GRACE_SECONDS = {signal.SIGINT: 10, signal.SIGTERM: 2, signal.SIGKILL: 2}
_DROPPED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"),
    *("GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "GPG_TTY", "GH_REPO"),
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": ":",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
}
_COLOUR_OR_OVERWRITTEN = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^[^\n]*\r(?!\n)", re.MULTILINE)
_PROGRESS = re.compile(
    r"^(remote: )?(\w+ (objects|deltas): |Delta compression using |Total \d+ \(delta ).*\n?", re.MULTILINE
)


@dataclass(frozen=True)
class Ran:
    """`status` is None if it was ended for taking too long."""

    status: int | None
    stdout: bytes
    stderr: bytes

    @property
    def answer(self) -> str:
        return self.stdout.decode(errors="replace").strip() if self.status == 0 else ""

    @property
    def output(self) -> str:
        """The end of all that it printed, fit to be shown."""
        text = (self.stderr + self.stdout)[-8 * _OUTPUT_CHARS :].decode(errors="replace")
        return without_secrets(_PROGRESS.sub("", _COLOUR_OR_OVERWRITTEN.sub("", text)))[-_OUTPUT_CHARS:].strip()

    def failure(self, reason: str, message: str) -> GitError:
        error = GitError(reason, message)
        error.data["output"] = self.output
        return error


def run(
    repository: Repository,
    *argv: str | bytes | Path,
    given: bytes | IO[bytes] = b"",
    variables: Mapping[str, str] | None = None,
    patience: float = QUIET_SECONDS,
) -> Ran:
    """It is ended once it has printed nothing for `patience` seconds. It has no terminal, and outlasts the node."""
    environ = {key: value for key, value in repository.environ.items() if key not in _DROPPED}
    if repository.git_dir != repository.root / ".git":  # Hooks inherit it, so it is set only where git would set it.
        environ["GIT_DIR"] = str(repository.git_dir)
    # Files, since what a hook leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        stdin.write(given if isinstance(given, bytes) else b"")
        stdin.seek(0)
        process = subprocess.Popen(
            argv,
            cwd=repository.root,
            env={**environ, "PWD": str(repository.root), **_NO_PROMPTS, **(variables or {})},
            stdin=stdin if isinstance(given, bytes) else given,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        status = _wait(process, (stdout, stderr), patience)
        return Ran(status, _printed(stdout), _printed(stderr))


def git(repository: Repository, *arguments: str | bytes | Path) -> str:
    """Ask about the person's own set-up. A failure is an empty answer."""
    return run(repository, "git", *arguments).answer


def branch_of(repository: Repository) -> str | None:
    ref = repository.without_files("symbolic-ref", "--quiet", "HEAD", also_ok=1)
    return os.fsdecode(ref).strip().removeprefix("refs/heads/") or None


def hooks_among(repository: Repository, names: Iterable[str]) -> tuple[str, ...]:
    """The paths of those that git would run."""
    folder = repository.root / git(repository, "rev-parse", "--git-path", "hooks")
    found = [folder / name for name in names if (folder / name).is_file() and os.access(folder / name, os.X_OK)]
    if folder.parts[-2:] == (".husky", "_"):  # It has a stand-in for every hook, which runs the one beside it.
        found = [own for hook in found if (own := folder.parent / hook.name).exists()]
    return tuple(str(hook).removeprefix(f"{repository.root}/") for hook in found)


def _wait(process: subprocess.Popen[bytes], outputs: tuple[IO[bytes], ...], patience: float) -> int | None:
    printed, heard_at, began = 0, time.monotonic(), time.monotonic()
    while (now := time.monotonic()) - heard_at < patience and now - began < 6 * HOOK_SECONDS:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(min(patience, 1))
        if (size := sum(os.fstat(output.fileno()).st_size for output in outputs)) != printed:
            printed, heard_at = size, time.monotonic()
    for ending, grace in _GRACE_SECONDS.items():
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, ending)
        deadline = time.monotonic() + grace
        while _has_members(process) and time.monotonic() < deadline:
            time.sleep(0.05)
        if not _has_members(process):
            break
    return None


def _has_members(leader: subprocess.Popen[bytes]) -> bool:
    """Whether anything in its group still runs. Git does not wait for a hook to tidy up."""
    if leader.poll() is None:
        return True
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getpgid(process.pid) == leader.pid and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def _printed(output: IO[bytes]) -> bytes:
    output.seek(max(0, output.seek(0, os.SEEK_END) - 2**26))
    return output.read()
