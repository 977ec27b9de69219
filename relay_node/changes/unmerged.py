"""The one place that says whether a fork's work is safe. It goes by what git holds now, and in doubt says no."""

from dataclasses import dataclass, field
from pathlib import Path

from relay_node.changes.locating import Locator
from relay_node.git import commits, merges
from relay_node.git.merges import Merge
from relay_node.git.repository import Repository, some_of
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Change
from relay_node.marks import mark_of
from relay_node.wording import cause_in, counted
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Work, Worktrees, work_in
from relay_protocol import RelayError

_FILES_COMPARED = 500


@dataclass(frozen=True)
class Offer:
    """What a merge would do now: bring what is new or, with nothing new, bring `again` what the source has lost."""

    plan: Merge
    again: bool = False
    lacking: list[Change] = field(default_factory=list)
    """Of earlier merges, what is no longer in the source."""
    contested: list[bytes] = field(default_factory=list)
    """Files of earlier merges in which the source has since changed the same lines."""


@dataclass(frozen=True)
class Stake:
    """What removing a worktree could lose. `why` is None if nothing."""

    why: str | None
    files: list[bytes]
    mark: str


def offer_of(source: Snapshots, work: Work) -> Offer:
    new = merges.plan_merge(source, work.base, work.tree, also=work.origin)
    if work.base == work.origin:
        return Offer(new)
    if new.conflicts:  # As when the fork goes on in a file that the source has lost.
        whole = merges.combined(source, work.origin, new.before, work.tree)
        return Offer(new) if whole.conflicts else Offer(whole, again=True)
    rest = merges.combined(source, work.origin, new.after, work.tree)
    renamed = {c.new.id for c in source.changes(work.base, new.before) if c.status == "A" and c.added != 0}
    lacking = [change for change in rest.clean_changes() if change.status != "A" or change.new.id not in renamed]
    if new.changes or not lacking:
        return Offer(new, False, lacking, rest.conflicts)
    after = source.edited(new.before, [(change.path, change.new) for change in lacking])
    return Offer(Merge(new.before, after, source.changes(new.before, after), []), True, lacking, rest.conflicts)


def stake_in(worktrees: Worktrees, locator: Locator, own: WorktreeRecord) -> Stake:
    """It blocks."""
    repository = Repository(own.place, worktrees.environ)
    # Removed forks of it too, so that removing those first leaves its mark as it was.
    seen: list[object] = [other.id for other in worktrees.all() if other.source == own.place and not other.prepared]
    try:
        why, files = _examined(locator, own, repository, seen)
    except (RelayError, OSError) as error:
        why, files = f"{own.name} may have work that is not merged. {cause_in(str(error))}.", []
    return Stake(why, files, mark_of([seen, bool(why)]))


def _examined(
    locator: Locator, own: WorktreeRecord, repository: Repository, seen: list[object]
) -> tuple[str | None, list[bytes]]:
    """It adds to `seen` each part of the fork's work that it has looked at."""
    locator.check_repository(own)
    theirs = Repository(own.source, repository.environ)
    source = theirs if Path(own.source.root).is_dir() and theirs.git_dir.is_dir() else None
    head, tip = repository.head() if repository.git_dir.is_dir() else None, repository.tip_of(own.branch)
    made = commits.only_from(repository, [head, tip], besides := [own.start, source.head() if source else None])
    seen += [head, tip]
    has_commits = f"{own.name} has {counted(len(made), 'commit')} that no branch of yours has"
    if made and not repository.root.exists():
        return f"{has_commits}, and its folder is gone.", []

    with locator.copy_of(own).held() as copy:
        work = work_in(copy, own)
        inner, hidden = (
            commits.inner_with_work(copy, source),
            commits.not_in_files(copy, work.tree, made, source),
        )
        seen += [work.tree, repository.git("ls-files", "--stage", "-z"), inner]
        repository.check_settled()
        if own.arrival:  # Its source is out of sight, so only a device's word says what that has.
            if new := [change.path for change in copy.changes(work.base, work.tree)]:
                return f"{own.name} has work that is not merged on {own.arrival.came_from.node}: {some_of(new)}.", new
        elif work != Work(work.tree, work.tree, work.tree) and (found := _not_in_source(locator, own, work)):
            return found
        changed = {change.path for change in copy.changes(work.origin, work.tree)}
    if hidden := [path for path in hidden if path not in changed]:
        return f"{own.name} has committed or staged work that is no longer in its files: {some_of(hidden)}.", hidden
    if made and (not changed or commits.only_from(repository, made, [head, *besides])):
        return f"{has_commits}.", []
    if inner:
        return f"{own.name} has commits or staged work in {some_of(list(inner))} that are nowhere else.", list(inner)
    return None, []


def _not_in_source(locator: Locator, own: WorktreeRecord, work: Work) -> tuple[str, list[bytes]] | None:
    with locator.source_of(own).held() as source:
        offer = offer_of(source, work)
        new = sorted({*(change.path for change in offer.plan.changes), *offer.plan.conflicts})
        if new and not (offer.again and offer.lacking):
            return f"{own.name} has work that is not merged: {some_of(new)}.", new
        if not offer.lacking and not offer.contested:
            return None
        # Work that the person has committed is safe, whatever has become of it since.
        committed = commits.committed_since(source.repository, own.start)
        merged = [c for done in own.merges for c in source.changes(done.before, done.after)]
        latest = {c.path: c.new.id for c in merged}.items() | {(c.path, c.new.id) for c in offer.lacking}
        safe = {path for path, _ in latest & committed}
        if lacking := [change.path for change in offer.lacking if change.path not in safe]:
            return f"The source no longer has what was merged from {own.name}: {some_of(lacking)}.", lacking
        contested = [path for path in offer.contested if path not in safe]
        if contested and not _has_every_line(source, work, offer.plan.before, contested):
            return (
                f"The source has since changed lines that were merged from {own.name}: {some_of(contested)}.",
                contested,
            )
    return None


def _has_every_line(source: Snapshots, work: Work, now: str, paths: list[bytes]) -> bool:
    """Whether the source has only added to what the fork wrote."""
    if len(paths) > _FILES_COMPARED:
        return False
    written, since = source.diff(work.origin, work.tree, paths), source.diff(work.tree, now, paths)
    added = {line[1:] for line in written.split(b"\n") if line.startswith(b"+")}
    removed = {line[1:] for line in since.split(b"\n") if line.startswith(b"-")}
    return added.isdisjoint(removed) and b"\nBinary files " not in written + since
