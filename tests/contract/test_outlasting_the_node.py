"""A turn goes on while one node takes the place of another."""

import pytest

from tests.support import acp
from tests.support.contract import also_on
from tests.support.nodes import REAL_CLIS
from tests.support.processes import alive, eventually, harnesses_of

pytestmark = pytest.mark.real

RUNS = "ESCALATE: echo began >> runs; until [ -e go ]; do sleep 0.1; done; echo ended >> runs"
ASKS = "ESCALATE: echo once >> asked"
TALKS = "HOLD: talk\nSAY: one two three"


@pytest.fixture
def programs():
    return REAL_CLIS


@also_on(*acp.ALL, fakes=False)
def test_a_command_an_approval_and_a_reply_outlast_a_kill_and_a_restart(cli, computer, node, model):
    def streaming():
        return node.call("conversation.history", source="talks")["streaming"]

    def steers():
        history = node.call("conversation.history", source="asks")
        return [message["text"] for message in history["messages"] if message["role"] == "user"], history["unread"]

    def seen():
        runs, *others = node.call("agent.list")
        # Codex ends its turn after ten seconds, and leaves the command running.
        assert runs["state"] == "working" or (cli == "codex" and runs["background"])
        assert steers() == ([ASKS, "SAY: steered"], 1)
        return [(agent["state"], agent["session_id"]) for agent in others], node.call("approval.list"), streaming()

    node.spawn(cli=cli, cwd=computer.project, name="runs", task=RUNS)
    node.call("approval.answer", id=node.approval()["id"], decision="allow")
    node.spawn(cli=cli, cwd=computer.project, name="talks", task=TALKS)
    node.spawn(cli=cli, cwd=computer.project, name="asks", task=ASKS)
    approval = node.approval()
    steer = node.call("agent.send", agent="asks", text="SAY: steered", request_id="r")
    eventually(lambda: (computer.project / "runs").exists() and streaming())
    before, processes = seen(), [process for pair in harnesses_of(node).values() for process in pair]
    assert [state for state, _ in before[0]] == ["working", "needs_you"]

    node.restart(kill=True)
    assert seen() == before
    node.json("restart")
    assert seen() == before

    assert (len(processes), alive(processes)) == (6, processes)
    assert node.call("agent.send", agent="asks", text="SAY: steered", request_id="r") == steer
    node.call("approval.answer", id=approval["id"], decision="allow")
    (computer.project / "go").touch()
    model.release("talk")
    assert node.call("agent.wait", agent="asks", message_id=steer["message_id"])["reply"] == "steered"
    assert node.call("agent.wait", agent="talks")["reply"] == "one two three"
    eventually(lambda: "ended" in (computer.project / "runs").read_text())
    for name, task in {"runs": RUNS, "asks": "SAY: steered", "talks": "HOLD: talk"}.items():
        assert node.call("agent.wait", agent=name)["outcome"] == "completed"
        assert node.ask(name, f"SAY: {name} goes on") == f"{name} goes on"
        assert model.requests[-1].text.count(task) == 1
    assert (computer.project / "runs").read_text() == "began\nended\n"
    assert (computer.project / "asked").read_text() == "once\n"
    assert alive(processes) == processes


@also_on(*acp.ALL, fakes=False)
@pytest.mark.thorough_but("claude", "acme")
def test_what_happens_with_no_node_is_heard_by_the_next_one_under_its_own_ceiling(cli, computer, node, model):
    node.spawn(cli=cli, cwd=computer.project, name="ends", task=TALKS)
    node.spawn(cli=cli, cwd=computer.project, name="asks", task=f"HOLD: ask\n{ASKS}")
    node.spawn(cli=cli, cwd=computer.project, name="wide", permissions="edit", task="HOLD: wide\nWRITE: wide.txt x")
    for key in ("talk", "ask", "wide"):
        model.wait_for(f"HOLD: {key}")

    node.stop(kill=True)
    model.release("talk")
    model.release("ask")
    if cli in acp.ALL:
        eventually(lambda: acp.has_answered_a_prompt(computer))
    else:
        eventually(lambda: any(file.read_text().count("one two three") > 1 for file in computer.transcripts()))
    node.settings('permission_ceiling = "ask"' + acp.settings_if_installed(computer))
    node.restart()

    assert node.call("agent.wait", agent="ends") == {"outcome": "completed", "reply": "one two three", "problem": None}
    node.call("approval.answer", id=node.approval()["id"], decision="allow")
    assert node.call("agent.wait", agent="asks")["outcome"] == "completed"
    assert (computer.project / "asked").read_text() == "once\n"
    node.until(lambda: node.agent("wide")["permissions"] == "ask")
    model.release("wide")
    # A turn of Codex's keeps the sandbox that it began with, so that one is stopped.
    assert node.until(lambda: (state := node.agent("wide")["state"]) != "working" and state) == (
        "asleep" if cli == "codex" else "needs_you"
    )
    assert not (computer.project / "wide.txt").exists()
