"""Copying one agent's own instructions and skills to another, and nothing else of its home."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from relay_node.profiles.layers import INSTRUCTIONS, SKILLS, LayerFolder
from relay_protocol import ErrorCode, RelayError

MAX_FILES = 20_000
MAX_BYTES = 200 * 2**20
_GENERATED = ("__pycache__", ".DS_Store")


def copy_layer(source: LayerFolder, target: Path, *, with_outside_links: bool) -> list[str]:
    """No link is followed. Return those that were left out for leading elsewhere. It blocks."""
    skills, left_out = source.path / SKILLS, []
    entries = [source.instructions_file, *_entries(skills.parent, skills)]
    for entry in entries:
        copy = target / (INSTRUCTIONS if entry is entries[0] else entry.relative_to(source.path))
        if entry.is_symlink():
            leads_to = Path(os.path.realpath(entry))
            inside = leads_to.is_relative_to(skills)
            if not inside and not with_outside_links:
                left_out.append(str(entry.relative_to(source.path)))
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(os.path.relpath(leads_to, entry.parent) if inside else leads_to)
        elif entry.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(entry, copy)
    return left_out


def _entries(*way_in: Path) -> Iterator[Path]:
    if link := next((folder for folder in way_in if folder.is_symlink()), None):
        yield link
        return
    count = size = 0
    for parent, folders, files in os.walk(way_in[-1]):
        folders[:] = [name for name in folders if name not in _GENERATED]
        for entry in (Path(parent, name) for name in (*folders, *files) if name not in _GENERATED):
            count, size = count + 1, size + entry.lstat().st_size
            if count > MAX_FILES or size > MAX_BYTES:
                raise RelayError(
                    ErrorCode.SPAWN_FAILED,
                    f"{way_in[-1]} has over {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB, which is too much to "
                    "copy. Move the large skills to a class.",
                )
            yield entry
