"""Forks into another harness: their time beside a native fork in the target, and the node's memory.

    ./run bench converted_forks [time|memory]... [--runs N] [--megabytes N]

`--runs 1 --megabytes 30` is a quick trial.
"""

import argparse
import functools
import itertools
import time

from tests.benchmarks.forks import REST_SECONDS, TimingModel
from tests.benchmarks.measuring import heading, interleaved, laboratory, peak_growth, row
from tests.support import transcripts
from tests.support.nodes import REAL_CLIS

TURNS = 200
SMALL_TURN_BYTES = 500
LARGE_TURN_BYTES = 100_000


def conversation(computer, cli, turns, turn_bytes):
    source = computer.converse(cli, "the code word is heron", transcripts.PROMPT)
    transcripts.repeat_last_turn(cli, computer.transcript(cli, source), turns - 2, turn_bytes)
    if cli == "codex" and turns == TURNS:  # It brings its index up to date on resuming, and forks by that.
        computer.converse(cli, resume=source)
    return source


def fork_times(runs):
    with laboratory(TimingModel) as (world, computer, model):
        sources = {cli: conversation(computer, cli, TURNS, SMALL_TURN_BYTES) for cli in REAL_CLIS}
        phone = world.elsewhere().pair_with(world.installation(computer).up())
        tasks = (f"SAY: task {number}." for number in itertools.count())

        def measure(source, target):
            async def fork(client):
                node, task = await client.first(), next(tasks)
                params = {"fork_from": sources[source], "fork_into": target, "task": task, "name": "scout"}
                began = time.perf_counter()
                await node.call_raw("spawn", params)
                assert model.wait_for(task).text.count("RUN: echo") == TURNS - 1, f"{source} to {target} lost turns"
                taken = model.milliseconds_until(task, began)
                await node.call_raw("agent.remove", {"agent": "scout"})
                return taken

            taken = phone.with_client(fork)
            computer.transcript(source, sources[source]).touch()  # So that the node remembers nothing of it.
            time.sleep(REST_SECONDS)
            return taken

        for target in REAL_CLIS:
            others = [cli for cli in REAL_CLIS if cli != target]
            native, *converted = interleaved(
                runs, *(functools.partial(measure, cli, target) for cli in (target, *others))
            )
            for source, samples in zip(others, converted, strict=True):
                row(f"{source} to {target}, {TURNS} turns, beside a native fork", samples, native, times=1.3)


def growth(source, target, megabytes):
    with laboratory() as (world, computer, _):
        small = conversation(computer, source, 2, 0)
        large = conversation(computer, source, megabytes * 10**6 // LARGE_TURN_BYTES, LARGE_TURN_BYTES)

        def measure(id):
            node = world.installation(computer, id).up()
            node.call("node.describe")
            grown, began = peak_growth(node.process.pid), time.perf_counter()
            node.spawn(fork_from=id, fork_into=target)
            figures = [grown()], [(time.perf_counter() - began) * 1000]
            node.stop()
            return figures

        (grown, taken), (usual, usually_taken) = measure(large), measure(small)
        what = f"{source} to {target}, {computer.transcript(source, large).stat().st_size / 10**6:.0f} MB"
        row(f"{what}: node's growth, beside two turns", grown, usual, under=30, unit="MiB")
        row(f"{what}: time, likewise", taken, usually_taken)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["time", "memory"])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--megabytes", type=int, default=600)
    options = parser.parse_args()
    heading()
    if "time" in options.parts:
        fork_times(options.runs)
    for pair in itertools.pairwise([*REAL_CLIS, next(iter(REAL_CLIS))]) if "memory" in options.parts else ():
        growth(*pair, options.megabytes)
