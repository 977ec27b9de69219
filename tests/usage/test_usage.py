import time

import pytest

from relay_node.harnesses.spending import outcome_of
from relay_node.usage.going_on import GO_ON, GRACE_SECONDS
from tests.support.core import core_on
from tests.support.fleet import ask, on_real_clis, spawn
from tests.support.plans import subscribe
from tests.support.rights import paired


@pytest.mark.parametrize(
    ("problem", "outcome"),
    [
        ("429 Too Many Requests", "out_of_quota"),
        ('Gemini CLI says: {"code":429, "status": "RESOURCE_EXHAUSTED"}', "out_of_quota"),
        ("It failed with status 402.", "out_of_quota"),
        ("You have hit your usage limit", "out_of_quota"),
        ("prompt is too long: 200,429 tokens", "failed"),
        ("The prompt has 429,100 tokens", "failed"),
        ("No answer from 10.0.0.1:429 to the request 7f-402-b1", "failed"),
    ],
)
def test_a_number_that_is_no_status_does_not_mean_out_of_quota(problem, outcome):
    assert outcome_of(problem) == outcome


def requests_in(shares):
    """The scripted model counts 100 tokens in and 10 out for each."""
    assert all(share["tokens"]["input"] == 10 * share["tokens"]["output"] for share in shares)
    return {share["name"]: share["tokens"]["output"] // 10 for share in shares}


@on_real_clis
async def test_each_request_is_counted_once_for_whoever_made_it(computer, model, cli):
    source = computer.converse(cli, "DELEGATE: look", title="terminal")
    in_terminal = len(model.requests)
    async with core_on(computer, search_index=False) as core:

        async def spent(view="agents", **params):
            return requests_in((await core.call("usage.get", wait=60, **params))[view])

        await core.call("spawn", fork_from=source, name="scout")
        sent = await core.call("agent.send", agent="scout", text="one")
        await core.call("agent.wait", agent="scout")
        await core.call("agent.rewind", agent="scout", before=sent["message_id"])
        assert await spent() == {"terminal": in_terminal, "scout": 1}
        await ask(core, "scout", "two")
        assert await spent() == {"terminal": in_terminal, "scout": 2}
        assert len(model.requests) == in_terminal + 2
        assert await spent("models") == {model.requests[0].model: in_terminal + 2}
        assert list((await spent("harnesses")).values()) == [sum((await spent("days", days=2)).values())]
        assert sum((await spent(limit=1)).values()) == in_terminal + 2

        # So the forks stand as they do when their source is on another computer.
        computer.transcript(cli, source).unlink()
        assert await spent() == {f"{source[:8]} (deleted)": in_terminal, "scout": 2}
        (computer.home / ".relay-node/usage.sqlite").write_text("damaged")
        assert (await spent())["scout"] == 2
        assert sum((await spent()).values()) == 2 + (cli != "pi")  # A sub-agent has a file of its own.


@on_real_clis
@pytest.mark.parametrize("cli", ["claude", "codex"])
async def test_a_quota_is_asked_and_heard_and_an_agent_goes_on_at_its_reset(computer, model, cli):
    plan = subscribe(computer, model, 42)
    (computer.bin / ({"claude", "codex"} - {cli}).pop()).unlink()

    async def left(core, **params):
        [quota] = await core.call("quota.list", **params)
        return quota["cli"], [(each["name"], each["used_percent"], each["resets_at"]) for each in quota["windows"]]

    week = ("week", 10, plan.resets_at + 86400)
    async with core_on(computer) as core:
        assert await core.call("quota.list", ask=False) == []
        assert await left(core) == (cli, [("5 hours", 42, plan.resets_at), week])
        assert (model.requests, computer.transcripts()) == ([], set())
        await spawn(core, "builder", cli=cli)
        plan.used_percent = 57
        await ask(core, "builder", "hello")
        assert await left(core, ask=False) == (cli, [("5 hours", 57, plan.resets_at), week])
        assert (await core.error("agent.go_on", agent="builder"))["reason"] == "has_quota"
        plan.used_percent = 100
        await ask(core, "builder", "paint the shed")

    async with core_on(computer) as core:
        assert (await left(core, ask=False))[1][0] == ("5 hours", 100, plan.resets_at)
        assert (await core.call("agent.go_on", agent="builder"))["goes_on_at"] == plan.resets_at + GRACE_SECONDS

    async with core_on(computer) as core:
        assert (await core.call("agent.get", agent="builder"))["goes_on_at"] == plan.resets_at + GRACE_SECONDS
        plan.used_percent, agent = 0, core.node.roster.get("builder")
        await core.call("agent.go_on", agent="builder", at=time.time() + 0.2)
        await core.until(lambda: agent.record.last_turn.outcome == "completed")
        assert agent.describe().goes_on_at is None
        assert "paint the shed" in model.requests[-1].text
        assert [GO_ON in request.prompt for request in model.requests].count(True) == 1


async def test_going_on_is_called_off_by_whatever_makes_it_unwanted(core):
    await spawn(core, "builder", cli="pi")
    agent, phone, later = core.node.roster.get("builder"), await paired(core, "owner"), time.time() + 3600
    await ask(core, "builder", "FAIL: 429")
    assert (await core.error("agent.go_on", agent="builder"))["reason"] == "no_reset"
    assert (await core.error("agent.go_on", agent="builder", at=later * 1000))["code"] == "invalid_input"

    async def ended_by(method, **params):
        assert agent.describe().goes_on_at == later
        await core.call(method, **params)
        await core.until(lambda: agent.describe().goes_on_at is None)

    await phone.call("agent.go_on", agent="builder", at=later)
    await ended_by("device.revoke", device="phone")
    for method, params in {"agent.go_on": {"cancel": True}, "agent.send": {"text": "hi"}, "agent.pause": {}}.items():
        await ask(core, "builder", "FAIL: 429")
        await core.call("agent.go_on", agent="builder", at=later)
        await ended_by(method, agent="builder", **params)


def test_the_command_line_counts_a_computer_once_and_shows_what_is_pending(node, world, computer):
    world.installation(computer, "second").up(name="second")
    computer.converse("codex", "hello", title="billing")
    node.spawn(cli="pi", cwd=computer.project, name="builder")
    node.ask("builder", "FAIL: 429")

    assert node.json("usage")["total"] == {"input": 100, "cached": 0, "output": 10}
    assert node.run("usage", "--by", "agent").stdout.splitlines()[-1].split() == ["100", "0", "10", "billing"]
    assert "--at 18:30" in node.json("go-on", "builder", status=1)["error"]["message"]
    at = time.strftime("%H:%M", time.localtime(time.time() - 7200))
    assert node.json("go-on", "builder", "--at", at)["goes_on_at"] > time.time()
    assert f"{at}  " in node.run("ls").stdout.partition("out of quota, goes on at")[2]
    assert node.json("go-on", "builder", "--cancel")["goes_on_at"] is None
