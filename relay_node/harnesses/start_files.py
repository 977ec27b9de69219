"""The person's and the project's files that a harness reads as it starts, and which of them make it run something."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_NAMES_A_PROGRAM = re.compile(rb"hooks|plugins|extensions|packages|mcp_?servers|helper|discoveryCommand", re.IGNORECASE)
_READ_BYTES = 2**20


@dataclass(frozen=True)
class StartFiles:
    """Each is a glob. All but those `in_home` count in the working folder and in those above it. It all blocks."""

    in_home: tuple[str, ...] = ()
    instructions: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    home: Path | None = None
    """Where those `in_home` are, for a harness that keeps its settings apart from its conversations."""

    def stamp(self, home: Path, cwd: Path) -> set[object]:
        """It is another once one of the files has been made, changed or deleted."""
        of_project, stamps = (*self.instructions, *self.settings, *self.programs), set[object]()
        for file in (*_found([self.home or home], self.in_home), *_found([cwd, *cwd.parents], of_project)):
            with suppress(OSError):
                status = os.stat(file)
                stamps.add((file, status.st_ino, status.st_size, status.st_mtime_ns))
        return stamps

    def run_something(self, root: Path, cwd: Path) -> bool:
        """Whether a start in `cwd` may run a hook, an extension or a server that the project in `root` names."""
        folders = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]
        return any(_found(folders, self.programs)) or any(map(_names_a_program, _found(folders, self.settings)))


def _found(folders: Iterable[Path], patterns: tuple[str, ...]) -> Iterator[Path]:
    for folder in folders:
        for pattern in patterns:
            with suppress(OSError):
                yield from folder.glob(pattern)


def _names_a_program(settings: Path) -> bool:
    with suppress(OSError):
        if settings.is_file() and settings.stat().st_size <= _READ_BYTES:
            return bool(_NAMES_A_PROGRAM.search(settings.read_bytes()))
    return True
