"""A conversation with messages 1 and 2, a branch 3 and 4 that was left, and the active branch 5 and 6."""

import re
import subprocess

import pytest

from fakes.conversations import AppServerPeer

pytestmark = pytest.mark.real


def seen(model, prompt):
    """The numbered messages that came before `prompt` in its request."""
    return "".join(dict.fromkeys(re.findall(r"msg-(\d)", model.wait_for(prompt).text.partition(prompt)[0])))


def points(node, source, *flags):
    return {m["text"]: m["id"] for m in node.json("history", source, *flags) if m["forkable"]}


def test_fork_clone_and_rewind_each_see_their_own_branch(cli, computer, model, node):
    agent = node.spawn(cli=cli, cwd=computer.project, name="builder", model="claude-sonnet-4-6")
    node.ask("builder", "msg-1")
    node.ask("builder", "msg-3")

    rewound = node.json("rewind", "builder", "--before", points(node, "builder")["msg-3"])
    node.ask("builder", "msg-5")

    assert (rewound["draft"], rewound["agent"]["id"], seen(model, "msg-5")) == ("msg-3", agent["id"], "1")
    assert (rewound["agent"]["session_id"] == agent["session_id"]) == (cli == "pi")

    at = points(node, "builder")
    tip = node.spawn(fork_from="builder", name="tip", task="at the tip")
    middle = node.spawn(fork_from="builder", name="middle", fork_before=at["msg-5"], task="before five")
    start = node.spawn(fork_from="builder", name="start", fork_before=at["msg-1"], task="before one")

    assert [(fork["draft"], fork["model"]) for fork in (tip, middle, start)] == [
        (draft, agent["model"]) for draft in (None, "msg-5", "msg-1")
    ]
    assert [seen(model, task) for task in ("at the tip", "before five", "before one")] == ["15", "1", ""]
    assert "echo: msg-1" in model.wait_for("before five").text
    assert "echo: msg-5" in model.wait_for("at the tip").text
    assert model.wait_for("before one").model == "claude-sonnet-4-6"

    left, active, *forks = tree = node.restart().json("tree", "middle")

    assert [(b["name"], b["kind"], b["active"], b["opening"]) for b in tree] == [
        ("builder", "start", False, "msg-1"),
        ("builder", "rewind", True, "msg-5"),
        ("tip", "fork", True, "at the tip"),
        ("middle", "fork", True, "before five"),
        ("start", "fork", True, "before one"),
    ]
    assert (active["parent"], forks[0]["parent"]) == (left["id"], active["id"])
    assert list(points(node, "builder", "--branch", left["id"])) == ["msg-1", "msg-3"]
    assert len(node.json("ls", "--all")) == 4

    node.spawn(fork_from="builder", fork_branch=left["id"], task="from the left branch")
    assert node.json("rewind", "builder", "--branch", left["id"])["agent"]["last_words"] == "echo: msg-3"
    node.restart().ask("builder", "back again")

    assert seen(model, "from the left branch") == seen(model, "back again") == "13"


@pytest.mark.thorough_but("claude")
def test_a_fork_that_is_rewound_past_its_brief_still_knows_its_name(cli, computer, model, node):
    node.spawn(fork_from=computer.converse(cli, "msg-1", "msg-3"), name="scout")

    node.call("agent.rewind", agent="scout", before=points(node, "scout")["msg-3"])
    assert node.ask("scout", "Who are you?") == "I am @scout."
    node.call("agent.rewind", agent="scout", before=points(node, "scout")["msg-1"])
    node.ask("scout", "from nothing")

    assert (seen(model, "Who are you?"), seen(model, "from nothing")) == ("1", "")
    assert model.wait_for("from nothing").text.count("Your name is @scout.") == 1


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_branch_that_the_person_left_in_the_harness_stays_out_of_a_fork(cli, computer, model, node):
    source = computer.converse(cli, "msg-1", "msg-3")
    if cli == "claude":
        at = node.json("history", source)[1]["id"]
        argv = [computer.bin / cli, "-p", "msg-5", "--resume", source, "--resume-session-at", at]
        subprocess.run(argv, env=computer.env, cwd=computer.project, input=b"", check=True)
    else:
        with AppServerPeer(computer.bin / cli, computer.project, computer.env) as codex:
            codex.initialize()
            turns = codex.call("thread/resume", threadId=source)["thread"]["turns"]
            codex.call("thread/revert", threadId=source, beforeTurnId=turns[1]["id"])
        computer.converse(cli, "msg-5", resume=source)

    node.spawn(fork_from=source, task="at the tip")
    node.spawn(fork_from=source, fork_before=points(node, source)["msg-5"], task="before five")

    assert list(points(node, source)) == ["msg-1", "msg-5"]
    assert [agent["name"] for agent in node.call("agent.list")] == ["msg-1-fork", "msg-1-fork-2"]
    assert (seen(model, "at the tip"), seen(model, "before five")) == ("15", "1")
