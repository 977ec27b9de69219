"""Fork time: from a paired client's `spawn`, through the relay, to the fork's first request reaching the model.

The baseline is the bare CLI, started to fork the same source and given the same task. Both work in a git repository.
With `--floors`, Claude Code and Codex have two more rows, with no node in them: what it takes to save a brief before
the task is sent. The large source is measured only if it is named, since each size takes minutes.

    ./run bench forks [claude|codex|pi]... [small|150MB]... [--runs N] [--floors] [--beside CHECKOUT]

With `--beside`, the baseline is the node of another checkout, which needs a `.venv` of its own.
"""

import argparse
import functools
import itertools
import statistics
import time
import uuid
from pathlib import Path

from fakes.conversations import CLAUDE_HEADLESS, AppServerPeer, Peer
from fakes.models import ModelServer
from tests.benchmarks.measuring import heading, interleaved, laboratory, row
from tests.support import transcripts
from tests.support.nodes import REAL_CLIS
from tests.support.repositories import Repo

SIZES = {"small": (0, 7), "150MB": (150, 3)}
"""Megabytes, and runs."""
PREPARED_TARGET = 0.35
TYPING_SECONDS = 2
REST_SECONDS = 0.3
SLOWER_BY_MS = 50
RUNS_BESIDE = 5


class TimingModel(ModelServer):
    def _record(self, request):
        self.last_arrival = time.perf_counter()
        super()._record(request)

    def milliseconds_until(self, task, began):
        assert "heron" in self.wait_for(task, timeout=300).text, "the fork does not remember"
        self.requests.clear()
        return (self.last_arrival - began) * 1000


def make_source(cli, computer, megabytes):
    """As in real use, the bulk of a large one is no longer sent to the model."""
    source = computer.converse(cli, "the code word is heron", transcripts.PROMPT, title="source")
    if megabytes:
        transcripts.bury(cli, computer, source, megabytes * 10**6)
    return source


def bare_claude(computer, file):
    flags = ("--permission-prompt-tool=stdio", "--resume", file, "--fork-session")
    return Peer([computer.bin / "claude", *CLAUDE_HEADLESS, *flags], computer.project, computer.env)


def said_to_claude(content):
    return {"type": "user", "uuid": str(uuid.uuid4()), "message": {"role": "user", "content": content}}


def add_without_reply(claude, content):
    claude.send(said_to_claude(content) | {"shouldQuery": False, "client_composed": True})
    claude.expect(lambda message: message["type"] == "result")


def bare_fork(cli, computer, source, task):
    """Return the process, once it has been given the task."""
    program, file = computer.bin / cli, computer.transcript(cli, source)
    if cli == "codex":
        peer = AppServerPeer(program, computer.project, computer.env)
        peer.initialize()
        fork = peer.call("thread/fork", threadId=source, excludeTurns=True)["thread"]["id"]
        peer.call("turn/start", threadId=fork, input=[{"type": "text", "text": task}])
    elif cli == "claude":
        (peer := bare_claude(computer, file)).send(said_to_claude(task))
    else:
        peer = Peer([program, "--mode", "rpc", "--fork", file], computer.project, computer.env)
        peer.send({"type": "prompt", "message": task})
    return peer


def measure(cli, size, runs, beside, with_floors):
    megabytes, runs = SIZES[size][0], runs or (RUNS_BESIDE if beside else SIZES[size][1])
    with laboratory(TimingModel) as (world, computer, model):
        Repo(computer.project, computer.env).init({"a.txt": "a"})
        source = make_source(cli, computer, megabytes)
        file, kept = computer.transcript(cli, source), computer.transcripts()
        phone = world.elsewhere().pair_with(world.installation(computer).up())
        tasks = (f"SAY: task {number}." for number in itertools.count())

        def tidy_up():
            for made in computer.transcripts() - kept if cli != "codex" else ():
                made.unlink()
            file.touch()  # So that the node remembers nothing of it.
            time.sleep(REST_SECONDS)

        def bare():
            task, began = next(tasks), time.perf_counter()
            with bare_fork(cli, computer, source, task):
                taken = model.milliseconds_until(task, began)
            tidy_up()
            return taken

        def briefed(*, prepared):
            task, began = next(tasks), time.perf_counter()
            with bare_claude(computer, file) as peer:
                peer.send({"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}})
                peer.expect(lambda message: message["type"] == "control_response")
                if prepared:
                    add_without_reply(peer, [])
                    time.sleep(TYPING_SECONDS)
                    began = time.perf_counter()
                add_without_reply(peer, "You are a fork.")
                peer.send(said_to_claude(task))
                taken = model.milliseconds_until(task, began)
            tidy_up()
            return taken

        def briefed_codex(*, prepared):
            task, began = next(tasks), time.perf_counter()
            with AppServerPeer(computer.bin / cli, computer.project, computer.env) as peer:
                peer.initialize()
                fork = peer.call("thread/fork", threadId=source, excludeTurns=True)["thread"]["id"]
                if prepared:
                    time.sleep(TYPING_SECONDS)
                    began = time.perf_counter()
                brief = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "A fork."}]}
                peer.call("thread/inject_items", threadId=fork, items=[brief])
                peer.call("turn/start", threadId=fork, input=[{"type": "text", "text": task}])
                taken = model.milliseconds_until(task, began)
            tidy_up()
            return taken

        def through_node(phone=phone, *, prepared):
            async def fork(client):
                node, task = await client.first(), next(tasks)
                if prepared:
                    assert (await node.call_raw("spawn.prepare", {"fork_from": source}))["prepared"]
                time.sleep(TYPING_SECONDS if prepared else REST_SECONDS)  # noqa: ASYNC251
                began = time.perf_counter()
                made = await node.call_raw("spawn", {"fork_from": source, "task": task, "request_id": task})
                taken = model.milliseconds_until(task, began)
                await node.call_raw("agent.wait", {"agent": made["id"]})
                await node.call_raw("agent.remove", {"agent": made["id"]})
                return taken

            taken = phone.with_client(fork)
            tidy_up()
            return taken

        if beside:
            other = world.installation(computer, "other")
            other.command = [beside / ".venv/bin/python", "-m", "relay_node"]
            phones = phone, world.elsewhere("other-phone").pair_with(other.up(name="other"))
            for what, prepared in (("fork", False), ("prepared fork", True)):
                forks = [functools.partial(through_node, each, prepared=prepared) for each in phones]
                ours, theirs = interleaved(runs, *forks)
                row(f"{cli}, {size}: {what}", ours, theirs, under=round(statistics.median(theirs)) + SLOWER_BY_MS)
            return
        ways = (through_node, *{"claude": [briefed], "codex": [briefed_codex]}.get(cli, []) * with_floors)
        forks = [functools.partial(way, prepared=prepared) for way in ways for prepared in (False, True)]
        baseline, cold, warm, *floors = interleaved(runs, bare, *forks)
    row(f"{cli}, {size}: fork", cold, baseline, times=1.2)
    row(f"{cli}, {size}: prepared fork", warm, baseline, times=PREPARED_TARGET)
    for what, samples in zip(("no node, with a brief", "no node, with a brief, started early"), floors, strict=False):
        row(f"{cli}, {size}: {what}", samples, baseline)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./run bench forks")
    parser.add_argument("only", nargs="*", help=f"any of {', '.join([*REAL_CLIS, *SIZES])}")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--floors", action="store_true", help="also a brief and a task with no node")
    parser.add_argument("--beside", type=lambda path: Path(path).absolute(), metavar="CHECKOUT")
    asked = parser.parse_args()
    if unknown := set(asked.only) - {*REAL_CLIS, *SIZES}:
        parser.error(f"{unknown.pop()} is no harness and no size.")
    if asked.beside and not (asked.beside / ".venv/bin/python").exists():
        parser.error(f"{asked.beside} has no .venv. Run ./run --version there first.")
    heading()
    for cli in [cli for cli in REAL_CLIS if cli in asked.only] or REAL_CLIS:
        for size in [size for size in SIZES if size in asked.only] or ["small"]:
            measure(cli, size, asked.runs, asked.beside, asked.floors)
