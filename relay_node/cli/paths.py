"""Paths as a shell completes them, for the methods that take them from the top of a repository."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from relay_node.cli.running import Run
from relay_protocol import RelayError, methods


async def from_the_top(run: Run, source: str, typed: Sequence[str]) -> list[str]:
    """Of the repository that `source` works in. This computer's folders say nothing about another's."""
    if not typed:
        return []
    top = None
    with suppress(RelayError):  # The command itself says what is wrong with a source.
        node, details = await run.find(methods.CONVERSATION_GET, source=source)
        top = _top_of(Path(details.cwd)) if node.local else None
    return [(top and _within(top, path)) or path.removeprefix("./").rstrip("/") or path for path in typed]


def _top_of(folder: Path) -> Path | None:
    return next((each.resolve() for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def _within(top: Path, typed: str) -> str | None:
    """A bare path is from the top, as the lists of files give it, unless only the present folder has it."""
    is_bare = typed.partition("/")[0] not in ("", ".", "..")
    if not typed or (is_bare and (os.path.lexists(top / typed) or not os.path.lexists(typed))):
        return None
    whole = Path(os.path.abspath(typed))
    whole = whole.parent.resolve() / whole.name  # If it is a link itself, the link is what git keeps.
    return str(whole.relative_to(top)) if whole.is_relative_to(top) else None
