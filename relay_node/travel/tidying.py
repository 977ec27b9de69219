"""Deleting what a crash or a device that never came back has left of a parcel, and what nothing needs any more."""

import time
from pathlib import Path

import anyio

from relay_node.git.copies import delete_folder
from relay_node.git.repository import GitError, is_top_of_repository, run_git
from relay_node.spawn import isolating
from relay_node.storage.logs import logged
from relay_node.worktrees.register import Worktrees

PARCEL_SECONDS = 3600
"""Since it was last read."""
WORK_SECONDS, MERGED_WORK_SECONDS = 86400, 90 * 86400
"""Since a far fork's work last came home. Its merges can be undone for that long."""
_SWEEP_SECONDS = 600


async def keep_sweeping_parcels(worktrees: Worktrees) -> None:
    began = time.time()
    while True:
        with logged("parcels.not_swept"):
            await sweep(worktrees, max(began, time.time() - PARCEL_SECONDS))
        await anyio.sleep(_SWEEP_SECONDS)


async def sweep(worktrees: Worktrees, before: float) -> None:
    home = worktrees.home
    for own in worktrees.stand_ins().values():
        async with worktrees.locked(own):
            if own.far and own.far.at < time.time() - (MERGED_WORK_SECONDS if own.merges else WORK_SECONDS):
                await isolating.unmake(worktrees, own)
    in_use = {Path(own.place.common_dir).parent.parent for own in worktrees.all()}

    def has_refs(git_dir: Path) -> bool:
        """A repository that was sent whole has none of its own, so a branch, tag or stash is someone's work."""
        try:
            return bool(run_git(worktrees.environ, git_dir, "for-each-ref", variables={"GIT_DIR": str(git_dir)}))
        except GitError:  # In doubt it stays, unless a crash came before it was a repository.
            return is_top_of_repository(git_dir.parent)

    def delete() -> None:
        for path in {*home.parcels_folder.glob("*"), *home.clones_folder.glob("*")} - in_use:
            if path.stat().st_mtime < before and not any(map(has_refs, path.glob("*/.git"))):
                delete_folder(path) if path.is_dir() else path.unlink()

    if home.parcels_folder.exists():
        await anyio.to_thread.run_sync(delete)
