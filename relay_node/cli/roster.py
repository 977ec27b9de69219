"""The commands that take several agents at once."""

from collections.abc import Awaitable, Callable
from typing import Any

import click

from relay_node.cli import output
from relay_node.cli.running import Run, complete_agent, params_for, together, with_client
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol.messages import Agent
from relay_protocol.methods import Method

Act = Callable[[str], Awaitable[tuple[Agent, str]]]
"""Does something to the agent with a name, and says so in a sentence."""

selection = together(
    click.argument("chosen", metavar="NAME...", nargs=-1, shell_complete=complete_agent),
    click.option("--group", "in_group", metavar="GROUP", help="All the agents in this group."),
)


async def _for_each(run: Run, chosen: tuple[str, ...], in_group: str | None, act: Act) -> int:
    """One failure does not stop the rest. For more than one name, or a group, --json gives a list."""
    if not chosen and in_group is None:
        raise click.UsageError("Name an agent or several, or give --group.")
    if len(chosen) == 1 and in_group is None:
        run.show(*await act(chosen[0]))
        return 0
    targets = list({names.folded(name): name for name in chosen}.values())
    if in_group is not None:
        agents = await run.from_every_node(methods.AGENT_LIST)
        members = [agent for agent in agents if agent.group and names.folded(agent.group) == names.folded(in_group)]
        if not members:
            raise RelayError(ErrorCode.NOT_FOUND, f"No group is called {in_group}. `relay-node ls` shows them.")
        targets += [agent.id for agent in members if names.folded(agent.name) not in map(names.folded, chosen)]
    return await _for_several(run, targets, act)


async def _for_several(run: Run, targets: list[str], act: Act) -> int:
    results: list[object] = []
    for target in targets:
        try:
            agent, sentence = await act(target)
            results.append(agent)
            if not run.as_json:
                output.say(sentence)
        except RelayError as error:
            results.append(output.failure(error))
            if not run.as_json:
                output.report_failure(error, as_json=False)
    if run.as_json:
        output.print_json(results)
    return int(not run.as_json and not all(isinstance(result, Agent) for result in results))


def _calling(run: Run, method: Method[Any, Agent], sentence: Callable[[Agent], str], **params: object) -> Act:
    async def act(name: str) -> tuple[Agent, str]:
        agent = await run.ask(method, agent=name, **params)
        return agent, sentence(agent)

    return act


@click.command()
@selection
@with_client
async def pause(run: Run, chosen: tuple[str, ...], in_group: str | None) -> int:
    """End an agent's process and commands until it is resumed."""
    act = _calling(run, methods.AGENT_PAUSE, lambda agent: f"Paused {agent.name} on {agent.node}.")
    return await _for_each(run, chosen, in_group, act)


@click.command()
@selection
@with_client
async def resume(run: Run, chosen: tuple[str, ...], in_group: str | None) -> int:
    """Start a paused or failed agent again."""
    act = _calling(run, methods.AGENT_RESUME, lambda agent: f"Resumed {agent.name} on {agent.node}.")
    return await _for_each(run, chosen, in_group, act)


@click.command()
@selection
@with_client
async def clear(run: Run, chosen: tuple[str, ...], in_group: str | None) -> int:
    """Begin a new conversation with the same settings. The old one stays in `tree`."""
    act = _calling(run, methods.AGENT_CLEAR, lambda agent: f"{agent.name} begins a new conversation.")
    return await _for_each(run, chosen, in_group, act)


@click.command()
@click.argument("group")
@selection
@with_client
async def group(run: Run, group: str, chosen: tuple[str, ...], in_group: str | None) -> int:
    """Put agents in a group, or with '' in none.

    `group NEW --group OLD` renames one.
    """

    def sentence(agent: Agent) -> str:
        return f"{agent.name} is in {agent.group or 'no group'}."

    return await _for_each(run, chosen, in_group, _calling(run, methods.AGENT_CONFIGURE, sentence, group=group))


@click.command()
@selection
@click.option("--discard", is_flag=True, default=None, help="Remove an isolated fork even if its work is not merged.")
@click.option("--mark", help="From a refusal or `compare --json`: discard only if its work is still the same.")
@click.option("--others", is_flag=True, help="Keep NAME, and remove the other forks of its fan-out.")
@with_client
async def rm(
    run: Run, chosen: tuple[str, ...], in_group: str | None, discard: bool | None, mark: str | None, others: bool
) -> int:
    """Take agents off the roster. Their conversations stay on disk.

    An isolated fork's worktree and branch go with it, and `recover` brings them back for some days.
    """

    async def remove(name: str) -> tuple[Agent, str]:
        node, before = await run.find(methods.AGENT_GET, agent=name)
        if before.worktree and before.worktree.came_from and not discard:
            from relay_node.cli import travelling

            await travelling.check_merged(run, node, before)
        params = params_for(methods.AGENT_REMOVE, agent=before.id, discard=discard, mark=mark)
        agent = await node.call(methods.AGENT_REMOVE, params)
        if before.worktree and any(fork.name == agent.name for fork in await node.call(methods.WORKTREE_REMOVED)):
            again = f"`relay-node recover {agent.name}` brings it back."
            return agent, f"Removed {agent.name} and its worktree from {agent.node}. {again}"
        kept = f" Its conversation, {agent.session_id}, was not deleted." if agent.session_id else ""
        return agent, f"Removed {agent.name} from {agent.node}.{kept}"

    if mark and (others or in_group is not None or len(chosen) > 1):
        raise click.UsageError("A mark is of one fork, so --mark goes with one NAME.")
    if others:
        if len(chosen) != 1 or in_group is not None:
            raise click.UsageError("--others goes with one NAME: the fork to keep.")
        return await _for_several(run, await _others_of_fanout(run, chosen[0]), remove)
    return await _for_each(run, chosen, in_group, remove)


async def _others_of_fanout(run: Run, name: str) -> list[str]:
    _, kept = await run.find(methods.AGENT_GET, agent=name)
    if not (fanout := kept.worktree and kept.worktree.fanout):
        raise RelayError(ErrorCode.INVALID_INPUT, f"{kept.name} is no fork of a fan-out. Name the agents to remove.")
    agents = await run.from_every_node(methods.AGENT_LIST)
    others = [a.id for a in agents if a.worktree and a.worktree.fanout == fanout and a.id != kept.id]
    if not others and not run.as_json:
        output.say(f"{kept.name} is the only fork of its fan-out that is left.")
    return others
