"""`ls`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import anyio
import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import Run, params_for, shows_terminals, with_client
from relay_node.client import Node
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import Agent, Conversation, ConversationListParams, OpenTerminal, Subagent

Row = dict[str, str]
_FOR_PEOPLE, _FOR_SCRIPTS = 30, 10_000
_SURVEY_SECONDS = 0.5


@click.command()
@click.option("-a", "--all", "everything", is_flag=True, help="Also list the conversations on disk.")
@click.option("-l", "--long", is_flag=True, help="Show identities and classes, in place of last words.")
@click.option("--search", metavar="WORDS", help="List the agents and conversations in which these words were said.")
@click.option(
    "--limit", type=int, help=f"At most this many conversations a node. Default: {_FOR_PEOPLE}; all with --json."
)
@with_client
async def ls(run: Run, everything: bool, long: bool, search: str | None, limit: int | None) -> None:
    """List agents and terminals, or search all that was said.

    With --json it lists no terminals: `terminals status --json` does.
    """
    limit = limit or (_FOR_SCRIPTS if run.as_json else _FOR_PEOPLE)
    if search and search.strip():
        from relay_node.cli.searching import list_hits

        return await list_hits(run, search, limit)
    wanted = params_for(methods.CONVERSATION_LIST, limit=limit)
    on_disk = everything or bool(search)
    found = await _gather(run, wanted if on_disk else None)

    if run.as_json:
        conversations = (msgspec.to_builtins(each) | {"forked_from": None} for each in found.conversations)
        return output.print_json([*found.agents, *conversations])
    saved = {each.session_id: each for each in found.conversations}
    terminals = found.terminals
    shared = {each.session_id for each in terminals}
    others = [each for each in found.conversations if each.session_id not in shared]
    terminal_rows = [row for each in terminals for row in _terminal_rows(each, saved.get(each.session_id or ""))]
    terminal_rows += [_unshared_row(node, each) for node, each in found.unshared]
    nodes = {each.node for each in (*found.agents, *terminals)} | {each.node for each in others}
    several_nodes = len(nodes | {node for node, _ in found.unshared}) > 1

    if found.agents:
        _print_agents(found.agents, several_nodes, long)
    elif not terminal_rows and not others:
        output.say("Nothing found." if on_disk else "No agents yet. `relay-node ls --all` lists what you can fork.")
    if terminal_rows:
        output.say(end="\n" * bool(found.agents))
        _print_terminals(terminal_rows, several_nodes, long)
    if found.unshared:
        output.say("`relay-node terminals status` says why a terminal is not shared.", dim=True)
    elif found.gave_up:
        output.remark("The node was too busy to look for unshared terminals: `relay-node terminals status` does.")
    if others:
        output.say(end="\n" * bool(found.agents or terminal_rows))
        _print_conversations(others, several_nodes, long)
    if len(found.conversations) >= limit:
        output.say("There may be more: use --search or --limit.", dim=True)
    return None


@dataclass
class _Found:
    agents: list[Agent] = field(default_factory=list)
    terminals: list[Agent] = field(default_factory=list)
    unshared: list[tuple[str, OpenTerminal]] = field(default_factory=list)
    """Each with the name of the node that saw it."""
    conversations: list[Conversation] = field(default_factory=list)
    gave_up: bool = False
    """Whether a node was too slow to say which terminals are not shared."""


async def _gather(run: Run, wanted: ConversationListParams | None) -> _Found:
    found = _Found()
    seen: set[tuple[str, str | None]] = set()
    shared: set[tuple[str, str | None]] = set()
    on_disk = []
    to_survey: dict[str, Node] = {}
    async for node in run.client.nodes():
        machine, own = (await node.describe()).machine_id, await node.call(methods.AGENT_LIST)
        found.agents += own
        seen |= {(machine, agent.session_id) for agent in own}
        if not run.as_json and await shows_terminals(node):
            terminals = await node.call(methods.TERMINAL_LIST)
            found.terminals += terminals
            shared |= {(machine, each.session_id) for each in terminals}
            to_survey.setdefault(machine, node)
        if wanted:
            try:
                on_disk += [(machine, each) for each in await node.call(methods.CONVERSATION_LIST, wanted)]
            except RelayError as error:
                if error.code != ErrorCode.REFUSED:
                    raise
                output.warn(f"{node.name} shows this device its roster only.")
    # Installations on one computer see the same files, and each other's agents among them.
    for machine, each in on_disk:
        if (machine, each.session_id) not in seen:
            seen.add((machine, each.session_id))
            found.conversations.append(each)
    for machine, node in () if wanted else to_survey.items():  # Otherwise they are among the conversations.
        with anyio.move_on_after(_SURVEY_SECONDS) as waiting:
            opened, listed = (await node.call(methods.TERMINAL_STATUS)).terminals, seen | shared
            found.unshared += [(node.name, t) for t in opened if not t.id and (machine, t.session_id) not in listed]
        found.gave_up |= waiting.cancelled_caught
    run.warn_of_unreachable_nodes()
    return found


def _terminal_rows(terminal: Agent, saved: Conversation | None) -> list[Row]:
    row = {
        "TERMINAL": terminal.id,
        "STATE": output.state_words(terminal.state),
        "CLI": terminal.cli,
        "IDENTITY": (saved.identity if saved else None) or "",
        "FOLDER": output.short_path(terminal.cwd),
        "TITLE": terminal.name,
        "LAST WORDS": terminal.problem or terminal.last_words,
        "NODE": terminal.node,
    }
    return [row, *(_subagent_row("TERMINAL", helper, 1) for helper in (saved.subagents if saved else ()))]


def _unshared_row(node: str, terminal: OpenTerminal) -> Row:
    return {
        "TERMINAL": output.short_id(terminal.session_id),
        "STATE": "not shared",
        "CLI": terminal.cli,
        "FOLDER": output.short_path(terminal.cwd),
        "TITLE": terminal.name,
        "NODE": node,
    }


def _print_terminals(rows: list[Row], with_node: bool, long: bool) -> None:
    kind = "IDENTITY" if long and any(row.get("IDENTITY") for row in rows) else "CLI"
    last_words = ["LAST WORDS"] * (not long and any(row.get("LAST WORDS") for row in rows))
    _print_rows(["TERMINAL", "STATE", kind, "FOLDER", "TITLE", *last_words, *["NODE"] * with_node], rows)


def _print_agents(agents: list[Agent], with_node: bool, long: bool) -> None:
    rows: list[Row] = []
    for group in sorted({agent.group or "" for agent in agents}, key=str.casefold):
        for agent, depth in _under_their_sources([agent for agent in agents if (agent.group or "") == group]):
            doubt = "" if agent.identity_state == "confirmed" else f", {agent.identity_state}"
            mail = ", mail waits" * bool(agent.mail_waiting)
            asks = ", asks for forks" * any(request.waits for request in agent.fork_requests)
            copied = None if long else agent.worktree
            row = {
                "GROUP": group,
                "AGENT": _indented(agent.name, depth),
                "STATE": output.state_of(agent) + doubt + mail + asks + _going_on(agent),
                "CLI": agent.cli,
                "FOLDER": f"copy of {output.short_path(copied.source)}" if copied else output.short_path(agent.cwd),
                "TITLE": agent.title or "",
                "FORK OF": (agent.forked_from.title or agent.forked_from.name) if agent.forked_from else "",
                "LAST WORDS": agent.problem or agent.last_words,
                "IDENTITY": agent.identity or "",
                "CLASS": agent.agent_class or "",
                "NODE": agent.node,
            }
            rows += [row, *(_subagent_row("AGENT", helper, depth + 1) | {"TITLE": ""} for helper in agent.subagents)]
    grouped = ["GROUP"] * any(agent.group for agent in agents)
    titled = ["TITLE"] * any(agent.title for agent in agents)
    rest = ["IDENTITY", "CLASS", "FOLDER"] if long else ["CLI", "FOLDER", *titled, "FORK OF", "LAST WORDS"]
    _print_rows([*grouped, "AGENT", "STATE", *rest, *["NODE"] * with_node], rows)


def _going_on(agent: Agent) -> str:
    return f", goes on at {output.date_and_time(agent.goes_on_at)}" if agent.goes_on_at else ""


def _subagent_row(heading: str, helper: Subagent, depth: int) -> Row:
    name, state = _indented(f"/{helper.identity.partition('/')[2]}", depth), "working" if helper.working else "done"
    return {heading: name, "STATE": state, "IDENTITY": helper.identity, "LAST WORDS": helper.task, "TITLE": helper.task}


def _indented(name: str, depth: int) -> str:
    return "  " * (depth - 1) + "└ " * bool(depth) + name


def _print_rows(headings: list[str], rows: list[Row]) -> None:
    squeeze = [heading for heading in headings if heading in ("FOLDER", "FORK OF", "LAST WORDS", "TITLE")]
    cells = ([row.get(heading, "") for heading in headings] for row in rows)
    output.print_table(headings, cells, squeeze=squeeze, drop=("FORK OF", "LAST WORDS", "FOLDER"))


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


def _print_conversations(conversations: list[Conversation], with_node: bool, long: bool) -> None:
    rows: list[Row] = []
    for each in conversations:
        row = {
            "CONVERSATION": output.short_id(each.id),
            "STATE": output.state_words(each.state),
            "CLI": each.cli,
            "IDENTITY": each.identity or "",
            "FOLDER": output.short_path(each.cwd) + " (gone)" * each.folder_missing,
            "WRITTEN": output.ago(each.updated_at),
            "TITLE": each.name or f"“{each.preview}”",
            "NODE": each.node,
        }
        rows += [row, *(_subagent_row("CONVERSATION", helper, 1) for helper in each.subagents)]
    headings = ["CONVERSATION", "STATE", "IDENTITY" if long else "CLI", "FOLDER", "WRITTEN", "TITLE"]
    _print_rows([*headings, *["NODE"] * with_node], rows)
