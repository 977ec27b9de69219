"""Files by which a harness, git or a shell runs commands unasked. A change to one is as good as running a command."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from relay_node.git.repository import Repository, split, steps_to

HARNESS_SETTINGS = (".claude", ".mcp.json", ".codex", ".pi", ".opencode", "opencode.json", "opencode.jsonc", ".gemini")
"""The files and folders in which a project sets a harness up. Every rule about those goes by this list."""
ANY_HARNESS_SETTINGS = b"(?:%s)" % "|".join(map(re.escape, HARNESS_SETTINGS)).encode()
_NAME = re.compile(
    ANY_HARNESS_SETTINGS + rb"|\.(githooks|husky|pre-commit-config\.ya?ml|envrc|gitmodules|worktreeinclude)"
    rb"|\.?lefthook(-local)?(\.(ya?ml|toml|jsonc?))?",
    re.IGNORECASE,  # A Mac's disk does not tell the cases apart.
)
_LINK_DEPTH = 2


def guarded_among(repository: Repository, paths: Iterable[bytes], also: Iterable[str]) -> list[bytes]:
    """Those with a guarded name, in git's hooks folder or a bare repository, what links there lead to, and `also`."""
    root, paths = bytes(repository.root), list(paths)
    bare = bare_repositories(paths, lambda path: os.path.lexists(os.path.join(root, path)))
    # The last value is the one that `run_git` itself sets.
    hooks = split(repository.git("config", "-z", "--path", "--get-all", "core.hooksPath"))[:-1]
    places = [os.path.join(root, name) for name in (*hooks, *bare, *filter(_NAME.fullmatch, os.listdir(root)))]
    places.append(bytes(repository.common_dir / "hooks"))
    real = (os.path.realpath(found) for place in places for found in _with_links_in(place, _LINK_DEPTH))
    prefixes = tuple(os.path.relpath(place, root).lower() + b"/" for place in (*real, *map(os.fsencode, also)))
    return [path for path in paths if has_guarded_name(path) or (path.lower() + b"/").startswith(prefixes)]


def has_guarded_name(path: bytes) -> bool:
    return any(map(_NAME.fullmatch, path.split(b"/")))


def bare_repositories(paths: Iterable[bytes], exists: Callable[[bytes], bool] = lambda path: False) -> list[bytes]:
    """The folders of `paths` that git takes for one. Run in there, even `git status` obeys that folder's `config`."""
    steps = {step for path in paths for step in steps_to(path)}
    names = {step.lower() for step in steps}

    def has(folder: bytes, name: bytes) -> bool:
        return (path := os.path.join(folder, name)).lower() in names or exists(path)

    folders = {os.path.dirname(step) for step in steps} - {b""}
    return [each for each in folders if has(each, b"HEAD") and (has(each, b"objects") or has(each, b"commondir"))]


def _with_links_in(place: bytes, depth: int) -> Iterator[bytes]:
    yield place
    for name in os.listdir(place) if depth and os.path.isdir(place) else ():
        yield from (found for found in _with_links_in(os.path.join(place, name), depth - 1) if os.path.islink(found))
