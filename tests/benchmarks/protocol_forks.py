"""Forks of OpenCode and Gemini CLI: from a paired client's `spawn` to the fork's first request reaching the model.

The baseline is the bare program over the same protocol, given the same task: OpenCode's own `session/fork`, and Gemini
CLI's `session/load`, since it has no fork. `absent` shows what a node without them has of their adapter.

    ./run bench protocol_forks [opencode|gemini|absent]... [--runs N]

`--runs 1` is a quick trial.
"""

import argparse
import functools
import itertools
import subprocess
import sys
import time

from fakes.conversations import Peer
from tests.benchmarks.forks import PREPARED_TARGET, REST_SECONDS, TYPING_SECONDS, TimingModel
from tests.benchmarks.measuring import heading, interleaved, laboratory, row
from tests.support import acp
from tests.support.repositories import Repo

COLD_TARGET = 1.2
BARE = {"opencode": ("acp", "session/fork"), "gemini": ("--acp", "session/load")}
LISTS_HARNESSES = """
import os, sys
import relay_node.daemon
from relay_node.harnesses import Harnesses
from relay_node.storage.settings import Settings
list(Harnesses(os.environ, Settings()).values())
print(sum(name.startswith("relay_node.harnesses.acp") for name in sys.modules))
"""


def ask(peer, method, **params):
    peer.send({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
    return lambda: peer.expect(lambda message: message.get("id") == method)["result"]


def measure(cli, runs):
    with laboratory(TimingModel) as (world, computer, model):
        acp.install(computer, cli, model.url, tapped=False)
        Repo(computer.project, computer.env).init({"a.txt": "a"})
        source = acp.converse(computer, cli, "the code word is heron")
        phone = world.elsewhere().pair_with(world.installation(computer).up())
        tasks = (f"SAY: task {number}." for number in itertools.count())

        def bare():
            (word, method), task = BARE[cli], next(tasks)
            saved = {file: file.read_bytes() for file in computer.home.glob(".gemini/tmp/*/chats/*")}
            began = time.perf_counter()
            # The node keeps Gemini CLI from starting twice, which is no merit of its fork.
            env = computer.env | {"GEMINI_CLI_NO_RELAUNCH": "true"}
            with Peer([computer.bin / cli, word], computer.project, env) as peer:
                ask(peer, "initialize", protocolVersion=1, clientCapabilities={})()
                opened = ask(peer, method, sessionId=source, cwd=str(computer.project), mcpServers=[])()
                prompt = [{"type": "text", "text": task}]
                reply = ask(peer, "session/prompt", sessionId=opened.get("sessionId", source), prompt=prompt)
                taken = model.milliseconds_until(task, began)
                reply()
            for file, content in saved.items():  # Or the source would grow.
                file.write_bytes(content)
            return taken

        def through_node(*, prepared):
            async def fork(client):
                node, task = await client.first(), next(tasks)
                if prepared:
                    assert (await node.call_raw("spawn.prepare", {"fork_from": source}))["prepared"]
                time.sleep(TYPING_SECONDS if prepared else REST_SECONDS)  # noqa: ASYNC251
                began = time.perf_counter()
                made = await node.call_raw("spawn", {"fork_from": source, "task": task})
                taken = model.milliseconds_until(task, began)
                await node.call_raw("agent.wait", {"agent": made["id"]})
                await node.call_raw("agent.remove", {"agent": made["id"]})
                return taken

            return phone.with_client(fork)

        ways = (functools.partial(through_node, prepared=prepared) for prepared in (False, True))
        baseline, cold, prepared = interleaved(runs, bare, *ways)
        row(f"{cli}, cold", cold, baseline, times=COLD_TARGET)
        row(f"{cli}, prepared", prepared, baseline, times=PREPARED_TARGET)


def measure_absence():
    with laboratory() as (_, computer, model):

        def modules():
            return [int(subprocess.check_output([sys.executable, "-c", LISTS_HARNESSES], env=computer.env))]

        without = modules()
        for cli in acp.REAL:
            acp.install(computer, cli, model.url, tapped=False)
        row(
            "adapter's modules in a node with neither, beside one with both",
            without,
            modules(),
            under=1,
            unit="modules",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=[*acp.REAL, "absent"])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    heading()
    for part in options.parts:
        if part == "absent":
            measure_absence()
        else:
            measure(part, options.runs)
