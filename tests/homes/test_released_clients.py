"""A release's command line and Python client against today's node. One value that they do not know fails a whole list.

An archive holds the Python files of `relay_node` and `protocol/relay_protocol` as they were released, made by
`git archive`. Never change one; add another.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.toy_terminal import ToyTerminal

FOLDER = Path(__file__).parent


@pytest.fixture(scope="module", params=["0.1.0"])
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(
        [sys.executable, "-m", "tarfile", "-e", FOLDER / f"release-{request.param}.tar.xz", folder], check=True
    )
    return folder


@pytest.fixture
def old(release, world):
    """Another user's installation of the release."""
    old = world.elsewhere("old")
    old.env["PYTHONPATH"] = f"{release}:{release}/protocol"
    return old


@pytest.mark.thorough_but("claude")
def test_its_python_client_forks_approves_hears_and_merges(cli, computer, node, old, release, repo):
    source = computer.converse(cli, "the code word is heron")
    program = [sys.executable, "-P", FOLDER / "released_client.py", source]

    done = subprocess.run(program, env=old.pair_with(node).env, cwd="/", capture_output=True, text=True, timeout=100)

    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert all(Path(file).is_relative_to(release) for file in seen["packages"])
    assert seen["fork"]["forked_from"]["session_id"] == source
    assert (seen["approval"]["kind"], [agent["state"] for agent in seen["waiting"]]) == ("edit", ["needs_you"])
    assert source in [each["session_id"] for each in seen["conversations"]]
    assert seen["history"]["messages"][0]["text"] == "the code word is heron"
    assert "note.txt" in json.dumps(seen["compared"])
    assert ([file["path"] for file in seen["merged"]["files"]], repo.read("note.txt").strip()) == (
        ["note.txt"],
        "hello",
    )
    assert seen["paused"]["state"] == "paused"
    assert {"agent.changed", "approval.opened", "approval.closed"} <= {event["type"] for event in seen["events"]}


def test_its_command_line_does_the_same_on_the_nodes_own_computer(computer, node, old, repo):
    old.env = node.env | {"PYTHONPATH": old.env["PYTHONPATH"]}
    source = computer.converse("codex", "the code word is heron", title="builder")

    fork = old.json("fork", "builder", "--name=scout", "--worktree", "--permissions=ask")
    answer = old.json("send", "scout", "What is the code word?", "--wait")
    old.json("send", "scout", f"WRITE: {fork['cwd']}/note.txt hello")
    node.approval()
    [approval] = old.json("approvals")
    listed = {each["session_id"]: each["state"] for each in old.json("ls", "--all")}
    old.json("approve", approval["id"])
    node.call("agent.wait", agent="scout")

    assert "heron" in answer["reply"]
    assert (listed[fork["session_id"]], source in listed) == ("needs_you", True)
    assert "the code word is heron" in old.run("history", "scout").stdout
    assert old.run("compare", "scout").stdout.splitlines()[1].split()[:2] == ["scout", "idle"]
    assert (old.json("merge", "scout")["file_count"], repo.read("note.txt").strip()) == (1, "hello")


def test_its_command_line_is_not_upset_by_a_shared_terminal_and_can_answer_it(computer, node, old):
    old.pair_with(node)
    with ToyTerminal(computer, node, title="builder") as toy:
        toy.join().ask("1", command="make")
        [approval] = old.json("approvals")
        old.json("approve", approval["id"])
        old.json("send", toy.conversation, "go on")

        assert [toy.next_order()["type"] for _ in range(2)] == ["answer", "send"]
        assert [each["session_id"] for each in old.json("ls", "--all")] == [toy.conversation]
        assert "echo: hello" in old.run("history", "builder").stdout
        assert toy.id in old.run("doctor").stdout
        assert old.json("fork", "builder")["forked_from"]["session_id"] == toy.conversation
