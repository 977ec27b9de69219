import json
import os
import shutil
import sqlite3
from pathlib import Path

from relay_node.cli.transcript import LiveView
from relay_node.fork_requests.requests import ForkRequests
from relay_protocol.messages import AgentChanged
from tests.support.core import PHONE, core_on, skip_seconds
from tests.support.fleet import all_of, ask, on_real_clis, spawn


async def file_request(core, asker, text):
    """Return the request that is open afterwards, or why the file was refused."""
    agent, outbox = core.node.roster.get(asker["id"]), Path(asker["home"], "outbox")
    agent.amend(notes=())
    before = agent.describe().fork_requests
    (outbox / ".draft").write_text("To: #fork\n\n" + (text if isinstance(text, str) else json.dumps(text)))
    os.utime(outbox / ".draft", (1, os.stat(outbox / ".draft").st_mtime - 5))
    (outbox / ".draft").rename(outbox / "forks.md")
    skip_seconds(10)
    await core.until(lambda: agent.record.notes or agent.describe().fork_requests != before)
    return agent.record.notes[0] if agent.record.notes else (await core.call("fork_request.list"))[-1]


def mail_in(model):
    return "\n".join(dict.fromkeys(each.prompt for each in model.requests if each.prompt.startswith("[relay-node]")))


@on_real_clis
def test_an_agent_finds_the_skill_asks_by_a_file_and_is_mailed_the_answer_and_the_result(cli, computer, node, model):
    asker = node.spawn(cli=cli, cwd=str(computer.project), name="builder", permissions="edit")
    asked = json.dumps({"isolated": False, "forks": [{"task": "what is the code word?"}]})
    node.ask("builder", f"the code word is heron\nWRITE: {asker['home']}/outbox/forks.md To: #fork\\n{asked}")
    assert "ask-for-forks" in all_of(first := model.requests[0])

    [request] = node.until(lambda: node.call("fork_request.list"))
    assert (node.call("approval.list"), len(node.call("agent.list"))) == ([], 1)
    assert (request["permissions"], request["context_tokens"] > 0) == ("edit", True)
    node.json("requests", "allow", request["id"])

    node.until(lambda: "> The code word is heron." in mail_in(model))
    assert "@builder-fork works on it" in mail_in(model)
    if cli == "pi":
        of_fork = next(each for each in model.requests if each.prompt == "what is the code word?")
        assert of_fork.body["messages"][0] == first.body["messages"][0], "or it would miss the prompt cache"


async def test_a_fan_out_waits_through_a_restart_narrows_with_its_asker_and_is_made_once(computer, repo, model):
    forks = [{"task": "HOLD: one\nSAY: first way"}, {"task": "SAY: second way", "harness": "Codex"}]
    async with core_on(computer) as core:
        asker = await spawn(core, "builder", permissions="edit")
        await ask(core, "builder", "hello")
        request = await file_request(core, asker, f"```json\n{json.dumps({'forks': forks})}\n```")

    hidden = (codex := Path(shutil.which("codex", path=computer.env["PATH"]))).rename(codex.with_name("hidden"))
    async with core_on(computer) as core:
        await core.call("agent.configure", agent="builder", permissions="ask")
        partly = await core.call("fork_request.answer", id=request["id"].upper(), decision="allow")
        assert [(bool(fork["made"]), bool(fork["problem"])) for fork in partly["forks"]] == [
            (True, False),
            (False, True),
        ]
        assert mail_in(model) == ""
        model.release("one")
        await core.until(lambda: "> first way" in mail_in(model))
        await core.call("agent.wait", agent="builder")

    hidden.rename(codex)
    async with core_on(computer) as core:
        await core.call("fork_request.answer", id=request["id"], decision="allow")
        await core.until(lambda: "> second way" in mail_in(model) and "works on it" in mail_in(model))
        _, *made = await core.call("agent.list")
        assert [(each["cli"], each["permissions"]) for each in made] == [("claude", "ask"), ("codex", "ask")]
        assert {each["worktree"]["fanout"] for each in made} == {request["fanout"]}
        assert mail_in(model).count("works on it") == 2
        assert await core.call("fork_request.list") == []


async def test_forks_made_just_before_a_crash_are_found(computer, repo, model, monkeypatch):
    def lose_the_outcome(self, stored, made):
        if made:
            raise sqlite3.OperationalError("database or disk is full")

    forks = [{"task": "SAY: near"}, {"task": "far", "computer": "server"}]
    async with core_on(computer, permission_ceiling="full") as core:
        asker = await spawn(core, "builder", cli="codex", permissions="full")
        await ask(core, "builder", "hello")
        id = (request := await file_request(core, asker, {"forks": forks}))["id"]
        assert request["permissions"] == "edit", "or nothing would keep it in its worktree"
        with monkeypatch.context() as patch:
            patch.setattr(ForkRequests, "_note", lose_the_outcome)
            assert (await core.error("fork_request.answer", id=id, decision="allow"))["code"] == "storage_failed"
        await core.call("agent.wait", agent="builder-try-1")
        await core.call("agent.configure", agent="builder", permissions="ask")

    async with core_on(computer, permission_ceiling="full") as core:
        [request] = await core.call("fork_request.list")
        assert request["forks"][0]["made"]["name"] == "builder-try-1"

        await core.until(lambda: "> near" in mail_in(model))
        await core.call("fork_request.answer", PHONE, id=id, decision="deny")
        late = {"id": "a-1", "name": "late", "node": "server", "message_id": "1"}
        assert "late has started" in (await core.error("fork_request.report", id=id, fork=1, made=late))["message"]
        await core.until(lambda: "@builder-try-1 works on it" in mail_in(model))

        await core.call("agent.wait", agent="builder")
        id = (await file_request(core, asker, {"forks": forks}))["id"]
        await core.call("agent.remove", agent="builder")
        assert (await core.error("fork_request.answer", id=id, decision="allow"))["code"] == "not_found"


async def test_what_an_agent_may_not_ask_is_refused_with_the_reason_and_requests_are_limited(computer, model, capsys):
    one = {"forks": [{"task": "look"}]}
    async with core_on(computer, fork_requests=3) as core:
        asker = await spawn(core, "builder", permissions="ask")
        await ask(core, "builder", "hello")
        for text, why in (
            ("please fork me", "is not JSON"),
            ("[" * 50_000, "is not JSON"),
            ({**one, "permissions": "edit"}, "at most `ask`"),
            ({**one, "ignored": [".env"]}, "unknown field `ignored`"),
            ({"forks": one["forks"] * 9}, "at most 8"),
            ({"forks": [{"task": " "}]}, "cannot be blank"),
            ({"forks": [{"task": "a", "harness": "emacs"}]}, "not emacs"),
            ({"forks": [{"task": "a", "computer": "server"}], "isolated": False}, "cannot share your folder"),
        ):
            assert why in await file_request(core, asker, text)

        first, second = await file_request(core, asker, one), await file_request(core, asker, one)
        watch, changed = LiveView(asker["id"]), AgentChanged(core.node.roster.get("builder").describe())
        watch.show(changed)
        watch.show(changed)
        assert capsys.readouterr().err.count("builder asks to be forked") == 1
        assert "too many" in await file_request(core, asker, one)
        assert (await core.error("approval.answer", id=first["id"], decision="allow"))["code"] == "not_found"
        await core.call("fork_request.answer", id=first["id"], decision="deny", reason="One is enough")
        await core.until(lambda: "declined.\nThe owner's reason: One is enough" in mail_in(model))
        await core.call("agent.wait", agent="builder")
        await file_request(core, asker, one)

        await core.call("agent.clear", agent="builder")
        await core.until(lambda: not core.node.roster.get("builder").describe().fork_requests)
        assert "No request" in (await core.error("fork_request.answer", id=second["id"], decision="allow"))["message"]
        assert "3 times in an hour" in await file_request(core, asker, one)
        assert len(await core.call("agent.list")) == 1
