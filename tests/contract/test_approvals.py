import pytest

from tests.support import acp
from tests.support.contract import also_on


@pytest.fixture
def agent(cli, computer, node):
    return node.spawn(cli=cli, cwd=computer.project, name="worker", permissions="ask")["name"]


@pytest.fixture
def planner(cli, computer, node):
    return node.spawn(cli=cli, cwd=computer.project, name="planner", permissions="read-only")["name"]


@also_on(*acp.ALL, every_time=True)
def test_a_command_or_an_edit_happens_only_as_far_as_it_is_allowed(cli, agent, node, computer, model):
    def asked(text):
        node.call("agent.send", agent=agent, text=text)
        return node.approval()

    def answer(*command):
        node.json(*command)
        return node.call("agent.wait", agent=agent)["outcome"]

    made, note = computer.project / "made.txt", computer.project / "note.txt"

    answer("deny", asked("ESCALATE: touch made.txt")["id"], "use the staging copy")
    assert not made.exists()
    # The protocol has no place for a reason, so that is the next message.
    assert "use the staging copy" in model.requests[-1 if cli in (acp.FAKE, "gemini") else 1].text
    assert node.json("approvals") == []

    approval = asked("ESCALATE: touch made.txt")
    assert (approval["kind"], approval["detail"], approval["agent"]) == ("command", "touch made.txt", agent)
    assert (node.agent(agent)["state"], approval["cwd"]) == ("needs_you", str(computer.project))
    assert not made.exists()
    assert answer("approve", approval["id"]) == "completed"
    assert made.exists()

    again = asked("ESCALATE: touch made.txt")
    assert again["id"] != approval["id"]
    node.call("agent.interrupt", agent=agent)
    assert node.json("approvals") == []
    assert node.json("approve", again["id"], status=1)["error"]["code"] == "not_found"
    node.call("agent.wait", agent=agent)

    edit = asked(f"WRITE: {note} hello there")
    answer("approve", edit["id"])
    assert (edit["kind"], edit["detail"]) == ("edit", str(note))
    assert edit["diff"].endswith("\n+hello there")
    assert note.read_text().strip() == "hello there"

    answer("approve", asked("ESCALATE: mktemp temporary.XXXX")["id"], "--session")
    node.ask(agent, "ESCALATE: mktemp temporary.XXXX")
    assert len(list(computer.project.glob("temporary.*"))) == 2
    assert asked("ESCALATE: touch other.txt")["detail"] == "touch other.txt"
    assert node.agent(agent)["permissions"] == "ask"

    node.call("agent.pause", agent=agent)
    diffs = [m["tool"]["diff"] for m in node.json("history", agent, "--tools") if m["tool"]]
    assert [diff for diff in diffs if diff] == [edit["diff"]]


@pytest.mark.parametrize("cli", ["claude", "codex"])  # Pi has no plans or questions.
def test_a_question_is_answered_and_only_an_allowed_plan_moves_the_agent_to_ask(planner, node, model, computer):
    node.call("agent.send", agent=planner, text="ASK: Which database? | SQLite | Postgres")
    approval = node.approval()
    [question] = approval["questions"]

    assert (question["text"], [c["label"] for c in question["choices"]]) == ("Which database?", ["SQLite", "Postgres"])
    assert node.json("approve", approval["id"], status=1)["error"]["code"] == "invalid_input"
    node.json("answer", approval["id"], "2")
    node.call("agent.wait", agent=planner)
    assert "Postgres" in model.requests[-1].results[-1]
    assert "SQLite" not in model.requests[-1].results[-1]

    node.call("agent.send", agent=planner, text="PLAN: rewrite everything")
    node.json("deny", node.approval()["id"], "keep it smaller")
    node.call("agent.wait", agent=planner)

    assert "keep it smaller" in model.requests[-1].text
    assert node.agent(planner)["permissions"] == "read-only"

    node.call("agent.send", agent=planner, text="PLAN: first tests, then code")
    approval = node.approval()

    assert (approval["kind"], approval["detail"].strip()) == ("plan", "first tests, then code")
    node.json("approve", approval["id"])
    node.call("agent.wait", agent=planner)
    assert node.agent(planner)["permissions"] == "ask"
    node.call("agent.send", agent=planner, text=f"WRITE: {computer.project}/note.txt hello")
    assert node.approval()["kind"] == "edit"
