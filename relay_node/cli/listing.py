"""`ls`."""

from collections.abc import Iterator

import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import Run, params_for, with_client
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import Agent, Conversation

_FOR_PEOPLE, _FOR_SCRIPTS = 30, 10_000


@click.command()
@click.option("-a", "--all", "everything", is_flag=True, help="Also list the conversations on disk.")
@click.option("--search", metavar="WORDS", help="List the conversations on disk that mention these words.")
@click.option(
    "--limit", type=int, help=f"At most this many conversations a node. Default: {_FOR_PEOPLE}; all with --json."
)
@with_client
async def ls(run: Run, everything: bool, search: str | None, limit: int | None) -> None:
    """List agents, and with --all every conversation that can be forked."""
    limit = limit or (_FOR_SCRIPTS if run.as_json else _FOR_PEOPLE)
    wanted = params_for(methods.CONVERSATION_LIST, limit=limit, search=search)
    agents: list[Agent] = []
    conversations: list[Conversation] = []
    seen: set[tuple[str, str | None]] = set()
    on_disk = []
    async for node in run.client.nodes():
        own = await node.call(methods.AGENT_LIST)
        agents += own
        if everything or search:
            machine = (await node.describe()).machine_id
            seen |= {(machine, agent.session_id) for agent in own}
            try:
                on_disk += [(machine, found) for found in await node.call(methods.CONVERSATION_LIST, wanted)]
            except RelayError as error:
                if error.code != ErrorCode.REFUSED:
                    raise
                output.warn(f"{node.name} shows this device its roster only.")
    # Installations on one computer see the same files, and each other's agents among them.
    for machine, found in on_disk:
        if (machine, found.session_id) not in seen:
            seen.add((machine, found.session_id))
            conversations.append(found)
    run.warn_of_unreachable_nodes()

    if run.as_json:
        return output.print_json([*agents, *(msgspec.to_builtins(c) | {"forked_from": None} for c in conversations)])
    several_nodes = len({row.node for row in agents} | {row.node for row in conversations}) > 1
    if agents:
        _print_agents(agents, several_nodes)
    elif not conversations:
        output.say(
            "Nothing found."
            if everything or search
            else "No agents yet. `relay-node ls --all` lists what you can fork."
        )
    if agents and conversations:
        output.say()
    if conversations:
        _print_conversations(conversations, several_nodes)
    if len(conversations) >= limit:
        output.say("There may be more: use --search or --limit.", dim=True)
    return None


def _print_agents(agents: list[Agent], with_node: bool) -> None:
    rows = [
        (
            "  " * (depth - 1) + "└ " * bool(depth) + agent.name,
            output.state_words(agent.state),
            agent.cli,
            output.short_path(agent.cwd),
            agent.forked_from.name if agent.forked_from else "",
            agent.problem or agent.last_words,
            agent.node,
        )[: 6 + with_node]
        for agent, depth in _under_their_sources(agents)
    ]
    headings = ("AGENT", "STATE", "CLI", "FOLDER", "FORK OF", "LAST WORDS", "NODE")[: 6 + with_node]
    output.print_table(headings, rows, squeeze=["FOLDER", "FORK OF", "LAST WORDS"])


def _under_their_sources(agents: list[Agent]) -> Iterator[tuple[Agent, int]]:
    ids = {agent.id for agent in agents}
    forks: dict[str | None, list[Agent]] = {}
    for agent in agents:
        source = agent.forked_from.agent_id if agent.forked_from else None
        forks.setdefault(source if source in ids else None, []).append(agent)
    waiting = [(agent, 0) for agent in reversed(forks.get(None, []))]
    while waiting:
        agent, depth = waiting.pop()
        yield agent, depth
        waiting += [(fork, depth + 1) for fork in reversed(forks.get(agent.id, []))]


def _print_conversations(conversations: list[Conversation], with_node: bool) -> None:
    rows = [
        (
            output.short_id(c.id),
            output.state_words(c.state),
            c.cli,
            output.short_path(c.cwd),
            output.ago(c.updated_at),
            c.name or f"“{c.preview}”",
            c.node,
        )[: 6 + with_node]
        for c in conversations
    ]
    headings = ("CONVERSATION", "STATE", "CLI", "FOLDER", "WRITTEN", "TITLE", "NODE")[: 6 + with_node]
    output.print_table(headings, rows, squeeze=["FOLDER", "TITLE"])
