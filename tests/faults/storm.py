"""Random work on a node while things break, checking the promises as it goes: `./run storm [FAULTS] [SEED]`.

The seed fixes each actor's choices. How they interleave is up to the machine.
"""

import functools
import itertools
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import psutil

from fakes.computer import TRANSCRIPTS, Computer
from fakes.models import ModelServer
from relay_node.client import Client
from relay_node.process.survivors import pids_in, records_in
from relay_protocol import RelayError
from relay_protocol import messages as m
from tests.faults import dying, journal
from tests.support.nodes import World
from tests.support.processes import alive, harnesses_of, keepers_of, tree_of
from tests.support.proxy import proxy_to
from tests.support.repositories import Repo

WORKERS = 3
AGENTS_EACH = 3
PATIENCE_SECONDS = 90
STARVED_SECONDS = 20
LONGEST_AMBUSH_SECONDS = 6
LONGEST_STEP_SECONDS = 0.6
"""Of a command, a reply and the wait for an answer, unless turns are stalled."""
LONGEST_GAP_SECONDS = 1.0
# What a request may come to when its harness was killed under it, or its source had nothing to fork yet.
HONEST_FAILURES = {"spawn_failed", "harness_failed", "spawn_fork_unavailable"}


@dataclass
class Known:
    """What the node has acknowledged about one agent."""

    id: str
    cli: str
    session_id: str
    worktree: str | None
    sent: list[str] = field(default_factory=list)
    not_sent: list[str] = field(default_factory=list)


class Storm:
    def __init__(self, world, computer, model, seed):
        self.computer, self.model, self.seed, self.counts = computer, model, seed, Counter()
        self.relay = world.elsewhere("relay").start("relay", "--port", "0")
        self.node = world.installation(computer)
        self.node.command = dying.COMMAND
        self.node.settings("sleep_minutes = 0.03\nmail_limit = 1000")
        self.journal = journal.journal_of(self.node.home)
        self.note = functools.partial(journal.write, self.journal)
        self.auditor = journal.Auditor(self.journal, self.counts)
        self.node.start("up", "--name", "desk", "--relay", self.relay.url)
        self.device = world.elsewhere()
        self.sources = {cli: computer.converse(cli, "the code word is heron") for cli in TRANSCRIPTS}
        self.repo = Repo(computer.project, computer.env).init({".gitignore": "*.pids"})
        # One that only isolated forks come from, since a merge is refused while anyone works in its folder.
        self.quiet_repo = self.repo.at(computer.home / "quiet").init({"a.txt": "a"})
        self.quiet_sources = {cli: computer.converse(cli, "hello", cwd=self.quiet_repo.root) for cli in TRANSCRIPTS}
        self.merged, self.identities = set(), set()
        self.conversations = {*self.sources.values(), *self.quiet_sources.values()}
        self.agents, self.struck, self.mirror = {}, set(), {}
        self.old_processes, self.unkept, self.held = set(), set(), {}
        self.stall = computer.home / "stall"
        self.calm, self.waits = False, {}

    async def run(self, faults):
        bystander = await anyio.open_process(["sleep", "1d"])
        try:
            async with proxy_to(self.relay.url) as self.proxy, Client(environ=self.device.env) as client:
                link = await anyio.to_thread.run_sync(self.node.link)
                self.phone, _ = await client.pair(self.proxy.in_front_of(link))
                async with anyio.create_task_group() as background:
                    background.start_soon(self.watch)
                    background.start_soon(self.approve)
                    background.start_soon(self.release_and_audit)
                    async with anyio.create_task_group() as actors:
                        actors.start_soon(self.break_things, faults)
                        for number in range(WORKERS):
                            actors.start_soon(self.work, number)
                    await self.check_the_end()
                    background.cancel_scope.cancel()
            assert bystander.returncode is None
        finally:
            bystander.kill()
            await bystander.wait()
        return self.counts

    async def call(self, method, **params):
        """As a device does: again and again, until there is an answer."""
        with anyio.fail_after(PATIENCE_SECONDS), self.waiting():
            while True:
                try:
                    return await self.phone.call_raw(method, params)
                except RelayError as error:
                    if error.code != "unreachable" and error.data.get("reason") != "stopping":
                        raise
                await anyio.sleep(0.05)

    async def attempt(self, method, excuses, **params):
        """Return None if it fails with one of the codes in `excuses`."""
        try:
            return await self.call(method, **params)
        except RelayError as error:
            if error.code not in excuses:
                raise
            self.counts[f"{method}: {error.code}"] += 1
            return None

    async def until(self, condition):
        with anyio.fail_after(PATIENCE_SECONDS), self.waiting():
            while not (value := await condition()):  # noqa: ASYNC110
                await anyio.sleep(0.05)
        return value

    @contextmanager
    def waiting(self):
        self.waits[key := object()] = anyio.current_time()
        try:
            yield
        finally:
            del self.waits[key]

    async def let_the_starved_through(self):
        """On a busy machine, faults can come faster than a spawn ends. What then still takes too long is stuck."""
        starved = {key for key, since in self.waits.items() if since < anyio.current_time() - STARVED_SECONDS}
        self.counts["pauses for a starved request"] += bool(starved)
        while starved & self.waits.keys():  # noqa: ASYNC110
            await anyio.sleep(0.05)

    # The faults.

    async def break_things(self, faults):
        choose = random.Random(f"{self.seed} faults")
        steps = itertools.cycle(choose.sample(list(dying.STEPS), len(dying.STEPS)))
        kinds = [self.kill_node, self.kill_node, self.kill_node_and_keepers, self.kill_harness, self.go_down]
        kinds += [self.restart, self.kill_in_restart, self.kill_relay, self.cut, self.lose_answers]
        kinds += [lambda choose: self.die_at(next(steps))] * 4
        # Dealt like cards, so that a short storm has many kinds too.
        dealt = (kind for _ in itertools.count() for kind in choose.sample(kinds, len(kinds)))
        for number, kind in enumerate(itertools.islice(dealt, faults), start=1):
            if number % 100 == 0:
                print(f"Fault {number} of {faults}.", file=sys.stderr, flush=True)
            await self.let_the_starved_through()
            await anyio.sleep(choose.uniform(0.05, 0.6))
            self.counts[f"fault: {await kind(choose)}"] += 1
            self.stall.unlink(missing_ok=True)
        self.calm = True

    async def stall_turns(self):
        """Until the fault is over, no command ends, no reply goes on, and some approvals wait."""
        self.stall.touch()
        with anyio.move_on_after(LONGEST_GAP_SECONDS):
            while not self.auditor.a_command_runs:  # noqa: ASYNC110
                await anyio.sleep(0.05)

    def note_processes(self):
        for root in (psutil.Process(self.node.process.pid), *keepers_of(self.node.home)):
            self.old_processes.update(tree_of(root.pid))

    async def kill_node(self, choose):
        await self.stall_turns()
        self.note_processes()
        self.node.process.kill()
        if choose.random() < 0.5:  # They go on with no node.
            self.stall.unlink()
            await anyio.sleep(choose.uniform(0, LONGEST_GAP_SECONDS))
        await self.revive()
        return "node killed"

    async def kill_node_and_keepers(self, choose):
        self.note_processes()
        await anyio.to_thread.run_sync(functools.partial(self.node.stop, kill=True))
        for id, (keeper, _) in harnesses_of(self.node).items():
            self.strike(id, keeper, is_keeper=True)
        await self.revive()
        return "node and keepers killed"

    async def die_at(self, step):
        self.note_processes()
        (order := self.node.home / "die-at").write_text(step)
        with anyio.move_on_after(LONGEST_AMBUSH_SECONDS):
            while self.node.process.poll() is None:
                self.old_processes.update(tree_of(self.node.process.pid))
                await anyio.sleep(0.1)
        where = "at"
        with suppress(FileNotFoundError):
            order.unlink()  # Whether the work comes to a rare step is up to chance.
            self.node.process.kill()
            where = "short of"
        await self.revive()
        return f"node killed {where} step {step}"

    async def restart(self, choose):
        if choose.random() < 0.7:
            await self.stall_turns()
        await anyio.to_thread.run_sync(self.node.json, "restart")
        return "node restarted"

    async def kill_in_restart(self, choose):
        self.stall.touch()
        await anyio.to_thread.run_sync(self.node.call, "node.restart")
        self.stall.unlink()
        await anyio.sleep(choose.uniform(0, LONGEST_GAP_SECONDS))
        self.note_processes()
        self.node.process.kill()
        await self.revive()
        return "node killed as it restarted"

    async def go_down(self, choose):
        await self.stall_turns()
        self.note_processes()
        kept = [process for keeper in keepers_of(self.node.home) for process in (keeper, *tree_of(keeper.pid))]
        node = self.node.process
        if after_a_crash := choose.random() < 0.5:
            await anyio.to_thread.run_sync(functools.partial(self.node.stop, kill=True))
            await self.until(self.all_keepers_are_recorded)
        self.note("down")
        await anyio.to_thread.run_sync(self.node.json, "down")
        left = alive([*kept, *keepers_of(self.node.home)])
        assert not left, ("left after down", [_command_of(process) for process in left])
        assert after_a_crash or await anyio.to_thread.run_sync(node.wait, PATIENCE_SECONDS) == 0
        self.counts["processes ended by down"] += len(kept)
        self.note("up")
        await self.revive()
        return "node killed, then down" if after_a_crash else "down"

    async def all_keepers_are_recorded(self):
        """One that the node started as it died has no record yet, and ends by itself."""
        recorded = {pid for record in records_in(self.node.home / "processes") for pid in pids_in(record)}
        return all(keeper.pid in recorded for keeper in keepers_of(self.node.home))

    async def revive(self):
        """Of what ran before, only keepers and what they keep may go on."""

        def strays():
            keepers = keepers_of(self.node.home)
            kept = {process for keeper in keepers for process in (keeper, *tree_of(keeper.pid))}
            commands = [_command_of(process) for process in alive(self.old_processes - kept)]
            # Only its keeper knew of a command that has detached itself.
            return [stray for stray in commands if not any(f"daemon-{id}" in stray for id in self.unkept)]

        await anyio.to_thread.run_sync(functools.partial(self.node.restart, kill=True))
        deadline = anyio.current_time() + PATIENCE_SECONDS
        while left := strays():
            assert anyio.current_time() < deadline, ("survivors", left)
            await anyio.sleep(0.05)
        self.old_processes.clear()

    async def kill_harness(self, choose):
        async def any_that_run():
            return harnesses_of(self.node)

        running = await self.until(any_that_run)
        id, which = choose.choice(sorted(running)), choose.randrange(2)
        self.strike(id, running[id][which], is_keeper=which == 0)
        return ("keeper killed", "harness killed")[which]

    def strike(self, id, process, *, is_keeper):
        self.note("kill", id)
        self.struck.add(id)
        if is_keeper:
            self.unkept.add(id)
        with suppress(psutil.Error):
            process.kill()

    async def kill_relay(self, choose):
        await anyio.to_thread.run_sync(functools.partial(self.relay.restart, kill=True))
        await self.call("caller.describe")
        return "relay killed"

    async def cut(self, choose):
        self.proxy.cut()
        return "connections cut"

    async def lose_answers(self, choose):
        self.proxy.swallowing.add(choose.choice(["up", "down"]))
        await anyio.sleep(choose.uniform(0.1, 0.5))
        self.proxy.cut()
        return "connections dead without closing"

    # The work. Each worker has agents of its own, so it knows what they should be.

    async def work(self, number):
        choose, own = random.Random(f"{self.seed} worker {number}"), []
        for token in (f"w{number}-{count}" for count in itertools.count()):
            if self.calm:
                return
            if len(own) > AGENTS_EACH:
                await self.remove(own.pop(choose.randrange(len(own))))
            elif not own or (roll := choose.random()) < 0.35:
                own += await self.spawn(choose, token, own)
            elif roll < 0.5 and len(own) > 1:
                await self.mail(token, *choose.sample(own, 2))
            elif roll < 0.9:
                await self.send(choose, token, choose.choice(own))
            else:
                await self.pause_and_resume(choose.choice(own))

    def words(self, choose, token):
        daemon = "setsid bash -c 'exec -a daemon-$RELAY_NODE_AGENT sleep 300' >/dev/null 2>&1"
        leave_daemon = f"{daemon} & echo $! >> {self.computer.project}/$RELAY_NODE_AGENT.pids"
        seconds, reply = choose.uniform(0, LONGEST_STEP_SECONDS), f"SAY: [{token}]"
        take_time = f"sleep {seconds:.2f}; while [ -e {self.stall} ]; do sleep 0.2; done"
        if action := choose.choice([None] * 3 + [take_time] * 3 + [leave_daemon]):
            return f"{reply}\nESCALATE: {journal.command(self.journal, token, action)}"
        if choose.random() < 0.35:
            return reply
        self.held[token] = seconds
        return f"{reply}\nHOLD: {token}"

    async def once(self, method, **params):
        if answer := await self.attempt(method, HONEST_FAILURES, **params):
            assert await self.call(method, **params) == answer
            self.counts[f"{method}: acknowledged"] += 1
        return answer

    async def spawn(self, choose, token, own):
        params = {"name": token, "request_id": token, "permissions": "ask"}
        cli = choose.choice(sorted(self.sources))
        source = choose.choice([known for known in own if not known.worktree] or [None])
        if (roll := choose.random()) < 0.2:
            params |= {"cli": cli, "cwd": str(self.computer.project)}
        elif roll < 0.45:
            params |= {"fork_from": self.quiet_sources[cli], "worktree": True}
        elif source and roll < 0.55:
            params |= {"clone": source.id, "clone_mode": "profile"}
        elif source and roll < 0.65:
            params |= {"fork_from": source.id, "role": f"[{token}-role]"}
        else:
            params["fork_from"] = source.id if source and roll < 0.85 else self.sources[cli]
            if choose.random() < 0.5:
                params["fork_into"] = choose.choice(sorted(self.sources))
            if choose.random() < 0.6 and await self.attempt("spawn.prepare", HONEST_FAILURES, **params):
                self.counts["forks prepared"] += 1
        if has_task := choose.random() < 0.7:
            params["task"] = self.words(choose, token)
        if (made := await self.once("spawn", **params)) is None:
            return []
        pin, worktree = made["forked_from"] and made["session_id"], made["worktree"] and made["cwd"]
        known = self.agents[made["id"]] = Known(made["id"], made["cli"], pin, worktree)
        known.sent += [token] * has_task
        assert made["identity"] not in self.identities
        self.identities.add(made["identity"])
        if "role" in params:
            source.sent.append(f"{token}-role")  # In its heads-up.
            await self.check_agent(source, counted=False)
            self.counts["specialists"] += 1
        return [known]

    async def mail(self, token, sender, recipient):
        draft = self.node.home / "agents" / sender.id / "outbox/.draft"
        draft.write_text(f"To: {recipient.id}\n[{token}]")
        os.utime(draft, (0, time.time() - 1))
        draft.rename(draft.with_name(token))
        recipient.sent.append(token)
        await self.until(lambda: self.attempt("agent.resume", HONEST_FAILURES, agent=sender.id))  # As if it worked.
        await self.check_agent(recipient, counted=False)
        self.counts["mails"] += 1

    async def send(self, choose, token, known):
        sent = await self.once("agent.send", agent=known.id, text=self.words(choose, token), request_id=token)
        (known.sent if sent else known.not_sent).append(token)

    async def pause_and_resume(self, known):
        daemons = self.daemons_of(known)
        self.note("pause", known.id)
        await self.call("agent.pause", agent=known.id)
        self.note("resume", known.id)
        self.check_ended(known, daemons)
        await self.until(lambda: self.attempt("agent.resume", HONEST_FAILURES, agent=known.id))
        self.counts["paused and resumed"] += 1

    async def remove(self, known):
        await self.check_agent(known)
        daemons = self.daemons_of(known)
        if known.worktree:
            self.repo.at(known.worktree).write({known.id: "its work"})
            await self.once("worktree.merge", agent=known.id, wait=True, request_id=known.id)
            self.merged.add(known.id)
        await self.attempt("agent.remove", ["not_found"], agent=known.id)  # The first answer may have been lost.
        self.check_ended(known, daemons)
        del self.agents[known.id]

    def daemons_of(self, known):
        file, found = self.computer.project / f"{known.id}.pids", []
        for pid in file.read_text().split() if file.exists() else []:
            with suppress(psutil.Error):
                if f"daemon-{known.id}" in _command_of(process := psutil.Process(int(pid))):
                    found.append(process)
        self.counts["detached commands seen"] += len(alive(found))
        return found

    async def approve(self):
        while True:
            for approval in await self.call("approval.list"):
                seconds = random.Random(approval["id"]).uniform(-LONGEST_STEP_SECONDS, LONGEST_STEP_SECONDS)
                if seconds > 0 and (time.time() < approval["asked_at"] + seconds or self.stall.exists()):
                    continue
                excuses = ["not_found", *HONEST_FAILURES]
                if await self.attempt("approval.answer", excuses, id=approval["id"], decision="allow"):
                    self.note("allowed", approval["agent_id"], approval["id"])
                    self.counts["approvals answered"] += 1
            await anyio.sleep(0.1)

    async def release_and_audit(self):
        """Each reply that is held goes on some time after it has begun, with a node or with none."""
        due = {}
        while True:
            while self.model.requests:
                for token in re.findall(r"^HOLD: (\S+)", self.model.requests.pop().prompt, re.MULTILINE):
                    due[token] = anyio.current_time() + self.held.pop(token, 0)
            for token in [token for token, at in due.items() if at <= anyio.current_time() and not self.stall.exists()]:
                self.model.release(token)
                del due[token]
            self.auditor.catch_up()
            await anyio.sleep(0.05)

    async def watch(self):
        """Keep a copy of the roster from events alone, loading it again only when told to."""
        last = 0
        async for numbered in self.phone.events(last):
            match numbered.event:
                case m.EventsLost():
                    self.mirror = {agent["id"]: agent["state"] for agent in await self.call("agent.list")}
                    last = numbered.cursor - 1
                    self.counts["reloads"] += 1
                    self.counts["agents shown as cut off after a reload"] += [*self.mirror.values()].count("cut_off")
                case m.AgentChanged(agent):
                    self.mirror[agent.id] = agent.state
                    assert agent.state != "failed" or agent.id in self.struck, agent.problem
                    assert agent.state not in ("failed", "cut_off") or agent.problem
                case m.AgentRemoved(id):
                    self.mirror.pop(id, None)
            assert numbered.cursor == last + 1
            last = numbered.cursor

    # The checks.

    def check_ended(self, known, daemons):
        assert known.id in self.unkept or not alive(daemons)
        for daemon in alive(daemons):
            daemon.kill()

    async def check_agent(self, known, *, counted=True):
        async def at_rest():
            agent = await self.call("agent.get", agent=known.id)
            return None if agent["unsent"] or agent["state"] in ("starting", "working", "needs_you") else agent

        async def has_every_message():
            if not (agent := await at_rest()):
                return None
            history = await self.call("conversation.history", source=known.id, limit=1000)
            said = [message["text"] for message in history["messages"] if message["role"] == "user"]
            times = {token: sum(f"[{token}]" in text for text in said) for token in (*known.sent, *known.not_sent)}
            assert all(times[token] <= 1 for token in known.sent), ("doubled", known, times)
            assert not any(times[token] for token in known.not_sent), ("sent after all", known, times)
            self.last_seen = (known, agent, times)
            return all(times[token] for token in known.sent) and await at_rest()

        try:
            agent = await self.until(has_every_message)
        except TimeoutError:
            raise AssertionError(("lost", self.last_seen)) from None
        assert known.session_id in (None, agent["session_id"])
        self.conversations.add(agent["session_id"])
        self.counts["messages found once"] += len(known.sent) * counted

    async def check_the_end(self):
        assert {agent["id"] for agent in await self.call("agent.list")} == set(self.agents)
        for known in self.agents.values():
            await self.check_agent(known)

        async def mirror_is_right():
            return self.mirror == {agent["id"]: agent["state"] for agent in await self.call("agent.list")}

        await self.until(mirror_is_right)
        for known in list(self.agents.values()):
            await self.remove(known)
        assert not [process for process in tree_of(self.node.process.pid) if "inhibit" not in _command_of(process)]
        assert not alive(keepers_of(self.node.home))
        assert not list((self.node.home / "processes").iterdir())
        self.auditor.finish()
        assert self.quiet_repo.leftovers() == (0, [])
        assert not list(self.node.home.glob("worktrees/*"))
        assert {line[3:] for line in self.quiet_repo.status().splitlines()} == self.merged
        strays = [f for f in self.computer.transcripts() if not any(id in f.name for id in self.conversations)]
        # The node cannot tell whose an empty file is, and leaves it.
        half_made = {file: text for file in strays if (text := file.read_text())}
        self.counts["empty files left by a killed harness"] = len(strays) - len(half_made)
        assert not half_made, ("half-made forks", half_made)


def _command_of(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def main(faults=1000, seed=1):
    print(f"If it fails, its homes and logs stay in {(folder := tempfile.mkdtemp())}.", file=sys.stderr, flush=True)
    with ModelServer() as model, World(Path(folder)) as world:
        storm = Storm(world, Computer(Path(folder, "computer"), model.url), model, seed)
        try:
            anyio.run(storm.run, faults)
        finally:
            for what, count in sorted(storm.counts.items()):
                print(f"{count:6} {what}")
    shutil.rmtree(folder, ignore_errors=True)
    print("Every promise held.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
