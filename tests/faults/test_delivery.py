"""One effect for each request, whatever happens between the asking and the answer."""

import signal

import anyio
import pytest

from relay_node.client import Client
from relay_protocol import RelayError, methods
from relay_protocol import messages as m
from tests.faults import dying
from tests.support.processes import alive, eventually, tree_of
from tests.support.proxy import proxy_to
from tests.support.repositories import Repo


@pytest.fixture
def node(world, computer):
    node = world.installation(computer)
    node.command = dying.COMMAND
    return node.up()


@pytest.fixture
async def bad_network(world, node):
    """A paired phone, and the network that it is behind."""
    async with proxy_to(node.url) as proxy, Client(environ=world.elsewhere().env) as client:
        phone, _ = await client.pair(proxy.in_front_of(await anyio.to_thread.run_sync(node.link)))
        yield phone, proxy


def test_a_fork_is_made_once_wherever_the_node_is_killed(computer, node, model):
    source = computer.converse("claude", "the code word is heron")
    repo = Repo(computer.project, computer.env).init({"a.txt": "a"})

    for count, step in enumerate(step for step in dying.STEPS if step not in ("stored", "merged", "removed")):
        request = {"fork_from": source, "worktree": True, "task": f"SAY: task {step}", "request_id": step}
        request |= {"fork_into": "pi"} if step == "imported" else {}
        (node.home / "die-at").write_text(step)
        try:
            first = node.spawn(**request)
        except RelayError:
            first = None
        node.process.wait(30)
        node.restart(kill=True)

        fork = node.spawn(**request)
        assert first in (None, fork)
        assert node.ask(fork["id"], "what is the code word?") == "The code word is heron."
        assert model.requests[-1].text.count(request["task"]) == 1, step
        assert len(node.call("agent.list")) == len(computer.transcripts()) - 1 == count + 1, step
        assert repo.leftovers()[0] == len(repo.leftovers()[1]) == count + 1, step


def test_a_merge_and_a_removal_that_a_crash_cuts_short_are_finished_and_can_be_undone(computer, node):
    repo = Repo(computer.project, computer.env).init({"a.txt": "a"})
    copy = repo.at(node.spawn(fork_from=computer.converse("claude", "hello"), worktree=True, name="scout")["cwd"])

    def crash_at(step, method, **params):
        (node.home / "die-at").write_text(step)
        with pytest.raises(RelayError):
            node.call(method, agent="scout", **params)
        node.restart(kill=True)

    copy.write({"a.txt": "merged"})
    crash_at("merged", "worktree.merge")
    node.call("worktree.merge", agent="scout")
    copy.write({"later.txt": "not merged"})
    crash_at("removed", "agent.remove", discard=True)

    assert (repo.read("a.txt"), repo.leftovers()) == ("merged", (0, []))
    node.call("worktree.undo", agent="scout")
    node.call("worktree.recover", agent="scout")
    assert (repo.status(), copy.read("later.txt")) == ("", "not merged")


def test_a_turn_that_a_power_cut_ended_is_shown_so_until_the_next_message(computer, node, model):
    node.spawn(cli="codex", cwd=computer.project, name="busy", task="HOLD: a")
    node.spawn(cli="codex", cwd=computer.project, name="quiet")
    model.wait_for("HOLD: a")

    for end in (node.lose_power, node.stop):
        end()
        node.restart()
        assert [agent["state"] for agent in node.call("agent.list")] == ["cut_off", "asleep"]

    assert "cut off" in node.run("ls").stdout
    assert node.call("agent.wait", agent="busy")["outcome"] == "cut_off"
    assert node.ask("busy", "SAY: on") == "on"


def test_a_harness_that_outlives_both_the_node_and_its_keeper_is_ended_at_the_next_start(computer, node):
    node.spawn(cli="claude", cwd=computer.project, name="stuck", task="HANG:")
    keeper, harness = eventually(lambda: len(tree := tree_of(node.process.pid)) == 2 and tree)
    harness.suspend()
    node.process.send_signal(signal.SIGSTOP)
    keeper.kill()

    node.restart(kill=True)

    assert not alive([harness])


async def test_three_taps_and_a_lost_answer_make_one_fork(computer, bad_network):
    phone, proxy = bad_network
    params, answers = m.SpawnParams(fork_from=computer.converse("claude", "hello"), request_id="tap"), []

    async def tap():
        answers.append(await phone.call(methods.SPAWN, params))

    async with anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(tap)
        async for numbered in phone.events(0):
            if await phone.call(methods.AGENT_LIST) or isinstance(numbered.event, m.AgentChanged):
                break
        proxy.cut()

    assert answers == [answers[0]] * 3
    assert [agent.id for agent in await phone.call(methods.AGENT_LIST)] == [answers[0].id]


@pytest.mark.parametrize("direction", ["up", "down"])
async def test_a_message_on_a_connection_that_died_silently_arrives_once(computer, bad_network, model, direction):
    phone, proxy = bad_network
    agent = await phone.call(methods.SPAWN, m.SpawnParams(cli="codex", cwd=str(computer.project)))

    async with anyio.create_task_group() as tasks:
        proxy.swallowing.add(direction)
        tasks.start_soon(phone.call, methods.AGENT_SEND, m.SendParams(agent.id, "only once"))
        await proxy.swallowed.wait()
        proxy.cut()

    assert (await phone.call(methods.AGENT_WAIT, m.WaitParams(agent.id))).reply == "echo: only once"
    assert len(model.requests) == 1


async def test_three_approvals_outlast_a_connection_and_each_answer_reaches_its_own(computer, node, bad_network):
    phone, proxy = bad_network
    for cli in ("claude", "codex", "pi"):
        task = f"ESCALATE: touch {cli}"
        await phone.call(methods.SPAWN, m.SpawnParams(cli=cli, name=cli, cwd=str(computer.project), task=task))
    await anyio.to_thread.run_sync(node.until, lambda: len(node.call("approval.list")) == 3)

    proxy.cut()
    await phone.close()

    approvals = await phone.call(methods.APPROVAL_LIST)
    assert len(approvals) == 3
    for approval in reversed(approvals):
        decision = "deny" if approval.agent == "codex" else "allow"
        await phone.call(methods.APPROVAL_ANSWER, m.AnswerParams(approval.id, decision))
        await phone.call(methods.AGENT_WAIT, m.WaitParams(approval.agent))
    assert sorted(file.name for file in computer.project.iterdir()) == ["claude", "pi"]
