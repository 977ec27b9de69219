"""Forks that start while the person types, and agents that sleep."""

import pytest

from tests.support import acp
from tests.support.contract import also_on
from tests.support.fleet import on_real_clis, run_allowed
from tests.support.processes import alive, eventually, harnesses_of


@also_on(*acp.ALL)
def test_a_prepared_fork_is_unseen_until_it_is_taken_over_and_is_never_stale(cli, computer, node, model):
    node.spawn(cli=cli, cwd=computer.project, name="builder")
    node.ask("builder", "the code word is heron")
    before, requests = harnesses_of(node), len(model.requests)

    events = node.events_of(lambda: node.json("fork", "builder", "--prepare"))

    [early] = harnesses_of(node).keys() - before.keys()
    assert (events, len(model.requests), node.call("conversation.list")) == ([], requests, [])
    assert [agent["name"] for agent in node.call("agent.list")] == ["builder"]
    process = harnesses_of(node)[early]
    fork = node.spawn(fork_from="builder", name="scout")
    assert (fork["id"], harnesses_of(node)[early]) == (early, process)
    assert node.ask("scout", "who are you, and what is the code word?") == "The code word is heron. I am @scout."

    node.call("spawn.prepare", fork_from="builder")
    node.ask("builder", "the code word is egret")
    late = node.spawn(fork_from="builder")
    assert node.ask(late["id"], "what is the code word?") == "The code word is egret."
    eventually(lambda: len(harnesses_of(node)) == len(computer.transcripts()) == 3)

    node.call("spawn.prepare", fork_from="builder")
    node.call("agent.remove", agent="scout")
    assert [each["name"] for each in node.call("conversation.list")] == ["scout"]
    node.restart(kill=True)
    assert (len(computer.transcripts()), len(node.call("agent.list"))) == (3, 2)


@also_on(*acp.REAL, fakes=False)
@pytest.mark.thorough_but("codex")
def test_the_model_cannot_tell_a_prepared_fork_from_another_even_after_a_pause_or_a_fork(cli, computer, node, model):
    source, seen = computer.converse(cli, "the code word is heron"), []
    for prepared in (False, True):
        if prepared:
            node.call("spawn.prepare", fork_from=source)
        identity = node.spawn(fork_from=source, name="scout")["identity"]
        node.call("agent.pause", agent="scout")
        node.call("agent.resume", agent="scout")
        node.ask("scout", "first")
        node.ask(child := node.spawn(fork_from="scout", name="child")["id"], "second")
        told = [part.text.split("- Sign")[0] for part in model.requests[-1].parts if part.kind != "context"]
        seen.append((told, [(m["role"], m["text"].replace(identity, "")) for m in node.json("history", "scout")]))
        for agent in (child, "scout"):
            node.call("agent.remove", agent=agent)

    assert seen[0] == seen[1]
    assert "the code word is heron" in seen[0][0]


@also_on(*acp.ALL, fakes=False)
def test_an_idle_agent_sleeps_unless_a_command_still_runs_and_wakes_with_its_memory(cli, computer, world):
    node = world.installation(computer)
    node.settings("sleep_minutes = 0.01" + acp.settings_if_installed(computer))
    node.up()
    gate = computer.project / "go"
    wait = f"until test -e {gate}; do sleep 0.1; done"
    task = f"the code word is heron\nESCALATE: nohup sh -c '{wait}' >/dev/null 2>&1 &"
    if cli == "codex":  # It ends what a command leaves behind, and lets the command itself go on.
        task = f'the code word is heron\nTOOL: exec_command {{"cmd": "{wait}", "yield_time_ms": 250}}'
    if cli == "gemini":  # It too ends that.
        task = f'the code word is heron\nTOOL: run_shell_command {{"command": "{wait}", "is_background": true}}'
    node.spawn(cli=cli, cwd=computer.project, name="busy")
    run_allowed(node, "busy", task)
    idle = node.spawn(cli=cli, cwd=computer.project, name="idle")

    node.until(lambda: node.agent("idle")["state"] == "asleep")

    assert (node.agent("busy")["state"], idle["id"] in harnesses_of(node)) == ("idle", False)
    [processes] = harnesses_of(node).values()
    gate.touch()
    node.until(lambda: node.agent("busy")["state"] == "asleep")
    eventually(lambda: not alive(processes))
    assert node.call("agent.wake", agent="busy")["state"] == "idle"
    assert node.ask("busy", "what is the code word?") == "The code word is heron."


@on_real_clis
def test_an_agent_that_has_scheduled_work_stays_awake(computer, world):
    node = world.installation(computer)
    node.settings("sleep_minutes = 0.01")
    node.up().spawn(cli="claude", cwd=computer.project, name="planner")
    reply = run_allowed(node, "planner", 'TOOL: CronCreate {"cron": "0 0 29 2 *", "prompt": "look again"}')
    node.spawn(cli="claude", cwd=computer.project, name="idle")

    node.until(lambda: node.agent("idle")["state"] == "asleep")

    assert ("Scheduled" in reply, node.agent("planner")["state"]) == (True, "idle")
