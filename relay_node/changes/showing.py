"""How changed files are shown to the owner, and told to agents."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from relay_node.agents.agent import Agent
from relay_node.agents.delivery import tell_notes
from relay_node.git.repository import shown
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Change
from relay_node.harnesses.display import one_line
from relay_node.harnesses.program import HarnessError
from relay_protocol import messages as m

FILES_NAMED = 50
FILES_LISTED = 500
DIFF_BYTES = 2**20
_STATUSES: dict[str, Literal["added", "deleted"]] = {"A": "added", "D": "deleted"}


def listed(changes: list[Change]) -> list[m.FileChange]:
    return [
        m.FileChange(shown(c.path), _STATUSES.get(c.status) or "changed", c.added, c.removed)
        for c in changes[:FILES_LISTED]
    ]


def diff_of(folder: Snapshots, old: str, new: str, path: str | None) -> m.Diff:
    # By how it is shown, since a name that is not UTF-8 cannot be sent back as it is.
    paths = [change.path for change in folder.changes(old, new) if shown(change.path) == path] if path else []
    text = folder.diff(old, new, paths or [os.fsencode(path)] if path else [])
    return m.Diff(text[:DIFF_BYTES].decode(errors="replace"), len(text) > DIFF_BYTES)


def as_lines(files: Sequence[m.FileChange], count: int) -> list[str]:
    lines = [f"- {file.status} {one_line(file.path)}" for file in files[:FILES_NAMED]]
    return lines + [f"- and {count - len(lines):,} more"] * (count > len(lines))


async def tell_of_files(agents: list[Agent], news: str, files: list[m.FileChange], count: int) -> None:
    """The agents are undisturbed. One that sleeps hears before its next turn."""
    text = "\n".join([news, "Read these again before you edit them:", *as_lines(files, count)])
    for agent in agents if files else ():
        agent.note(text)
        if agent.session and agent.record.ready and not agent.record.working:
            with suppress(HarnessError):
                await tell_notes(agent, agent.session)
