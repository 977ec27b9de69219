"""The commands that make an agent."""

import os
import uuid

import anyio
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
    text_or_stdin,
    with_client,
)
from relay_protocol import methods
from relay_protocol.messages import Spawned

_PROGRESS_SECONDS = 1

task_argument = click.argument("task", required=False)
name_option = click.option("--name", help="The agent's name. Default: one from its source or folder.")
compact_option = click.option(
    "--compact", is_flag=True, default=None, help="Compact the conversation before the task, to free its context."
)
request_id_option = click.option(
    "--request-id", metavar="ID", help="Running again with the same id starts no second agent."
)


@click.command()
@agent_argument("source")
@task_argument
@name_option
@permissions_option
@model_option
@effort_option
@click.option("--before", "fork_before", metavar="ID", help="Fork from just before this message; see `history`.")
@branch_option("fork_branch")
@compact_option
@click.option("--cli", help="The harness that SOURCE must belong to.")
@click.option("--cwd", metavar="FOLDER", help="The folder that SOURCE must be in.")
@request_id_option
@with_client
async def fork(run: Run, source: str, **options: str | None) -> None:
    """Fork a conversation: a new agent that remembers it.

    SOURCE is an agent's name, or a conversation's id, title or id prefix (see `ls --all`). It is left untouched. The
    fork works in the same folder, with the same model and permissions unless you choose others.
    """
    await _spawn(run, fork_from=source, **options)


@click.command()
@task_argument
@click.option("--cli", required=True, help="The harness: claude, codex or pi.")
@click.option("--cwd", metavar="FOLDER", default=".", help="Where it works. Default: here.")
@name_option
@permissions_option
@model_option
@effort_option
@request_id_option
@with_client
async def spawn(run: Run, **options: str | None) -> None:
    """Start an agent on a new conversation."""
    await _spawn(run, **options)


@click.command()
@click.argument("source")
@task_argument
@name_option
@permissions_option
@model_option
@effort_option
@compact_option
@request_id_option
@with_client
async def adopt(run: Run, source: str, **options: str | None) -> None:
    """Carry on a closed conversation, under its own id."""
    await _spawn(run, adopt=source, **options)


async def _spawn(run: Run, **options: str | None) -> None:
    task, cwd, request_id = (
        options.pop("task"),
        options.pop("cwd", None),
        options.pop("request_id") or str(uuid.uuid4()),
    )
    # A leading ~ is left for the node, whose home it means.
    folder = cwd if cwd is None or cwd.startswith("~") else os.path.abspath(cwd)  # noqa: ASYNC240
    params = params_for(methods.SPAWN, task=task and text_or_stdin(task), cwd=folder, request_id=request_id, **options)
    async with anyio.create_task_group() as tasks:
        if not run.as_json:
            tasks.start_soon(_print_progress, run, request_id)
        spawned = await run.client.spawn(params)
        tasks.cancel_scope.cancel()
    run.show(spawned, lambda spawned: _print_spawned(spawned, has_task=bool(task)))


async def _print_progress(run: Run, request_id: str) -> None:
    shown = None
    while True:
        await anyio.sleep(_PROGRESS_SECONDS)
        if (progress := await run.client.progress(request_id)) and progress != shown:
            output.remark(progress.message)
            shown = progress


def _print_spawned(agent: Spawned, *, has_task: bool) -> None:
    made = f"Forked {agent.forked_from.name} as {agent.name}" if agent.forked_from else f"Started {agent.name}"
    output.say(f"{made} on {agent.node}.", bold=True)
    facts = (agent.cli, agent.model, f"{agent.permissions} permissions", output.short_path(agent.cwd))
    output.say("  " + " · ".join(filter(None, facts)), dim=True)
    for warning in agent.warnings:
        output.warn(f"Warning: {warning.message}")
    if agent.draft:
        output.say(f"It has not seen this message:\n{agent.draft}")
    output.say(f"Next: relay-node watch {agent.name}" if has_task else f'Next: relay-node send {agent.name} "…" --wait')
