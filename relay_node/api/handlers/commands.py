"""The commands that agents have running."""

from relay_node.access.audit import Audit
from relay_node.agents.agent import Agent
from relay_node.agents.roster import Roster
from relay_node.api.addressing import Addressing
from relay_node.api.commands import Runner
from relay_node.api.connection import Call, Table
from relay_node.terminals.sharing import Terminals
from relay_node.terminals.terminal import SharedTerminal
from relay_protocol import messages as m
from relay_protocol import methods


def add_handlers(table: Table, addressing: Addressing, audit: Audit, roster: Roster, terminals: Terminals) -> None:
    async def named(call: Call, reference: str) -> Agent | SharedTerminal:
        return await addressing.terminal(call.caller, reference) or addressing.agent(call.caller, reference)

    @table.reads(methods.COMMAND_LIST)
    async def list_commands(call: Call, params: m.CommandListParams) -> list[m.RunningCommand]:
        if params.agent:
            return await _runner(await named(call, params.agent)).commands()
        everyone = [*map(_runner, roster.all()), *map(_runner, terminals.all())]
        return [command for each in everyone for command in await each.commands()]

    @table.handles(methods.COMMAND_STOP)
    async def stop(call: Call, params: m.StopCommandParams) -> m.RunningCommand:
        whose = await named(call, params.agent)
        stopped = await _runner(whose).stop(params.id)
        audit.record("command_stopped", call.caller, agent=stopped.agent_id, id=stopped.id)
        if isinstance(whose, Agent) and not whose.removed:
            whose.note(f"The owner has stopped this command. Start it again only if asked to: {stopped.command}")
        return stopped


def _runner(whose: Agent | SharedTerminal) -> Runner:
    id, name = (whose.record.id, whose.record.name) if isinstance(whose, Agent) else (whose.id, whose.name)
    return Runner(id, name, whose.harness, whose.session)
