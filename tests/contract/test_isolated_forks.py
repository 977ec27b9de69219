"""Isolated forks on every harness: what the model is told, and where its edits land."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import acp
from tests.support.contract import also_on
from tests.support.fleet import run_allowed
from tests.support.nodes import REAL_CLIS
from tests.support.processes import eventually
from tests.support.repositories import Repo

pytestmark = pytest.mark.real


@pytest.fixture
def programs():
    return REAL_CLIS


@pytest.fixture
def repo(computer):
    return Repo(computer.project, computer.env).init({"a.txt": "a"})


@also_on(*acp.REAL, fakes=False)
def test_a_fork_edits_its_own_copy_and_cannot_edit_its_sources(cli, computer, repo, node, model):
    source = computer.converse(cli, "the code word is heron")
    fork = node.spawn(fork_from=source, worktree=True, name="scout", permissions="edit", task="WRITE: new.txt mine")
    node.call("agent.wait", agent="scout")

    told = model.requests[-1].text
    assert told.index("heron") < told.index(f"You now work in {fork['cwd']}, a copy of {repo.root}")
    [compared] = node.call("worktree.compare", agents=["scout"])
    assert [file["path"] for file in compared["files"]] == ["new.txt"]
    assert compared["usage"]["input"] == 200  # Two requests of its own, and not the source's one.

    tasks = [f"WRITE: {repo.root}/a.txt spoiled", f"RUN: echo spoiled > {repo.root}/a.txt"]
    for task in tasks:
        node.call("agent.send", agent="scout", text=task)
        while node.until(lambda: (state := node.agent("scout")["state"]) != "working" and state) == "needs_you":
            node.call("approval.answer", id=node.approval()["id"], decision="deny")
        assert (model.requests[-1].prompt.endswith(task), len(model.requests[-1].results)) == (True, 1), "never tried"
    assert repo.status() == ""

    node.call("agent.wait", agent="scout")  # An edit before the turn's last snapshot would count as the agent's.
    repo.at(fork["cwd"]).write({"a.txt": "the person's"})
    run_allowed(node, "scout", "WRITE: edited.txt by a tool\nRUN: echo by a command > run.txt")
    shown = node.json("diff", "scout", "--turn")
    assert ([file["path"] for file in shown["files"]], shown["warnings"]) == (["edited.txt", "run.txt"], [])
    assert ("+by a tool" in shown["text"], "+by a command" in shown["text"]) == (True, True)
    said = [message for message in node.json("history", "scout") if message["role"] == "user"][-1]
    assert shown["turn"]["message_id"] == said["id"]

    copy = repo.at(fork["cwd"])
    copy.git("config", "user.name", "Owner")
    copy.git("config", "user.email", "owner@example.com")
    node.call("agent.revert", agent="scout", paths=["run.txt"])
    node.call("git.commit", agent="scout", message="Work")
    assert (copy.git("show", "--name-only", "--format="), copy.status()) == ("edited.txt\nnew.txt\n", " M a.txt\n")


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
@also_on(*acp.ALL, fakes=False)
@pytest.mark.thorough_but("busy")
def test_a_fan_out_starts_from_one_point_though_its_source_moves_on(cli, computer, repo, node, model, busy):
    gate = computer.home / "go"
    node.settings(f'projects."~".setup = "touch {gate}.asked; until test -e {gate}; do sleep 0.05; done"')
    node.spawn(cli=cli, cwd=repo.root, name="builder")
    node.ask("builder", "the code word is heron")
    if busy:
        node.call("agent.send", agent="builder", text="ESCALATE: touch busy")
        approval = node.approval()

    with ThreadPoolExecutor() as beside:
        fanout = beside.submit(
            node.call, "fanout", fork_from="builder", attempts=[{"task": f"SAY: way {n}"} for n in "AB"]
        )
        eventually(gate.with_suffix(".asked").exists)
        if busy:
            node.call("approval.answer", id=approval["id"], decision="allow")
            node.call("agent.wait", agent="builder")
        node.ask("builder", "too late")
        gate.touch()

    for way, result in zip("AB", fanout.result(), strict=True):
        assert result["error"] is None
        seen = model.wait_for(f"SAY: way {way}").text
        assert (
            "heron" in seen,
            "touch busy" in seen,
            "too late" in seen,
            "interrupted" in seen.split("heron", 1)[1],
        ) == (True, busy, False, busy and cli == "gemini")  # It ends an unfinished turn with a note of its own.
        assert not repo.at(result["agent"]["cwd"]).status()


@also_on(*acp.ALL, fakes=False)
def test_agents_go_on_where_their_folders_have_been_moved_to(cli, computer, repo, node, model):
    node.spawn(cli=cli, cwd=repo.root, name="builder", permissions="edit")
    node.ask("builder", "the code word is heron")
    fork = node.spawn(fork_from="builder", worktree=True, name="scout")
    repo.git("worktree", "move", fork["cwd"], "../elsewhere")
    node.call("worktree.compare", agents=["scout"])
    repo.root.rename(repo.root.with_name("renamed"))

    node.call("worktree.relocate", agent="scout", folder="~/renamed")

    for name, folder in (("builder", "renamed"), ("scout", "elsewhere")):
        node.ask(name, f"WRITE: {name}.txt here")
        assert "heron" in model.requests[-1].text
        assert repo.at(repo.root.with_name(folder)).status() == f"?? {name}.txt\n"
