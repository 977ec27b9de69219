"""`background`."""

import click

from relay_node.cli import output
from relay_node.cli.running import Run, agent_or_none, complete_agent_or_terminal, shows_terminals, with_client
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import RunningCommand


@click.command()
@click.argument("name", required=False, shell_complete=complete_agent_or_terminal)
@click.option("--stop", metavar="ID", help="End a command and all that it has started, by its ID or its port.")
@with_client
async def background(run: Run, name: str | None, stop: str | None) -> None:
    """List agents' running commands and ports, or stop one.

    Without NAME, it covers every agent and shared terminal.
    """
    if name:
        running = await run.ask(methods.COMMAND_LIST, agent=name)
    else:
        running = await run.from_every_node(methods.COMMAND_LIST)
    if stop is None:
        run.show(running, _print_commands)
        if not run.as_json and await _covers_a_terminal(run, name):
            output.remark("What a shared terminal has left running with `&` is not listed.")
        return None
    meant = [each for each in running if stop.lower().lstrip(":") in (each.id, *(str(p.port) for p in each.ports))]
    if not meant:
        raise RelayError(ErrorCode.NOT_FOUND, f"No such command runs: {stop}. `relay-node background` lists them.")
    if len(meant) > 1:
        raise RelayError(ErrorCode.INVALID_INPUT, f"{len(meant)} commands match {stop}. Give an agent's name or an ID.")
    stopped = await run.ask(methods.COMMAND_STOP, agent=meant[0].agent_id, id=meant[0].id)
    return run.show(stopped, f"Stopped for {output.called(stopped.agent)}:\n{output.quoted(stopped.command)}")


async def _covers_a_terminal(run: Run, name: str | None) -> bool:
    async for node in run.client.nodes():
        if name and (agent := await agent_or_none(node, name)):
            return agent.terminal is not None
        if not name and await shows_terminals(node) and len(await node.call(methods.TERMINAL_LIST)) > 0:
            return True
    return False


def _print_commands(running: list[RunningCommand]) -> None:
    if not running:
        return output.say("No command is running.")
    rows = [(each.id, each.agent, output.ago(each.started_at), _ports(each), each.command) for each in running]
    return output.print_table(("ID", "AGENT", "STARTED", "PORTS", "COMMAND"), rows, squeeze=("AGENT", "COMMAND"))


def _ports(command: RunningCommand) -> str:
    return ", ".join(f"{each.port}{'' if each.local else ' (network)'}" for each in command.ports)
