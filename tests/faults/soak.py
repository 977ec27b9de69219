"""Fifty fake agents and twenty clients for a long time, watching the node for leaks: `./run soak [MINUTES]`."""

import itertools
import random
import statistics
import sys
import tempfile
from collections import Counter
from contextlib import aclosing
from pathlib import Path

import anyio
import psutil

from fakes.computer import TRANSCRIPTS, Computer
from fakes.models import ModelServer
from relay_node.client import Client
from relay_protocol import messages as m
from relay_protocol import methods
from tests.support.nodes import World
from tests.support.processes import tree_of

AGENTS = 50
CLIENTS = 20
PERIODS = 10
SECONDS_BETWEEN_TURNS = 8


class Soak:
    def __init__(self, world, computer, model):
        self.computer, self.model, self.counts = computer, model, Counter()
        self.node = world.installation(computer).up()
        self.devices = [world.elsewhere(f"phone-{n}").pair_with(self.node, name=f"phone-{n}") for n in range(CLIENTS)]
        self.sources = [computer.converse(cli, "the code word is heron") for cli in TRANSCRIPTS]

    async def run(self, minutes):
        async with anyio.create_task_group() as tasks:
            for device in self.devices:
                tasks.start_soon(self.listen, device)
            for number in range(AGENTS):
                tasks.start_soon(self.work, number)
            print("| minute | memory, MiB | descriptors | threads | processes | turns | events heard |")
            for period in range(1, PERIODS + 1):
                figures = await self.medians(minutes * 60 / PERIODS)
                row = (period * minutes / PERIODS, *figures, self.counts["turns"], self.counts["events"])
                print("|", " | ".join(f"{round(figure, 1):,}" for figure in row), "|", flush=True)
            tasks.cancel_scope.cancel()
        print(dict(self.counts))

    async def medians(self, seconds):
        node, samples = psutil.Process(self.node.process.pid), []
        for _ in range(20):
            await anyio.sleep(seconds / 20)
            samples.append((node.memory_info().rss / 2**20, node.num_fds(), node.num_threads(), len(tree_of(node.pid))))
            self.model.requests.clear()
        return map(statistics.median, zip(*samples, strict=True))

    async def listen(self, device):
        """Follow the events, and connect again every so often."""
        cursor, choose = None, random.Random(str(device.home))
        while True:
            async with Client(environ=device.env) as client:
                node = await client.first()
                await node.call(methods.CONVERSATION_LIST, m.ConversationListParams(limit=20))
                async with aclosing(node.events(cursor)) as events:
                    for _ in range(choose.randrange(500, 3000)):
                        numbered = await anext(events)
                        cursor = numbered.cursor
                        self.counts["reloads" if isinstance(numbered.event, m.EventsLost) else "events"] += 1
            self.counts["reconnections"] += 1

    async def work(self, number):
        """One place on the roster, whose agent talks, is approved, paused and replaced."""
        choose = random.Random(number)
        await anyio.sleep(number * 0.3)
        async with Client(environ=self.devices[number % CLIENTS].env) as client:
            node = await client.first()
            while True:
                fork = await node.call(
                    methods.SPAWN, m.SpawnParams(fork_from=choose.choice(self.sources), permissions="ask")
                )
                agent = m.AgentParams(fork.id)
                for turn in itertools.takewhile(lambda _: choose.random() > 0.04, itertools.count()):
                    await anyio.sleep(choose.uniform(0, 2 * SECONDS_BETWEEN_TURNS))
                    await self.turn(node, agent, asks=turn % 5 == 4)
                    if turn % 20 == 19:
                        await node.call(methods.AGENT_PAUSE, agent)
                        await node.call(methods.AGENT_RESUME, agent)
                await node.call(methods.AGENT_REMOVE, agent)
                self.counts["agents replaced"] += 1

    async def turn(self, node, agent, *, asks):
        await node.call(methods.AGENT_SEND, m.SendParams(agent.agent, "ESCALATE: touch file" if asks else "BIG: 2000"))
        while asks:
            await anyio.sleep(0.2)
            for approval in await node.call(methods.APPROVAL_LIST):
                if approval.agent_id == agent.agent:
                    asks = not await node.call(methods.APPROVAL_ANSWER, m.AnswerParams(approval.id, "allow"))
        assert (await node.call(methods.AGENT_WAIT, agent)).outcome == "completed"
        await node.call(methods.CONVERSATION_HISTORY, m.HistoryParams(agent.agent, limit=10))
        self.counts["turns"] += 1


def main(minutes=20.0):
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, World(Path(folder)) as world:
        anyio.run(Soak(world, Computer(Path(folder, "computer"), model.url), model).run, minutes)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
