"""`send`, `wait` and `interrupt`."""

import mimetypes
from pathlib import Path

import click

from relay_node.cli import output
from relay_node.cli.attachments import attach_option, progress_line
from relay_node.cli.running import (
    Run,
    agent_argument,
    agent_or_none,
    complete_agent_or_terminal,
    is_terminal,
    params_for,
    text_or_stdin,
    wait_option,
    with_client,
)
from relay_node.cli.waiting import ShownApprovals, as_fields, check_succeeded, exit_status, turns_of
from relay_node.client import Node
from relay_node.client.client import files_to_come
from relay_node.client.turns import OnApproval, turn_of
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m


@click.command()
@agent_argument(or_terminal=True)
@click.argument("text")
@wait_option
@attach_option
@click.option(
    "--image",
    "images",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Show the model a picture.",
)
@click.option("--request-id", metavar="ID", help="Running again with the same id sends no second message.")
@with_client
async def send(
    run: Run,
    name: str,
    text: str,
    wait: bool,
    attach: tuple[Path, ...],
    images: tuple[Path, ...],
    request_id: str | None,
) -> None:
    """Send a message. It wakes a sleeping agent and steers a busy one.

    NAME may be a shared terminal's id, title or conversation id. If that terminal has closed, an agent carries its
    conversation on. TEXT may be `-`, for standard input.
    """
    attached = [{"media_type": mimetypes.guess_type(file)[0], "data": file.read_bytes()} for file in images]
    params = params_for(
        methods.AGENT_SEND,
        agent=name,
        text=text_or_stdin(text),
        images=attached,
        request_id=request_id,
        **files_to_come(attach),
    )
    node, before, sent = await _send(run, params, attach)
    if not run.as_json and (before is None or before.id != sent.agent_id):
        name = await _say_who_carries_on(node, sent.agent_id) or name
    if not wait:
        return run.show(sent, f"Sent. `relay-node watch {output.as_argument(name)}` shows the reply.")
    asked = ShownApprovals()
    result = await turn_of(node, sent.agent_id, sent.message_id, None if run.as_json else asked.show)
    check_succeeded(run, result, name)
    if result.reply in asked.plans:
        return None
    if result.outcome == "completed":
        return run.show(result, result.reply)
    closed = before and before.id == sent.agent_id and is_terminal(before) and not await agent_or_none(node, before.id)
    return run.show(result, "The terminal closed before the turn ended." if closed else "The turn was interrupted.")


async def _send(run: Run, params: m.SendParams, attach: tuple[Path, ...]) -> tuple[Node, m.Agent | None, m.Sent]:
    """For a person, also what the name meant before: nothing, if the message made an agent of a closed terminal."""
    misses = []
    async for node in run.client.nodes():
        before = None if run.as_json else await agent_or_none(node, params.agent)
        try:
            return node, before, await node.call_with_files(methods.AGENT_SEND, params, attach, progress_line(attach))
        except RelayError as error:
            if error.code != ErrorCode.NOT_FOUND:
                raise
            misses.append(error)
    raise misses[0]


async def _say_who_carries_on(node: Node, agent_id: str) -> str | None:
    agent = await agent_or_none(node, agent_id)
    if not agent or agent.terminal:  # The terminal was only on its way back to a node that had just started.
        return None
    output.remark(f"No terminal has that conversation now, so the agent {agent.name} carries it on.")
    return agent.name


@click.command(name="wait")
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=complete_agent_or_terminal)
@with_client
async def wait_for(run: Run, names: tuple[str, ...]) -> int:
    """Wait for agents' turns to end, and print their replies.

    For one that is not working, that is its last reply. Without --json, it exits with 1 unless every turn completed.
    """
    found = [await run.find(methods.AGENT_GET, agent=name) for name in names]
    nodes, agents = {agent.id: node for node, agent in found}, {agent.id: agent for _, agent in found}

    async def turn(agent: m.Agent, on_approval: OnApproval | None) -> m.TurnResult:
        return await turn_of(nodes[agent.id], agent.id, None, on_approval)

    turns = await turns_of(run, list(agents.values()), turn)
    if run.as_json:
        output.print_json([{"id": id, "name": agents[id].name, **as_fields(turn)} for id, turn in turns.items()])
    return exit_status(run, turns)


@click.command()
@agent_argument(or_terminal=True)
@with_client
async def interrupt(run: Run, name: str) -> None:
    """Stop an agent's or a terminal's turn, and its commands."""
    agent = await run.ask(methods.AGENT_INTERRUPT, agent=name)
    run.show(agent, f"{output.called(agent.name)}: {output.state_of(agent)}.")
