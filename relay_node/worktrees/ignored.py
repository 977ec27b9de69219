"""Offering a project's ignored files to its isolated forks, and what the owner then chooses."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from relay_node.errors import invalid
from relay_node.git import ignored
from relay_node.git.copies import Point
from relay_node.git.repository import shown, some_of, steps_to
from relay_node.git.snapshots import Snapshots
from relay_node.worktrees.register import Worktrees
from relay_protocol.messages import ChooseIgnoredParams, IgnoredFile, IgnoredFiles, Notice

_NAMED_IN_A_NOTICE = 5


def wanted_of(choice: dict[str, bool] | None) -> list[bytes]:
    return [path.encode() for path, copied in (choice or {}).items() if copied]


def offer(worktrees: Worktrees, cwd: Path) -> IgnoredFiles:
    """It blocks."""
    place = worktrees.repository_around(cwd).place
    wanted, sources = wanted_of(choice := worktrees.ignored_choice(place)), _sources_of(worktrees, place.root)

    def is_wanted(path: bytes) -> bool:
        return any(ignored.is_within(path, each) for each in wanted)

    with worktrees.snapshots(place).held() as source:
        source.take()
        paths, always = ignored.listing(source), set(ignored.always_included(source))
        for part in wanted:  # Of a folder that is listed whole.
            if any(path.endswith(b"/") and part.startswith(path) for path in paths):
                paths += [part + b"/" * os.path.isdir(source.full(part))] * os.path.lexists(source.full(part))
        nameable = [path for path in paths if shown(path).encode() == path]
        nameable.sort(key=lambda path: (not is_wanted(path), not ignored.looks_like_settings(path), path.count(b"/")))
        files = [
            IgnoredFile(
                shown(entry.path),
                entry.size,
                entry.more,
                entry.is_settings,
                (listed := always.issuperset(entry.files)) or is_wanted(entry.path),
                listed,
                shown(ignored.pointing_at(sources, source, entry.files) or b"") or None,
            )
            for entry in ignored.measured(source, nameable[: ignored.MOST_LISTED])
        ]
    files.sort(key=lambda file: (not file.settings, file.path.rstrip("/").count("/"), file.path))
    return IgnoredFiles(sources[0], choice is not None, files, len(paths))


def check_choice(worktrees: Worktrees, cwd: Path, params: ChooseIgnoredParams) -> dict[str, bool]:
    """Return what to change in the project's choice. It blocks."""
    place = worktrees.repository_around(cwd).place
    wanted, changes = wanted_of(worktrees.ignored_choice(place)), {}
    copy, leave = ([path.rstrip("/").encode() for path in paths] for paths in (params.copy, params.leave))
    with worktrees.snapshots(place).held() as source:
        source.take()
        listed, always = [path.rstrip(b"/") for path in ignored.listing(source)], ignored.always_included(source)
        for path in {*copy, *leave}.difference(listed, wanted):
            if not ignored.files_in(source, [path]):
                raise invalid(f"Git ignores nothing at {shown(path)}. `relay-node ignored SOURCE` lists what it does.")
    for path in leave:
        if path in always:
            raise invalid(f"{ignored.INCLUDE_FILE} asks for {shown(path)}. Take it out of that file instead.")
        for other in wanted:
            if ignored.is_within(other, path):
                changes[other] = False
            elif ignored.is_within(path, other):
                if path not in listed:
                    raise invalid(f"{shown(path)} is part of {shown(other)}/, which is copied whole. Leave that.")
                changes |= {each: True for each in listed if ignored.is_within(each, other)} | {other: False}
    changes |= dict.fromkeys(leave, False) | dict.fromkeys(copy, True)
    return {shown(path): copied for path, copied in changes.items()}


def notices_about(worktrees: Worktrees, source: Snapshots, point: Point) -> Iterator[Notice]:
    """It blocks."""

    def named(paths: Sequence[bytes]) -> str:
        return some_of(sorted(paths, key=os.fsdecode), _NAMED_IN_A_NOTICE)

    choice, parts = worktrees.ignored_choice(source.repository.place), dict[bytes, list[bytes]]()
    folders = {path[:-1] for path in point.ignored if path.endswith(b"/")}
    for file in point.included:
        parts.setdefault(next((step + b"/" for step in steps_to(file) if step in folders), file), []).append(file)
    left = [path for path in point.ignored if path not in parts]
    if choice is not None:  # The owner has seen the list, so only new settings are worth a word.
        left = [path for path in left if ignored.looks_like_settings(path) and shown(path) not in choice]
    if left:
        advice = f"Choose those that forks need with `relay-node ignored`, or list them in {ignored.INCLUDE_FILE}."
        yield Notice("ignored_left_behind", f"Ignored files stayed behind: {named(left)}. {advice}")
    if parts:
        copied = [files[0] if len(files) == 1 else part for part, files in parts.items()]
        yield Notice("ignored_copied", f"Ignored files were copied, and are never merged: {named(copied)}.")
    sources = _sources_of(worktrees, str(source.root))
    if pointing := [found for files in parts.values() if (found := ignored.pointing_at(sources, source, files))]:
        yield Notice(
            "copy_points_at_source",
            f"These copies still point at the source's folder, so the fork may run or change the source's files: "
            f"{named(pointing)}. Leave them out, and let the project's `setup` command make them.",
        )


def _sources_of(worktrees: Worktrees, root: str) -> list[str]:
    """The person's own folder comes first."""
    own = worktrees.containing(root)
    return [*(own.ancestors if own else ()), root]
