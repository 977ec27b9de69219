import anyio
import msgspec
import psutil
import pytest

from relay_node.access import gate, workspace_gate
from relay_node.spawn.sources import Sources
from relay_protocol import jsonrpc
from relay_protocol.methods import METHODS
from relay_protocol.routing import CloseCode
from tests.support.core import AGENT, VIEWER


def open_to(role):
    return {name for name, method in METHODS.items() if role in method.callers}


async def test_only_these_methods_are_open_to_anyone_but_the_owner(core):
    assert core.node.api.handlers.keys() == METHODS.keys()
    assert open_to("stranger") == {"device.pair"}
    assert open_to("agent") == {"node.describe", "caller.describe", "identity.whoami", "feed.post"}
    assert open_to("workspace") == {"spawn", "agent.send", "agent.remove"}
    assert open_to("viewer") - open_to("agent") == {
        *("agent.list", "agent.get", "agent.wait", "approval.list", "feed.list"),
        *("conversation.history", "conversation.read", "events.subscribe", "device.pair", "caller.narrow"),
    }


@pytest.mark.parametrize("caller", [VIEWER, AGENT], ids=lambda caller: caller.role)
async def test_a_fork_is_refused_before_any_lookup_or_process(source, core, computer, caller, monkeypatch):
    lookups, find = [], Sources.find

    def record_lookup(*arguments, **options):
        lookups.append(arguments)
        return find(*arguments, **options)

    monkeypatch.setattr(Sources, "find", record_lookup)
    children = psutil.Process().children()

    errors = [await core.error("spawn", caller, fork_from=name, task="secret") for name in ("builder", "nobody")]
    plain = await core.error("spawn", caller, cli="claude", cwd=str(computer.project))

    assert errors[0] == errors[1] == plain
    assert (plain["code"], plain["number"]) == ("spawn_fork_refused", 1001)
    assert (lookups, psutil.Process().children(), await core.call("agent.list")) == ([], children, [])
    assert [(e["event"], e["caller"]["id"], e["method"]) for e in core.audit(computer)] == [
        ("refused", caller.id, "spawn")
    ] * 3
    await core.error("spawn", fork_from="nobody")
    assert lookups, "the owner's fork is looked up some other way"


@pytest.mark.parametrize("claim", [{"role": "owner"}, {"caller": {"role": "owner", "id": "local"}}, {"owner": True}])
async def test_nothing_in_a_request_makes_its_caller_the_owner(source, core, claim):
    fork = {"fork_from": "builder"}

    beside = await core.connect(VIEWER).exchange(jsonrpc.request(1, "spawn", fork) | claim)
    within = await core.error("spawn", VIEWER, **fork, **claim)
    [batched] = await core.connect(VIEWER).exchange([jsonrpc.request(1, "spawn", fork) | claim])

    assert beside["error"]["data"]["code"] == batched["error"]["data"]["code"] == "spawn_fork_refused"
    # A `role` among the parameters is a specialist's.
    assert within["code"] == ("spawn_fork_refused" if "role" in claim else "spawn_invalid_input")
    assert await core.call("agent.list") == []


@pytest.mark.parametrize(
    "message",
    [jsonrpc.request(1, "node.describe", {}), jsonrpc.request(1, "no.such", {}), b"{", [jsonrpc.request(1, "x", {})]],
)
async def test_a_stranger_gets_no_answer_of_any_kind(core, computer, message):
    stranger = core.connect(gate.STRANGER)

    assert await stranger.exchange(message) is None
    assert stranger.close_code == CloseCode.NOT_PAIRED
    assert core.audit(computer)[0]["event"] == "refused"


async def test_a_viewer_reads_the_roster_and_learns_of_no_other_conversation(source, core):
    await core.call("spawn", fork_from="builder", name="scout")

    history = await core.call("conversation.history", VIEWER, source="scout")

    assert history["messages"][0]["text"] == "the code word is heron"
    hidden, absent = [await core.error("conversation.history", VIEWER, source=name) for name in (source, "nobody")]
    assert hidden == absent
    assert hidden["code"] == (await core.error("conversation.list", VIEWER))["code"] == "refused"
    assert (await core.error("agent.send", VIEWER, agent="scout", text="hello"))["code"] == "refused"


def least_params(method):
    """Valid parameters, so that it is the gate that refuses and not the decoder."""
    special = {"spawn": {"fork_from": "x"}, "spawn.prepare": {"fork_from": "x"}, "agent.rewind": {"before": "x"}}
    special["spawn.preview"] = special["spawn"]
    special |= {"travel.land": special["spawn"], "travel.pack": {"fork": special["spawn"]}}
    special |= {"travel.read": {"id": "0" * 32, "length": 1}, "travel.drop": {"id": "0" * 32}}
    special["git.commit"] = {"message": "x"}
    values = {
        "decision": "allow",
        "remedy": "fold",
        "muted": True,
        "size": 0,
        "fork": 0,
        "offset": 0,
        "sha256": "0" * 64,
        "data": "",
        "path": "/x",
        "folder": "/x",
        "endpoint": "https://x",
        "agents": ["x"],
        "attempts": [{"task": "x"}] * 2,
    }
    required = [field.encode_name for field in msgspec.structs.fields(method.params) if field.required]
    return {name: values.get(name, "x") for name in required} | special.get(method.name, {})


async def test_each_method_refuses_every_caller_that_it_does_not_name(core, monkeypatch):
    reached = []
    for name in METHODS:
        monkeypatch.setitem(
            core.node.api.handlers,
            name,
            lambda call, params, name=name: anyio.to_thread.run_sync(reached.append, (name, call.caller.role)),
        )

    for name, method in METHODS.items():
        for caller in (gate.LOCAL_OWNER, VIEWER, AGENT, workspace_gate.UNKNOWN, gate.STRANGER):
            answer = await core.connect(caller).exchange(jsonrpc.request(1, name, least_params(method)))
            if caller.role not in method.callers:
                refusal = answer and answer["error"]["data"]["code"]
                assert refusal == (None if caller.role == "stranger" else method.refused), (name, caller.role)

    assert sorted(reached) == sorted((name, role) for name, method in METHODS.items() for role in method.callers)
