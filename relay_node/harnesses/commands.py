"""The commands that a session has running. It all blocks."""

from contextlib import suppress

import psutil

from relay_node.harnesses.interface import Harness
from relay_node.harnesses.session import Session
from relay_node.process.commands import commands_under
from relay_node.process.processes import still_runs


def commands_of(harness: Harness, session: Session | None) -> list[list[psutil.Process]]:
    """Each command's first process, then its descendants."""
    if not (session and (pid := session.pid)):
        return []
    found, families = [], []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        if still_runs(pid, session.known_since):
            families = commands_under(root, detaches_servers=harness.detaches_servers)
    for family in families:
        with suppress(psutil.Error):
            if session.may_have_run(family[0]):
                found.append(family)
    return found


def works_between_turns(harness: Harness, session: Session | None) -> bool:
    """A sub-agent in the background is no process."""
    if not (session and (pid := session.pid) and still_runs(pid, session.known_since)):
        return False
    return bool(session.report.background or commands_of(harness, session))
