"""One short handler for each method. By the time one runs, its params are valid and its caller is admitted."""

import socket
from collections.abc import Awaitable, Callable
from typing import TypeVar

from relay_node import __version__
from relay_node.agents.sources import FOR_READING, lookup_limit
from relay_node.api import doctor
from relay_node.api.connection import Call, Handler
from relay_node.conversations import paging
from relay_node.conversations.catalog import reading
from relay_node.permissions import check_ceiling, narrower
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m
from relay_protocol.links import PairingLink
from relay_protocol.methods import Method

P = TypeVar("P", bound=m.Params)
R = TypeVar("R")
HANDLERS: dict[str, Handler] = {}


def handles(method: Method[P, R]) -> Callable[[Callable[[Call, P], Awaitable[R]]], None]:
    return lambda handler: HANDLERS.update({method.name: handler})


@handles(methods.NODE_DESCRIBE)
async def describe_node(call: Call, params: m.NoParams) -> m.NodeDescription:
    settings = call.node.settings
    usable = [cli for cli, harness in call.node.harnesses.items() if await harness.program.usable()]
    fork = m.Capability(m.FORK_CAPABILITY, "capacity", {"harnesses": usable, "machine": socket.gethostname()})
    return m.NodeDescription(
        settings.name,
        __version__,
        call.node.machine_id,
        [fork] if usable else [],
        settings.permission_ceiling,
        narrower(settings.default_permissions, settings.permission_ceiling),
    )


@handles(methods.NODE_DOCTOR)
async def check_node(call: Call, params: m.NoParams) -> list[m.Check]:
    harnesses = await doctor.check_harnesses(call.node.harnesses)
    return [*harnesses, doctor.check_relay(call.node.relay), doctor.check_devices(call.node.devices.all())]


@handles(methods.CALLER_DESCRIBE)
async def describe_caller(call: Call, params: m.NoParams) -> m.CallerDescription:
    return call.caller


@handles(methods.SPAWN)
async def spawn(call: Call, params: m.SpawnParams) -> m.Spawned:
    return await call.node.spawner.spawn(call.caller, params)


@handles(methods.AGENT_LIST)
async def list_agents(call: Call, params: m.NoParams) -> list[m.Agent]:
    return [agent.describe() for agent in call.node.roster.all()]


@handles(methods.AGENT_GET)
async def get_agent(call: Call, params: m.AgentParams) -> m.Agent:
    return call.node.roster.get(params.agent).describe()


@handles(methods.AGENT_SEND)
async def send(call: Call, params: m.SendParams) -> m.Sent:
    async def deliver(remember: Callable[[m.Sent], None]) -> m.Sent:
        agent = call.node.roster.get(params.agent)
        sent = m.Sent(agent.record.id, await agent.send(params.text, params.images))
        remember(sent)
        return sent

    return await call.node.outcomes.once(call.caller, methods.AGENT_SEND, params, deliver)


@handles(methods.AGENT_WAIT)
async def wait(call: Call, params: m.AgentParams) -> m.TurnResult:
    agent = call.node.roster.get(params.agent)
    with call.connection.while_open():
        await agent.activity.wait_for_turn()
    return agent.record.last_turn or m.TurnResult("completed", "")


@handles(methods.AGENT_INTERRUPT)
async def interrupt(call: Call, params: m.AgentParams) -> m.Agent:
    agent = call.node.roster.get(params.agent)
    await agent.interrupt()
    return agent.describe()


@handles(methods.AGENT_CONFIGURE)
async def configure(call: Call, params: m.ConfigureParams) -> m.Agent:
    agent = call.node.roster.get(params.agent)
    check_ceiling(params.permissions, call.node.settings.permission_ceiling, ErrorCode.INVALID_INPUT)
    await agent.configure(params)
    if params.permissions:
        call.node.audit.record(
            "permissions_changed", call.caller, agent=agent.record.id, permissions=params.permissions
        )
    return agent.describe()


@handles(methods.AGENT_OPTIONS)
async def options(call: Call, params: m.AgentParams) -> m.AgentOptions:
    return await call.node.roster.get(params.agent).options()


@handles(methods.AGENT_PAUSE)
async def pause(call: Call, params: m.AgentParams) -> m.Agent:
    agent = call.node.roster.get(params.agent)
    await agent.pause()
    return agent.describe()


@handles(methods.AGENT_RESUME)
async def resume(call: Call, params: m.AgentParams) -> m.Agent:
    agent = call.node.roster.get(params.agent)
    await agent.resume()
    return agent.describe()


@handles(methods.AGENT_REMOVE)
async def remove(call: Call, params: m.AgentParams) -> m.Agent:
    agent = call.node.roster.get(params.agent)
    await call.node.roster.remove(agent)
    return agent.describe()


@handles(methods.CONVERSATION_LIST)
async def list_conversations(call: Call, params: m.ConversationListParams) -> list[m.Conversation]:
    pinned = {agent.record.session_id or "" for agent in call.node.roster.all()}
    return await reading(lambda: call.node.catalog.listing(params, pinned))


@handles(methods.CONVERSATION_HISTORY)
async def history(call: Call, params: m.HistoryParams) -> m.History:
    node = call.node
    # Before any lookup, so that a viewer cannot even learn which other conversations exist.
    if call.caller.role != "owner" and not node.sources.on_roster(params.source):
        raise RelayError(ErrorCode.REFUSED, "A viewer may read only the agents on the roster, and that is not one.")
    with lookup_limit(FOR_READING):
        source = await node.sources.find(params.source, FOR_READING)
    saved = node.catalog.reader(source.cli).messages(source.transcript) if source.transcript else iter(())
    page, more = await reading(lambda: paging.page_of(saved, params))
    if not source.agent or params.before:
        return m.History(page, more, "", node.events.cursor)
    activity = source.agent.activity
    page = paging.with_unsaved(page, [new for new in activity.recent.values() if params.tools or not new.tool])
    return m.History(page[-params.limit :], more or len(page) > params.limit, activity.streaming, node.events.cursor)


@handles(methods.APPROVAL_LIST)
async def list_approvals(call: Call, params: m.NoParams) -> list[m.Approval]:
    return call.node.roster.approvals()


@handles(methods.APPROVAL_ANSWER)
async def answer(call: Call, params: m.AnswerParams) -> m.Approval:
    approval = await call.node.roster.answer(params)
    call.node.audit.record(
        "answered", call.caller, agent=approval.agent_id, kind=approval.kind, decision=params.decision
    )
    return approval


@handles(methods.EVENTS_SUBSCRIBE)
async def subscribe(call: Call, params: m.SubscribeParams) -> m.Subscribed:
    cursor = call.node.events.cursor
    call.connection.subscribe(cursor if params.after is None else params.after)
    return m.Subscribed(cursor)


@handles(methods.DEVICE_INVITE)
async def invite(call: Call, params: m.InviteParams) -> m.Invitation:
    node = call.node
    token, expires_at = node.devices.invite(params.role, node.settings.pairing_minutes * 60)
    node.audit.record("invited", call.caller, role=params.role)
    return m.Invitation(
        PairingLink(node.relay.url, node.node_key, token).format(), params.role, expires_at, node.relay.reach
    )


@handles(methods.DEVICE_PAIR)
async def pair(call: Call, params: m.PairParams) -> m.Device:
    if call.connection.peer.key is None:
        raise RelayError(ErrorCode.PAIRING_FAILED, "Pairing needs a key. Use `relay-node connect LINK`.")
    device = call.node.devices.pair(call.connection.peer.key, params.token, params.name)
    call.node.audit.record("paired", call.connection.peer.identify())
    return device


@handles(methods.DEVICE_LIST)
async def list_devices(call: Call, params: m.NoParams) -> list[m.Device]:
    return call.node.devices.all()


@handles(methods.DEVICE_REVOKE)
async def revoke(call: Call, params: m.DeviceParams) -> m.Device:
    device, key = call.node.devices.revoke(params.device)
    call.connection.hang_up_on(key)
    call.node.audit.record("revoked", call.caller, device=device.id)
    return device


@handles(methods.PUSH_SUBSCRIBE)
async def subscribe_to_push(call: Call, params: m.PushSubscribeParams) -> m.PushStatus:
    call.node.push.subscribe(call.caller.id, params)
    return call.node.push.status(call.caller.id)


@handles(methods.PUSH_UNSUBSCRIBE)
async def unsubscribe_from_push(call: Call, params: m.NoParams) -> m.PushStatus:
    call.node.push.unsubscribe(call.caller.id)
    return call.node.push.status(call.caller.id)


@handles(methods.PUSH_MUTE)
async def mute(call: Call, params: m.PushMuteParams) -> m.PushStatus:
    call.node.push.mute(call.caller.id, params)
    return call.node.push.status(call.caller.id)


@handles(methods.PUSH_STATUS)
async def push_status(call: Call, params: m.NoParams) -> m.PushStatus:
    return call.node.push.status(call.caller.id)
