"""Questions about processes that the node did not start."""

import os
import signal
import socket
import sys
import time
from contextlib import suppress

import psutil

from relay_node.process.lineage import peer_of

_CLOCK_SLACK_SECONDS = 5


def still_runs(pid: int, alive_at: float) -> bool:
    """Whether the process that had `pid` at a time is still there. A later one may have been given its pid."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= alive_at + _CLOCK_SLACK_SECONDS
    except (psutil.Error, ValueError):
        return False


def is_ending(pid: int) -> bool:
    """Whether it has ended, or has been killed and is yet to go, which can take a while. Only Linux tells the last."""
    with suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
        pending = (int(line.split()[1], 16) for line in status if line.startswith((b"SigPnd:", b"ShdPnd:")))
        if any(signals & 1 << signal.SIGKILL - 1 for signals in pending):
            return True
    return not still_runs(pid, time.time())


def is_within(pid: int, root: int) -> bool:
    """Whether a process is `root` or descends from it."""
    try:
        return pid == root or root in ancestors(pid)
    except psutil.Error:
        return False


def ancestors(pid: int) -> list[int]:
    """Return the pids above a process, nearest first. Raises psutil.Error if it cannot be traced."""
    if sys.platform != "linux":
        return [parent.pid for parent in psutil.Process(pid).parents()]
    # Every local connection asks this, and psutil takes several times as long.
    found: list[int] = []
    parent, started = _parent_and_start(pid)
    with suppress(psutil.NoSuchProcess):
        while parent:
            above, parent_started = _parent_and_start(parent)
            if parent_started > started:
                break  # A later process has been given the parent's pid.
            found.append(parent)
            parent, started = above, parent_started
    return found


def _parent_and_start(pid: int) -> tuple[int, int]:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as status:
            fields = status.read().rpartition(b")")[2].split()
        return int(fields[1]), int(fields[19])
    except PermissionError:
        raise psutil.AccessDenied(pid) from None
    except (FileNotFoundError, ProcessLookupError, IndexError):
        raise psutil.NoSuchProcess(pid) from None


def own_users_peer(connection: socket.socket) -> int | None:
    """The pid at the far end of a Unix socket. None if it is another user's, or has gone."""
    try:
        pid = peer_of(connection)
        return pid if psutil.Process(pid).uids().effective == os.geteuid() else None
    except (OSError, psutil.Error):
        return None
