"""Which of the files that have arrived could run unasked, or lead a harness out of the project. It all blocks."""

import os
import re
import secrets
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relay_node.git.guarded import ANY_HARNESS_SETTINGS, HARNESS_SETTINGS, bare_repositories, guarded_among
from relay_node.git.repository import Repository, shown, steps_to
from relay_node.git.setups import places_of_setup
from relay_node.git.versions import LINK, Version
from relay_node.marks import mark_of
from relay_node.travel.bench import Bench
from relay_node.travel.manifests import Files
from relay_node.travel.parcels import refused
from relay_protocol.messages import Held

_STARTS_PROGRAMS = re.compile(
    rb"(^|/)%s(/(%s|(settings|hooks|config)[^/]*|(plugin|tool)s?/[^/]+))?$" % ((ANY_HARNESS_SETTINGS,) * 2),
    re.IGNORECASE,
)
_WHERE_THOSE_LIE = [name + below for name in HARNESS_SETTINGS for below in ("", "/*", "/*/*")]
_PATH = re.compile(rb"[\w./@+-]{1,500}")
_LISTED = 500
_DIFF_BYTES = 2**18


class Links:
    """Only the links of some files, laid out in a folder, so that the system itself says where each leads."""

    def __init__(self, bench: Bench, files: Mapping[bytes, Version]) -> None:
        self.root = Path(os.path.realpath(bench.folder), secrets.token_hex(8))  # No link can know the way back in.
        self.root.mkdir()
        links = {path: version for path, version in files.items() if version.mode == LINK}
        self.targets = dict(zip(links, bench.contents(links.values()) if links else (), strict=True))
        for path, target in self.targets.items():
            folder = os.path.dirname(full := self._full(path))
            try:
                if os.path.realpath(folder) != folder:
                    raise ValueError
                os.makedirs(folder, exist_ok=True)
                os.symlink(target, full)
            except (OSError, ValueError):
                raise refused(f"the link {shown(path)} cannot be made") from None

    def leading_out(self) -> list[bytes]:
        return [path for path in self.targets if not _is_among_files(self.end_of(path), self.root)]

    def leading_out_of(self, root: Path) -> list[bytes]:
        """By way of the links that a real folder has already."""
        ends = {path: os.path.join(bytes(root), os.path.dirname(path), to) for path, to in self.targets.items()}
        return [path for path, end in ends.items() if not _is_among_files(os.fsdecode(os.path.realpath(end)), root)]

    def end_of(self, path: bytes) -> str:
        return os.fsdecode(os.path.realpath(self._full(path)))

    def _full(self, path: bytes) -> bytes:
        return os.path.join(bytes(self.root), path)


def held_back(
    bench: Bench, clone: Repository, files: Files, laid_out: Mapping[bytes, Version], node: str, setup: str | None
) -> Held | None:
    """What the clone has checked out is this computer's own. The fork's commit counts too: `git stash` brings it."""
    own = clone.head() or bench.empty_tree
    pairs = [(own, files.tree), *([(own, files.head)] if files.head and files.head != own else [])]
    pairs += [(bench.empty_tree, files.ignored)] if files.ignored else []
    changes = {(c.path, c.new): pair for pair in reversed(pairs) for c in bench.changes(*pair)}
    links = Links(bench, laid_out)
    as_it_will_be = Repository(replace(clone.place, root=str(links.root)), clone.environ)

    def guarded(paths: Iterable[bytes], also: Iterable[str]) -> list[bytes]:
        return guarded_among(as_it_will_be, paths, also)

    ends = list(map(links.end_of, guarded(links.targets, ()))) if links.targets else []
    if changes:
        of_git = (os.fsencode(os.path.relpath(place, clone.root)) for place in places_of_setup(clone))
        ends += map(links.end_of, (*bare_repositories(laid_out), *(p for p in of_git if p.split(b"/")[0] != b"..")))
    held = set(guarded({path for path, _ in changes}, ends)) if changes else set()
    if changes and (settings := {path: v for path, v in laid_out.items() if _STARTS_PROGRAMS.search(path)}):
        named = _named_in(zip(settings, bench.contents(settings.values()), strict=True))
        held.update(path for path, _ in changes if path in named)
    if any(version.mode == LINK for _, version in changes):  # One link can change where the others lead.
        held.update(links.leading_out())
    if not held and not setup:
        return None
    listed, diff = sorted(held)[:_LISTED], b""
    for pair in pairs:
        paths = [b":(literal)" + path for (path, _), found in changes.items() if found == pair and path in listed]
        if paths and len(diff) <= _DIFF_BYTES:
            diff += bench.start_of(
                _DIFF_BYTES, "diff-tree", "-p", "--text", "--no-renames", "--no-prefix", *pair, "--", *paths
            )
    facts = sorted(held), sorted(change for change in changes if change[0] in held), setup
    mark = mark_of(facts)
    is_shortened = len(diff) > _DIFF_BYTES or len(held) > len(listed)
    return Held(node, tuple(map(shown, listed)), len(held), shown(diff[:_DIFF_BYTES]), is_shortened, setup, mark)


def named_in_settings_of(root: Path, paths: Collection[bytes]) -> set[bytes]:
    """Those of `paths` that the settings in a real folder name."""
    settings = {}
    for folder in {os.path.dirname(step) for path in paths for step in steps_to(path)}:
        place = root / os.fsdecode(folder)
        for file in (each for pattern in _WHERE_THOSE_LIE for each in place.glob(pattern)):
            with suppress(OSError):
                if _STARTS_PROGRAMS.search(path := bytes(file.relative_to(root))) and file.is_file():
                    settings[path] = file.read_bytes()
    return _named_in(settings.items()).intersection(paths)


def _named_in(settings: Iterable[tuple[bytes, bytes]]) -> set[bytes]:
    """A hook that has not changed may run a script that has."""
    named: set[bytes] = set()
    for path, text in settings:
        folder = _STARTS_PROGRAMS.sub(b"", path)
        for parts in (word.split(b"/") for word in _PATH.findall(text[:_DIFF_BYTES])):
            named.update(os.path.join(folder, *parts[start:]) for start in range(min(len(parts), 20)))
    return named


def _is_among_files(path: str, root: Path) -> bool:
    return Path(path).is_relative_to(root) and ".git" not in str(Path(path).relative_to(root)).lower().split("/")
