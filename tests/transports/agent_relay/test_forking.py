"""Spawns, forks and releases from the workspace."""

import sqlite3
from contextlib import closing

import pytest

from fakes.engine.workspace import Connection
from relay_node.access import workspace_gate
from relay_node.transports.agent_relay import invocations
from relay_protocol import RelayError
from tests.support.nodes import REAL_CLIS
from tests.transports.agent_relay.published import Phone


def code_of(answer):
    code, separator, reason = answer.partition(": ")
    assert separator
    assert reason
    return code


def results(engine, id):
    """Without the id that each frame has for itself."""
    return [frame | {"id": None} for frame in engine.frames("action.result") if frame["invocation_id"] == id]


@pytest.mark.real
@pytest.mark.parametrize("programs", [REAL_CLIS], ids=["real"])
def test_a_real_conversation_is_forked_by_the_second_of_two_nodes_on_a_machine(world, computer, engine, lead):
    session = computer.converse("codex", "the code word is heron")
    nodes = [world.installation(computer, name).up() for name in ("first", "second")]
    for node in nodes:
        joined = node.run("join", engine.url, "--owner", "lead", input=engine.workspace.key)
        assert joined.returncode == 0, joined.stderr
    nodes[1].call("spawn", adopt=session, name="builder")
    nodes[1].call("workspace.share", agent="builder")
    engine.workspace.scrubs = True

    answers = lead.fork_on_its_machine("builder", "scout", "codex", "What is the code word? Who are you?")

    assert list(answers) == ["desk", "desk-2"]
    assert answers["desk"].startswith("[redacted] @builder is not an agent on this computer. ")
    assert code_of(engine.frames("action.result")[0]["error"]) == "spawn_fork_not_found"
    assert answers["desk-2"].items() >= {"spawned": True, "ready": True, "name": "scout"}.items()
    assert lead.replies("scout") == ["The code word is heron. I am @scout."]
    assert nodes[1].agent("scout")["forked_from"]["session_id"] == session
    assert nodes[0].call("agent.list") == []


def test_a_fork_remembers_its_source_and_is_capped_at_the_level_set_on_joining(desk, engine, lead, cli):
    desk.agent("builder", "the code word is heron", cli=cli, permissions="edit")

    output = lead.spawn("scout", cli=cli, fork_from="builder", task="What is the code word?", permissions="edit")

    assert (output["spawned"], output["ready"], output["name"]) == (True, True, "scout")
    assert "permissions_capped" in [warning["code"] for warning in output["warnings"]]
    assert lead.replies("scout") == ["The code word is heron."]
    assert desk.call("agent.get", agent="scout")["permissions"] == "ask"
    assert [e["caller"]["name"] for e in desk.audit() if e["event"] == "spawned"][-1] == "lead"


def test_only_the_owner_forks_whatever_the_request_claims(desk, engine, lead, teammate, outsider):
    desk.agent("builder", "hello")
    claims = {"caller_id": lead.id, "caller_name": "lead"}
    beside = {"requester_agent_id": lead.id, "requester_name": "lead"}

    answers = [phone.spawn("scout", fork_from="builder", beside=beside, **claims) for phone in (teammate, outsider)]

    assert [code_of(answer) for answer in answers] == ["spawn_fork_refused"] * 2
    assert (desk.names(), "scout" in engine.workspace.agents) == (["builder"], False)
    assert [e["caller"]["name"] for e in desk.audit() if e["event"] == "refused"] == ["teammate", "outsider"]
    assert lead.spawn("scout", fork_from="builder", fork_into="pi").startswith("spawn_fork_refused: `fork_into`")


def test_whoever_takes_the_owners_name_is_not_the_owner(desk, engine, published, lead):
    desk.agent("builder", "hello")
    lead.as_admin("agents.delete", "lead")
    heir = Phone(published, engine, "lead")

    assert code_of(heir.spawn("scout", fork_from="builder")) == "spawn_fork_refused"
    assert code_of(heir.spawn("fresh")) == "spawn_fork_refused"


def test_a_fork_is_refused_when_the_engine_does_not_say_who_asked(desk, engine, lead, monkeypatch):
    desk.agent("builder", "hello")
    engine.fails = lambda request: "invocations" in request.path and request.credential == engine.workspace.key
    with monkeypatch.context() as patch:
        patch.setattr(invocations, "CALLER_SECONDS", 0.1)
        assert lead.spawn("scout", fork_from="builder").startswith("spawn_fork_refused: The node could not learn")

    engine.fails, engine.workspace.key = lambda request: False, "rk_live_replaced"
    assert code_of(lead.spawn("scout", fork_from="builder")) == "spawn_fork_refused"
    assert "no longer accepts the workspace's key" in desk.call("workspace.status")["problem"]
    assert (desk.names(), desk.join(engine)["problem"]) == (["builder"], None)


def test_a_source_that_is_not_shared_is_not_found_whoever_asks(desk, engine, lead, outsider):
    desk.agent("private", "hello", shared=False)
    desk.agent("withdrawn", "hello")
    desk.call("workspace.share", agent="withdrawn", shared=False)
    private = desk.call("agent.get", agent="private")
    sources = ["private", "withdrawn", "nobody", private["id"], private["session_id"]]

    answers = {p.spawn("scout", fork_from=name).replace(name, "X") for p in (lead, outsider) for name in sources}

    assert [code_of(answer) for answer in answers] == ["spawn_fork_not_found"]
    assert set(engine.workspace.agents) == {"lead", "outsider", "withdrawn"}
    assert "private" not in str([frame for frame in engine.up if frame["type"] != "action.result"])


def test_a_plain_spawn_and_a_release_are_for_the_owner_and_those_named(
    desk, engine, computer, lead, teammate, outsider
):
    assert code_of(outsider.spawn("hers")) == "spawn_fork_refused"
    assert lead.spawn("one")["spawned"]
    assert teammate.spawn("two", worker_cwd=str(computer.project), model="claude-opus-4-6")["spawned"]
    one, two = desk.call("agent.list")
    assert (one["cwd"], two["cwd"], two["model"]) == (str(computer.home), str(computer.project), "claude-opus-4-6")

    assert code_of(outsider.release("one")) == "release_failed"
    assert code_of(lead.release("one", expected_agent_id="1")) == "release_failed"
    assert desk.names() == ["one", "two"]
    assert lead.release("one") == {"released": True, "name": "one"}
    assert teammate.release("two", expected_agent_id=engine.workspace.agents["two"].id)["released"]
    assert code_of(lead.release("one")) == "release_failed"

    engine.until(lambda: engine.frames("inventory.sync")[-1]["agents"] == [])
    assert (desk.names(), engine.frames("agent.deregister")) == ([], [])


def test_malformed_input_is_invalid_and_starts_nothing(desk, engine, lead):
    desk.agent("builder", "hello")
    cases = [
        {"name": "-flag"},
        {"name": "naïve"},
        {"name": None},
        {"name": "x" * 65},
        {"task": "é" * 4097},
        {"task": ["not", "text"]},
        {"task": "a\0b"},
        {"worker_cwd": "relative"},
        {"worker_cwd": "/no/such/folder"},
        {"capability": "spawn:codex"},
        {"model": "--flag"},
        {"fork_from": "../builder"},
        {"fork_from": "scout"},
        {"fork_from": "builder", "worker_cwd": "/"},
    ]

    answers = [lead.spawn(**{"name": "scout"} | case) for case in cases]

    assert [code_of(answer) for answer in answers] == ["spawn_invalid_input"] * len(cases)
    assert code_of(lead.spawn("scout", cli="codex", fork_from="builder")) == "spawn_fork_unavailable"
    assert [code_of(lead.spawn(name)) for name in ("lead", "Builder")] == ["spawn_agent_name_in_use"] * 2
    assert (desk.names(), set(engine.workspace.agents)) == (["builder"], {"lead", "builder"})


def test_the_method_table_itself_keeps_a_workspace_caller_within_bounds(desk, computer, lead):
    desk.agent("builder", "hello")
    owner = workspace_gate.caller_for(lead.id, "lead")
    fork = {"fork_from": "builder"}
    barred = [{"clone": "builder"}, {"adopt": "builder"}, fork | {"role": "tests"}, fork | {"agent_class": "any"}]
    barred += [fork | {"arguments": ["any"]}, fork | {"directories": ["/"]}, fork | {"worktree": True}]

    def code(method, **params):
        with pytest.raises(RelayError) as failure:
            desk.call(method, owner, **params)
        return failure.value.code

    assert {code("spawn", name="scout", **params) for params in barred} == {"spawn_fork_refused"}
    assert code("spawn", name="scout", permissions="edit", **fork) == "spawn_invalid_input"
    assert code("agent.list") == code("workspace.share", agent="builder") == code("workspace.leave") == "refused"
    assert desk.names() == ["builder"]


def test_a_name_is_free_again_after_a_failed_start_and_after_a_release(desk, engine, computer, lead):
    computer.misbehave("claude", start="crash")
    assert code_of(lead.spawn("scout")) == "spawn_failed"
    engine.until(lambda: not engine.workspace.agents["scout"].online)
    computer.misbehave("claude")

    assert lead.spawn("scout")["spawned"]
    assert lead.release("scout")["released"]
    assert lead.spawn("scout", task="SAY: back again")["spawned"]

    assert lead.replies("scout") == ["back again"]
    engine.until(lambda: engine.workspace.agents["scout"].online)


def test_an_invocation_that_is_placed_again_gets_the_same_answer_and_no_second_agent(desk, engine, lead, model):
    desk.agent("builder", "hello")
    engine.workspace.timing.unanswered = 0.1
    engine.loses = lambda frame: frame["type"] == "action.result"

    id = lead.invoke("desk", "scout", fork_from="builder", task="SAY: once")
    engine.until(lambda: len(results(engine, id)) >= 3)
    assert lead.replies("scout") == ["once"]
    desk.start()
    before = len(results(engine, id))
    engine.until(lambda: len(results(engine, id)) > before)
    engine.workspace.timing.unanswered, engine.loses = 30, lambda frame: False

    assert lead.outcome(id)["spawned"]
    assert all(frame == results(engine, id)[0] for frame in results(engine, id))
    assert desk.names() == ["builder", "scout"]
    assert sum("SAY: once" in request.prompt for request in model.requests) == 1


def test_a_failure_is_repeated_too_and_an_id_cannot_be_used_for_something_else(desk, engine, lead):
    id = lead.invoke("desk", "scout", fork_from="builder")
    first = lead.outcome(id)
    desk.agent("builder", "hello")
    frame, before = engine.workspace.invocations[id].frame(), len(results(engine, id))

    engine.push("desk", frame)
    engine.push("desk", frame | {"input": frame["input"] | {"name": "other"}})

    engine.until(lambda: len(results(engine, id)) >= before + 2)
    again, changed = (frame["error"] for frame in results(engine, id)[-2:])
    assert (again, code_of(changed), desk.names()) == (first, "spawn_invalid_input", ["builder"])


def test_a_spawn_survives_the_loss_of_its_connection_while_the_name_is_registered(desk, engine, lead):
    engine.loses = lambda frame: frame["type"] == "reply" and "token" in frame["data"]
    id = lead.invoke("desk", "scout", task="SAY: half an emoji, \ud83d")
    engine.until(lambda: "scout" in engine.workspace.agents)

    engine.cut_connections()

    assert lead.outcome(id)["spawned"]
    assert (lead.replies("scout"), desk.names()) == (["half an emoji, ?"], ["scout"])


def test_a_spawn_for_any_node_goes_to_another_when_the_first_stays_silent(desk, engine, lead):
    silent = lead.as_admin("nodes.create", {"nodeId": "node_silent", "name": "attic"})

    with engine.changing() as workspace:
        node, heard = workspace.nodes[silent["name"]], []
        node.connection, node.beat_at = Connection(node, heard.append, lambda: None), float("inf")
        node.capabilities, node.handlers_live, node.load = [{"name": "spawn:claude"}], True, -1
        workspace.timing.unanswered = 0.1

    id = lead.sdk("actions.invoke", "spawn", {"cli": "claude", "name": "scout"})["invocationId"]

    assert lead.outcome(id)["spawned"]
    assert (heard[0]["invocation_id"], desk.names()) == (id, ["scout"])


def test_work_that_was_done_when_the_node_stopped_short_of_its_answer_is_not_done_again(desk, engine, lead):
    def answer_after_a_crash(id):
        desk.stop()
        with closing(sqlite3.connect(desk.home / "node.sqlite")) as database, database:
            database.execute("UPDATE workspace_invocations SET answer = NULL")
        engine.fails = lambda request: "invocations" in request.path
        desk.start().until(lambda membership: membership.problem is None)
        before = len(results(engine, id))
        engine.push("desk", engine.workspace.invocations[id].frame())
        answer = engine.until(lambda: results(engine, id)[before:])[0]
        engine.fails = lambda request: False
        return answer.get("output") or answer

    spawned = lead.spawn("scout")
    assert answer_after_a_crash(list(engine.workspace.invocations)[-1]) == spawned
    assert desk.names() == ["scout"]
    released = lead.release("scout")
    assert answer_after_a_crash(list(engine.workspace.invocations)[-1]) == released
