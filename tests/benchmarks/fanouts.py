"""A fan-out of three among 20,000 files: from a paired client's `fanout` until all three tasks reach the model.

The baseline is the same by hand: three `git worktree add`, and the bare CLI started to fork in each as soon as it is
there. The source has uncommitted work, which only the node's forks get.

    ./run bench fanouts [claude|codex|pi]... [--runs N] [--files N] [--all-rows]
"""

import argparse
import functools
import itertools
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

from tests.benchmarks.forks import TYPING_SECONDS, TimingModel, bare_fork, make_source
from tests.benchmarks.measuring import heading, interleaved, laboratory, row
from tests.support.nodes import REAL_CLIS
from tests.support.repositories import Repo

FILES, FILE_BYTES, WAYS, RUNS = 20_000, 2_000, 3, 3
TARGET = 0.3


def make_repository(computer, count):
    text, repo = random.Random(1), Repo(computer.project, computer.env).init()
    repo.git("config", "gc.auto", "0")
    repo.commit({f"d{n % (count // 20)}/f{n}.txt": text.randbytes(FILE_BYTES // 2).hex() for n in range(count)})
    repo.git("gc", "--quiet")
    time.sleep(1)
    repo.git("update-index", "--really-refresh", "--force-write-index")  # As a person's own `git status` would.
    return repo.write({"d0/f0.txt": "edited", "untracked.txt": "new"})


def measure(cli, computer, model, repo, phone, runs, all_rows):
    source, numbers = make_source(cli, computer, 0), itertools.count()

    def new_tasks():
        return [f"SAY: task {next(numbers)}." for _ in range(WAYS)]

    def until_all_arrive(tasks, began):
        for task in tasks:
            assert "heron" in model.wait_for(task, timeout=300).text, "the fork does not remember"
        taken = (model.last_arrival - began) * 1000
        model.requests.clear()
        return taken

    def by_hand():
        tasks, forks, began = new_tasks(), [], time.perf_counter()
        folders = [computer.home / f"by-hand-{next(numbers)}" for _ in tasks]
        with ExitStack() as running, ThreadPoolExecutor(WAYS) as terminals:
            for task, folder in zip(tasks, folders, strict=True):
                repo.git("worktree", "add", "--quiet", folder)
                there = SimpleNamespace(bin=computer.bin, env=computer.env, transcript=computer.transcript)
                there.project = folder
                forks.append(terminals.submit(bare_fork, cli, there, source, task))
            for fork in forks:
                running.enter_context(fork.result())
            taken = until_all_arrive(tasks, began)
        for folder in folders:
            shutil.rmtree(folder)
        repo.git("worktree", "prune")
        return taken

    async def fan_out(client, *, prepared, edited):
        desk, tasks = await client.first(), new_tasks()
        if prepared:
            assert (await desk.call_raw("fanout.prepare", {"fork_from": source, "attempts": [{}] * WAYS}))["prepared"]
            time.sleep(TYPING_SECONDS)  # noqa: ASYNC251
        if edited:
            repo.write({"untracked.txt": tasks[0]})
        began = time.perf_counter()
        made = await desk.call_raw("fanout", {"fork_from": source, "attempts": [{"task": task} for task in tasks]})
        taken = until_all_arrive(tasks, began)
        for agent in (each["agent"] for each in made):
            assert repo.at(agent["cwd"]).read("untracked.txt") == repo.read("untracked.txt"), "the fork is stale"
            await desk.call_raw("agent.wait", {"agent": agent["id"]})
            await desk.call_raw("agent.remove", {"agent": agent["id"], "discard": True})
        return taken

    ways = {"prepared": (True, False)}
    ways |= {"prepared, then a file is edited": (True, True), "not prepared": (False, False)} if all_rows else {}
    ours = [functools.partial(fan_out, prepared=prepared, edited=edited) for prepared, edited in ways.values()]
    baseline, *samples = interleaved(runs, by_hand, *(functools.partial(phone.with_client, way) for way in ours))
    for way, taken in zip(ways, samples, strict=True):
        row(f"{cli}: {way}", taken, baseline, times=TARGET if way == "prepared" else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./run bench fanouts")
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(REAL_CLIS)}; by default claude")
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--files", type=int, default=FILES)
    parser.add_argument("--all-rows", action="store_true", help="also after an edit, and without preparing")
    asked = parser.parse_args()
    if unknown := set(asked.only) - set(REAL_CLIS):
        parser.error(f"{unknown.pop()} is no harness.")
    heading()
    with laboratory(TimingModel) as (world, computer, model):
        repo = make_repository(computer, max(asked.files, 20))
        phone = world.elsewhere().pair_with(world.installation(computer).up())
        for cli in asked.only or ["claude"]:
            measure(cli, computer, model, repo, phone, asked.runs, asked.all_rows)
