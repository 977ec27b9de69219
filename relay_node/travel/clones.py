"""Finding this computer's clone of another computer's project, by the commits that both have. It all blocks."""

import itertools
import os
import re
import secrets
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from relay_node.git.repository import GitError, Repository, is_top_of_repository, lines, run_git, top_around
from relay_node.storage.home import expand, make_private_folder
from relay_node.storage.settings import load_settings
from relay_node.travel.bench import shallow_commits
from relay_node.travel.parts import Parts
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

_NEWEST, _THEN_EVERY, _LOOKED_AT, _ROOTS = 500, 200, 100_000, 100
_DEPTH, _FOLDERS_SEARCHED, _CONVERSATIONS = 3, 3000, 200
# A Mac would ask the person whether the node may look into these.
_PRIVATE_ON_A_MAC = ("Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures")
_PASSED_OVER = ("node_modules", *(_PRIVATE_ON_A_MAC if sys.platform == "darwin" else ()))


def commits_of(repository: Repository) -> tuple[str, ...]:
    """Its roots, and later ones: a shallow clone has no root, and what a clone has need not be sent."""
    if not (head := repository.head()):
        return ()
    with ThreadPoolExecutor(1) as beside:
        roots = beside.submit(repository.shared_git, "rev-list", "--max-parents=0", head)
        later = repository.shared_git("rev-list", f"--max-count={_LOOKED_AT}", head).split()
    return tuple(dict.fromkeys([*later[:_NEWEST], *later[_NEWEST::_THEN_EVERY], *roots.result().split()[-_ROOTS:]]))


def filters_of(repository: Repository) -> set[str]:
    named = repository.shared_git("config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$", also_ok=1)
    return {key.removeprefix("filter.").rpartition(".")[0] for key in named.splitlines()}


def locate(parts: Parts, params: m.LocateParams) -> m.Clone:
    node, commits = parts.settings.name, params.commits
    folder = parts.equipment.folder(params.cwd, ErrorCode.SPAWN_INVALID_INPUT) if params.cwd else None
    if commits is None:
        if not folder:
            why = "The source works in no git repository, so its files cannot travel."
            raise _invalid(f"{why} To take only its conversation, name a folder on {node} with --cwd.", "folder_needed")
        return m.Clone(str(folder))
    if folder:
        clone = clone_in(parts, folder)
        if not (has := clone.sizes_of(commits)) and commits and clone.head() and not shallow_commits(clone):
            why = f"{clone.root} on {node} is another project: it has none of the source's commits."
            raise _invalid(f"{why} Name its clone, or leave --cwd out.", "another_project")
        return _described(clone, has)
    found = [(clone, has) for clone in (_candidates(parts) if commits else ()) if (has := _has(clone, commits))]
    persons = [each for each in found if not each[0].root.is_relative_to(parts.home.clones_folder)]
    if len(persons) > 1:
        folders = sorted(str(clone.root) for clone, _ in persons)
        message = f"{node} has {len(folders)} clones of this project: {', '.join(folders)}. Choose one with --cwd."
        raise RelayError(ErrorCode.SPAWN_INVALID_INPUT, message, reason="several_clones", folders=folders)
    return _described(*(persons or found)[0]) if found else m.Clone(None)


def clone_in(parts: Parts, folder: Path) -> Repository:
    with suppress(GitError):
        if not parts.home.path.is_relative_to((clone := parts.worktrees.repository_around(folder)).root):
            return clone
    why = f"{folder} on {parts.settings.name} is in no project's git repository."
    raise _invalid(f"{why} Name the clone, or leave --cwd out to send the repository.", "not_a_repository")


def new_clone(parts: Parts, like: str, format: str, shallow: list[str]) -> Repository:
    """For a repository that is sent whole. It has no checkout, and lasts as long as its forks can be recovered."""
    name = re.sub(r"[^\w-]+", "-", Path(like).name, flags=re.ASCII)[:50] or "project"
    make_private_folder(parts.home.clones_folder)
    (root := parts.home.clones_folder / secrets.token_hex(4) / name).mkdir(parents=True)
    run_git(parts.worktrees.environ, root, "init", "--quiet", "--template=", f"--object-format={format}")
    if shallow:
        (root / ".git/shallow").write_bytes(lines(shallow))
    return Repository.around(root, parts.worktrees.environ)


def _described(clone: Repository, has: dict[str, int]) -> m.Clone:
    return m.Clone(str(clone.root), tuple(has), tuple(sorted(filters_of(clone))))


def _has(clone: Repository, commits: tuple[str, ...]) -> dict[str, int]:
    with suppress(GitError):
        return clone.sizes_of(commits)
    return {}


def _candidates(parts: Parts) -> list[Repository]:
    """Those that agents, conversations and the settings name, and those near the top of the user's home folder."""
    home = parts.home
    named = [agent.record.cwd for agent in parts.roster.all()]
    named += [own.ancestors[0] for own in parts.worktrees.all() if own.ready]
    named += [str(expand(folder, home.user_home)) for folder in load_settings(home.settings_file).projects]
    named += [each.cwd for each in parts.catalog.listing(_CONVERSATIONS, (), str(home.worktrees_folder))]
    tops = {_top_of(Path(folder)) for folder in set(named) if folder} | set(_near_the_top(home.user_home))
    found: dict[Path, Repository] = {}
    for top in sorted(filter(None, tops), key=lambda top: not (top / ".git").is_dir()):  # A main checkout first.
        with suppress(GitError, OSError):
            if not top.is_relative_to(home.worktrees_folder) and not home.path.is_relative_to(top):
                clone = Repository.around(top, parts.worktrees.environ)
                found.setdefault(clone.common_dir, clone)
    return list(found.values())


def _top_of(folder: Path) -> Path | None:
    real = Path(os.path.realpath(folder))
    return top_around(real) if os.path.isdir(real) else None


def _near_the_top(user_home: Path) -> Iterator[Path]:
    waiting = deque([(Path(os.path.realpath(user_home)), 0)])
    for _ in range(_FOLDERS_SEARCHED):
        if not waiting:
            return
        folder, depth = waiting.popleft()
        if depth and is_top_of_repository(folder):
            yield folder
        elif depth < _DEPTH:
            with suppress(OSError), os.scandir(folder) as entries:
                shown = (e for e in itertools.islice(entries, _FOLDERS_SEARCHED) if not e.name.startswith("."))
                inside = (e for e in shown if e.name not in _PASSED_OVER and e.is_dir(follow_symlinks=False))
                waiting.extend((Path(entry.path), depth + 1) for entry in inside)


def _invalid(message: str, reason: str) -> RelayError:
    return RelayError(ErrorCode.SPAWN_INVALID_INPUT, message, reason=reason)
