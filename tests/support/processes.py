"""Looking at the processes that a test has started."""

import time
from contextlib import suppress

import psutil

from relay_node.process.lineage import KEEPER_WORD


def tree_of(pid):
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def alive(processes):
    def runs(process):
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


def keepers_of(home):
    """By their command lines, since one that has outlived a node is no child of the next, and a record may be wrong."""
    found, sign = [], f"{KEEPER_WORD} {home}/"
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if sign in " ".join((process := psutil.Process(pid)).cmdline()):
                found.append(process)
    return found


def harnesses_of(node):
    """By agent id, each awake agent's keeper and harness."""
    found = {}
    for keeper in keepers_of(node.home):
        with suppress(psutil.Error, KeyError, ValueError):
            harness = min(keeper.children(), key=lambda child: (child.create_time(), child.pid))
            found[harness.environ()["RELAY_NODE_AGENT"]] = (keeper, harness)
    return found


def eventually(condition, seconds=60):
    """For what no event announces. Return the first true value."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
        pause = min(pause * 1.25, 0.15)  # A look can start a process, and takes its time from what it waits for.
    return value
