"""Joining an Agent Relay workspace, and sharing agents with it."""

import anyio

from relay_node.access.audit import Audit
from relay_node.access.membership import NOT_CONNECTED_YET, Membership
from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.errors import invalid, just_removed
from relay_node.profiles.permissions import check_ceiling
from relay_node.storage.settings import Settings
from relay_node.wording import cause_in
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol import messages as m

CONNECT_SECONDS = 10


def add_handlers(table: Table, audit: Audit, membership: Membership, roster: Roster, settings: Settings) -> None:
    @table.handles(methods.WORKSPACE_JOIN)
    async def join(call: Call, params: m.JoinParams) -> m.Membership:
        call.check_local("join a workspace")
        check_ceiling(params.permissions, settings.permission_ceiling, ErrorCode.INVALID_INPUT)
        async with membership.joining:
            own = await (await membership.transport()).enrol(params)
            membership.keep(own)
        audit.record("joined", call.caller, url=own.url, owner=own.owner_id, permissions=own.permissions)
        with anyio.move_on_after(CONNECT_SECONDS):
            await membership.until(lambda: membership.problem != NOT_CONNECTED_YET)
        return membership.describe()

    @table.handles(methods.WORKSPACE_LEAVE)
    async def leave(call: Call, params: m.NoParams) -> m.Membership:
        async with membership.joining:
            own = membership.enrolment
            await (await membership.transport()).withdraw()
            membership.keep(None)
        if own:
            audit.record("left", call.caller, url=own.url)
        return membership.describe()

    @table.handles(methods.WORKSPACE_STATUS)
    async def status(call: Call, params: m.NoParams) -> m.Membership:
        return membership.describe()

    @table.handles(methods.WORKSPACE_SHARE)
    async def share(call: Call, params: m.ShareParams) -> m.Membership:
        agent = roster.get(params.agent)
        membership.joined()
        before = membership.shares.of_agent(agent.record.id)
        if params.shared:
            await _share(membership, agent, names.bare(params.name or (before.name if before else agent.record.name)))
        else:
            membership.shares.unbind(agent.record.id)
        if membership.shares.of_agent(agent.record.id) != before:
            membership.changed()
            audit.record("shared" if params.shared else "unshared", call.caller, agent=agent.record.id)
        return membership.describe()


async def _share(membership: Membership, agent: Agent, name: str) -> None:
    advice = "`relay-node share --as NAME` gives it another name there."
    async with membership.naming(name):
        if membership.shares.agent_id_for(name) == agent.record.id:
            return
        try:
            registration = await (await membership.transport()).register(name, None)
        except RelayError as error:
            if error.code in (ErrorCode.SPAWN_INVALID_INPUT, ErrorCode.SPAWN_AGENT_NAME_IN_USE):
                raise invalid(f"{cause_in(error.message)}. {advice}") from None
            raise
        if agent.removed:
            raise just_removed(agent.record.name)
        membership.shares.bind(registration, agent.record.id)
