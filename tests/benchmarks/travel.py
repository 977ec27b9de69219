"""A fork onto a second node, carried by a third process through both relays, on the real CLIs.

`--small` makes a quick trial. `time` or `memory` runs one part.
"""

import hashlib
import itertools
import os
import statistics
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from fakes.computer import Computer
from relay_node.client import uploading
from relay_protocol import messages as m
from tests.benchmarks import fork_steps
from tests.benchmarks.measuring import heading, interleaved, laboratory, row, timed
from tests.support import transcripts
from tests.support.nodes import NPM_CLIS
from tests.support.repositories import Repo
from tests.support.travel import clone_of

SMALL = "--small" in sys.argv
FILES, RUNS, TURNS = (500, 2, 20) if SMALL else (5000, 3, 200)
NEW_BYTES = 10 * 10**6
LARGE_BYTES, LARGE_FILE_BYTES = (60 * 10**6, 40 * 10**6) if SMALL else (600 * 10**6, 100 * 10**6)
STEPS = ("find the clone", "pack", "send", "check", "worktree", "harness, brief, task")


@contextmanager
def two_computers(files):
    with laboratory() as (world, computer, model):
        there = Computer(computer.home.parent.with_name("there"), model.url, NPM_CLIS)
        repo = Repo(computer.project, computer.env).init()
        repo.git("config", "gc.auto", "0")
        repo.commit({f"d{n % 250}/f{n}.txt": os.urandom(1000).hex() for n in range(files)}).git("gc", "--quiet")
        clone_of(repo, there)
        desk, server = world.installation(computer).up(), world.installation(there)
        server.steps = there.home / "steps.log"
        server.command = [sys.executable, "-m", fork_steps.__name__, "--log", str(server.steps)]
        server.env |= {"PYTHONPATH": str(Path(__file__).parents[2])}
        server.up(name="server")
        yield computer, repo, desk, server, world.elsewhere().pair_with(desk).pair_with(server), model


def carry(phone, source, on_progress=None, **params):
    asked = m.SpawnParams(fork_from=source, name="scout", **params)
    return phone.with_client(lambda client: client.fork_to("server", asked, on_progress=on_progress), "desk")


def time_beside_a_local_fork(cli, new_bytes, computer, repo, desk, server, phone, model):
    """Return a row of the far fork's `STEPS`."""
    source = computer.converse(cli, "the code word is heron", transcripts.PROMPT)
    transcripts.repeat_last_turn(cli, computer.transcript(cli, source), TURNS - 2)
    numbers, profiles = itertools.count(), []

    def until_the_model_has_it(node, fork):
        def measure():
            task = f"task {next(numbers)}."
            repo.commit({"unpushed.bin": os.urandom(new_bytes // 2)}).write({"new.bin": os.urandom(new_bytes // 2)})
            took = timed(lambda: (fork(task), model.wait_for(task)))()
            node.call("agent.wait", agent="scout")
            node.call("agent.remove", agent="scout", discard=True)
            repo.git("reset", "--quiet", "HEAD~")  # So that each far fork has one commit to carry.
            return took

        return measure

    def local(task):
        asked = m.SpawnParams(fork_from=source, name="scout", worktree=True, task=task)
        phone.with_client(lambda client: client.spawn(asked), "desk")

    def send():
        content = os.urandom([int(each["bytes"]) for each in desk.audit() if each["event"] == "fork_packed"][-1])

        async def read(offset, length):
            return content[offset : offset + length]

        async def upload(client):
            node = await client.first()
            await uploading.cancel(node, await uploading.upload(node, len(content), digest, read))

        digest, send.size = hashlib.sha256(content).hexdigest(), len(content)
        return timed(lambda: phone.with_client(upload, "server"))()

    def afar(task):
        said, began = [], time.perf_counter()
        carry(
            phone, source, lambda progress: said.append((progress.message.split()[0], time.perf_counter())), task=task
        )
        model.wait_for(task)
        ended, there = time.perf_counter(), dict(map(str.split, server.steps.read_text().splitlines()))
        first, last = dict(reversed(said)), dict(said)
        moments = began, first["Packing."], first["Sending"], last["Sending"], there["planned"], there["copied"], ended
        profiles.append([1000 * (later - earlier) for earlier, later in itertools.pairwise(map(float, moments))])

    far = until_the_model_has_it(server, afar)
    carried, isolated, sent = interleaved(RUNS, far, until_the_model_has_it(desk, local), send)
    allowed = [one + 2 * other for one, other in zip(isolated, sent, strict=True)]
    what = f"{cli}: {send.size / 10**6:.2f} MB"
    row(f"{what}, beside a local isolated fork and sending that twice", carried, allowed, times=1)
    steps = (*zip(*profiles[1:], strict=True), isolated, sent)
    return f"| {what} | {' | '.join(f'{statistics.median(step):,.0f}' for step in steps)} |"


def growth(cli, computer, repo, desk, server, phone, model):
    processes = {"source's node": desk.process.pid, "far node": server.process.pid, "client": os.getpid()}

    def peaks_during_a_fork(source):
        watched, done = [psutil.Process(pid) for pid in processes.values()], threading.Event()
        peaks = start = [each.memory_info().rss for each in watched]

        def watch():
            nonlocal peaks
            while not done.wait(0.02):
                peaks = [max(peak, each.memory_info().rss) for peak, each in zip(peaks, watched, strict=True)]

        (watcher := threading.Thread(target=watch)).start()
        try:
            carry(phone, source)
        finally:
            done.set()
            watcher.join()
        assert "heron" in server.ask("scout", "what is the code word?")
        server.call("agent.remove", agent="scout", discard=True)
        return [(peak - first) / 2**20 for peak, first in zip(peaks, start, strict=True)]

    source = computer.converse(cli, "the code word is heron", transcripts.PROMPT)
    small = peaks_during_a_fork(source)
    if cli == "codex":
        transcripts.repeat_last_turn(cli, computer.transcript(cli, source), LARGE_BYTES // 100_000, 100_000)
        transcripts.compact_codex(computer.transcript(cli, source))
    else:
        transcripts.bury(cli, computer, source, LARGE_BYTES)
    with (repo.root / "large.bin").open("wb") as file:  # The transcript compresses well, and this does not.
        file.writelines(os.urandom(10**6) for _ in range(LARGE_FILE_BYTES // 10**6))
    size = computer.transcript(cli, source).stat().st_size
    for who, first, more in zip(processes, small, peaks_during_a_fork(source), strict=True):
        what = f"{cli}: growth of the {who} with a source of {size / 10**6:.0f} MB, beside two turns"
        row(what, [first + more], [first], under=30, unit="MiB")


def growth_for(cli):
    with two_computers(10) as world:
        growth(cli, *world)


if __name__ == "__main__":
    heading()
    parts = [word for word in sys.argv[1:] if word in ("time", "memory")] or ["memory", "time"]
    clis = [word for word in sys.argv[1:] if word in NPM_CLIS] or list(NPM_CLIS)
    for cli in clis * ("memory" in parts):
        # This process is the client, and what it had grown by for one harness would hide the next one's growth.
        with ProcessPoolExecutor(1) as fresh:
            fresh.submit(growth_for, cli).result()
    if "time" in parts:
        with two_computers(FILES) as world:
            loads = [*((cli, NEW_BYTES) for cli in clis), (clis[0], 2000)]
            rows = [time_beside_a_local_fork(cli, new_bytes, *world) for cli, new_bytes in loads]
        columns = (*STEPS, "a local fork", "an upload")
        print(f"\n| ms | {' | '.join(columns)} |", f"|---|{'--:|' * len(columns)}", *rows, sep="\n")
