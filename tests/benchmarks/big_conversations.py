"""Many conversations, and one very large one, on the real CLIs. Files are in the page cache."""

import json
import os
import sys
import threading

import psutil

from tests.benchmarks.measuring import heading, interleaved, laboratory, row, timed
from tests.support import transcripts
from tests.support.nodes import REAL_CLIS

CONVERSATIONS = 5000
LARGE_BYTES = 600 * 10**6
TURN_BYTES = 100_000
RUNS = 9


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
        return timed(lambda: phone.call("conversation.list", **params))

    parsing, statting = [timed(lambda: parse_all(files))()], timed(lambda: [os.stat(file) for file in files])
    finding = timed(lambda: phone.call("conversation.history", source="needle"))
    row(f"first page of {len(files):,} conversations with no index, beside parsing them", [listing()()], parsing)
    row("finding one by title, likewise", [finding()], parsing)
    row("a page of 200 once indexed, beside `stat` of each file", *interleaved(RUNS, listing(), statting))
    node.json("ls", "--search", "needle")  # It waits for the index.
    row("a search, likewise", *interleaved(RUNS, listing(search="needle"), statting))
    node.restart()
    row("a page just after a restart, likewise", [listing()()], [statting()])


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
        (pages,) = interleaved(RUNS, timed(lambda: phone.call("conversation.history", source=id, tools=True)))
        waits, peak, done = [], process.memory_info().rss, threading.Event()

        def watch():
            nonlocal peak
            while not done.wait(0.05):
                waits.append(timed(lambda: node.call("agent.list"))())
                peak = max(peak, process.memory_info().rss)

        (watcher := threading.Thread(target=watch)).start()
        try:
            fork = timed(lambda: phone.spawn(fork_from=id, name="scout"))()
        finally:
            done.set()
            watcher.join()
        node.call("agent.remove", agent="scout")
        return pages, [fork], waits, [(peak - start) / 2**20]

    start = process.memory_info().rss
    baseline, figures = use(small), use(source)
    whats = (
        f"newest page of {file.stat().st_size / 10**6:.0f} MB, beside two turns",
        "fork",
        "another request meanwhile",
        "node's growth",
    )
    for what, figure, base, unit in zip(whats, figures, baseline, ("ms", "ms", "ms", "MiB"), strict=True):
        row(f"{cli}: {what}", figure, base, unit=unit)


if __name__ == "__main__":
    heading()
    for part in sys.argv[1:] or ["many", *REAL_CLIS]:
        with laboratory() as (world, computer, _):
            many(world, computer) if part == "many" else large(part, world, computer)
