"""Every method, parameter, result field and event, as a viewer and as a revoked device.

The tables are decisions. A test here fails until whatever is added to the protocol has been entered in one of them.
"""

import json
import typing

import msgspec
import pytest

from relay_protocol import jsonrpc
from relay_protocol import messages as m
from relay_protocol.methods import METHODS
from relay_protocol.routing import CloseCode
from tests.access.test_gate import least_params
from tests.support.core import VIEWER
from tests.support.fleet import ask, spawn
from tests.support.rights import DevicePeer, paired, replay

OWNERS_ONLY = """
    node.doctor node.logs node.backup node.restore node.status node.restart spawn spawn.prepare spawn.progress fanout
    spawn.preview
    agent.send agent.interrupt agent.configure agent.rename agent.clear agent.options agent.pause agent.resume
    agent.wake agent.rewind agent.compact agent.attach agent.remove approval.answer
    roster.export class.list class.save class.remove argument.list layer.get layer.write
    identity.whoami identity.lint identity.settle feed.post
    conversation.list conversation.search conversation.get conversation.tree conversation.export
    worktree.preview worktree.compare worktree.diff worktree.check worktree.merge worktree.undo worktree.resolve
    worktree.removed worktree.recover worktree.cancel worktree.relocate
    ignored.list ignored.choose spawn.discard fanout.prepare
    agent.revert agent.unrevert git.commit git.draft git.push git.pull_request
    usage.get quota.list agent.go_on
    fork_request.list fork_request.answer fork_request.report
    model.list folder.list device.rename
    device.invite device.list device.revoke push.subscribe push.unsubscribe push.mute push.status
    push.test push.wait push.confirm
    travel.describe travel.locate travel.pack travel.read travel.drop travel.land travel.pack_work travel.take_work
    travel.note_merge travel.pack_conflicts travel.take_conflicts
    turn.list changes.list changes.diff
    upload.begin upload.write upload.cancel file.list file.read command.list command.stop
    terminal.list terminal.status terminal.install terminal.uninstall
    workspace.join workspace.leave workspace.status workspace.share
"""
# With every parameter of each.
FOR_VIEWERS = {
    "node.describe": "",
    "caller.describe": "",
    "caller.narrow": "",
    "agent.list": "",
    "agent.get": "agent",
    "agent.wait": "agent message_id",
    "approval.list": "",
    "feed.list": "limit before",
    "conversation.history": "source limit before tools branch",
    "conversation.read": "source branch id part offset",
    "events.subscribe": "after terminals",
    "device.pair": "token name keep_owner",
}
# Of all that those methods and the events give. None may hold text that the node read from a file, unless
# `api/viewers.py` withholds it, as it does for an approval's `diff` and `mark` and a worktree's `merge_problem`.
FIELDS = {
    "Agent": """background abilities terminal title mail_waiting goes_on_at fork_requests
        id name node cli session_id cwd state forked_from model effort permissions problem last_words
        created_at updated_at unsent worktree identity identity_state home group agent_class arguments directories
        persistent specialty subagents pending_permissions""",
    "Terminal": "state permissions mode abilities takes_no_message",
    "Origin": "node agent_id name session_id title converted_from retold",
    "Worktree": "path branch source port fanout merge_waiting merge_problem merge_at_prompt came_from",
    "Homeland": "node address folder trip",
    "WaitingTerminal": "name cli session_id agent_id title",
    "OpenForkRequest": "id waits",
    "Specialty": "role shared heads_up",
    "Subagent": "identity task working",
    "TurnResult": "outcome reply problem",
    "Approval": """kind summary detail diff cwd reason questions files protected once
        id agent agent_id asked_at sender mark renewed alike""",
    "FileEdit": "path action moved_to leads_to added removed unshown",
    "Question": "id text choices multiple",
    "Choice": "label description",
    "History": "messages more streaming cursor unread",
    "Message": "id role text forkable at tool images shortened joined sender kind",
    "ToolCall": "name status input output diff",
    "Excerpt": "text next_offset",
    "Post": "id at kind author writer text subject",
    "NodeDescription": """name version machine_id capabilities permission_ceiling default_permissions user_home
        abilities shares_terminals started_at harnesses labels""",
    "Capability": "name kind metadata",
    "CallerDescription": "role id name in_terminal",
    "Device": "id name role paired_at last_seen_at",
    "Subscribed": "cursor",
    "AgentChanged": "agent",
    "AgentRemoved": "agent_id",
    "ReplyGrew": "agent_id text",
    "MessagePosted": "agent_id message",
    "HistoryReplaced": "agent_id",
    "TurnEnded": "agent_id result",
    "ApprovalOpened": "approval",
    "ApprovalClosed": "agent_id approval_id",
    "FeedPosted": "post",
    "DevicePaired": "device",
    "DeviceRevoked": "device_id",
    "TerminalChanged": "terminal",
    "TerminalClosed": "terminal_id session_id",
    "EventsLost": "",
}
# When a viewer is sent each. `present` is while the agent and the conversation that it tells of are.
# Of a shared terminal that is not on the roster it is sent none.
EVENTS = {
    "agent.changed": "present",
    "reply.grew": "present",
    "message.posted": "present",
    "turn.ended": "present",
    "approval.opened": "present",
    "approval.closed": "always",
    "history.replaced": "always",
    "agent.removed": "always",
    "feed.posted": "always",
    "events.lost": "always",
    "device.paired": "never",
    "device.revoked": "never",
    "terminal.changed": "never",
    "terminal.closed": "never",
}
EDIT = {"kind": "edit", "summary": "Edit a", "diff": "-the secret", "mark": "a digest of the secret"}
EDIT["alike"] = "another digest of the secret"
WORKTREE = {"path": "/a", "branch": "b", "source": "/c", "port": 1, "merge_problem": "git quotes the secret"}
WORKTREE["came_from"] = {"node": "laptop", "address": "a", "folder": "/the secret", "trip": "t"}
NOTICE = {"jsonrpc": "2.0", "method": "revoked", "params": {}}


def structs_in(kind):
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return {kind}.union(*(structs_in(field.type) for field in msgspec.structs.fields(kind)))
    return set().union(*map(structs_in, typing.get_args(kind)))


def one_event_of_each_kind(core, name):
    agent = core.node.roster.get(name).describe()
    agent = msgspec.convert(msgspec.to_builtins(agent) | {"worktree": WORKTREE}, m.Agent)
    approval = msgspec.convert(EDIT | {"id": "1", "agent": name, "agent_id": agent.id, "asked_at": 0}, m.Approval)
    return [
        m.HistoryReplaced(agent.id),
        m.AgentChanged(agent),
        m.ReplyGrew(agent.id, "words"),
        m.MessagePosted(agent.id, m.Message("1", "user", "words")),
        m.TurnEnded(agent.id, m.TurnResult("completed", "words")),
        m.ApprovalOpened(approval),
        m.ApprovalClosed(agent.id, "1"),
        m.AgentRemoved("a-other"),
        m.FeedPosted(m.Post(1, 0, "post", "owner", "owner", "words")),
        m.EventsLost(),
        m.DevicePaired(m.Device("1", "the secret", "owner", 0, 0)),
        m.DeviceRevoked("1"),
        m.TerminalChanged(agent),
        m.TerminalClosed("t-1", "the secret"),
    ]


def test_every_method_parameter_field_and_event_has_been_decided_on():
    reachable = structs_in(m.Event).union(*(structs_in(METHODS[name].result) for name in FOR_VIEWERS))

    assert sorted(METHODS) == sorted([*OWNERS_ONLY.split(), *FOR_VIEWERS])
    assert {name: " ".join(METHODS[name].params.__struct_fields__) for name in FOR_VIEWERS} == FOR_VIEWERS
    assert {kind.__name__: set(kind.__struct_fields__) for kind in reachable} == {
        name: set(fields.split()) for name, fields in FIELDS.items()
    }
    assert {kind.__struct_config__.tag for kind in typing.get_args(m.Event)} == EVENTS.keys()


async def test_a_viewer_gets_nothing_hidden_from_any_method_with_any_parameters(core, computer):
    terminal = computer.converse("claude", "the secret", title="terminal")
    await core.call("layer.write", instructions="the secret")
    gone, left = await spawn(core, "gone"), await spawn(core, "builder")
    await ask(core, "gone", "the secret")
    await core.call("agent.remove", agent="gone")
    sent = await core.call("agent.send", agent="builder", text="the secret")
    await core.call("agent.wait", agent="builder")
    await core.call("agent.clear", agent="builder")
    await ask(core, "builder", "in the open")
    viewer = await paired(core, "viewer")
    sources = ["builder", "gone", gone["id"], gone["session_id"], left["session_id"], "terminal", terminal]
    tempting = {
        "agent": sources,
        "source": sources,
        "branch": [left["session_id"], terminal],
        **{key: [sent["message_id"]] for key in ("id", "message_id")},
        "tools": [True],
    }

    for name in OWNERS_ONLY.split():
        answer = await viewer.exchange(jsonrpc.request(1, name, least_params(METHODS[name])))
        assert answer["error"]["data"]["code"] == METHODS[name].refused, name
    answers = []
    for name in FOR_VIEWERS.keys() - {"events.subscribe"}:
        requests = [least_params(METHODS[name])]
        for key in tempting.keys() & set(METHODS[name].params.__struct_fields__):
            requests += [request | {key: value} for request in requests for value in tempting[key]]
        answers += [await viewer.exchange(jsonrpc.request(1, name, request)) for request in requests]

    assert [answer for answer in answers if "secret" in json.dumps(answer)] == []
    assert "in the open" in json.dumps(answers)


@pytest.mark.parametrize("removed", [False, True], ids=["present", "removed"])
async def test_a_viewer_is_sent_each_kind_of_event_only_as_decided(core, removed):
    await spawn(core, "builder", start=False)
    start, events = core.node.events.cursor, one_event_of_each_kind(core, "builder")
    for event in events:
        core.node.events.publish(event)
    if removed:
        await core.call("agent.remove", agent="builder")

    sent = await replay(core, VIEWER, start)

    assert {event.__struct_config__.tag for event in events} == EVENTS.keys()
    allowed = ["always"] if removed else ["always", "present"]
    assert {event["type"] for event in sent} == {kind for kind, when in EVENTS.items() if when in allowed}
    assert "secret" not in json.dumps(sent)


@pytest.mark.parametrize("role", ["owner", "viewer"])
async def test_a_revoked_device_gets_its_notice_and_no_answer_or_event(core, role):
    await spawn(core, "builder", start=False)
    device = await paired(core, role)
    await device.call("events.subscribe")

    await core.call("device.revoke", device="phone")
    for event in one_event_of_each_kind(core, "builder"):
        core.node.events.publish(event)

    assert (await device.until_closed(), device.close_code) == ([NOTICE], CloseCode.NOT_PAIRED)
    for name, method in METHODS.items():
        again = DevicePeer(core, device.key)
        again.write(jsonrpc.request(1, name, least_params(method)))
        heard = await again.until_closed()
        if name == "device.pair":
            assert heard.pop(0)["error"]["data"]["code"] == "pairing_failed"
        assert (heard, again.close_code) == ([NOTICE], CloseCode.NOT_PAIRED), name
