"""Every change takes a `request_id`, and has one effect however often it is sent."""

import hashlib
import time

import anyio
import pytest

from relay_protocol import openrpc
from relay_protocol.methods import METHODS
from tests.access.test_gate import least_params
from tests.support.core import PHONE

READING_VERBS = {
    *("describe", "doctor", "logs", "progress", "list", "get", "wait", "options", "whoami", "lint", "history"),
    *("search", "read", "tree", "preview", "compare", "diff", "removed", "status"),
}
SAME_IF_REPEATED = {"roster.export", "spawn.prepare", "agent.wake", "events.subscribe", "device.pair", "caller.narrow"}
SAME_IF_REPEATED |= {"travel.locate", "travel.drop"}
SAME_IF_REPEATED |= {"upload.begin", "upload.write", "upload.cancel"}
SAME_IF_REPEATED |= {"fanout.prepare", "spawn.discard"}
CHANGES = [name for name in METHODS if name.rpartition(".")[2] not in READING_VERBS and name not in SAME_IF_REPEATED]


def test_every_method_that_changes_something_offers_a_request_id():
    described = openrpc.document()["methods"]

    assert [name for name, method in METHODS.items() if method.changes] == CHANGES
    offers = {method["name"] for method in described if "request_id" in [each["name"] for each in method["params"]]}
    assert offers >= set(CHANGES)


async def test_no_change_reaches_its_handler_twice(core, monkeypatch):
    changes, reached = [name for name in CHANGES if METHODS[name].repeat != "per_agent"], []
    for name in changes:

        async def handle(call, params, name=name):
            reached.append(name)
            await anyio.lowlevel.checkpoint()
            return name

        monkeypatch.setitem(core.node.api.handlers, name, handle)
        monkeypatch.setitem(vars(METHODS[name]), "result", str)
        params = least_params(METHODS[name]) | {"request_id": name}

        async with anyio.create_task_group() as tasks:
            for _ in range(2):
                tasks.start_soon(lambda name=name, params=params: core.call(name, **params))
        assert await core.call(name, **params) == name

    assert reached == changes
    assert set(CHANGES) - set(changes) == {"spawn", "fanout", "travel.land"}


async def test_a_rewind_and_a_post_whose_answers_were_lost_happen_once(source, core):
    await core.call("spawn", adopt=source, name="worker")
    [said, _] = (await core.call("conversation.history", source="worker"))["messages"][:2]

    rewinds = [await core.call("agent.rewind", agent="worker", before=said["id"], request_id="r") for _ in range(2)]
    posts = [await core.call("feed.post", PHONE, text="hello", request_id="r") for _ in range(2)]

    assert rewinds[0] == rewinds[1]
    assert rewinds[1]["draft"] == "the code word is heron"
    assert await core.call("feed.list") == posts[:1] == posts[1:]
    assert "other parameters" in (await core.error("feed.post", PHONE, text="other", request_id="r"))["message"]


async def test_a_failure_leaves_its_id_unspent(core):
    assert (await core.error("class.remove", name="scouts", request_id="r"))["code"] == "not_found"
    await core.call("class.save", name="scouts")

    assert (await core.call("class.remove", name="scouts", request_id="r"))["name"] == "scouts"


@pytest.mark.parametrize(("method", "request_id"), [("device.invite", ""), ("device.invite", 7), ("feed.list", "r")])
async def test_a_malformed_or_misplaced_id_is_refused_by_name(core, method, request_id):
    error = await core.error(method, request_id=request_id)

    assert error["code"] == "invalid_input"
    assert "`request_id`" in error["message"]


async def test_a_repeated_invitation_is_the_same_link_and_is_on_no_disk(core, computer):
    first, second = [await core.call("device.invite", request_id="r") for _ in range(2)]

    assert first == second
    token = first["link"].rpartition(".")[2].encode()
    files = [path for path in (computer.home / ".relay-node").rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if token in path.read_bytes()] == []
    secret = {name for name, method in METHODS.items() if method.repeat == "secret"}
    assert secret == {"device.invite", "agent.attach", "workspace.join", "push.subscribe"}


async def test_an_outcome_that_an_earlier_release_stored_still_answers(core):
    digest = hashlib.sha256(b'["agent.send",{"agent":"gone","request_id":"r","text":"hello"}]').digest()
    row = ("local", "r", digest, b'{"agent_id":"a","message_id":"m"}', time.time())
    core.node.api.outcomes._database.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?)", row)

    sent = await core.call("agent.send", agent="gone", text="hello", request_id="r")

    assert sent == {"agent_id": "a", "message_id": "m"}
