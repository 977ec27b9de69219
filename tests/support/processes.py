"""Looking at the processes that a test has started."""

import time
from contextlib import suppress

import psutil


def tree_of(pid):
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def alive(processes):
    def runs(process):
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


def harnesses_of(node):
    """By agent id, each awake agent's keeper and harness."""
    found = {}
    for keeper in psutil.Process(node.process.pid).children():
        with suppress(psutil.Error, KeyError, ValueError):
            harness = min(keeper.children(), key=lambda child: (child.create_time(), child.pid))
            found[harness.environ()["RELAY_NODE_AGENT"]] = (keeper, harness)
    return found


def eventually(condition, seconds=60):
    """For what no event announces. Return the first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value
