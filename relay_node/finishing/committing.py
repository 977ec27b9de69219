"""Making a commit as `git commit --only` does: from an index of its own, while the person's is locked. It blocks."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from relay_node.errors import invalid
from relay_node.finishing import programs
from relay_node.finishing.choosing import Choice, staged_in
from relay_node.finishing.edits import scratch_in
from relay_node.finishing.programs import HOOK_SECONDS, Ran, branch_of, run
from relay_node.git.repository import GitError, Repository, lines, split
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Version, changes_in, exists, index_info

HOOKS = (
    *("post-checkout", "pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("reference-transaction", "post-index-change"),
)
# One program does both, so that the person's index follows the commit even if the node stops while a hook runs.
# Git's clean-up would know only of this index, and delete what the person has staged.
_COMMIT = """
trap : TERM HUP INT
git -c gc.auto=0 -c maintenance.auto=false commit --quiet --file -
status=$?
if [ "$(git rev-parse --quiet --verify HEAD)" = "$1" ]; then rm -f "$2.lock"; else mv -f "$2.lock" "$2"; fi
rm -f "$GIT_INDEX_FILE"
exit $status
"""


@dataclass(frozen=True)
class Entries:
    """What the commit's index and the person's are to have, of objects that the repository holds."""

    committed: dict[bytes, Version]
    staged: dict[bytes, Version]
    index: bytes
    """The person's entries, as they were when this was decided."""


@dataclass(frozen=True)
class Commit:
    id: str
    output: str
    changed_by_hooks: list[bytes]


def author_in(repository: Repository) -> str | None:
    """None if git would not know who commits."""
    author, committer = (programs.git(repository, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))
    return author.rsplit(" ", 2)[0] if author and committer else None


def is_signed(repository: Repository) -> bool:
    return programs.git(repository, "config", "--type=bool", "commit.gpgSign") == "true"


def check_new_branch(repository: Repository, name: str) -> None:
    if name.startswith("-") or programs.git(repository, "check-ref-format", "--branch", name) != name:
        raise invalid(f"Git does not allow “{name}” as a branch's name. Choose another.")
    if repository.tip_of(name):
        raise invalid(f"There is a branch {name} already. Choose another name.")


def bring_in(folder: Snapshots, choice: Choice) -> Entries:
    """Copy what is to be committed or staged from the vault, and nothing else. The folder is `held`."""
    repository, entries = folder.repository, Entries({}, {}, choice.index)
    plain, filtered = [f for f in choice.files if not f.filtered], [f for f in choice.files if f.filtered]
    for file in choice.files:
        entries.committed[file.change.path] = file.change.new
        entries.staged.update({file.change.path: file.staged} if file.staged else {})
    ids = {v.id.decode() for file in plain for v in (file.change.new, file.staged) if v and exists(v)}
    with scratch_in(folder) as scratch:
        if lacking := ids.difference(repository.sizes_of(ids)):
            folder.git("pack-objects", "--quiet", "--window=0", str(scratch / "pack"), given=lines(lacking))
            with next(scratch.glob("*.pack")).open("rb") as pack:
                repository.shared_git("unpack-objects", "-q", given=pack)
        if filtered:
            folder.export((file.change.new for file in filtered), scratch)
        for number, file in enumerate(filtered):
            path = file.change.path
            with (scratch / str(number)).open("rb") as content:
                hashing = ("git", "hash-object", "-w", "--stdin", b"--path=" + path)
                ran = run(repository, *hashing, given=content, patience=HOOK_SECONDS)
            if ran.status != 0:
                raise ran.failure("filter_failed", "Nothing was committed, since one of git's filters failed.")
            entries.committed[path] = Version(file.change.new.mode, ran.stdout.strip())
            entries.staged.update({path: entries.committed[path]} if file.staged else {})
    return entries


def commit(repository: Repository, head: str | None, entries: Entries, message: str, branch: str | None) -> Commit:
    """If it fails, the branches and the index are as they were."""
    own, index = repository.git_dir / f"relay-node-{secrets.token_hex(4)}.index", repository.git_dir / "index"
    with _on_new_branch(repository, head, branch):
        with _locked(index, own) as lock:
            if (repository.head(), staged_in(repository)) != (head, entries.index):
                raise GitError("changed_meanwhile", "Nothing was committed: git was used there just then. Try again.")
            _draft(repository, own, entries.staged).replace(lock)
            _draft(repository, own, entries.committed, reset_to=head or "--empty")
            tree = repository.git("write-tree", index=own).decode().strip()
        argv, variables = ("/bin/sh", "-c", _COMMIT, "sh", head or "", index), {"GIT_INDEX_FILE": str(own)}
        ran = run(repository, *argv, given=message.encode(), variables=variables, patience=HOOK_SECONDS)
        made = repository.head()
        if own.exists():  # The shell itself was killed.
            own.unlink()
            with suppress(FileNotFoundError):
                lock.replace(index) if made != head else lock.unlink()
        if not made or made == head or ran.status not in (0, None):
            raise _not_committed(repository, ran)
    return Commit(made, ran.output, _follow_hooks(repository, tree, made))


@contextmanager
def _on_new_branch(repository: Repository, head: str | None, branch: str | None) -> Iterator[None]:
    before = branch_of(repository)
    try:
        if branch and (ran := run(repository, "git", "switch", "-q", "-c", branch, patience=HOOK_SECONDS)).status != 0:
            raise ran.failure("commit_failed", f"Nothing was committed, since git could not start {branch}.")
        yield
    except (GitError, OSError):
        if branch and branch != before and (branch_of(repository), repository.head()) == (branch, head):
            back = ("symbolic-ref", "HEAD", f"refs/heads/{before}")
            repository.git(*(back if before else ("update-ref", "--no-deref", "HEAD", str(head))))
            if head:
                repository.git("update-ref", "-d", f"refs/heads/{branch}", head)
        raise


@contextmanager
def _locked(index: Path, own: Path) -> Iterator[Path]:
    """The lock stays, unless the block fails."""
    try:
        (lock := index.with_suffix(".lock")).touch(exist_ok=False)
    except FileExistsError:
        advice = f"Try again when it is done. If none runs, delete {lock}."
        raise GitError("repository_busy", f"Another git command is at work there. {advice}") from None
    try:
        yield lock
    except BaseException:
        own.unlink(missing_ok=True)
        lock.unlink()
        raise


def _draft(repository: Repository, file: Path, entries: Mapping[bytes, Version], reset_to: str | None = None) -> Path:
    """It starts as a copy of the person's index, so that git need not read their files again."""
    file.unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        shutil.copy2(repository.git_dir / "index", file)
    if reset_to or not file.exists():
        is_empty = reset_to in (None, "--empty")
        repository.git("read-tree", *(["--empty"] if is_empty else ["--reset", str(reset_to)]), index=file)
    _enter(repository, entries, file)
    return file


def _enter(repository: Repository, entries: Mapping[bytes, Version], index: Path | None = None) -> None:
    repository.git("update-index", "-z", "--index-info", given=index_info(entries.items()), index=index)


def _follow_hooks(repository: Repository, tree: str, made: str) -> list[bytes]:
    """Return the files that hooks have changed in the commit, and bring the person's index level with them."""
    changes = changes_in(repository.git("diff-tree", "-r", "-z", "--no-renames", tree, made))
    with suppress(GitError):  # The commit is made, even if the person has the index now.
        if changes:
            differing = set(split(repository.git("diff-index", "--cached", "-z", "--name-only", "--no-renames", tree)))
            _enter(repository, {change.path: change.new for change in changes if change.path not in differing})
    run(repository, "git", "update-index", "-q", "--refresh", patience=HOOK_SECONDS)
    return [change.path for change in changes]


def _not_committed(repository: Repository, ran: Ran) -> GitError:
    if ran.status is None:
        why = f"git, a hook or the signing printed nothing for {HOOK_SECONDS // 60} minutes, and was ended."
    elif b"failed to write commit object" in ran.stderr and is_signed(repository):
        why = "it could not be signed. If the key has a passphrase, unlock it in its agent on the computer."
    else:
        why = "a hook, or git itself, refused."
    return ran.failure("commit_failed", f"Nothing was committed: {why}")
