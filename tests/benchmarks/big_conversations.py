"""Many conversations, and one very large one, on the real CLIs: `./run bench`.

Each figure stands beside a baseline from the same run. Files are in the page cache for both.
"""

import json
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from fakes.computer import Computer
from fakes.models import ModelServer
from tests.benchmarks import worktrees
from tests.support import transcripts
from tests.support.nodes import REAL_CLIS, World

CONVERSATIONS = 5000
LARGE_BYTES = 600 * 10**6
TURN_BYTES = 100_000


def timed(act, runs=1):
    """Return the median, in milliseconds."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        act()
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


def row(what, figure, baseline, baseline_is, unit="ms"):
    print(f"| {what} | {figure:,.0f} {unit} | {baseline:,.0f} {unit}: {baseline_is} |", flush=True)


def parse_all(files):
    for file in files:
        with file.open("rb") as lines:
            for line in lines:
                json.loads(line)


def many(world, computer):
    files = []
    for cli in REAL_CLIS:
        source = computer.converse(cli, "hello", transcripts.PROMPT)
        file = computer.transcript(cli, source)
        for _ in range(-(-CONVERSATIONS // len(REAL_CLIS)) - 1):
            transcripts.copy_as_new(file, source)
        files += file.parent.glob("*.jsonl")
    computer.converse("claude", "hello", title="needle")
    node = world.installation(computer).up()
    phone = world.elsewhere().pair_with(node)
    phone.call("node.describe")

    def listing(**params):
        return lambda: phone.call("conversation.list", **params)

    parsing = timed(lambda: parse_all(files)), "parsing every file"
    row(f"first page of {len(files):,} conversations, no index", timed(listing()), *parsing)
    row("finding one by title, no index", timed(lambda: phone.call("conversation.history", source="needle")), *parsing)
    statting = timed(lambda: [os.stat(file) for file in files], 9), "`stat` of every file"
    row("a page of 200, indexed", timed(listing(), 9), *statting)
    row("a search, indexed", timed(listing(search="needle"), 9), *statting)
    row("all of them, indexed", timed(listing(limit=10_000), 9), *statting)
    node.restart()
    row("a page of 200, just after a restart", timed(listing()), *statting)


def large(cli, world, computer):
    small = computer.converse(cli, "the code word is heron", transcripts.PROMPT)
    source = computer.converse(cli, "the code word is heron", transcripts.PROMPT)
    file = computer.transcript(cli, source)
    transcripts.repeat_last_turn(cli, file, LARGE_BYTES // TURN_BYTES, TURN_BYTES)
    if cli == "pi":
        transcripts.compact_pi(file)
    node = world.installation(computer).up()
    phone, process = world.elsewhere().pair_with(node), psutil.Process(node.process.pid)

    def use(id):
        phone.call("conversation.list")
        page = timed(lambda: phone.call("conversation.history", source=id, tools=True), 3)
        waits, peak, done = [], process.memory_info().rss, threading.Event()

        def watch():
            nonlocal peak
            while not done.wait(0.05):
                waits.append(timed(lambda: node.call("agent.list")))
                peak = max(peak, process.memory_info().rss)

        (watcher := threading.Thread(target=watch)).start()
        try:
            fork = timed(lambda: phone.spawn(fork_from=id, name="scout"))
        finally:
            done.set()
            watcher.join()
        node.call("agent.remove", agent="scout")
        return page, fork, statistics.median(waits), (peak - start) / 2**20

    start = process.memory_info().rss
    baseline, figures = use(small), use(source)
    whats = (
        f"newest page of {file.stat().st_size / 10**6:.0f} MB",
        "fork",
        "another request meanwhile",
        "node's growth",
    )
    for what, figure, base, unit in zip(whats, figures, baseline, ("ms", "ms", "ms", "MiB"), strict=True):
        row(f"{cli}: {what}", figure, base, "two turns", unit)


def main(parts):
    print("| what | measured | baseline |\n|---|---|---|")
    for part in parts or ["many", *REAL_CLIS, "worktrees"]:
        with tempfile.TemporaryDirectory() as folder, ModelServer() as model, World(Path(folder)) as world:
            computer = Computer(Path(folder, "computer"), model.url, REAL_CLIS)
            if part == "worktrees":
                for measured in worktrees.measure(computer, model):
                    row(*measured)
            elif part == "many":
                many(world, computer)
            else:
                large(part, world, computer)


if __name__ == "__main__":
    main(sys.argv[1:])
