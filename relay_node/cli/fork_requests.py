"""`requests`: agents' requests to be forked."""

from contextlib import suppress

import anyio
import click

from relay_node.cli import output
from relay_node.cli.running import Run, params_for, with_client
from relay_node.client import Node
from relay_node.profiles.permissions import narrower
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol import messages as m
from relay_protocol.messages.fork_requests import REQUESTED_FORK

_REMOVED = m.TurnResult("failed", "", "It was removed, or its task was dropped.")


@click.group(invoke_without_command=True)
@with_client
async def requests(run: Run) -> None:
    """List agents' requests to be forked.

    It also takes the results of requested forks on other computers to the agents that asked.
    """
    if click.get_current_context().invoked_subcommand:
        return None
    waiting = []
    async for node in run.client.nodes():
        for request in await _open_on(node):
            await _bring_results(run, node, request, wait=False)
            waiting += [(node, request)] * request.waits
    run.warn_of_unreachable_nodes()
    if run.as_json or not waiting:
        return run.show([request for _, request in waiting], "No agent asks to be forked.")
    for node, request in waiting:
        _print(request, await _ignored_files(node, request))
    return None


@requests.command()
@click.argument("id")
@click.option("--wait", is_flag=True, help="Stay until each fork on another computer has a result, and bring it.")
@with_client
async def allow(run: Run, id: str, wait: bool) -> int:
    """Make the forks that an agent has asked for."""
    node, request = await run.find(methods.FORK_REQUEST_ANSWER, id=id, decision="allow")
    problems = [fork.problem for fork in request.forks if fork.waits and fork.problem]
    for number, fork in enumerate(request.forks):
        if fork.computer and fork.waits:
            try:
                made = await _carry(run, request, number, fork.computer)
                request = await node.call(methods.FORK_REQUEST_REPORT, m.ForkReportParams(request.id, number, made))
            except RelayError as error:
                if error.data.get("reason") == "closed":
                    raise
                problems.append(error.message)
    for made in [] if run.as_json else filter(None, (fork.made for fork in request.forks)):
        output.say(f"{made.name} is at work on {made.node}.")
    if problems:
        advice = f"The request stays open: allow it again, or run `relay-node requests deny {request.id}`."
        raise RelayError(ErrorCode.SPAWN_FAILED, " ".join([*dict.fromkeys(problems), advice]), request=request)
    if wait:
        await _bring_results(run, node, request, wait=True)
    if run.as_json:
        output.print_json(request)
    return 0


@requests.command()
@click.argument("id")
@click.argument("reason", required=False)
@with_client
async def deny(run: Run, id: str, reason: str | None) -> None:
    """Decline, and tell the agent why."""
    request = await run.ask(methods.FORK_REQUEST_ANSWER, id=id, decision="deny", reason=reason)
    run.show(request, f"Declined. {request.agent} is told.")


def _print(request: m.ForkRequest, ignored: list[str]) -> None:
    output.say(f"{request.agent} asks for {output.counted(len(request.forks), 'fork')}", colour="yellow", bold=True)
    if request.reason:
        output.say(output.quoted(f"Its reason: {request.reason}"), dim=True)
    for number, fork in enumerate(request.forks, start=1):
        how = ", ".join(filter(None, (fork.harness, fork.model, fork.effort)))
        where = f"on {fork.computer}, with no ignored files" if fork.computer else "on the same computer"
        output.say(f"{number}. {how}, {where}" + (f": made, as {fork.made.name}" if fork.made else ""), bold=True)
        output.say(output.quoted(fork.task))
        if fork.problem:
            output.say(output.quoted(f"It could not be made: {fork.problem}"), colour="red")
    tokens, count = request.context_tokens, sum(fork.waits for fork in request.forks)
    output.print_facts(
        {
            "permissions": request.permissions,
            "files": "a copy for each" if request.isolated else f"shared with {request.agent}",
            "ignored files": ", ".join(ignored),
            "cost": f"about {tokens * count:,} tokens of history to begin with" if tokens else "not known",
        }
    )
    output.say(f"relay-node requests allow {request.id}   or   relay-node requests deny {request.id}\n", dim=True)


async def _ignored_files(node: Node, request: m.ForkRequest) -> list[str]:
    """Those that its forks on the same computer get."""
    if request.isolated and any(fork.waits and not fork.computer for fork in request.forks):
        with suppress(RelayError):  # Allowing it says what is wrong with the folder.
            listed = await node.call(methods.IGNORED_LIST, m.IgnoredParams(request.agent_id))
            return [file.path for file in listed.files if file.copied]
    return []


async def _open_on(node: Node) -> list[m.ForkRequest]:
    """An older node has no such method, and no such agent."""
    asks = any(agent.fork_requests for agent in await node.call(methods.AGENT_LIST))
    return await node.call(methods.FORK_REQUEST_LIST) if asks else []


async def _carry(run: Run, request: m.ForkRequest, number: int, computer: str) -> m.MadeFork:
    from relay_node.cli.travelling import fork_to

    fork, level = request.forks[number], request.permissions
    async for node in run.client.nodes():
        if names.folded(node.name) == names.folded(computer):
            level = narrower(level, (await node.describe()).permission_ceiling)
    params = params_for(
        methods.SPAWN,
        fork_from=request.agent_id,
        fork_into=fork.harness,
        task=fork.task,
        model=fork.model,
        effort=fork.effort,
        permissions=level,
        request_id=f"{REQUESTED_FORK}{request.id}/far-{number + 1}",
    )
    made = await fork_to(run, computer, params, fanout=request.fanout, number=number + 1 if request.fanout else None)
    return m.MadeFork.of(made)


async def _bring_results(run: Run, home: Node, request: m.ForkRequest, *, wait: bool) -> None:
    async def bring(number: int, made: m.MadeFork) -> None:
        with suppress(RelayError):  # It stays due, for the next device that reaches both.
            if result := await _result_of(run, made, wait=wait):
                await home.call(methods.FORK_REQUEST_REPORT, m.ForkReportParams(request.id, number, result=result))

    async with anyio.create_task_group() as tasks:
        for number, fork in enumerate(request.forks):
            if fork.computer and fork.made and not fork.settled:
                tasks.start_soon(bring, number, fork.made)


async def _result_of(run: Run, made: m.MadeFork, *, wait: bool) -> m.TurnResult | None:
    reached = False
    async for node in run.client.nodes():
        reached |= node.name == made.node
        if agent := next((each for each in await node.call(methods.AGENT_LIST) if each.id == made.id), None):
            if not wait and (agent.unsent or agent.state in ("starting", "working", "needs_you")):
                return None
            return await node.call(methods.AGENT_WAIT, m.WaitParams(made.id, made.message_id))
    return _REMOVED if reached else None
