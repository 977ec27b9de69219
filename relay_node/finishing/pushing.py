"""Pushing the branch that is checked out, and nothing else. It blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from relay_node.errors import invalid
from relay_node.finishing.programs import HOOK_SECONDS, QUIET_SECONDS, Ran, branch_of, git, hooks_among, run
from relay_node.git.repository import GitError, Repository, lines, shown, split
from relay_node.marks import mark_of
from relay_protocol.messages.finishing import OutgoingCommit

HOOKS = ("pre-push", "reference-transaction")
COMMITS_LISTED = 5000
_NO_PROMPT = "The node answers no prompt, so it must work on the computer without a password or a question."


@dataclass(frozen=True)
class Target:
    """`branch` is at `tip`, and goes to `remote_branch` at each of the `addresses`, which may hold secrets."""

    remote: str
    addresses: list[str]
    branch: str
    remote_branch: str
    tip: str


@dataclass
class Outgoing:
    ids: list[str] = field(default_factory=list)
    """What the branch there gains. For a new one, what the remote has on no other."""
    is_new: bool = False
    """An address lacks the branch."""
    is_behind: bool = False
    is_level: bool = True

    def mark(self, target: Target, hooks: Sequence[str]) -> str:
        return mark_of((target, hooks, sorted(self.ids)))


def target_of(repository: Repository, remote: str | None) -> Target:
    branch, tip = branch_of(repository), repository.head()
    if not branch:
        raise GitError("no_branch", f"{repository.root} is on no branch. Commit to a new one, or switch to one.")
    if not tip:
        raise GitError("nothing_to_push", f"{branch} has no commit yet. Commit first.")
    if not (remotes := git(repository, "remote").split()):
        raise GitError("no_remote", f"{repository.root} has no remote. Add one on the computer, with `git remote add`.")
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    usual = [*(git(repository, "config", key) for key in keys), "origin", *(remotes if len(remotes) == 1 else ())]
    remote = remote or next((each for each in usual if each in remotes), None)
    if remote not in remotes or remote is None:
        message = f"Choose one of the repository's remotes: {', '.join(remotes)}."
        raise invalid(message, remotes=remotes)
    to_upstream = usual[2] == remote and git(repository, "config", "push.default") in ("upstream", "tracking")
    there = (to_upstream and git(repository, "config", f"branch.{branch}.merge").removeprefix("refs/heads/")) or branch
    addresses = git(repository, "remote", "get-url", "--push", "--all", "--", remote).splitlines()
    return Target(remote, addresses, branch, there, tip)


def ask_remote(repository: Repository, target: Target) -> Outgoing:
    """The remote-tracking branches may be stale, or be of another address than the one that is pushed to."""
    outgoing = Outgoing()
    for address in target.addresses:
        ran = run(repository, "git", "ls-remote", "--heads", "--tags", "--", address)
        if ran.status != 0:
            raise _unreachable(ran, f"{target.remote} could not be read")
        refs = {ref: id for id, _, ref in (line.partition("\t") for line in ran.answer.splitlines())}
        there = refs.get(f"refs/heads/{target.remote_branch}")
        known = there if there and repository.sizes_of([there]) else None
        outgoing.ids += _lacked_by(repository, target.tip, [known] if known else refs.values())
        outgoing.is_new |= there is None
        outgoing.is_level &= there == target.tip
        if there and (not known or _lacked_by(repository, there, [target.tip])):
            outgoing.is_behind = True
    outgoing.ids = list(dict.fromkeys(outgoing.ids))
    return outgoing


def as_last_fetched(repository: Repository, target: Target) -> Outgoing:
    """For while git's settings are in doubt, since they say what is run to reach a remote."""
    known = repository.shared_git("for-each-ref", "--format=%(objectname)", f"refs/remotes/{target.remote}/").split()
    there = repository.object_named(f"refs/remotes/{target.remote}/{target.remote_branch}")
    ids = _lacked_by(repository, target.tip, [there] if there else known)
    return Outgoing(ids, is_new=there is None, is_level=there == target.tip)


def described(repository: Repository, ids: list[str]) -> list[OutgoingCommit]:
    listing = ("log", "--no-walk=unsorted", "--stdin", "--no-show-signature", "-z", "--format=%H%x00%an%x00%ct%x00%s")
    given = lines(ids[:COMMITS_LISTED])
    fields = split(repository.git("--no-replace-objects", *listing, "--encoding=UTF-8", given=given)) if ids else []
    rows = zip(*(map(shown, fields[n::4]) for n in range(4)), strict=True)
    return [OutgoingCommit(id, subject[:300], author[:100], float(at or 0)) for id, author, at, subject in rows]


def push(repository: Repository, target: Target) -> str:
    """Return what git and the remote said. No setting of the person's adds a ref to it, or force."""
    ran = run(
        repository,
        *("git", "-c", f"remote.{target.remote}.mirror=false", "push", "--progress"),
        *("--no-force", "--no-follow-tags", "--recurse-submodules=check"),
        *("--", target.remote, f"{target.tip}:refs/heads/{target.remote_branch}"),
        patience=HOOK_SECONDS if hooks_among(repository, ["pre-push"]) else 4 * QUIET_SECONDS,
    )
    if ran.status is None:
        raise _unreachable(ran, "The push may not have arrived")
    if ran.status != 0:
        raise ran.failure("push_failed", f"The push to {target.remote} failed: it, or a hook, refused.")
    if not git(repository, "config", f"branch.{target.branch}.remote"):
        git(repository, "config", f"branch.{target.branch}.remote", target.remote)
        git(repository, "config", f"branch.{target.branch}.merge", f"refs/heads/{target.remote_branch}")
    return ran.output


def _lacked_by(repository: Repository, tip: str, others: Iterable[str]) -> list[str]:
    """A replacement could hide commits that a push still sends."""
    given = lines([tip, *(f"^{id}" for id in others)])
    return repository.shared_git("--no-replace-objects", "rev-list", "--ignore-missing", "--stdin", given=given).split()


def _unreachable(ran: Ran, what: str) -> GitError:
    silent = ", since it stayed silent for too long" * (ran.status is None)
    return ran.failure("remote_unreachable", f"{what}{silent}. {_NO_PROMPT}")
