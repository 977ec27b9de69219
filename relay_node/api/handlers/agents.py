"""Talking to agents, and answering them."""

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import msgspec

from relay_node.access.audit import Audit
from relay_node.access.gate import check_is_person
from relay_node.agents.agent import Agent
from relay_node.agents.approvals import Approvals
from relay_node.agents.attaching import arrived
from relay_node.agents.controls import Controls
from relay_node.agents.delivery import Delivery, new_prompt
from relay_node.agents.roster import Roster
from relay_node.agents.sleeping import Sleep
from relay_node.api import viewers as for_viewers
from relay_node.api.addressing import Addressing
from relay_node.api.connection import Call, Table
from relay_node.api.viewers import Viewers
from relay_node.api.workspace_callers import WorkspaceCallers
from relay_node.harnesses.session import Prompt
from relay_node.profiles.homes import AgentHome
from relay_node.profiles.permissions import check_ceiling
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings
from relay_node.storage.uploads import Uploads
from relay_node.terminals.attaching import Attacher
from relay_node.terminals.terminal import Moved, SharedTerminal
from relay_node.turns.recording import Turns
from relay_protocol import ErrorCode, methods
from relay_protocol import messages as m
from relay_protocol.methods import Method


def add_handlers(
    table: Table,
    addressing: Addressing,
    approvals: Approvals,
    attacher: Attacher,
    audit: Audit,
    controls: Controls,
    delivery: Delivery,
    home: Home,
    roster: Roster,
    settings: Settings,
    sleep: Sleep,
    turns: Turns,
    uploads: Uploads,
    viewers: Viewers,
    workspace_callers: WorkspaceCallers,
) -> None:
    @table.handles(methods.AGENT_LIST)
    async def list_agents(call: Call, params: m.NoParams) -> list[m.Agent]:
        agents = [agent.describe() for agent in roster.all()]
        return agents if call.caller.role == "owner" else list(map(for_viewers.agent_entry, agents))

    @table.handles(methods.AGENT_GET)
    async def get_agent(call: Call, params: m.AgentParams) -> m.Agent:
        if terminal := await addressing.terminal(call.caller, params.agent):
            return terminal.describe(settings.name)
        agent = addressing.agent(call.caller, params.agent).describe()
        return agent if call.caller.role == "owner" else for_viewers.agent_entry(agent)

    @table.handles(methods.AGENT_SEND)
    async def send(call: Call, params: m.SendParams) -> m.Sent:
        if call.caller.role != "owner":
            return await send_to_agent(call, params, workspace_callers.agent(call, params.agent, to_instruct=True))
        while isinstance(to := await addressing.to_message(call.caller, params.agent), SharedTerminal):
            with suppress(Moved):
                own = AgentHome.of(home, to.id) if to.agent else AgentHome.of_conversation(home, to.session.session_id)
                async with prompt_for(call, params, own) as prompt:
                    return await send_to_terminal(call, params, to, prompt)
        return await send_to_agent(call, params, to)

    @asynccontextmanager
    async def prompt_for(call: Call, params: m.SendParams, own: AgentHome) -> AsyncIterator[Prompt]:
        async with arrived(uploads, call.caller.id, params.attachments) as files, files.placed_in(own):
            yield new_prompt(files.named_in(params.text, own), params.images)

    async def send_to_agent(call: Call, params: m.SendParams, to: Agent) -> m.Sent:
        async with prompt_for(call, params, AgentHome.of(home, to.record.id)) as prompt:
            return await delivery.send(to, prompt, call.memo, by_owner=call.caller.role == "owner")

    async def send_to_terminal(call: Call, params: m.SendParams, to: SharedTerminal, prompt: Prompt) -> m.Sent:
        if params.request_id:  # A terminal takes each id once, so a repeat is harmless even after a crash.
            request = f"{call.caller.id} {params.request_id} {params.text}"
            prompt = replace(prompt, id=str(uuid.uuid5(uuid.NAMESPACE_OID, request)))
        facts = {"terminal": to.id, "session_id": to.session.session_id}
        return await to.send(prompt, lambda: audit.record("terminal_messaged", call.caller, **facts))

    @table.handles(methods.AGENT_WAIT)
    async def wait(call: Call, params: m.WaitParams) -> m.TurnResult:
        if terminal := await addressing.terminal(call.caller, params.agent):
            with call.connection.while_open():
                result = await terminal.turn_of(params.message_id)
                await turns.until_captured(terminal.id)
                return result
            return m.TurnResult("interrupted", "")
        agent = addressing.agent(call.caller, params.agent)
        with call.connection.while_open():
            if call.caller.role != "owner":
                return await viewers.turn(agent, params.message_id)
            if params.message_id:
                result = await delivery.turn_of(agent, params.message_id)
            else:
                await agent.activity.wait_for_turn()
                result = agent.record.last_turn or m.TurnResult("completed", "")
            await turns.until_captured(agent.record.id)
            return result
        return agent.record.last_turn or m.TurnResult("completed", "")

    @table.handles(methods.AGENT_INTERRUPT)
    async def interrupt(call: Call, params: m.AgentParams) -> m.Agent:
        if terminal := await addressing.terminal(call.caller, params.agent):
            await terminal.interrupt()
            return terminal.describe(settings.name)
        agent = addressing.agent(call.caller, params.agent)
        await controls.interrupt(agent)
        return agent.describe()

    @table.handles(methods.AGENT_CONFIGURE)
    async def configure(call: Call, params: m.ConfigureParams) -> m.Agent:
        agent = roster.get(params.agent)
        check_ceiling(params.permissions, settings.permission_ceiling, ErrorCode.INVALID_INPUT)
        wanted = {key: getattr(params, key) for key in ("permissions", "arguments", "directories")}
        given = {key: value for key, value in wanted.items() if value is not None}
        if msgspec.structs.replace(agent.chosen, **given).is_wider_than(agent.chosen):
            check_is_person(call.caller, "raise a level")
        await controls.configure(agent, params)
        if params.permissions:
            audit.record("permissions_changed", call.caller, agent=agent.record.id, permissions=params.permissions)
        return agent.describe()

    @table.handles(methods.AGENT_OPTIONS)
    async def options(call: Call, params: m.AgentParams) -> m.AgentOptions:
        return await controls.options(roster.get(params.agent))

    def act_and_describe(method: Method[m.AgentParams, m.Agent], act: Callable[[Agent], Awaitable[None]]) -> None:
        @table.handles(method)
        async def handle(call: Call, params: m.AgentParams) -> m.Agent:
            agent = roster.get(params.agent)
            await act(agent)
            return agent.describe()

    act_and_describe(methods.AGENT_PAUSE, controls.pause)
    act_and_describe(methods.AGENT_RESUME, controls.resume)
    act_and_describe(methods.AGENT_COMPACT, controls.compact)
    act_and_describe(methods.AGENT_WAKE, sleep.wake)

    @table.handles(methods.AGENT_RENAME)
    async def rename(call: Call, params: m.RenameParams) -> m.Agent:
        agent = roster.get(params.agent)
        async with agent.undisturbed():
            roster.rename(roster.get(agent.record.id), params.name)
        audit.record("renamed", call.caller, agent=agent.record.id, name=agent.record.name)
        return agent.describe()

    @table.handles(methods.AGENT_CLEAR)
    async def clear(call: Call, params: m.AgentParams) -> m.Agent:
        agent = roster.get(params.agent)
        await controls.clear(agent)
        audit.record("cleared", call.caller, agent=agent.record.id)
        return agent.describe()

    @table.handles(methods.AGENT_ATTACH)
    async def attach(call: Call, params: m.AttachParams) -> m.Attached:
        attached = await attacher.attach(roster.get(params.agent), params, call.connection.peer.pid)
        audit.record("attached", call.caller, agent=attached.agent.id)
        return attached

    @table.handles(methods.APPROVAL_LIST)
    async def list_approvals(call: Call, params: m.NoParams) -> list[m.Approval]:
        return approvals.all() if call.caller.role == "owner" else viewers.approvals()

    @table.handles(methods.APPROVAL_ANSWER)
    async def answer(call: Call, params: m.AnswerParams) -> m.Approval:
        approval = await approvals.answer(params)
        audit.record("answered", call.caller, agent=approval.agent_id, kind=approval.kind, decision=params.decision)
        return approval
