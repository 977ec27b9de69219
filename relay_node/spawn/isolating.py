"""The part of the spawn path that gives a fork a folder of its own."""

import os
import random
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from relay_node.agents.records import AgentRecord
from relay_node.git import copies, packs
from relay_node.git.checkpoints import find_checkpoint
from relay_node.git.commits import branch_prefix_in
from relay_node.git.repository import GitError, Place, Repository
from relay_node.harnesses.display import one_line
from relay_node.storage.home import make_private_folder
from relay_node.storage.settings import Project
from relay_node.worktrees import ignored
from relay_node.worktrees.commands import Command, run_in
from relay_node.worktrees.records import Arrival, WorktreeRecord
from relay_node.worktrees.register import Worktrees, work_in
from relay_protocol.messages import Isolation, Notice, Progress

_PORTS = range(20_000, 30_000)  # Below those that the system gives to outgoing connections.
_TASK_KEPT = 500
FILES_ARE_TODAYS = Notice(
    "no_checkpoint", "There is no checkpoint from before that message, so the fork has the files as they are today."
)


@dataclass(frozen=True)
class Original:
    """The files that one fork, or each of several, starts with."""

    repository: Repository
    point: copies.Point
    warnings: tuple[Notice, ...]
    branch_prefix: str
    fanout: str | None = None
    arrival: Arrival | None = None
    attempt: int = 1
    """Its number in a fan-out."""


def preview(worktrees: Worktrees, cwd: Path, before: str | None) -> Isolation:
    """It blocks."""
    try:
        repository = _copyable(worktrees, cwd)
        setup = worktrees.project_for(repository.place.root, cwd)[0].setup
        with (vault := worktrees.vaults.of_format(repository.object_format())).in_use():
            return Isolation(None, bool(before and find_checkpoint(vault, before)), setup)
    except GitError as error:
        return Isolation(str(error))


def original_for(worktrees: Worktrees, cwd: Path, before: str | None, *, earlier: bool) -> Original:
    """`earlier` means that the fork starts in the past: before the message `before`, or on a left branch."""
    repository = _copyable(worktrees, cwd)
    with worktrees.snapshots(repository.place).held() as folder:
        checkpoint = find_checkpoint(folder.vault, before) if before else None
        point = copies.point_of(folder, checkpoint, ignored.wanted_of(worktrees.ignored_choice(repository.place)))
    warnings = (*[FILES_ARE_TODAYS] * (earlier and not checkpoint), *ignored.notices_about(worktrees, folder, point))
    return Original(repository, point, warnings, branch_prefix_in(repository))


def record_for(worktrees: Worktrees, original: Original, agent: AgentRecord, task: str | None) -> WorktreeRecord:
    id, source = secrets.token_hex(3), original.repository.place
    stem, parent = _stem(agent, id), worktrees.containing(source.root)
    return WorktreeRecord(
        id=id + secrets.token_hex(3),
        agent_id=agent.id,
        name=agent.name,
        task=as_kept(task),
        place=Place(
            str(worktrees.home.worktrees_folder / stem), f"{source.common_dir}/worktrees/{stem}", source.common_dir
        ),
        branch=branch_for(original, agent, id),
        port=_free_port({record.port for record in worktrees.all()}),
        source=source,
        ancestors=[*(parent.ancestors if parent else ()), source.root],
        origin=original.point.files.tree,
        base=original.point.files.tree,
        repository_inode=original.repository.common_dir.stat().st_ino,
        absent=original.point.absent,
        fanout=original.fanout,
        arrival=original.arrival,
        in_vault=True,
        included=original.point.included,
    )


def branch_for(original: Original, agent: AgentRecord, worktree_id: str) -> str:
    return "--".join(filter(None, (original.branch_prefix + _stem(agent, worktree_id), agent.identity)))


def as_kept(task: str | None) -> str:
    return one_line(task or "", _TASK_KEPT)


def folder_in(own: WorktreeRecord, cwd: Path) -> Path:
    """The copy of one of its source's folders."""
    return Path(own.place.root, cwd.relative_to(own.source.root))


def copy_files(worktrees: Worktrees, original: Original, own: WorktreeRecord) -> None:
    """Make the worktree. After a failure, call `unmake`. It blocks."""
    make_private_folder(worktrees.home.worktrees_folder)
    worktrees.keep(own, own.origin)
    own.start = copies.make_copy(original.repository, original.point, worktrees.snapshots(own.place), own.branch)


async def set_up(
    worktrees: Worktrees, own: WorktreeRecord, cwd: Path, report: Callable[[Progress], None]
) -> list[Notice]:
    copy, warnings = worktrees.snapshots(own.place), []

    def find_project() -> tuple[Project, Path]:
        cwd.mkdir(parents=True, exist_ok=True)
        return worktrees.project_for(own.place.root, cwd)

    def begin_after_set_up() -> None:
        """What the command changed is not the fork's work."""
        with copy.held():
            own.origin = own.base = work_in(copy, own).tree
            worktrees.keep(own, own.origin)

    project, folder = await anyio.to_thread.run_sync(find_project)
    if project.setup:
        report(Progress("setting_up", f"Running `{one_line(project.setup)}`."))
        run = await run_in(worktrees, own, folder, Command(own.id, "setup", project.setup, project.seconds))
        if run.outcome != "passed":
            how = "failed" if run.outcome == "failed" else f"was stopped after {project.seconds:g} seconds"
            warnings.append(
                Notice("setup_failed", f"The set-up command {how}. {one_line(run.output[-300:], 300)}".strip())
            )
        await anyio.to_thread.run_sync(begin_after_set_up)
    return warnings


async def unmake(worktrees: Worktrees, own: WorktreeRecord) -> None:
    """Leave nothing of a worktree. If that fails, its record stays, and the next start tries again."""

    def delete() -> None:
        copy, vault = worktrees.snapshots(own.place), worktrees.vaults.for_id(own.origin)
        if not own.ready:  # One that was ready has left the repository already. A branch of that name is the person's.
            copies.delete_copy(copy.repository, own.branch)
            packs.take_back(copy.repository, copy.repository.git_dir.name)
        worktrees.shelf_of(own).delete()
        copies.delete_folder(copy.cache)
        with vault.in_use():
            vault.keep(dict.fromkeys(vault.kept(own.refs)))

    await anyio.to_thread.run_sync(delete)
    worktrees.delete(own)


def _stem(agent: AgentRecord, worktree_id: str) -> str:
    """Plain enough that git uses it unchanged, for the branch and for the worktree's own git folder."""
    return "-".join([*re.findall(r"[A-Za-z0-9_]+", agent.name), worktree_id[:6]])


def _copyable(worktrees: Worktrees, cwd: Path) -> Repository:
    repository = worktrees.repository_around(cwd)
    if worktrees.home.path.is_relative_to(repository.root):
        raise GitError(
            "not_a_repository",
            f"The repository {repository.root} holds the node's own home, so no worktree would lie outside it. "
            "Give the project a repository of its own.",
        )
    inside = f"{cwd.relative_to(repository.root)}/"
    if cwd != repository.root and repository.git("check-ignore", "--stdin", given=os.fsencode(inside), also_ok=1):
        raise GitError("not_a_repository", f"Git ignores {cwd}, so nothing of it could be copied or merged.")
    repository.check_settled()
    return repository


def _free_port(taken: set[int]) -> int:
    for port in random.sample(_PORTS, 100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in taken:
                return port
    raise GitError("no_port", f"No port from {_PORTS[0]} to {_PORTS[-1]} is free.")
