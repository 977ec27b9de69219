"""The commands that change an agent."""

import click

from relay_node.cli import output
from relay_node.cli.running import (
    Run,
    agent_argument,
    branch_option,
    effort_option,
    model_option,
    params_for,
    permissions_option,
    with_client,
)
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import Rewound, WaitParams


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
@click.option("--before", metavar="ID", help="Go on from just before this message; see `history`.")
@branch_option()
@with_client
async def rewind(run: Run, name: str, **point: str | None) -> None:
    """Take an agent back to an earlier message, or to a branch that it left.

    What it leaves stays in `tree`. Its files stay as they are.
    """
    if not any(point.values()):
        raise click.UsageError("Give --before, a message's id from `history`, or --branch, one from `tree`.")
    _, rewound = await run.client.find(methods.AGENT_REWIND, params_for(methods.AGENT_REWIND, agent=name, **point))
    run.show(rewound, _print_rewound)


def _print_rewound(rewound: Rewound) -> None:
    name = rewound.agent.name
    for warning in rewound.warnings:
        output.warn(f"Warning: {warning.message}")
    if rewound.draft is None:
        output.say(f"{name} is on that branch.", bold=True)
    else:
        output.say(f"{name} is back before this message:", bold=True)
        output.say(output.quoted(rewound.draft))
    output.say(f"Its files were not put back. `relay-node tree {name}` shows its branches.", dim=True)


@click.command()
@agent_argument()
@with_client
async def compact(run: Run, name: str) -> None:
    """Have an agent summarise its conversation, to free its context."""
    node, agent = await run.client.find(methods.AGENT_COMPACT, params_for(methods.AGENT_COMPACT, agent=name))
    if not run.as_json:
        output.remark(f"Compacting {agent.name}. This can take minutes.")
    result = await node.call(methods.AGENT_WAIT, WaitParams(agent.id))
    if result.outcome != "completed":
        raise RelayError(ErrorCode.HARNESS_FAILED, result.problem or "It was stopped.", outcome=result.outcome)
    run.show(result, result.reply or f"Compacted {agent.name}.")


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
@click.option("--discard", is_flag=True, default=None, help="Remove an isolated fork even if its work is not merged.")
@with_client
async def rm(run: Run, name: str, discard: bool | None) -> None:
    """Take an agent off the roster. Its conversation stays on disk.

    An isolated fork's worktree and branch go with it, and `recover` brings them back for some days.
    """
    node, before = await run.client.find(methods.AGENT_GET, params_for(methods.AGENT_GET, agent=name))
    agent = await node.call(methods.AGENT_REMOVE, params_for(methods.AGENT_REMOVE, agent=before.id, discard=discard))
    gone = before.worktree and any(fork.name == agent.name for fork in await node.call(methods.WORKTREE_REMOVED))
    rest = (
        f"`relay-node recover {agent.name}` brings it back."
        if gone
        else f"Its conversation, {agent.session_id}, is still on disk."
    )
    run.show(agent, f"Removed {agent.name}{' and its worktree' if gone else ''} from {agent.node}. {rest}")
