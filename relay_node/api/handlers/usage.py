"""Tokens and quotas. Their code is loaded when it is first needed."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.conversations.catalog import Catalog
from relay_node.conversations.reading_ahead import keep_reading_ahead
from relay_node.errors import unavailable
from relay_node.harnesses.interface import Harness
from relay_node.storage.home import Home
from relay_node.usage.going_on import GRACE_SECONDS, GoingOn
from relay_protocol import messages as m
from relay_protocol import methods

if TYPE_CHECKING:
    from relay_node.usage.quotas import Quotas
    from relay_node.usage.reporting import Reporter


def add_handlers(
    table: Table,
    catalog: Catalog,
    going_on: GoingOn,
    harnesses: Mapping[str, Harness],
    home: Home,
    roster: Roster,
    tasks: TaskGroup,
) -> None:
    @functools.cache
    def reporter() -> "Reporter":
        from relay_node.usage.reporting import Reporter

        return Reporter(home.usage_file, catalog, harnesses, roster, tasks)

    @functools.cache
    def quotas() -> "Quotas":
        from relay_node.usage.quotas import Quotas

        return Quotas(harnesses)

    tasks.start_soon(keep_reading_ahead, catalog, home.usage_file, lambda: reporter().read_ahead())

    @table.reads(methods.USAGE_GET)
    async def get_usage(call: Call, params: m.UsageParams) -> m.UsageReport:
        return await reporter().report(params)

    @table.handles(methods.QUOTA_LIST)
    async def list_quotas(call: Call, params: m.QuotaParams) -> list[m.Quota]:
        return await quotas().all(ask=params.ask)

    @table.handles(methods.AGENT_GO_ON)
    async def go_on(call: Call, params: m.GoOnParams) -> m.Agent:
        agent = roster.get(params.agent)
        if params.cancel:
            going_on.call_off(agent.record.id)
            return agent.describe()
        going_on.check(agent)
        reset = None if params.at else await quotas().reset_for(agent)
        if not (at := params.at or (reset and reset + GRACE_SECONDS)):
            raise unavailable(
                "no_reset",
                f"{agent.harness.program.label} has not said when its quota resets. "
                f"Give a time, as in `relay-node go-on {agent.record.name} --at 18:30`.",
            )
        going_on.plan(agent, at, call.caller)
        return agent.describe()
