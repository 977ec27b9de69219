"""What a worktree's git holds beyond its files, and what the rest of the repository holds."""

from collections.abc import Collection, Iterable

from relay_node.git import inner
from relay_node.git.indexes import unchanged_files
from relay_node.git.repository import GITLINK, Repository, entries_in, lines
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Change, changes_in

_BRANCH_PREFIXES = ("relay-node/", "relay-node-")
_PERSONS_REFS = (*(f"--exclude={prefix}*" for prefix in _BRANCH_PREFIXES), "--branches", "--tags", "--remotes")
_COMMITS_SEARCHED = 1000


def branch_prefix_in(repository: Repository) -> str:
    """Git cannot have a branch and a folder of branches under one name."""
    return _BRANCH_PREFIXES[bool(repository.tip_of("relay-node"))]


def only_from(repository: Repository, tips: Iterable[str | None], besides: Iterable[str | None]) -> list[str]:
    """The commits that neither `besides` nor any of the person's own branches, tags and remotes lead to."""
    wanted = [*filter(None, tips), *(f"^{commit}" for commit in besides if commit)]
    listing = ("rev-list", "--ignore-missing", "--stdin", "--not", *_PERSONS_REFS)
    return repository.shared_git(*listing, given=lines(wanted)).split()


def not_in_files(copy: Snapshots, tree: str, commits: list[str], source: Repository | None) -> list[bytes]:
    """The paths of which `commits` or the index have a version that is not the one in `tree`, nor the source's."""
    repository = copy.repository
    if wanted := _contents(_written_by(repository, commits) + _staged(repository)):
        wanted -= _files(copy.git("ls-tree", "-r", "-z", tree))
        wanted -= unchanged_files(repository, copy.cache)  # A converted file has another id in `tree`.
        wanted -= _files(source.git("ls-files", "--stage", "-z")) if source else set()
    return sorted({path for path, _ in wanted})


def committed_since(source: Repository, start: str | None) -> set[tuple[bytes, bytes]]:
    """Each path and content that the person's own recent commits have written."""
    known = [*filter(None, [source.head()]), *([f"^{start}"] if start else [])]
    listing = ("rev-list", "--ignore-missing", f"--max-count={_COMMITS_SEARCHED}", "--stdin", *_PERSONS_REFS)
    commits = source.shared_git(*listing, given=lines(known)).split()
    return {(change.path, change.new.id) for change in _written_by(source, commits)}


def inner_with_work(copy: Snapshots, source: Repository | None) -> dict[bytes, list[str]]:
    """By their paths, the repositories inside with commits or staged files that no remote, file or source has."""
    found = {}
    for repository in inner.all_inside(copy.repository, untracked=True):
        path = inner.prefix_of(repository, copy.root).removesuffix(b"/")
        listing = ("rev-list", "--ignore-missing", "--single-worktree", "--all", "--not", "--remotes")
        ids = set(repository.git(*listing).decode().split())
        if staged := _contents(_staged(repository)):
            ids.update(id.decode() for _, id in staged - unchanged_files(repository, copy.cache))
        original = inner.repository_at(source, path) if source and ids else None
        if own := sorted(ids.difference(original.sizes_of(ids) if original else ())):
            found[path] = own
    return found


def _staged(repository: Repository) -> list[Change]:
    staged = ("diff-index", "--cached", "--ita-invisible-in-index", "--no-renames", "-z", "HEAD", "--")
    return changes_in(repository.git(*staged)) if repository.head() else []


def _contents(changes: list[Change]) -> set[tuple[bytes, bytes]]:
    return {(c.path, c.new.id) for c in changes if c.status != "D" and c.new.mode != GITLINK}


def _written_by(repository: Repository, commits: Collection[str]) -> list[Change]:
    listing = ("diff-tree", "--stdin", "--root", "--no-commit-id", "--no-renames", "-r", "-z")
    return changes_in(repository.git(*listing, given=lines(commits))) if commits else []


def _files(listing: bytes) -> set[tuple[bytes, bytes]]:
    return {(path, id) for _, id, path in entries_in(listing)}
