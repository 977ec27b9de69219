"""The commands that change an agent."""

import click

from relay_node.cli.running import (
    Run,
    agent_argument,
    effort_option,
    model_option,
    params_for,
    permissions_option,
    with_client,
)
from relay_protocol import methods


@click.command()
@agent_argument()
@model_option
@effort_option
@permissions_option
@with_client
async def configure(run: Run, name: str, **changes: str | None) -> None:
    """Show or change an agent's model, effort and permissions."""
    params = params_for(methods.AGENT_CONFIGURE, agent=name, **changes)
    _, agent = await run.client.find(methods.AGENT_CONFIGURE, params)
    facts = f"{agent.model or 'the default model'}, {agent.effort or 'default'} effort, {agent.permissions} permissions"
    run.show(agent, f"{agent.name}: {facts}.")


@click.command()
@agent_argument()
@with_client
async def pause(run: Run, name: str) -> None:
    """End an agent's process and commands until it is resumed."""
    _, agent = await run.client.find(methods.AGENT_PAUSE, params_for(methods.AGENT_PAUSE, agent=name))
    run.show(agent, f"Paused {agent.name} on {agent.node}.")


@click.command()
@agent_argument()
@with_client
async def resume(run: Run, name: str) -> None:
    """Start a paused or failed agent again, on its own conversation."""
    _, agent = await run.client.find(methods.AGENT_RESUME, params_for(methods.AGENT_RESUME, agent=name))
    run.show(agent, f"Resumed {agent.name} on {agent.node}.")


@click.command()
@agent_argument()
@with_client
async def rm(run: Run, name: str) -> None:
    """Take an agent off the roster. Its conversation stays on disk."""
    _, agent = await run.client.find(methods.AGENT_REMOVE, params_for(methods.AGENT_REMOVE, agent=name))
    run.show(agent, f"Removed {agent.name} from {agent.node}. Its conversation, {agent.session_id}, is still on disk.")
