"""The commands for an Agent Relay workspace."""

import sys

import click

from relay_node.cli import output
from relay_node.cli.running import Run, agent_argument, params_for, with_client
from relay_node.client import Node
from relay_node.profiles.permissions import LEVELS, narrower
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import Agent, Membership

_NOT_END_TO_END = "This path is not end-to-end encrypted: the engine can read what passes, and can act as you."


@click.command()
@click.argument("url")
@click.option("--owner", required=True, metavar="NAME", help="Your name in the workspace. Its id is pinned.")
@click.option(
    "--permissions",
    type=click.Choice(LEVELS, case_sensitive=False),
    help="The most that work from the workspace gets. Default: that of new agents.",
)
@click.option("--name", metavar="NAME", help="What the workspace calls this node. Default: its own name.")
@with_client
async def join(run: Run, url: str, owner: str, permissions: str | None, name: str | None) -> None:
    """Join an Agent Relay workspace, so that its app can fork here.

    URL is the engine's address. The workspace's key is asked for, or read from standard input: as an argument,
    other processes could see it. Join again to change the owner, the level or the key.
    """
    node = await _own_node(run)
    params = params_for(methods.WORKSPACE_JOIN, url=url, key=_key(), owner=owner, permissions=permissions, name=name)
    run.show(await node.call(methods.WORKSPACE_JOIN, params), _print_joined)


async def _own_node(run: Run) -> Node:
    if node := await run.own_node():
        return node
    raise RelayError(
        ErrorCode.UNREACHABLE,
        "This installation's node is not running. Run `relay-node up`, or name another with --node.",
    )


def _key() -> str:
    try:
        key = click.prompt("Workspace key", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
    except UnicodeError:
        raise RelayError(ErrorCode.INVALID_INPUT, "Standard input is not text. Give the key alone there.") from None
    if not (key := str(key).removeprefix("\ufeff").strip()):
        raise RelayError(
            ErrorCode.INVALID_INPUT,
            "The workspace's key is missing. Give it on standard input, or run this in a terminal to be asked.",
        )
    return key


def _print_joined(joined: Membership) -> None:
    output.say(f"Joined the workspace at {joined.url} as {joined.name}.")
    output.say(f"Only {joined.owner} may fork, and work from there gets at most `{joined.permissions}` permissions.")
    if not joined.shared:
        output.say("None of your agents appears there until you run `relay-node share NAME`.")
    output.remark(_NOT_END_TO_END)
    if joined.problem:
        output.warn(joined.problem)


@click.command()
@with_client
async def leave(run: Run) -> None:
    """Leave the workspace, and forget its key and tokens. Agents stay on the roster."""
    node = await _own_node(run)
    before = await node.call(methods.WORKSPACE_STATUS)
    left = f"{node.name} has left {f'the workspace at {before.url}' if before.url else 'its workspace'}."
    words = f"{left} Its agents are still here." if before.joined or before.problem else _in_none(node.name)
    run.show(await node.call(methods.WORKSPACE_LEAVE), words)


@click.command()
@agent_argument()
@click.option("--as", "known_as", metavar="NAME", help="What the workspace calls it. Default: its own name.")
@with_client
async def share(run: Run, name: str, known_as: str | None) -> None:
    """Show an agent in the workspace, to fork and message it there.

    A conversation that is not on the roster has to be forked or adopted first.
    """
    node, agent = await run.find(methods.AGENT_GET, agent=name)
    now = await node.call(methods.WORKSPACE_SHARE, params_for(methods.WORKSPACE_SHARE, agent=agent.id, name=known_as))
    run.show(now, f"{agent.name} appears in the workspace as @{now.names[agent.id]}, on the node {now.name}.")
    if not run.as_json and _is_above(agent, now):
        output.warn(
            f"It has `{agent.permissions}` permissions, above the workspace's `{now.permissions}`, "
            "so it can be forked from there but takes no messages."
        )


@click.command()
@agent_argument()
@with_client
async def unshare(run: Run, name: str) -> None:
    """Take an agent out of the workspace. It stays on the roster."""
    node, agent = await run.find(methods.AGENT_GET, agent=name)
    was_shared = agent.id in (await node.call(methods.WORKSPACE_STATUS)).shared
    now = await node.call(methods.WORKSPACE_SHARE, params_for(methods.WORKSPACE_SHARE, agent=agent.id, shared=False))
    run.show(now, f"{agent.name} is {'no longer' if was_shared else 'not'} shared with the workspace.")


@click.command()
@with_client
async def workspace(run: Run) -> None:
    """Say which workspace the node is in, and with which agents."""
    node = await run.client.first()
    status = await node.call(methods.WORKSPACE_STATUS)
    if run.as_json or not status.joined:
        return run.show(status, status.problem or _in_none(node.name))
    others = f"; {', '.join(status.others)} may spawn, release and write, but not fork" if status.others else ""
    output.say(f"Workspace    {status.url}, as {status.name}")
    output.say(f"Connection   {status.problem or 'connected'}", colour="red" if status.problem else None)
    output.say(f"Owner        {status.owner}{others}")
    output.say(f"Permissions  up to {status.permissions}\n")
    if not (shared := [agent for agent in await node.call(methods.AGENT_LIST) if agent.id in status.names]):
        return output.say("No agent is shared. `relay-node share NAME` shares one.")
    rows = (
        (
            agent.name,
            f"@{status.names[agent.id]}",
            output.state_words(agent.state),
            agent.permissions + " (too high for messages)" * _is_above(agent, status),
        )
        for agent in shared
    )
    return output.print_table(("NAME", "SHARED AS", "STATE", "PERMISSIONS"), rows)


def _is_above(agent: Agent, membership: Membership) -> bool:
    return narrower(agent.permissions, membership.permissions or "full") != agent.permissions


def _in_none(node: str) -> str:
    return f"{node} is in no Agent Relay workspace. `relay-node join` joins one."
